"""Passes boxes from the pipeline to a slower reader through a temporary file, so that neither waits."""

import struct
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vidpipe.records import FrameResult, Rows, rows_of

_HEADER = struct.Struct("<qi")  # frame number, boxes


class Spool:
    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._changed = threading.Condition()
        self._written = self._read = 0
        self._ended = False

    def write(self, results: list[FrameResult]) -> None:
        data = b"".join(_HEADER.pack(one.frame, len(one)) + rows_of(one).tobytes() for one in results)
        with self._changed:
            self._file.seek(self._written)
            self._written += self._file.write(data)
            self._changed.notify()

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify()

    def __iter__(self) -> Iterator[tuple[int, Rows]]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._read < self._written or self._ended)
                if self._read == self._written:
                    return
                self._file.seek(self._read)
                number, count = _HEADER.unpack(self._file.read(_HEADER.size))
                rows = np.frombuffer(self._file.read(48 * count)).reshape(count, 6)
                self._read = self._file.tell()
            yield number, rows

    def close(self) -> None:
        self._file.close()
