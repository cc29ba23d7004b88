"""The boxes of a video that is not finished, as the model gave them.

They are the whole checkpoint. Tracks, events and counts are worked out from them, from the first frame on,
so they cannot depend on where the work was cut. Each chunk has a checksum, and a torn one ends the file.
"""

import json
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from time import sleep
from typing import IO, Any

import numpy as np

from vidpipe.outputs.paths import write_all, writing
from vidpipe.records import Detections, FrameResult, Origin, rows_of
from vidpipe.records.columns import MODEL, MODEL_UNITS, MODEL_WIDTH, untracked
from vidpipe.records.crops import data_of, described
from vidpipe.records.detections import Data

VERSION = 1
_HEAD = struct.Struct("<cII")  # kind, bytes, checksum
_FRAME = np.dtype(
    [("frame", "<i8"), ("time", "<f8"), *((name, "<i4") for name in ("width", "height", "lost", "strong", "all"))]
)
_ABOUT, _FAULT, _RESULTS, _REUSED = b"a", b"f", b"r", b"u"  # the last holds results too
_CROPS = b"c"  # what a crop model found in the results of the next chunk
_END = b"e"  # tells a reader that follows the file that no more will come

READ_AT_ONCE = 256  # results
_POLL = 0.01  # seconds


class Checkpoint:
    """`about` identifies the input. What was stored for any other is thrown away."""

    def __init__(self, path: Path, about: Any) -> None:
        self.next_frame = self.detected = self.reused = self.lost = 0
        self.last_time = 0.0
        self.faults: list[str] = []
        self.followed = False  # whether `read` waits for `end`. Set it only after a `write`, which cuts off a torn tail
        self._path, own, good = path, json.dumps([VERSION, about]).encode(), 0
        with suppress(FileNotFoundError):
            for kind, data, end in self._chunks():
                if not good and (kind, data) != (_ABOUT, own):
                    break
                if kind not in (_CROPS, _END):  # the first is as good as torn without the next
                    good = end
                if kind in (_RESULTS, _REUSED):
                    self._count(kind, _unpack(data)[0])
                elif kind == _FAULT:
                    self.faults.append(data.decode())
        self._about, self._good = own, good
        self._file: IO[bytes] | None = None  # opened by the first write, since most of a group's files only wait

    def write(self, results: list[FrameResult], faults: list[str]) -> None:
        for fault in faults[:]:
            if fault not in self.faults:
                self.faults.append(fault)
                self._append(_FAULT, fault.encode())
        for reused, run in groupby(results, attrgetter("reused")):
            self._write_results(_REUSED if reused else _RESULTS, list(run))

    def _write_results(self, kind: bytes, results: list[FrameResult]) -> None:
        groups = [rows_of(part) for one in results for part in (one, one.weak)]
        facts = [
            (one.frame, one.time, one.width, one.height, one.lost, len(strong), len(strong) + len(weak))
            for one, strong, weak in zip(results, groups[::2], groups[1::2], strict=True)
        ]
        frames, rows = np.array(facts, _FRAME), np.concatenate(groups)
        units = np.rint(rows[:, MODEL] * MODEL_UNITS).astype("<i4")  # boxes are rounded to these, so nothing is lost
        if crops := _pack_crops(results):
            self._append(_CROPS, crops)
        self._append(kind, struct.pack("<I", len(frames)) + frames.tobytes() + units.tobytes())
        self._count(kind, frames)

    def read(self, origin: Origin, labels: Mapping[int, str]) -> Iterator[list[FrameResult]]:
        """If it is `followed`, an empty list stands for a short wait."""
        results: list[FrameResult] = []
        if not self.detected:  # what the file holds, if anything, is another input's
            return
        crops: dict[int, Data] = {}
        for kind, data, _ in self._chunks_until_end() if self.followed else self._chunks():
            if not kind:
                yield []
            if kind == _CROPS:
                crops = _unpack_crops(data)
            if kind not in (_RESULTS, _REUSED):
                continue
            frames, rows = _unpack(data)
            for frame, time, width, height, lost, strong, count in frames.tolist():
                found = Detections(rows[:strong], labels, crops.pop(frame, None))
                weak = Detections(rows[strong:count], labels)
                rows = rows[count:]
                results.append(FrameResult(origin, frame, time, (width, height), found, weak, lost))
                results[-1].reused = kind == _REUSED
                if len(results) == READ_AT_ONCE:
                    yield results
                    results = []
        if results:
            yield results

    def end(self) -> None:
        """The last frame is in."""
        if self.followed:
            self._append(_END, b"")
        self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def remove(self) -> None:
        self.close()
        self._path.unlink(missing_ok=True)

    def __getstate__(self) -> dict[str, Any]:
        """A copy in another process is for reading."""
        return vars(self) | {"_file": None}

    def _count(self, kind: bytes, frames: Any) -> None:
        self.reused += len(frames) if kind == _REUSED else 0
        self.next_frame, self.last_time = int(frames["frame"][-1]) + 1, float(frames["time"][-1])
        self.detected, self.lost = self.detected + len(frames), self.lost + int(frames["lost"].sum())

    def _append(self, kind: bytes, data: bytes) -> None:
        with writing(self._path):
            if self._file is None:
                self._file = self._path.open("ab", buffering=0)
                self._file.truncate(self._good)
                if not self._good:
                    self._append(_ABOUT, self._about)
            write_all(self._file, _HEAD.pack(kind, len(data), zlib.crc32(kind + data)) + data)

    def _chunks_until_end(self) -> Iterator[tuple[bytes, bytes, int]]:
        """While the next is not whole, it gives chunks of no kind."""
        place = 0
        while True:
            for kind, data, end in self._chunks(place):
                if kind == _END:
                    return
                yield kind, data, (place := end)
            sleep(_POLL)
            yield b"", b"", place

    def _chunks(self, start: int = 0) -> Iterator[tuple[bytes, bytes, int]]:
        with self._path.open("rb") as file:
            file.seek(start)
            while len(head := file.read(_HEAD.size)) == _HEAD.size:
                kind, size, checksum = _HEAD.unpack(head)
                if len(data := file.read(min(size, 1 << 28))) < size or zlib.crc32(kind + data) != checksum:
                    return
                yield kind, data, file.tell()


def _unpack(data: bytes) -> tuple[Any, Any]:
    frames = np.frombuffer(data, _FRAME, struct.unpack_from("<I", data)[0], 4)
    units = np.frombuffer(data, "<i4", offset=4 + frames.nbytes).reshape(-1, MODEL_WIDTH)
    return frames, untracked(units / MODEL_UNITS)


def _pack_crops(results: list[FrameResult]) -> bytes:
    """JSON: each frame's number, and the values of each of its strong boxes. Empty if there are none."""
    frames = [
        [one.frame, [looked_at.get(place, {}) for place in range(len(one))]]
        for one in results
        if (looked_at := described(one))
    ]
    return json.dumps(frames).encode() if frames else b""


def _unpack_crops(data: bytes) -> dict[int, Data]:
    return {frame: data_of(boxes) for frame, boxes in json.loads(data)}
