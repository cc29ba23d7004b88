"""The pipeline for sources that cannot wait. What it cannot do in time it drops, fairly, and counts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from time import perf_counter
from typing import Any

from vidpipe.devices.host import cores
from vidpipe.pipeline.channel import Stopped
from vidpipe.pipeline.contracts import LiveSource
from vidpipe.pipeline.fair import FairQueue
from vidpipe.pipeline.runner import Pipeline, Ticket
from vidpipe.pipeline.turns import Turns
from vidpipe.records import FrameResult, Gap, Notice

_PATIENCE = 0.005  # seconds that a frame waits for its batch to fill
_END = object()


class LivePipeline(Pipeline):
    """Each source has a thread that decodes and resizes, so that none waits for another."""

    _sources: Sequence[LiveSource]

    def _add_front(self) -> None:
        count, model = len(self._sources), self._model
        depth = max(2, -(-2 * model.frames_per_batch * model.detect_threads // count))
        self._fair = FairQueue(count, depth, model.frames_per_batch, _PATIENCE, self._expire)
        self._turns = Turns(count, cores())
        self._take: Callable[[], list[Ticket]] = self._fair.take
        self._channels: list[Any] = [self._fair, self._detected]
        self._add("decode", count, self._follow)
        self._add("resize", count, None)

    def _count(self, index: int, results: list[FrameResult]) -> None:
        self._turns.count(index, len(results))
        super()._count(index, results)

    def _deadline(self, arrived: float, max_age: float) -> float:
        """Leaves time for the model itself."""
        per_frame = sum(self.stages["detect"].busy) / max(1, self.inferred)
        return arrived + max_age - min(per_frame, max_age / 10)

    def _expire(self, ticket: Ticket) -> None:
        self._model.discard(ticket.input)
        with self._counting:
            self.ledgers[ticket.source].dropped += 1
        self._detected.put((ticket.source, (ticket.sequence, ticket.lost + 1)))

    def _read(self, index: int, items: Iterator[Any]) -> tuple[Any, int]:
        """The next item that is no gap, and the frames lost before it. Dropping must cost less than decoding."""
        lost, in_turn = 0, False
        try:
            while True:
                if not in_turn and (in_turn := self._sources[index].due):
                    self._turns.begin(index)
                if not isinstance(item := next(items, _END), Gap):
                    return item, lost
                lost += self._record_gap(index, item)
        finally:
            if in_turn:
                self._turns.end(index)

    def _follow(self, busy: list[float], index: int) -> None:
        source, resizing = self._sources[index], self.stages["resize"].busy
        sequence = lost = 0
        with closing(source.read()) as items:
            while True:
                began = perf_counter()
                item, missed = self._read(index, items)
                lost += missed
                if item is _END:
                    break
                busy[index] += perf_counter() - began
                if self._stopping.is_set():
                    raise Stopped
                if item is None:
                    source.wait(0.1)
                elif isinstance(item, Notice):
                    self._detected.put((index, (sequence, item)))
                    sequence += 1
                elif not self._fair.admit(index, item.arrived, source.max_age):
                    lost += self._record_gap(index, Gap("dropped"))
                else:
                    with self._counting:
                        self.ledgers[index].received += 1
                    began = perf_counter()
                    ticket = self._ticket(index, item._replace(sequence=sequence), lost)
                    resizing[index] += perf_counter() - began
                    self._fair.put(index, self._deadline(item.arrived, source.max_age), ticket)
                    sequence, lost = sequence + 1, 0
        self._fair.finish()
