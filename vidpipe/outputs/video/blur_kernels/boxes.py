"""Arithmetic on boxes and sightings."""

import math
from typing import Any

from vidpipe.outputs.video.blur_kernels.tables import SMALL
from vidpipe.system.native.jit import compiled

Box = tuple[float, float, float, float]  # x1, y1, x2, y2
Record = Any  # one row of a table of tables.py, with its fields as attributes
Table = Any  # an array of such rows, or of numbers

PACE = 1.0  # box sizes a second that anything may move, even if it was still: a brisk walk
SMOOTHING = 0.2  # seconds over which a velocity is measured


@compiled
def box_of(sighting: Record) -> Box:
    return sighting.x1, sighting.y1, sighting.x2, sighting.y2


@compiled
def is_small(box: Box) -> bool:
    return (box[2] - box[0]) * (box[3] - box[1]) <= SMALL


@compiled
def length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@compiled
def velocity(start: Record, end: Record) -> tuple[float, float]:
    seconds = max(end.time - start.time, 1e-6)
    return (end.x1 + end.x2 - start.x1 - start.x2) / 2 / seconds, (end.y1 + end.y2 - start.y1 - start.y2) / 2 / seconds


@compiled
def moved(box: Box, x: float, y: float) -> Box:
    return box[0] + x, box[1] + y, box[2] + x, box[3] + y


@compiled
def around(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


@compiled
def grown(box: Box, margin: float) -> Box:
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin
