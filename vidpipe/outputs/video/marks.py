"""What is drawn on one frame, and the parts of it that depend on earlier frames. Coordinates are normalised."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from vidpipe.outputs.video.canvas import Points
from vidpipe.outputs.video.hiding import NOTHING, Rectangles
from vidpipe.records import Event, FrameResult, Rows, all_boxes, rows_of
from vidpipe.records.columns import BOX, CLASS, TRACK, WIDTH, foot_of
from vidpipe.settings.fields import Settings

_TRAIL = 2.0  # seconds
_TRAIL_STEP = 0.2  # seconds between a trail's points; more of them would show only how boxes jitter
_CROSSING_SHOWN = 1.0  # seconds


class Happening(NamedTuple):
    """What a picture shows of an event."""

    kind: str
    name: str
    direction: str | None
    occupancy: int | None
    foot: tuple[float, float]

    @classmethod
    def all_of(cls, events: Iterable[Event]) -> list["Happening"]:
        found = []
        for event in events:
            if (result := event.result) is not None:
                x1, _, x2, y2 = event.box
                foot = (x1 + x2) / 2 / result.width, y2 / result.height
                found.append(cls(event.kind, event.name, event.direction, event.occupancy, foot))
        return found


class Overlay(NamedTuple):
    """What drawing needs of one result."""

    time: float
    number: int
    rows: Rows  # the strong boxes, and then the weak
    strong: int
    happenings: Sequence[Happening] = ()

    @classmethod
    def of(cls, result: FrameResult) -> "Overlay":
        rows = rows_of(all_boxes(result)).copy()
        rows[:, BOX] /= (result.width, result.height) * 2
        return cls(result.time, result.frame, rows, len(result), Happening.all_of(result.events))


class Marks(NamedTuple):
    """All that is drawn on one frame, apart from the source's lines and zones."""

    hidden: Rectangles = NOTHING
    boxes: Rows = np.zeros((0, WIDTH))
    trails: Sequence[tuple[int, Points]] = ()  # each with its class
    line_tallies: Sequence[str] = ()
    zone_tallies: Sequence[str] = ()
    crossings: Sequence[Happening] = ()  # those of the last moment


class Trails:
    """Where each track's foot has lately been."""

    def __init__(self) -> None:
        self._feet: dict[float, deque[tuple[float, float, float]]] = {}  # time, x, y

    def after(self, overlay: Overlay) -> list[tuple[int, Points]]:
        """The trails of that result's boxes. Results must come in order."""
        time = overlay.time
        trails: list[tuple[int, Points]] = []
        for track, feet in list(self._feet.items()):
            while feet and not time - _TRAIL <= feet[0][0] <= time:
                feet.popleft()
            if not feet:
                del self._feet[track]
        for i, row in enumerate(overlay.rows.tolist()):
            if not row[TRACK]:
                continue
            feet = self._feet.setdefault(row[TRACK], deque())
            now = (time, *foot_of(row))
            if feet and i < overlay.strong:
                trails.append((int(row[CLASS]), [foot[1:] for foot in (*feet, now)]))
            if not feet or time - feet[-1][0] >= _TRAIL_STEP:
                feet.append(now)
        return trails


class Tallies:
    """The running counts of a source's lines and zones, in words, and its latest crossings."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._counts: Counter[tuple[str, str | None]] = Counter()  # by name, and direction or kind
        self._occupancy: dict[str, int] = {}
        self._crossings: deque[tuple[float, Happening]] = deque()
        self._spell()

    def count(self, happenings: Sequence[Happening], time: float) -> None:
        for one in happenings:
            self._counts[one.name, one.direction or one.kind] += 1
            if one.occupancy is not None:
                self._occupancy[one.name] = one.occupancy
            if one.kind == "cross":
                self._crossings.append((time, one))
        if happenings:
            self._spell()

    def reshape(self, settings: Settings) -> None:
        self._settings = settings
        self._spell()

    def empty_zones(self) -> None:
        """An outage ends every track, and no event says so."""
        self._occupancy.clear()
        self._spell()

    def crossings_at(self, time: float) -> list[Happening]:
        while self._crossings and time - self._crossings[0][0] >= _CROSSING_SHOWN:
            self._crossings.popleft()
        return [one for _, one in self._crossings]

    def _spell(self) -> None:
        counts = self._counts
        self.lines = [f"{name}: {counts[name, 'in']} in, {counts[name, 'out']} out" for name, _ in self._settings.lines]
        self.zones = [
            f"{name}: {self._occupancy.get(name, 0)} now, {counts[name, 'enter']} entered"
            for name, _ in self._settings.zones
        ]
