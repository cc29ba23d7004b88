"""Tells each result what a picture of its frame must draw and hide."""

import numpy as np

from vidpipe.analytics.kernels.tables import SCENE
from vidpipe.records import FrameResult, Rows, Scene, all_boxes, class_ids, names_of, rows_of
from vidpipe.records.columns import WIDTH
from vidpipe.settings.fields import Settings


class Scenes:
    """Makes the `Scene` of each of one source's results, in order.

    A result cannot look ahead as an annotated video does, so an object that is lost is hidden where it was last seen.
    Tracks play no part, since they depend on `score`.
    """

    def __init__(self, settings: Settings) -> None:
        self._plain = Scene(Settings(**settings.public()))  # results may be pickled and sent anywhere
        self._hidden = np.zeros(0)  # classes
        self._lately: Rows = np.zeros((0, WIDTH + 1))
        self._states = np.zeros(1, SCENE)
        self._state = self._states[0]
        self._state["likely_score"], self._state["keep"] = settings.blur_score, settings.track_keep
        if settings.blur:
            from vidpipe.analytics.kernels import native  # a run without tracks never loads LLVM

            self._to_hide = native.load().to_hide

    def of(self, result: FrameResult, time: float) -> Scene:
        settings, state = self._plain.settings, self._state
        if not settings.blur:
            return self._plain
        if not len(self._hidden):
            self._hidden = np.array(class_ids(settings.blur, names_of(result)), np.float64)
        rows = np.ascontiguousarray(rows_of(all_boxes(result)), np.float64)
        out = np.empty((state["lately"] + len(rows), WIDTH))
        if len(out) > len(self._lately):
            self._lately = np.resize(self._lately, (2 * len(out), WIDTH + 1))
        state["time"], state["width"], state["height"] = time, result.width, result.height
        addresses = [one.ctypes.data for one in (self._states, self._hidden, self._lately, rows, out)]
        count = self._to_hide(*addresses, len(self._hidden), len(rows))
        return Scene(settings, out[:count], int(state["objects"]))
