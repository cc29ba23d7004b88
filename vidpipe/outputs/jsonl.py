"""Results as JSON Lines: one line for each detected frame. docs/formats.md describes them."""

import contextlib
import json
import sys
from collections.abc import Mapping
from typing import BinaryIO

from vidpipe.outputs.box_text import BoxText
from vidpipe.outputs.paths import STDOUT, writing
from vidpipe.records import FrameResult, rows_of

VERSION = 1


class ReaderLeft(Exception):
    """The other end of the pipe closed, as `head` does."""


class JsonLinesWriter:
    def __init__(self, path: str, labels: Mapping[int, str]) -> None:
        self._path = path
        self._boxes = BoxText(labels)
        self._written = 0
        with writing(path):
            self._file: BinaryIO = sys.stdout.buffer if path == STDOUT else open(path, "wb", buffering=0)  # noqa: SIM115

    def write(self, results: list[FrameResult]) -> None:
        """The file holds whole lines after every call, even a failed one."""
        names = {name: json.dumps(name) for name in {one.source for one in results}}
        boxes = self._boxes([rows_of(part) for one in results for part in (one, one.weak)])
        lines = [
            f'{{"version": {VERSION}, "source": {names[one.source]}, "frame": {one.frame}, '
            f'"time": {round(one.time, 6)}, "width": {one.width}, "height": {one.height}, '
            f'"detections": [{strong}], "weak": [{weak}]}}\n'
            for one, strong, weak in zip(results, boxes[::2], boxes[1::2], strict=True)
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
