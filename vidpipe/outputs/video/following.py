"""Gives each frame of a source its marks, and reads as far ahead in the results as that takes."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import NamedTuple

from vidpipe.outputs.video.blur_kernels.tables import SAME_TIME
from vidpipe.outputs.video.hiding import NOTHING, Hider
from vidpipe.outputs.video.marks import Happening, Marks, Overlay, Tallies, Trails
from vidpipe.settings.fields import Settings


class Break(NamedTuple):
    """The source ended, or went down. That can make events certain, which no result carries."""

    happenings: list[Happening]
    is_outage: bool = False


class Follower:
    """Follows one source's results. A frame that was skipped shows the boxes of the last that was detected.

    Once the results have ended, `read_until` gives the time at which detection stopped reading, if that is known.
    """

    def __init__(
        self,
        results: Iterator[Overlay | Break],
        settings: Settings,
        hider: Hider | None,
        read_until: Callable[[], float] = lambda: math.inf,
    ) -> None:
        self.is_over = False  # whether a frame has come that detection never saw, as in a file that is still growing
        self.waited = 0.0  # seconds, for results
        self._results = results
        self._hider = hider
        self._read_until = read_until
        self._draws = settings.draw
        self._ended = False
        self._coming: deque[Overlay | Break] = deque()
        self._last_read: Overlay | None = None
        self._count = 0
        self._skips = False  # whether detection passes over frames
        self._taken_time: float | None = None  # of the last result that is shown
        self._marks = Marks()
        self._trails = Trails()
        self._tallies = Tallies(settings)

    def reshape(self, settings: Settings) -> None:
        self._tallies.reshape(settings)

    def has_results(self) -> bool:
        while self._last_read is None and self._read():
            pass
        return self._last_read is not None

    def marks_at(self, time: float) -> Marks | None:
        """None for a frame that must not be written. Times must not fall from call to call."""
        self._catch_up(time)
        while self._needs_more(time) and self._read():
            self._catch_up(time)  # hours of results may come before the first frame
        self.is_over = self.is_over or self._is_unseen(time)
        if self.is_over or (self._hider and self._taken_time is None):  # nothing is known to hide yet
            return None
        tallies = self._tallies
        return self._marks._replace(
            hidden=self._hider.at(time) if self._hider else NOTHING,
            line_tallies=tallies.lines,
            zone_tallies=tallies.zones,
            crossings=tallies.crossings_at(time),
        )

    def _needs_more(self, time: float) -> bool:
        if self._hider:
            return self._hider.needs_more(time)
        return self._last_read is None or self._last_read.time <= time + SAME_TIME

    def _read(self) -> bool:
        began = perf_counter()
        item = None if self._ended else next(self._results, None)
        self.waited += perf_counter() - began
        if item is None:
            self._ended = True
            return False
        self._coming.append(item)
        if isinstance(item, Overlay):
            self._skips |= self._last_read is not None and item.number > self._last_read.number + 1
            self._last_read = item
            self._count += 1
            if self._hider:
                self._hider.note(item.time, item.rows)
        return True

    def _is_unseen(self, time: float) -> bool:
        if not (self._ended and self._last_read and time > self._last_read.time + SAME_TIME):
            return False
        every_frame = self._count > 1 and not self._skips
        return time >= self._read_until() - SAME_TIME or (self._hider is not None and every_frame)

    def _catch_up(self, time: float) -> None:
        while self._coming and (isinstance(first := self._coming[0], Break) or first.time <= time + SAME_TIME):
            self._take(self._coming.popleft())
            if self._hider and self._taken_time is not None:
                self._hider.forget(time)

    def _take(self, item: Overlay | Break) -> None:
        if isinstance(item, Overlay):
            self._taken_time = item.time
            if self._draws:
                self._marks = Marks(boxes=item.rows[: item.strong], trails=self._trails.after(item))
        self._tallies.count(item.happenings, self._taken_time or 0.0)
        if isinstance(item, Break) and item.is_outage:
            self._tallies.empty_zones()
