"""Draws rectangles, labels and lines. A `colour` has a byte for each plane, and the first plane's is lowest."""

import math
from typing import Any

import numpy as np

from vidpipe.outputs.video.kernels.samples import bytes_at, fill, row_of
from vidpipe.system.native.jit import compiled


@compiled
def outline(planes: Any, left: int, top: int, right: int, bottom: int, line: int, colour: int) -> None:
    for i in range(3):
        plane, shift, value = planes[i], planes[i].shift, colour >> 8 * i & 255
        x1, x2 = max(0, left >> shift), min(plane.width, right + shift >> shift)
        y1, y2 = max(0, top >> shift), min(plane.height, bottom + shift >> shift)
        thick = line + shift >> shift
        fill(plane, x1, y1, x2, min(y2, y1 + thick), value)
        fill(plane, x1, max(y1, y2 - thick), x2, y2, value)
        fill(plane, x1, y1, min(x2, x1 + thick), y2, value)
        fill(plane, max(x1, x2 - thick), y1, x2, y2, value)


@compiled
def _mixed(paper: int, ink: int, cover: int) -> Any:
    """`cover` is from 0 to 255. In 16 bits, many samples are mixed at a time."""
    return np.uint16(paper * 256 + ink + (ink - paper) * cover) >> 8


@compiled
def label(planes: Any, address: int, height: int, width: int, left: int, top: int, paper: int, ink: int) -> None:
    """At `address` are rows of bytes, which say how much ink each pixel has."""
    for i in range(3):
        plane, shift, step = planes[i], planes[i].shift, planes[i].step
        blank, inked = paper >> 8 * i & 255, ink >> 8 * i & 255
        x1, y1 = left >> shift, top >> shift
        start, end = max(0, x1), min(plane.width, x1 + (width + shift >> shift))
        for y in range(max(0, y1), min(plane.height, y1 + (height + shift >> shift))):
            row, covers = row_of(plane, y), bytes_at(address + (y - y1 << shift) * width)
            if shift:  # a chroma sample goes by the first of its pixels
                for x in range(start, end):
                    row[x * step] = _mixed(blank, inked, covers[2 * (x - x1)])
            else:
                for x in range(start, end):
                    row[x * step] = _mixed(blank, inked, covers[x - x1])


@compiled
def _within(value: float, most: float) -> float:
    """From 0 to `most`, even for NaN."""
    return min(value, most) if value > 0 else 0.0


@compiled
def _segment(plane: Any, x1: float, y1: float, x2: float, y2: float, line: float, value: int) -> None:
    """With round ends and smooth edges. Whole coordinates are the centres of samples."""
    reach, across, down = (line + 1) / 2, x2 - x1, y2 - y1
    scale = 1 / max(across * across + down * down, 1e-9)
    top, bottom = _within(min(y1, y2) - reach, plane.height), _within(max(y1, y2) + reach + 1, plane.height)
    for y in range(int(top), int(bottom)):
        start, end = x1, x2  # of the part that comes near this row
        if abs(down) > 1e-3:
            start = x1 + across * _within((y - reach - y1) / down, 1.0)
            end = x1 + across * _within((y + reach - y1) / down, 1.0)
        left, right = _within(min(start, end) - reach, plane.width), _within(max(start, end) + reach + 1, plane.width)
        row = row_of(plane, y)
        for x in range(int(left), int(right)):
            along = _within(((x - x1) * across + (y - y1) * down) * scale, 1.0)
            off_x, off_y = x - x1 - along * across, y - y1 - along * down
            cover = _within(reach - math.sqrt(off_x * off_x + off_y * off_y), 1.0)
            old = float(row[x * plane.step])
            row[x * plane.step] = int(old + (value - old) * cover + 0.5)


@compiled
def stroke(planes: Any, points: Any, line: int, colour: int) -> None:
    """`points` holds the x and y of one after another."""
    for i in range(3):
        plane, value = planes[i], colour >> 8 * i & 255
        scale = 1 / (1 << plane.shift)
        for j in range(0, len(points) - 2, 2):
            x1, y1, x2, y2 = points[j], points[j + 1], points[j + 2], points[j + 3]
            _segment(plane, x1 * scale, y1 * scale, x2 * scale, y2 * scale, line * scale, value)
