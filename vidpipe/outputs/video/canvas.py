"""Something to draw on: an RGB array, or the YUV planes of a video frame. Coordinates are the picture's pixels."""

import functools
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidpipe.outputs.video.kernels import native
from vidpipe.outputs.video.kernels.planes import LABEL, OUTLINE, PIXELATE, PLANE, STROKE
from vidpipe.records import Pixels

Colour = tuple[int, ...]  # RGB
Points = Iterable[Sequence[float]]  # each with its x and y

_BLACK = (0, 0, 0)
_LUMA_WEIGHTS = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}  # of red and blue


class Canvas:
    """One RGB array, or three planes of limited-range YUV 4:2:0 with that `matrix`. Drawing changes them in place.

    What does not fit is left out.
    """

    def __init__(self, *planes: Pixels, matrix: str | None = None) -> None:
        self.height, self.width = planes[0].shape[:2]
        self.matrix = matrix
        self.grid = 2 if matrix else 1  # edges on multiples of this have clean colours
        self._planes = planes if matrix else _channels(planes[0])
        self._table = _describe(self._planes, (0, 1, 1) if matrix else (0, 0, 0))
        self._address = self._table.ctypes.data
        self._draw = native.load().draw
        self._commands: list[float] = []
        self._coverages: list[Pixels] = []  # that those refer to
        self._gathering = False

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """The block's drawing is done at its end, in one call. Among busy threads, each call waits for the GIL."""
        was_gathering, self._gathering = self._gathering, True
        try:
            yield
        finally:
            self._gathering = was_gathering
            self._carry_out()

    def outline(self, left: int, top: int, right: int, bottom: int, line: int, colour: Colour) -> None:
        """A rectangle's sides, on its inside."""
        self._command(OUTLINE, left, top, right, bottom, line, _packed(colour, self.matrix))

    def label(self, coverage: Pixels, left: int, top: int, colour: Colour) -> None:
        """Black ink on a rectangle of that colour. `coverage` has the ink of each of its pixels, from 0 to 255."""
        self._coverages.append(coverage := np.ascontiguousarray(coverage, np.uint8))
        height, width = coverage.shape
        paper, ink = _packed(colour, self.matrix), _packed(_BLACK, self.matrix)
        self._command(LABEL, coverage.ctypes.data, height, width, left, top, paper, ink)

    def stroke(self, paths: Sequence[Points], line: int, colour: Colour) -> None:
        for points in paths:
            self._command(STROKE, line, _packed(colour, self.matrix), *[value for x, y in points for value in (x, y)])

    def pixelate(self, areas: Sequence[Sequence[int]]) -> None:
        """Leaves at most 4 by 6 flat cells of each: left, top, right and bottom."""
        for left, top, right, bottom in areas:
            self._command(PIXELATE, left, top, right, bottom)

    def _command(self, kind: int, *numbers: float) -> None:
        self._commands += (kind, len(numbers), *numbers)
        self._carry_out()

    def _carry_out(self) -> None:
        if self._commands and not self._gathering:
            commands, self._commands = array("d", self._commands), []
            self._draw(self._address, *commands.buffer_info())
            self._coverages.clear()


def _channels(rgb: Pixels) -> tuple[Pixels, ...]:
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
        raise ValueError(f"A picture must be [height, width, 3] RGB as uint8, not {list(rgb.shape)} as {rgb.dtype}.")
    return tuple(np.moveaxis(rgb, 2, 0))


def _describe(planes: tuple[Pixels, ...], shifts: tuple[int, ...]) -> NDArray[Any]:
    """The kernels take its word for where they may write, so the planes are checked here."""
    height, width = planes[0].shape
    rows = []
    for plane, shift in zip(planes, shifts, strict=True):
        shape = (height + shift >> shift, width + shift >> shift)
        if plane.shape != shape or plane.dtype != np.uint8 or not plane.flags.writeable:
            raise ValueError(f"A plane to draw on must be writable uint8 of {shape}: not {plane.dtype} {plane.shape}")
        rows.append((plane.ctypes.data, shape[1], shape[0], *plane.strides, shift))
    return np.array(rows, PLANE)


def _to_yuv(colour: Colour, matrix: str) -> Colour:
    red, blue = _LUMA_WEIGHTS[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    weights = np.array([219 * luma, 112 * ((0, 0, 1) - luma) / (1 - blue), 112 * ((1, 0, 0) - luma) / (1 - red)])
    yuv = np.asarray(colour) @ weights.T / 255 + (16, 128, 128)
    return tuple(round(value) for value in yuv.tolist())


@functools.lru_cache(maxsize=1024)
def _packed(colour: Colour, matrix: str | None) -> int:
    """The colour's byte for each plane."""
    values = colour if matrix is None else _to_yuv(colour, matrix)
    return int.from_bytes(values, "little")
