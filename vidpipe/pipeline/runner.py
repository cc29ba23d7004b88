"""Decode, resize, detect and output, as named threads behind bounded queues."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from time import monotonic, perf_counter
from typing import cast

import numpy as np

from vidpipe.pipeline.channel import Stopped
from vidpipe.pipeline.contracts import Cropper, FrontEnd, LiveSource, Model, Sink, Source, Viewer
from vidpipe.pipeline.files import FileFrontEnd
from vidpipe.pipeline.intake import Intake
from vidpipe.pipeline.keeping import FrameKeeper
from vidpipe.pipeline.live import LiveFrontEnd
from vidpipe.pipeline.messages import DecodedFrame, DetectedBatch, OutputMessage, PendingFrame, UnchangedFrame
from vidpipe.pipeline.ordering import Unfilled
from vidpipe.pipeline.threaded import BasePipeline
from vidpipe.pipeline.timing import Latency, Stage
from vidpipe.records import Detections, FrameResult, Notice
from vidpipe.records.columns import WIDTH
from vidpipe.system.threads import start_thread

_DRAIN_POLL = 0.01  # seconds

_NO_BOXES = Detections(np.empty((0, WIDTH)), {})


class Pipeline(BasePipeline):
    """The threads of one run. The sources are all live, or none is."""

    def __init__(self, sources: Sequence[Source], model: Model, viewer: Viewer | None = None) -> None:
        self._sources = sources = list(sources)  # the stages share it, and `put_source` changes it
        self._model = model
        self._viewer = viewer
        self._intake = Intake(sources, model, viewer)
        super().__init__(self._intake.ledgers)
        self._front: FrontEnd
        if sources[0].live:
            self._front = LiveFrontEnd(cast(Sequence[LiveSource], sources), self._intake, self._detect_seconds)
        else:
            self._front = FileFrontEnd(sources, self._intake, self._detect_batch)
        self._threads: list[threading.Thread] = []
        # What the output thread has in hand
        self._taken: deque[OutputMessage] = deque()
        self._given: list[tuple[int, list[FrameResult]]] = []
        self._accepted = 0  # how many of those the sink has taken
        self._watched: list[dict[int, PendingFrame]] = [{} for _ in sources]  # with a preview or an arrival time

        self.stages = self._front.stages | {
            "detect": Stage(model.detect_threads, self._detect),
            "output": Stage(1, self._output),
        }

    def keep_frames(self, keeper: FrameKeeper) -> None:
        """Each result is to carry its pixels. Call it before `start`."""
        self._intake.keeper = keeper

    def describe_boxes(self, cropper: Cropper) -> None:
        """Results are to pass a crop model on their way to the sink. Call it before `start`."""
        self._intake.cropper = cropper
        output = self.stages.pop("output")
        self.stages |= {"crops": Stage(1), "output": output}  # in the output's thread
        for index, source in enumerate(self._sources):
            cropper.begin(index, source.origin.name)

    def start(self, sink: Sink) -> None:
        self._sink = sink
        self._began = perf_counter()
        for name, stage in self.stages.items():
            for thread in range(len(stage.busy)) if stage.work else ():
                self._threads.append(start_thread(f"{name}-{thread}", self._guarded, stage.work, thread))
        self._output_thread = self._threads[-1]

    def changing_sources(self) -> AbstractContextManager[None]:
        """A block in which live sources may come and go while the others run. Raises Stopped if the run is ending."""
        return self._live_front.held_open()

    def put_source(self, index: int, source: Source) -> None:
        """Starts to read a source, at the next free index, or in the place of one that `take_source` has taken."""
        front = self._live_front
        if index == len(self._sources):
            self._sources.append(source)
            self._watched.append({})
            self.latencies.append(Latency())
            self._intake.add_source()
            front.add_source()
        self._sources[index] = source
        if cropper := self._intake.cropper:
            cropper.begin(index, source.origin.name)
        front.expect_thread(index)
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        self._threads.append(start_thread(f"decode-{index}", self._guarded, self.stages["decode"].work, index))

    def take_source(self, index: int, stand_in: Source) -> None:
        """Waits until the sink has had all of a source that was told to stop, and lets go of it. Its ledger stays."""
        while not self._live_front.is_drained(index):
            if self._intake.stopping.wait(_DRAIN_POLL):
                raise Stopped
        self._sources[index] = stand_in
        self._watched[index].clear()

    def stop(self) -> None:
        self._intake.stopping.set()
        self._front.abort()
        self._intake.to_output.abort()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()
        self._drop_leftovers()
        self._raise_once()
        for source, ledger in zip(self._sources, self.ledgers, strict=True):
            ledger.check(source.origin.name)

    def is_done(self, source: int) -> bool:
        """Whether the sink has had every result of that source."""
        return self._front.is_exhausted(source) and self.ledgers.is_settled(source) and not self.ledgers[source].dropped

    def count_on_cores(self, cores: int) -> None:
        """For cameras that share the machine with those of other processes."""
        self._live_front.cores = cores

    def limit_decoding(self, effort: float) -> None:
        """Cameras on a GPU are decoded by only that share of the usual threads at once."""
        self._live_front.effort = effort

    def pending_of(self, source: int, number: int) -> PendingFrame:
        """What became a live source's result, for a sink that is being given that."""
        return self._watched[source][number]

    @property
    def _live_front(self) -> LiveFrontEnd:
        assert isinstance(self._front, LiveFrontEnd)
        return self._front

    def _detect_seconds(self) -> float:
        return sum(self.stages["detect"].busy) / max(1, self.inferred)

    def _detect(self, thread: int) -> None:
        while frames := self._front.take():
            try:
                self._detect_batch(thread, frames)
            except BaseException:
                self._drop(frames)
                raise
            self._front.detected()
        self._intake.to_output.finish()

    def _detect_batch(self, thread: int, frames: list[PendingFrame]) -> None:
        began = perf_counter()
        raw = self._model.detect([pending.input for pending in frames])
        with self._lock:
            self.stages["detect"].busy[thread] += perf_counter() - began
            self.inferred += len(frames)
        self._intake.to_output.put(DetectedBatch(frames, raw))

    def _output(self, thread: int) -> None:
        busy = self.stages["output"].busy
        try:
            while messages := self._intake.to_output.take():
                began = perf_counter()
                self._front.output_at_work(True)
                self._taken.extend(messages)
                self._join_batches()
                touched: set[int] = set()
                while self._taken:
                    touched.update(self._put_in_order(self._taken[0]))
                    self._taken.popleft()
                in_crop_model = self._deliver(touched)
                self._front.output_at_work(False)
                busy[thread] += perf_counter() - began - in_crop_model
            if any(buffer.waiting for buffer in self._intake.reorder_buffers):
                raise RuntimeError("a source left a hole in its sequence, so later results were not written")
        finally:
            self._ended = perf_counter()

    def _join_batches(self) -> None:
        """Many threads or cameras send small batches, and finishing one costs much the same at any size."""
        batches = [message for message in self._taken if isinstance(message, DetectedBatch)]
        if len(batches) > 1 and (self._model.detect_threads > 1 or self._sources[0].live):
            frames = [frame for batch in batches for frame in batch.frames]
            joined = DetectedBatch(frames, self._model.join([batch.raw for batch in batches]))
            self._taken = deque([joined, *(one for one in self._taken if not isinstance(one, DetectedBatch))])

    def _put_in_order(self, message: OutputMessage) -> list[int]:
        """Returns the sources that the message concerns."""
        buffers = self._intake.reorder_buffers
        if isinstance(message, UnchangedFrame):
            one = message.frame
            unfilled = Unfilled(self._result(one, _NO_BOXES, _NO_BOXES), message.reference)
            buffers[one.source].waiting[one.sequence] = unfilled
            return [one.source]
        if not isinstance(message, DetectedBatch):
            buffers[message.source].waiting[message.sequence] = message
            return [message.source]
        boxes = self._model.finish([pending.input for pending in message.frames], message.raw)
        for one, (found, weak) in zip(message.frames, boxes, strict=True):
            buffers[one.source].waiting[one.sequence] = self._result(one, found, weak)
        return [pending.source for pending in message.frames]

    def _result(self, one: PendingFrame, found: Detections, weak: Detections) -> FrameResult:
        if one.arrived or one.preview:
            self._watched[one.source][one.number] = one
        origin = self._sources[one.source].origin
        return FrameResult(origin, one.number, one.time, one.size, found, weak, one.lost, one.wall_time, one.picture)

    def _deliver(self, sources: set[int]) -> float:
        """Returns the seconds that a crop model took."""
        seconds = 0.0
        released: Iterable[tuple[int, list[FrameResult] | Notice]] = self._release(sources)
        if cropper := self._intake.cropper:  # its batches are of all sources
            released = list(released)
            began = perf_counter()
            cropper.describe(self._given)
            seconds = perf_counter() - began
            self.stages["crops"].busy[0] += seconds
        for index, ready in released:
            if isinstance(ready, Notice):
                self._sink.notice(index, ready)
            else:
                self._sink.deliver(index, ready)
                self._accepted += 1
                if self._intake.keeper and not cropper:  # or the round would keep the images that the caller has read
                    self._settle_given()
        self._settle_given()
        return seconds

    def _settle_given(self) -> None:
        self._sink.flush()
        given, self._given = self._given, []
        self._accepted = 0
        for index, results in given:
            if self._intake.reorder_buffers[index].keeps_boxes:
                self.ledgers[index].reused += sum(result.reused for result in results)
            self.ledgers.settle(index, "detected", len(results))
        for index, results in given:
            if self._watched[index]:
                self._time_and_show(index, results)

    def _release(self, sources: set[int]) -> Iterator[tuple[int, list[FrameResult] | Notice]]:
        most = self._intake.keeper.most_at_once if self._intake.keeper else None
        for index in sources:
            for ready in self._intake.reorder_buffers[index].release(partial(self._drop_result, index), most):
                if not isinstance(ready, Notice):
                    self._given.append((index, ready))
                yield index, ready

    def _time_and_show(self, index: int, results: list[FrameResult]) -> None:
        """After the sink, which may add track ids."""
        for result in results:
            if (pending := self._watched[index].pop(result.frame, None)) is None:
                continue
            if pending.arrived:
                self.latencies[index].add(monotonic() - pending.arrived)
            if self._viewer and pending.preview:
                self._viewer.offer(index, pending.preview, result)

    def _drop_result(self, index: int, result: FrameResult) -> None:
        self._watched[index].pop(result.frame, None)
        self.ledgers.settle(index, "dropped")

    def _drop(self, frames: Iterable[DecodedFrame | PendingFrame]) -> None:
        for frame in frames:
            self.ledgers.settle(frame.source, "dropped")

    def _drop_leftovers(self) -> None:
        """Counts the frames that a stop left in the queues. A pipeline that ran to its end has none."""
        self._drop(self._front.leftovers())
        for message in (*self._intake.to_output.leftovers(), *self._taken):
            if isinstance(message, DetectedBatch):
                self._drop(message.frames)
            elif isinstance(message, UnchangedFrame):
                self._drop([message.frame])
        for index, buffer in enumerate(self._intake.reorder_buffers):
            self.ledgers.settle(index, "dropped", buffer.clear())
        for place, (index, results) in enumerate(self._given):
            self.ledgers.settle(index, "detected" if place < self._accepted else "dropped", len(results))
        self._taken.clear()
        self._given.clear()
