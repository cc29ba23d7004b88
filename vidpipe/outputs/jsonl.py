"""Results as JSON Lines: one line for each detected frame. docs/formats.md describes them."""

import contextlib
import json
import sys
from collections.abc import Mapping
from typing import BinaryIO

from vidpipe.outputs.paths import STDOUT, writing
from vidpipe.records import Detections, FrameResult, rows_of

VERSION = 1


class ReaderLeft(Exception):
    """The other end of the pipe closed, as `head` does."""


class _Templates(dict[float, str]):
    """For each class id, a box's JSON with the numbers left open. Far faster than json.dumps per box."""

    def __init__(self, labels: Mapping[int, str]) -> None:
        self._labels = labels

    def __missing__(self, class_id: float) -> str:
        label = json.dumps(self._labels[int(class_id)]).replace("%", "%%")
        self[class_id] = (
            f'{{"label": {label}, "class_id": {int(class_id)}, "score": %.4f, "box": [%.2f, %.2f, %.2f, %.2f]}}'
        )
        return self[class_id]


class JsonLinesWriter:
    def __init__(self, path: str, labels: Mapping[int, str]) -> None:
        self._path = path
        self._templates = _Templates(labels)
        self._written = 0
        with writing(path):
            self._file: BinaryIO = sys.stdout.buffer if path == STDOUT else open(path, "wb", buffering=0)  # noqa: SIM115

    def _boxes(self, found: Detections) -> str:
        templates = self._templates
        return ", ".join([templates[kind] % (score, a, b, c, d) for a, b, c, d, score, kind in rows_of(found).tolist()])

    def write(self, results: list[FrameResult]) -> None:
        """The file holds whole lines after every call, even a failed one."""
        names = {name: json.dumps(name) for name in {one.source for one in results}}
        lines = [
            f'{{"version": {VERSION}, "source": {names[one.source]}, "frame": {one.frame}, '
            f'"time": {round(one.time, 6)}, "width": {one.width}, "height": {one.height}, '
            f'"detections": [{self._boxes(one)}], "weak": [{self._boxes(one.weak)}]}}\n'
            for one in results
        ]
        data = memoryview("".join(lines).encode())
        with writing(self._path):
            try:
                done = 0
                while done < len(data):
                    done += self._file.write(data[done:])
                self._file.flush()
            except BrokenPipeError:
                raise ReaderLeft from None
            except OSError:
                if self._path != STDOUT:
                    with contextlib.suppress(OSError):
                        self._file.truncate(self._written)
                raise
        self._written += len(data)

    def close(self) -> None:
        if self._path != STDOUT:
            self._file.close()
