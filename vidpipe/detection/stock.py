"""Runs a TensorFlow SSD export as it is, on full RGB frames: the last resort, and the reference."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vidpipe.devices.contracts import View
from vidpipe.devices.sessions import cpu_session, cuda_session
from vidpipe.records import Floats, Picture, Pixels

SSD_OUTPUTS = ("detection_boxes", "detection_scores", "detection_classes", "num_detections")


def ssd_output_names(names: Sequence[str]) -> list[str]:
    """The graph's own names for SSD_OUTPUTS, which may end in ":0"."""
    by_stem = {name.split(":")[0]: name for name in names}
    return [by_stem[stem] for stem in SSD_OUTPUTS if stem in by_stem]


def ssd_rows(outputs: Sequence[np.ndarray]) -> Floats:
    """The first picture's x1, y1, x2, y2, score, class. Rows past its count score 0."""
    boxes, scores, classes, count = (output[0] for output in outputs)
    rows = np.column_stack([boxes[:, [1, 0, 3, 2]].clip(0, 1), scores, classes]).astype(np.float32)
    rows[int(count) :] = 0
    return rows


class StockEngine:
    batch_size = resize_threads = detect_threads = 1
    resize_place = "cpu (full RGB frames; the graph resizes them)"

    def __init__(self, path: Path, gpu: int | None) -> None:
        self._session = cpu_session(path) if gpu is None else cuda_session(path, gpu, cpu_nodes=True, use_tf32=0)
        self._input = self._session.get_inputs()[0]
        self._outputs = ssd_output_names([one.name for one in self._session.get_outputs()])
        where = "cpu (" if gpu is None else f"cuda:{gpu} (SOME NODES ON THE CPU; "
        self.detect_place = f"{where}the stock graph, unprepared and slow)"

    def load(self, picture: Picture, views: Sequence[View]) -> list[Any]:
        rgb = picture.keep().rgb()
        across, down = np.divide(picture.layout.shown, picture.layout.upright)
        return [
            rgb[round(y * down) : round((y + height) * down), round(x * across) : round((x + width) * across)]
            for x, y, width, height, *_ in views
        ]

    def run(self, slots: Sequence[Pixels]) -> Floats:
        found = [self._run_one(rgb) for rgb in slots]
        rows = np.zeros((len(slots), max(len(one) for one in found), 6), np.float32)
        for out, one in zip(rows, found, strict=True):
            out[: len(one)] = one
        return rows

    def _run_one(self, rgb: Pixels) -> Floats:
        size = self._input.shape[1:3]
        if size and all(isinstance(side, int) and side > 0 for side in size):
            from vidpipe.devices.resizing import resize

            rgb = resize(rgb, (size[1], size[0]))
        images = np.ascontiguousarray(rgb[None], np.uint8 if "uint8" in self._input.type else np.float32)
        return ssd_rows(self._session.run(self._outputs, {self._input.name: images}))

    def close(self) -> None:
        self._session = None
