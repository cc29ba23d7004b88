"""The front end for sources that cannot wait. What it cannot do in time it drops, fairly, and counts."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from time import perf_counter
from typing import Any

from vidpipe.pipeline.channel import Stopped
from vidpipe.pipeline.contracts import Gate, LiveSource
from vidpipe.pipeline.fair_queue import LARGE_BATCH, FairQueue
from vidpipe.pipeline.intake import BATCH_TIMEOUT, Intake
from vidpipe.pipeline.messages import LostFrames, PendingFrame, SourceNotice
from vidpipe.pipeline.timing import Stage
from vidpipe.pipeline.turns import Turns
from vidpipe.records import Frame, Gap, Notice
from vidpipe.system.host import cores

_SHORTEST_TIMEOUT = 0.005  # seconds that a frame waits for its batch to fill
_FRAMES_PER_TURN = 2  # on a GPU, for a camera that is behind; longer turns make shares uneven
_SHORTEST_LINE_ON_GPU = 8  # frames; so that a turn seldom waits for room
# A GPU's decoder waits about 3 ms for each frame, and needs no core meanwhile.
_PERMITS_ON_GPU = 24
_PERMITS_BESIDE_OUTPUT = 2  # it lets go of the GIL dozens of times in a round, and would queue behind every decoder
_FLEET = 16  # cameras
_AGE_IN_A_FLEET = 0.85  # of `max_age`; under overload, the way from the queue to the sink takes the rest
_END = object()


class LiveFrontEnd:
    """The decode and resize stages for cameras. A thread does both for the camera whose turn it has.

    `detect_seconds` gives the model's mean time for one frame.
    """

    def __init__(self, sources: Sequence[LiveSource], intake: Intake, detect_seconds: Callable[[], float]) -> None:
        self._sources = sources
        self._intake = intake
        self._detect_seconds = detect_seconds
        count, batch = len(sources), intake.model.frames_per_batch
        timeout = min(max(_SHORTEST_TIMEOUT, count / 4000), BATCH_TIMEOUT)  # a fleet is worth waiting for
        self._queue = FairQueue(count, self._depth(count), batch, timeout, self._expire)
        self._turns = Turns(cores())
        self._followers: dict[int, Iterator[bool]] = {}
        self._decodes_on_gpu = False
        self.effort = 1.0  # the share of a GPU's permits that it may use
        self.cores = cores()  # that this process can count on
        self._exhausted = [False] * count
        self._sequences = [0] * count  # where each source's ended, for the next in its place
        self._gates: dict[int, Gate | None] = {}
        self.stages = {"decode": Stage(count, self._serve), "resize": Stage(count)}

    def take(self) -> list[PendingFrame]:
        return self._queue.take()

    def output_at_work(self, is_at_work: bool) -> None:
        if self._decodes_on_gpu:
            self._turns.allow(_PERMITS_BESIDE_OUTPUT if is_at_work else math.ceil(self.effort * _PERMITS_ON_GPU))

    def detected(self) -> None:
        pass

    def is_exhausted(self, source: int) -> bool:
        return self._exhausted[source]

    def abort(self) -> None:
        self._queue.abort()
        self._turns.abort()

    def leftovers(self) -> list[PendingFrame]:
        return self._queue.leftovers()

    def add_source(self) -> None:
        """Makes room for one more, which has no thread yet."""
        self._exhausted.append(True)
        self._sequences.append(0)
        self._queue.add_line(self._depth(len(self._exhausted)))
        for stage in self.stages.values():
            stage.busy.append(0.0)

    def expect_thread(self, source: int) -> None:
        """Call it before a thread is started for a source while the others run."""
        self._queue.add_producer()
        self._exhausted[source] = False

    def is_drained(self, source: int) -> bool:
        """Whether it has given its last frame, and the sink has had all that it gave."""
        released = self._intake.reorder_buffers[source].next == self._sequences[source]
        return self._exhausted[source] and released and self._intake.ledgers.is_settled(source)

    @contextmanager
    def held_open(self) -> Iterator[None]:
        """The model goes on waiting for frames during the block, even if every source ends."""
        self._queue.add_producer()
        try:
            yield
        finally:
            self._queue.finish()

    def _depth(self, sources: int) -> int:
        model = self._intake.model
        batch = model.frames_per_batch
        shortest = 2 if batch < LARGE_BATCH else _SHORTEST_LINE_ON_GPU
        return max(shortest, math.ceil(2 * batch * model.detect_threads / sources))

    def _expire(self, pending: PendingFrame) -> None:
        self._intake.ledgers.settle(pending.source, "dropped")
        self._turns.count(pending.source, -1)
        self._intake.model.discard(pending.input)
        if cropper := self._intake.cropper:
            cropper.withdraw(pending.source, pending.number)
        if gate := self._gates[pending.source]:
            gate.forget()
        with suppress(Stopped):  # the caller may hold other frames, and finds out by itself
            self._intake.to_output.put(LostFrames(pending.source, pending.sequence, pending.lost + 1))

    def _serve(self, own: int) -> None:
        """Brings one camera, and takes turns with them all until one ends."""
        self._followers[own] = self._follow(own)
        self._sources[own].call_on_change(partial(self._turns.wake, own))
        self._turns.add(own)
        index = self._turns.take()
        while (has_more := next(self._followers[index], None)) is not None:
            index = self._turns.take(index, has_more=has_more)

    def _follow(self, index: int) -> Iterator[bool]:
        """Yields at the end of each turn, and says whether the camera has more to decode."""
        source, intake = self._sources[index], self._intake
        busy = self.stages["decode"].busy
        sequence = self._sequences[index]
        gate = self._gates[index] = intake.new_gate(index)
        reference = lost = 0
        frames_left = _FRAMES_PER_TURN  # that its permit is good for. Dropping costs none
        with closing(source.read()) as items:
            while True:
                if frames_left <= 0 and source.due:
                    yield True
                    frames_left = _FRAMES_PER_TURN
                began = perf_counter()
                item: Any = next(items, _END)
                if item is _END:
                    break
                unchanged = gate is not None and isinstance(item, Frame) and gate.is_unchanged(item)
                busy[index] += perf_counter() - began
                if intake.stopping.is_set():
                    raise Stopped
                if isinstance(item, Frame):
                    if index not in self._turns.playing:
                        self._turns.begin(index)
                    frames_left -= 1
                    # A GPU's frame takes less time than passing the permit on.
                    if not (item.picture.surface and self._queue.has_room(index)):
                        frames_left = 0
                        self._turns.release(index)
                if item is None:
                    yield False
                    frames_left = _FRAMES_PER_TURN
                elif isinstance(item, Gap):
                    lost += intake.record_gap(index, item)
                elif isinstance(item, Notice):
                    self._turns.end(index)
                    intake.to_output.put(SourceNotice(index, sequence, item))
                    sequence += 1
                    if gate:
                        gate.forget()
                elif unchanged:
                    self._reuse(index, item, sequence, lost, reference)
                    sequence += 1
                    lost = 0
                elif not self._queue.admit(index, item.arrived, source.max_age):
                    lost += intake.record_gap(index, Gap("dropped"))
                    if gate:
                        gate.forget()
                else:
                    self._enqueue(index, item, sequence, lost)
                    reference = sequence
                    sequence += 1
                    lost = 0
        self._turns.release(index)
        self._turns.end(index)
        self._sequences[index] = sequence
        self._exhausted[index] = True
        self._queue.finish()

    def _reuse(self, index: int, frame: Frame, sequence: int, lost: int, reference: int) -> None:
        self._intake.ledgers.receive(index)
        self._turns.count(index, 1)
        try:
            self._intake.reuse(index, frame, sequence, lost, reference)
        except BaseException:
            self._intake.ledgers.settle(index, "dropped")
            raise

    def _enqueue(self, index: int, frame: Frame, sequence: int, lost: int) -> None:
        if frame.picture.surface:
            self._decodes_on_gpu = True
        if self._decodes_on_gpu:  # a camera that the GPU cannot decode takes a whole core's part of the permits
            self._turns.prices[index] = 1 if frame.picture.surface else max(1, _PERMITS_ON_GPU / self.cores)
        self._intake.ledgers.receive(index)
        self._turns.count(index, 1)
        began = perf_counter()
        try:
            pending = self._intake.resize(index, frame, sequence, lost)
        except BaseException:
            self._intake.ledgers.settle(index, "dropped")
            raise
        self.stages["resize"].busy[index] += perf_counter() - began
        max_age = self._sources[index].max_age
        self._queue.put(index, frame.arrived + self._longest_wait(max_age), pending)

    def _longest_wait(self, max_age: float) -> float:
        """For the model. A frame's result is still to be within `max_age`, give or take a batch."""
        if self._decodes_on_gpu and len(self._sources) > _FLEET:
            return max_age * _AGE_IN_A_FLEET
        return max_age - min(self._detect_seconds(), max_age / 10)
