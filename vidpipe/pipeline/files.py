"""The front end for sources that can wait. A full queue slows their decoders, so no frame is lost."""

from collections.abc import Callable, Sequence
from contextlib import closing
from time import perf_counter

from vidpipe.pipeline.channel import Channel, Stopped
from vidpipe.pipeline.contracts import Source
from vidpipe.pipeline.decode_threads import Worker, plan_threads
from vidpipe.pipeline.intake import BATCH_TIMEOUT, Intake
from vidpipe.pipeline.messages import DecodedFrame, PendingFrame
from vidpipe.pipeline.spare_cores import SpareCores
from vidpipe.pipeline.timing import Stage
from vidpipe.records import Gap
from vidpipe.system.locks import brief_lock

LEAD_PER_WORKER = 1024  # frames that decoding may run ahead of the output; bounds the results held for order
_FIRST_FRAMES = 3000  # that a source's `first_workers` have to themselves: under a second's work for a GPU
_SPARE_POLL = 0.03  # seconds


class FileFrontEnd:
    """The decode and resize stages for files, images and a caller's own frames.

    `detect` does the model's stage for some frames, as the thread with that number.
    """

    def __init__(
        self, sources: Sequence[Source], intake: Intake, detect: Callable[[int, list[PendingFrame]], None]
    ) -> None:
        model = intake.model
        self._sources = sources
        self._intake = intake
        self._detect = detect
        self._threads = plan_threads(sources)
        self._workers_running = [0] * len(sources)
        self._exhausted = [False] * len(sources)
        self._ending = [False] * len(sources)  # whether any worker has ended
        # A frame is resized fastest by the core that decoded it, and with enough decoders none needs the help.
        self._decoders_resize = model.detect_threads > 1 and len(self._threads) >= 2 * model.resize_threads
        self._lock = brief_lock()
        batch = 1 if any(source.lockstep for source in sources) else model.frames_per_batch
        self._decoders_detect = self._decoders_resize and batch == 1 and len(self._threads) <= model.detect_threads
        self._spare_cores = SpareCores(model.detect_threads)
        self._decoded: Channel[DecodedFrame] = Channel(2 * model.resize_threads + 2, len(self._threads))
        self._resized: Channel[PendingFrame] = Channel(
            2 * batch * model.detect_threads, model.resize_threads, batch, BATCH_TIMEOUT
        )
        self.stages = {
            "decode": Stage(len(self._threads), self._decode),
            "resize": Stage(model.resize_threads, self._resize),
        }

    def take(self) -> list[PendingFrame]:
        return self._resized.take()

    def detected(self) -> None:
        self._spare_cores.release()

    def output_at_work(self, is_at_work: bool) -> None:
        pass

    def is_exhausted(self, source: int) -> bool:
        return self._exhausted[source]

    def abort(self) -> None:
        self._decoded.abort()
        self._resized.abort()

    def leftovers(self) -> list[DecodedFrame | PendingFrame]:
        return [*self._decoded.leftovers(), *self._resized.leftovers()]

    def _decode(self, thread: int) -> None:
        self._threads[thread].work(lambda index: self._read(index, thread), self._intake.stopping)
        self._decoded.finish()

    def _read(self, index: int, thread: int) -> Worker:
        """One decode worker of one source."""
        source, intake = self._sources[index], self._intake
        busy = self.stages["decode"].busy
        longest_lead = LEAD_PER_WORKER * source.decode_workers
        gate = intake.new_gate(index)
        reference = lost = 0
        with self._lock:
            if self._exhausted[index]:
                return
            self._workers_running[index] += 1
            is_spare = self._workers_running[index] > (source.first_workers or source.decode_workers)
        while is_spare and intake.ledgers[index].received < _FIRST_FRAMES and not self._ending[index]:
            if not source.shares_thread:
                intake.stopping.wait(_SPARE_POLL)
            yield False
        with self._spare_cores.decoding(source), closing(source.read()) as items:
            began = perf_counter()
            for item in items:
                if item is None:
                    busy[thread] += perf_counter() - began
                    yield True
                    began = perf_counter()
                    continue
                if intake.stopping.is_set():
                    raise Stopped
                if isinstance(item, Gap):
                    lost += intake.record_gap(index, item)
                    continue
                intake.ledgers.receive(index)
                try:
                    if gate and item.starts_part:  # which part this worker had before is a matter of luck
                        gate.forget()
                    if not (unchanged := gate is not None and gate.is_unchanged(item)):
                        reference = item.sequence
                    # A decoder's surface is overwritten by its next frame, so it is resized here and now.
                    at_once = (item.picture.surface or self._decoders_resize) and not unchanged
                    pending = intake.resize(index, item, item.sequence, lost) if at_once else None
                    busy[thread] += perf_counter() - began
                    while intake.is_too_far_ahead(index, item.sequence, longest_lead):
                        with self._spare_cores.held_up():
                            yield False
                    if unchanged:
                        intake.reuse(index, item, item.sequence, lost, reference)
                    elif pending and self._decoders_detect and not self._spare_cores.claim():
                        self._detect(thread, [pending])
                    elif pending:
                        self._resized.put(pending)
                    else:
                        self._decoded.put(DecodedFrame(index, item, lost))
                except BaseException:
                    intake.ledgers.settle(index, "dropped")
                    raise
                lost = 0
                began = perf_counter()
        with self._lock:  # a worker ends only when there is nothing left for another to start on
            self._workers_running[index] -= 1
            self._ending[index] = True
            self._exhausted[index] = not self._workers_running[index]

    def _resize(self, thread: int) -> None:
        busy = self.stages["resize"].busy
        while taken := self._decoded.take():
            began = perf_counter()
            index, frame, lost = taken.pop()
            try:
                pending = self._intake.resize(index, frame, frame.sequence, lost)
                del frame  # its pixels, before the wait
                busy[thread] += perf_counter() - began
                self._resized.put(pending)
            except BaseException:
                self._intake.ledgers.settle(index, "dropped")
                raise
        self._resized.finish()
