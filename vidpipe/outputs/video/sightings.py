"""The boxes that are to be hidden, in the detected frames around the one that is drawn. blur_kernels works on them."""

import math
from collections import deque
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from vidpipe.outputs.video.blur_kernels import native
from vidpipe.outputs.video.blur_kernels.tables import BRIDGE, HOLD, PAIR, SAME_TIME, SIGHTING, STATE
from vidpipe.records import Rows

_LEAST_ROOM = 1024  # sightings
_BRIDGES_TO_ONE = 2  # at most: from its own object, and from a nearer one that has gone on


class Rules(NamedTuple):
    """tables.STATE describes these."""

    likely_score: float
    sure_score: float
    keep: float
    keep_still: float
    photos: bool


class DetectedFrame(NamedTuple):
    time: float
    sightings: int  # how many it has


class Sightings:
    """Those of one recording. `frames` runs from the last that was detected by now, to the last that was added."""

    def __init__(self, class_ids: Collection[int], rules: Rules) -> None:
        self.frames: deque[DetectedFrame] = deque()
        self._classes = np.array(list(class_ids), np.float64)
        self._states = np.zeros(1, STATE)
        self._state = self._states[0]
        for name, value in rules._asdict().items():
            self._state[name] = value
        self._state["classes"] = len(self._classes)
        self._state["last_time"] = self._state["time_before"] = -math.inf
        self._first = 0  # the place of the first frame's first sighting
        self._sightings = np.empty(0, SIGHTING)
        self._lost = np.empty(0, np.int64)
        self._bridges = np.empty(0, BRIDGE)
        self._pairs = np.empty(0, PAIR)
        self._make_room(0)

    @property
    def objects(self) -> int:
        return int(self._state["objects"])

    def waits_from(self, time: float) -> bool:
        """Whether an object that was lost before that time may yet be found again."""
        return bool(self._state["lost_since"] < time)

    def add(self, time: float, rows: Rows) -> None:
        """A detected frame's boxes, of any classes."""
        state, rows = self._state, np.ascontiguousarray(rows, np.float64)
        if state["sightings"] + len(rows) > len(self._sightings):
            self._make_room(len(rows))
        most_pairs = (state["lost"] + state["sightings"] - state["latest"]) * len(rows)
        if most_pairs > len(self._pairs):
            self._pairs = np.empty(2 * most_pairs, PAIR)
        others = [one.ctypes.data for one in (self._lost, self._pairs, self._classes, rows)]
        self.frames.append(DetectedFrame(time, native.load().join(*self._addresses, *others, len(rows), time)))

    def move_to(self, time: float) -> None:
        while len(self.frames) > 1 and self.frames[1].time <= time + SAME_TIME:
            self._first += self.frames.popleft().sightings

    def any_outruns(self, seconds: float) -> bool:
        """Whether an object of the first frame moves further than its own size in that time."""
        own = self._sightings[self._first : self._first + self.frames[0].sightings]
        return bool((own["likely"] & (own["speed"] * seconds > own["side"])).any())

    def boxes_at(self, time: float, interval: float) -> list[list[float]]:
        """Where objects may be. `interval` is from the first frame to the second, or else to now."""
        middle = self._first + self.frames[0].sightings
        last = middle + (self.frames[1].sightings if len(self.frames) > 1 else 0)
        places, times = (self._first, middle, last), (self.frames[0].time, time, interval)
        count = native.load().cover(*self._addresses, self._boxes.ctypes.data, *places, *times)
        boxes: list[list[float]] = self._boxes[:count].tolist()
        return boxes

    def _make_room(self, more: int) -> None:
        """Moves what is still needed to new tables. The kernels check no index, so each has room for the worst case."""
        state, now = self._state, self.frames[0].time if self.frames else -math.inf
        sightings, lost = self._sightings[: state["sightings"]], self._lost[: state["lost"]]
        bridges = self._bridges[: state["bridges"]]
        bridges = bridges[bridges["end"] >= self._first]
        held = int(np.searchsorted(sightings["time"], now - HOLD - SAME_TIME))
        gone = min(held, self._first, lost.min(initial=held), bridges["start"].min(initial=held))

        room = max(_LEAST_ROOM, 2 * (len(sightings) - gone + more))
        self._sightings = np.resize(sightings[gone:], room)
        self._lost = np.resize(lost - gone, room)
        self._bridges = np.resize(bridges, _BRIDGES_TO_ONE * room)
        self._bridges["start"] -= gone
        self._bridges["end"] -= gone
        # A sighting gives its own box, one on the way on, one as an end and one as a start. A bridge gives one.
        self._boxes = np.empty((4 * room + len(self._bridges), 4))
        self._addresses = [one.ctypes.data for one in (self._states, self._sightings, self._bridges)]
        state["sightings"] -= gone
        state["latest"] -= gone
        state["bridges"] = len(bridges)
        self._first -= gone
