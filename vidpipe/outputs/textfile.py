"""A text output that is whole after every write, even a failed one."""

import contextlib
import csv
import io
import os
import sys
from collections.abc import Iterable
from typing import IO, Any

from vidpipe.errors import ReaderLeft
from vidpipe.outputs.paths import STDOUT, write_all, writing


class TextFile:
    """`header` starts an empty file, and `footer` always ends it. With `append`, what it holds stays."""

    def __init__(self, path: str, header: str = "", footer: str = "", *, append: bool = False) -> None:
        self._path, self._footer, self._size = path, footer.encode(), 0
        with writing(path):
            mode = "ab" if append else "wb"
            self._file: IO[bytes] = sys.stdout.buffer if path == STDOUT else open(path, mode, buffering=0)  # noqa: SIM115
            self._seeks = path != STDOUT and os.path.isfile(path)
            if self._seeks and (size := os.path.getsize(path)):
                self._size, header = size, ""
                with open(path, "rb") as file:
                    file.seek(-1, os.SEEK_END)
                    header = "" if file.read(1) == b"\n" else "\n"
        if header:
            self.write(header)

    def write(self, text: str) -> None:
        data = text.encode(errors="replace")
        with writing(self._path):
            try:
                self._put(data, self._footer if self._seeks else b"")
            except BrokenPipeError:
                raise ReaderLeft from None
            except OSError:
                with contextlib.suppress(OSError):
                    if self._seeks:
                        self._file.truncate(self._file.seek(self._size))
                        self._put(b"", self._footer)
                raise
        self._size += len(data)

    def close(self) -> None:
        if self._footer and not self._seeks:
            with contextlib.suppress(OSError):
                self._put(self._footer, b"")
        if self._path != STDOUT:
            self._file.close()

    def _put(self, data: bytes, footer: bytes) -> None:
        write_all(self._file, data + footer)
        if footer:
            self._file.seek(-len(footer), os.SEEK_CUR)
        self._file.flush()


def _inert(cell: Any) -> Any:
    risky = isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell[:1] in ("\t", "\r"))
    return f"'{cell}" if risky else cell


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    out = io.StringIO()
    csv.writer(out).writerows([_inert(cell) for cell in row] for row in rows)
    return out.getvalue()
