"""Box decoding and NMS on the CPU."""

import functools
import math
from collections.abc import Callable

import numpy as np

from vidpipe.devices.contracts import HeadSpec
from vidpipe.devices.cpu.kernels import native
from vidpipe.devices.cpu.kernels.arguments import BOXES
from vidpipe.records import Floats
from vidpipe.records.columns import MODEL_WIDTH, X1, X2, Y1, Y2


def raw_floor(head: HeadSpec, floor: float) -> float:
    """The score threshold in the units of the network's output."""
    floor = min(max(floor, 1e-4), 1 - 1e-6)
    return math.log(floor / (1 - floor)) if head.logits else floor


def decode_anchored(encodings: Floats, anchors: Floats) -> Floats:
    """TensorFlow's box coder: (ty, tx, th, tw) to x1, y1, x2, y2."""
    scaled = encodings * anchors[:, 4:]
    centre = (scaled[:, :2] * anchors[:, 2:4] + anchors[:, :2])[:, ::-1]
    half = (np.exp(np.minimum(scaled[:, 2:], 20)) * anchors[:, 2:4] / 2)[:, ::-1]
    return np.concatenate([centre - half, centre + half], axis=1)


def overlaps(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The [len(a), len(b)] areas of intersection and of union."""
    width = np.minimum(a[:, None, X2], b[:, X2]) - np.maximum(a[:, None, X1], b[:, X1])
    height = np.minimum(a[:, None, Y2], b[:, Y2]) - np.maximum(a[:, None, Y1], b[:, Y1])
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    area_a, area_b = ((boxes[:, X2] - boxes[:, X1]) * (boxes[:, Y2] - boxes[:, Y1]) for boxes in (a, b))
    return shared, area_a[:, None] + area_b - shared


@functools.lru_cache(maxsize=16)
def _arguments(head: HeadSpec, count: int, floor: float, anchored: bool) -> np.ndarray:
    record = np.zeros(1, BOXES)
    for name in ("classes", "first_class", "max_boxes", "iou", "logits", "best_class_only", "clip_first"):
        record[name] = getattr(head, name)
    record["anchors"] = count
    record["floor"] = raw_floor(head, floor)
    record["anchored"] = anchored
    return record


def bound_final_boxes(
    boxes: Floats, scores: Floats, head: HeadSpec, anchors: Floats | None, floor: float
) -> Callable[[], Floats]:
    """`final_boxes` of whatever those two arrays hold when it is called, with a first axis of 1."""
    count = len(boxes)
    assert boxes.shape == (count, 4) and scores.shape == (count, head.classes)  # the kernel checks no index
    assert anchors is None or anchors.shape == (count, 8)
    assert all(one.dtype == np.float32 and one.flags.c_contiguous for one in (boxes, scores))
    out, heap = np.empty((1, head.max_boxes, MODEL_WIDTH), np.float32), np.empty(scores.size, np.int32)
    record = _arguments(head, count, floor, anchors is not None)
    arrays = (record, boxes, scores, boxes if anchors is None else np.ascontiguousarray(anchors, np.float32), heap, out)
    kernel = functools.partial(native.load().final_boxes, *[array.ctypes.data for array in arrays])

    def call() -> Floats:
        kernel()
        rows: Floats = arrays[-1].copy()  # this also keeps them all alive
        return rows

    return call


def final_boxes(boxes: Floats, scores: Floats, head: HeadSpec, anchors: Floats | None, floor: float) -> Floats:
    """One picture's [max_boxes, 6] rows, best first."""
    boxes, scores = (np.ascontiguousarray(one, np.float32) for one in (boxes, scores))
    rows: Floats = bound_final_boxes(boxes, scores, head, anchors, floor)()[0]
    return rows
