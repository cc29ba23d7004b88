"""Draws boxes and labels, in proportion to the picture."""

import colorsys
import functools
import io

import numpy as np

from vidpipe.outputs.video.canvas import Canvas, Colour
from vidpipe.outputs.video.lettering import ink, printable
from vidpipe.records import Detections, Pixels, names_of, rows_of

_FARTHEST = 1 << 20  # pixels; a caller may have put a box anywhere


@functools.cache
def colour_of(class_id: int) -> Colour:
    """Bright enough for black text. Steps of the golden ratio keep neighbouring ids apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb((class_id * 0.618034 + 0.7) % 1, 0.6, 1))


def text_height(width: int, height: int) -> int:
    """In pixels: a fixed share of the picture, but never too small to read."""
    return max(11, round(min(width, height) / 42))


def line_width(canvas: Canvas) -> int:
    return max(2, round(text_height(canvas.width, canvas.height) / 8))


@functools.lru_cache(maxsize=512)
def _tag(text: str, tall: int, grid: int) -> Pixels:
    """Its sides are multiples of `grid`, or its colour would reach beyond its edge."""
    coverage = ink(printable(text), tall, max(2, tall // 4))
    return np.pad(coverage, [(0, -side % grid) for side in coverage.shape], "edge")


def caption(canvas: Canvas, text: str, x: float, y: float, colour: Colour, *, below: bool = False) -> int:
    """To the right of a point and above it, or `below` it, where there is room. Returns its height."""
    tag = _tag(text, text_height(canvas.width, canvas.height), canvas.grid)
    high, long = tag.shape
    top = y if below or y < high else y - high
    left = max(0, min(int(x), canvas.width - long))
    canvas.label(tag, left, max(0, min(int(top), canvas.height - high)), colour)
    return int(high)


def jpeg(image: Pixels, longest_side: int = 65500) -> bytes:
    from PIL import Image

    picture, out = Image.fromarray(image), io.BytesIO()
    picture.thumbnail((longest_side, longest_side))
    picture.save(out, "JPEG", quality=80)
    return out.getvalue()


def draw_boxes(canvas: Canvas, found: Detections, across: float = 1.0, down: float = 1.0) -> None:
    """`across` and `down` take the boxes to pixels."""
    line, grid, names = line_width(canvas), canvas.grid, names_of(found)
    each = []
    for x1, y1, x2, y2, score, kind, track, _ in reversed(rows_of(found).tolist()):
        sides = x1 * across, y1 * down, x2 * across, y2 * down
        box = [round(min(side, _FARTHEST) / grid) * grid if side > 0 else 0 for side in sides]
        title = f"{names[int(kind)]} #{track:.0f}" if track else f"{names[int(kind)]} {score:.0%}"
        each.append((box, colour_of(int(kind)), title))
    for (x1, y1, x2, y2), colour, _ in each:
        canvas.outline(x1, y1, x2, y2, line, colour)
    for (x1, y1, _, _), colour, title in each:  # labels go over every outline, and the best one goes last
        caption(canvas, title, x1, y1, colour)


def draw(image: Pixels, found: Detections) -> Pixels:
    """Draws on the RGB `image` in place."""
    canvas = Canvas(image)
    with canvas.at_once():
        draw_boxes(canvas, found)
    return image
