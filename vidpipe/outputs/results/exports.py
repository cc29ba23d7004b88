"""Results for other tools: CSV, COCO results and MOTChallenge text. They hold too little to be replayed."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from vidpipe.labels import COCO
from vidpipe.outputs.textfile import TextFile, csv_text
from vidpipe.records import FrameResult, Notice, all_rows, iso_time, rows_of

CSV_VERSION = 1
_NUMBERED_IMAGE = re.compile(r"([0-9]+)\.(?:jpe?g|png|bmp|webp|tiff?|avif)$", re.IGNORECASE)
_COLUMNS = "source frame time wall_time width height label class_id score x1 y1 x2 y2 track_id event version"


class _Export:
    _file: TextFile

    def note(self, notice: Notice) -> None:
        pass

    def close(self) -> None:
        self._file.close()


class CsvWriter(_Export):
    """A row for each box. A frame with none gets one row with no label."""

    def __init__(self, path: str, labels: Mapping[int, str]) -> None:
        self._labels, self._file = labels, TextFile(path, csv_text([_COLUMNS.split()]))

    def write(self, results: list[FrameResult]) -> None:
        self._file.write(csv_text(row for result in results for row in self._rows(result)))

    def note(self, notice: Notice) -> None:
        row = [notice.source, None, round(notice.time, 6), iso_time(notice.wall_time), *[None] * 10]
        self._file.write(csv_text([[*row, notice.event, CSV_VERSION]]))

    def _rows(self, one: FrameResult) -> Iterator[list[Any]]:
        frame = [one.source, one.frame, one.time, one.wall_time and iso_time(one.wall_time), one.width, one.height]
        boxes = [
            [self._labels[int(row[5])], int(row[5]), row[4], *row[:4], track or None]
            for row, track in zip(rows_of(one).tolist(), one.track_ids.tolist(), strict=True)
        ]
        return ([*frame, *box, None, CSV_VERSION] for box in boxes or [[None] * 8])


def _corner_and_size(row: list[float]) -> list[float]:
    return [row[0], row[1], round(row[2] - row[0], 2), round(row[3] - row[1], 2)]


class CocoWriter(_Export):
    """A model whose labels are COCO's gets COCO's category ids, whatever its own are."""

    def __init__(self, path: str, labels: Mapping[int, str]) -> None:
        known = {name: category for category, name in COCO.items()}
        is_coco = sum(name in known for name in labels.values()) >= 0.8 * len(labels)
        self._categories = {own: known.get(name, own) if is_coco else own for own, name in labels.items()}
        self._file, self._comma = TextFile(path, "[", "\n]\n"), ""

    def write(self, results: list[FrameResult]) -> None:
        pieces = []
        for one in results:
            named = _NUMBERED_IMAGE.search(one.source)
            image = int(named[1]) if named else one.frame
            for row in rows_of(one).tolist():
                box = {"image_id": image, "category_id": self._categories[int(row[5])], "bbox": _corner_and_size(row)}
                track = {"track_id": int(row[6])} if row[6:] and row[6] else {}
                pieces.append(f"{self._comma}\n{json.dumps(box | {'score': row[4]} | track)}")
                self._comma = ","
        self._file.write("".join(pieces))


class MotWriter(_Export):
    """With tracking, every box of a confirmed track, weak ones too. Without, the detections, with id -1."""

    def __init__(self, path: str, labels: Mapping[int, str]) -> None:
        self._file = TextFile(path)

    def write(self, results: list[FrameResult]) -> None:
        lines = []
        for one in results:
            tracked = rows_of(one).shape[1] > 6
            for row in (all_rows(one) if tracked else rows_of(one)).tolist():
                if track := int(row[6]) if tracked else -1:
                    box = ",".join(f"{side:.2f}" for side in _corner_and_size(row))
                    lines.append(f"{one.frame + 1},{track},{box},{row[4]:.4f},-1,-1,-1\n")
        self._file.write("".join(lines))
