"""Hands a run's results to a caller that iterates, while the run goes on in threads of its own."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

from vidpipe.pipeline.keeping import FrameKeeper
from vidpipe.records import Event, FrameResult
from vidpipe.records.results import read_ahead
from vidpipe.run.run import Run
from vidpipe.system.log import listening
from vidpipe.system.threads import start_thread

_OUTAGES = ("down", "up")
_READ_AHEAD = 4  # results, whose images may be on their way to the host


class _Result(NamedTuple):
    source: int
    result: FrameResult


class _LooseEvents(NamedTuple):
    """Events that no result carries."""

    source: int
    events: Sequence[Event]


def _read_ahead(items: list[_Result | _LooseEvents]) -> None:
    """Empties the list, so that it keeps no pixels."""
    for item in items:
        if isinstance(item, _Result):
            read_ahead(item.result)
    items.clear()


class ResultQueue:
    """A bounded queue behind a run. The run starts at the first `start`, and is closed when it ends.

    `results` and `events` never block: they yield None when nothing is ready, and the caller then calls `wait`.
    That lets a loop and an event loop share them.
    """

    def __init__(self, run: Run[Any], capacity: int, *, holds_last: bool, keeper: FrameKeeper | None = None) -> None:
        """With `holds_last`, each source's latest result waits for the next, so that it can carry the final events."""
        self.warnings: deque[str] = deque(maxlen=200)  # for the caller to take
        self._run = run
        self._capacity = capacity
        self._keeper = keeper
        self._holds_last = holds_last
        self._items: deque[_Result | _LooseEvents] = deque()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._error: BaseException | None = None
        self._ended = False
        self._closed = False

    def start(self) -> None:
        if self._thread or self._closed:
            return
        self._run.on_results = self._put_results
        self._run.on_events = self._put_events
        with listening(self.warnings.append):
            self._thread = start_thread("run", self._execute)

    def wait(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._ended, timeout)

    def results(self) -> Iterator[FrameResult | None]:
        """Loose events go to their source's last result if that is still held, and else to its next.

        A camera that is down has no next result, so its outage goes to the next of any source.
        """
        held: dict[int, FrameResult] = {}
        pending: defaultdict[int | None, list[Event]] = defaultdict(list)
        for item in self._take():
            if item is None:
                yield None
            elif isinstance(item, _LooseEvents) and item.source in held:
                held[item.source].events += tuple(item.events)
            elif isinstance(item, _LooseEvents):
                for event in item.events:
                    pending[None if event.kind in _OUTAGES else item.source].append(event)
            else:
                if pending:
                    item.result.events = (*pending.pop(item.source, ()), *pending.pop(None, ()), *item.result.events)
                ready = [held.pop(item.source, None) if self._holds_last else item.result]
                if self._holds_last:
                    held[item.source] = item.result
                del item  # so that no result that has been handed over is kept, nor its pixels
                yield ready.pop()
        while held:
            yield held.pop(min(held))
        self._raise()

    def events(self) -> Iterator[Event | None]:
        for item in self._take():
            if item is None:
                yield None
            else:
                yield from item.events if isinstance(item, _LooseEvents) else item.result.events
        self._raise()

    def close(self) -> None:
        """Stops the run if it has not ended, and raises what went wrong in closing its outputs."""
        with self._changed:
            self._closed = True
            self._items.clear()
            self._changed.notify_all()
        if self._thread is None:
            self._ended = True
            self._run.close()
            return
        if not self._ended:
            self._run.stop()
        if not threading.current_thread().name.startswith("vidpipe-"):  # the collector may call this in one of ours
            self._thread.join()
            self._raise()

    def _raise(self) -> None:
        if error := self._error:
            self._error = None
            raise error

    def _execute(self) -> None:
        try:
            with closing(self._run):
                self._run.execute()
            for source in () if self._run.interrupted else self._run.report.sources:
                if source.faults:
                    self.warnings.append(f"{source.source} is damaged: {'; '.join(source.faults)}.")
        except BaseException as error:
            self._error = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def _take(self) -> Iterator[_Result | _LooseEvents | None]:
        while True:
            with self._changed:
                if self._ended and not self._items:
                    break
                taken = [self._items.popleft() if self._items else None]
                if len(self._items) == self._capacity // 2:
                    self._changed.notify_all()
                coming = list(islice(self._items, _READ_AHEAD)) if self._keeper else []
            if self._keeper and isinstance(taken[0], _Result):
                self._keeper.give(taken[0].result)
            _read_ahead(coming)
            yield taken.pop()
        if self._thread:
            self._thread.join()

    def _put_results(self, source: int, results: list[FrameResult]) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._items) < self._capacity or self._closed)
            if not self._closed:
                self._items.extend(_Result(source, result) for result in results)
                self._changed.notify_all()

    def _put_events(self, source: int, events: Sequence[Event]) -> None:
        for event in events:
            if event.kind == "down":
                self.warnings.append(f"{event.name} is down: {event.details['reason']}.")
        with self._changed:
            self._items.append(_LooseEvents(source, events))
            self._changed.notify_all()
