"""Decode, resize, detect and output, as named threads behind bounded queues."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from vidpipe.pipeline.accounts import Ledger, Stage
from vidpipe.pipeline.channel import Channel, Stopped
from vidpipe.pipeline.contracts import Model, Sink, Source, Viewer
from vidpipe.pipeline.lanes import Lane, share_out
from vidpipe.records import Frame, FrameResult, Gap, Picture

BATCH_PATIENCE = 0.02  # seconds that a frame waits for its batch to fill
LEAD_PER_LANE = 1024  # frames that decoding may run ahead of the output; bounds the results held for order
VIEWER_LEAD = 192  # a viewer is shown only frames this close to the output, so that it does not jump about


@dataclass(slots=True)
class _Ticket:
    """A frame once its pixels are in the model's input."""

    source: int
    sequence: int
    number: int
    time: float
    size: tuple[int, int]
    input: Any
    preview: Picture | None


class _Order:
    """Puts one source's results back in sequence."""

    def __init__(self) -> None:
        self.next = 0
        self.waiting: dict[int, FrameResult | None] = {}

    def release(self) -> list[FrameResult]:
        ready = []
        while self.next in self.waiting:
            if (result := self.waiting.pop(self.next)) is not None:
                ready.append(result)
            self.next += 1
        return ready


class Pipeline:
    """One run. `start` it, then `join` it; `join` raises the first error of any stage."""

    def __init__(
        self,
        sources: Sequence[Source],
        model: Model,
        sinks: Sequence[Sink],
        viewer: Viewer | None = None,
        on_end: Callable[[], None] = lambda: None,
    ) -> None:
        self._on_end = on_end  # called once the last result has been given to the sinks, or never will be
        self._sources, self._model, self._sinks, self._viewer = sources, model, sinks, viewer
        self._shifts = share_out(sources)
        decoders = len(self._shifts)
        resizers, detectors, batch = model.resize_threads, model.detect_threads, model.frames_per_batch

        self._decoded: Channel[tuple[int, Frame]] = Channel(2 * resizers + 2, decoders)
        self._resized: Channel[_Ticket] = Channel(2 * batch * detectors, resizers, batch, BATCH_PATIENCE)
        self._detected: Channel[Any] = Channel(4 * detectors + 4, detectors, batch=4 * detectors)
        self._orders = [_Order() for _ in sources]
        self._counting = threading.Lock()
        self._stopping = threading.Event()
        self._error: BaseException | None = None
        self._began = self._ended = 0.0
        self._threads: list[threading.Thread] = []

        self.ledgers = [Ledger() for _ in sources]
        self.inferred = 0  # frames through the model, in order or not
        self.stages: dict[str, Stage] = {}
        self._add("decode", decoders, self._decode)
        self._add("resize", resizers, self._resize)
        self._add("detect", detectors, self._detect)
        self._add("output", 1, self._output)

    def start(self) -> None:
        self._began = perf_counter()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Asks every stage to end now. Safe from any thread."""
        self._stopping.set()
        for channel in (self._decoded, self._resized, self._detected):
            channel.abort()

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the output stage has ended."""
        self._threads[-1].join(timeout)
        return not self._threads[-1].is_alive()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()
        if self._stopping.is_set():
            for ledger in self.ledgers:
                ledger.dropped = ledger.received - ledger.detected - ledger.skipped - ledger.damaged
        error, self._error = self._error, None
        if error is not None:
            raise error

    @property
    def elapsed(self) -> float:
        return (self._ended or perf_counter()) - self._began

    @property
    def total(self) -> Ledger:
        total = replace(self.ledgers[0])
        for ledger in self.ledgers[1:]:
            for column in Ledger.__slots__:
                setattr(total, column, getattr(total, column) + getattr(ledger, column))
        return total

    def _add(self, name: str, count: int, work: Callable[[list[float], int], None]) -> None:
        stage = self.stages[name] = Stage(count)

        def guarded(worker: int) -> None:
            try:
                work(stage.busy, worker)
            except Stopped:
                pass
            except BaseException as error:
                with self._counting:
                    self._error = self._error or error
                self.stop()

        for worker in range(count):
            thread = threading.Thread(target=guarded, args=(worker,), name=f"vidpipe-{name}-{worker}", daemon=True)
            self._threads.append(thread)

    def _decode(self, busy: list[float], worker: int) -> None:
        self._shifts[worker].work(lambda index: self._read_lane(index, busy, worker), self._stopping)
        self._decoded.finish()

    def _read_lane(self, index: int, busy: list[float], worker: int) -> Lane:
        source, ledger, order = self._sources[index], self.ledgers[index], self._orders[index]
        lead = LEAD_PER_LANE * source.lanes
        with closing(source.read()) as items:
            began = perf_counter()
            for item in items:
                if item is None:
                    busy[worker] += perf_counter() - began
                    yield True
                    began = perf_counter()
                    continue
                if self._stopping.is_set():
                    raise Stopped
                if isinstance(item, Gap):
                    self._record_gap(index, item)
                    continue
                with self._counting:
                    ledger.received += 1
                # A decoder's surface is overwritten by its next frame, so it is resized here and now.
                ticket = self._ticket(index, item) if item.picture.surface else None
                busy[worker] += perf_counter() - began
                while item.sequence - order.next > lead:
                    yield False
                if ticket:
                    self._resized.put(ticket)
                else:
                    self._decoded.put((index, item))
                began = perf_counter()

    def _record_gap(self, index: int, gap: Gap) -> None:
        ledger = self.ledgers[index]
        with self._counting:
            ledger.received += gap.frames
            setattr(ledger, gap.reason, getattr(ledger, gap.reason) + gap.frames)
        if gap.sequence is not None:
            self._detected.put((index, gap.sequence))

    def _ticket(self, index: int, frame: Frame) -> _Ticket:
        picture, viewer = frame.picture, self._viewer
        shown = viewer and frame.sequence - self._orders[index].next < VIEWER_LEAD and viewer.claim()
        preview = picture.keep() if shown else None
        resized = self._model.resize(picture)
        return _Ticket(index, frame.sequence, frame.number, frame.time, picture.layout.shown, resized, preview)

    def _resize(self, busy: list[float], worker: int) -> None:
        while taken := self._decoded.take():
            began = perf_counter()
            ticket = self._ticket(*taken.pop())
            busy[worker] += perf_counter() - began
            self._resized.put(ticket)
        self._resized.finish()

    def _detect(self, busy: list[float], worker: int) -> None:
        while tickets := self._resized.take():
            began = perf_counter()
            raw = self._model.detect([ticket.input for ticket in tickets])
            busy[worker] += perf_counter() - began
            with self._counting:
                self.inferred += len(tickets)
            self._detected.put((tickets, raw))
        self._detected.finish()

    def _output(self, busy: list[float], worker: int) -> None:
        try:
            while messages := self._detected.take():
                began = perf_counter()
                touched: set[int] = set()
                for head, body in messages:
                    if isinstance(head, int):  # a source and the sequence number of a frame that it lost
                        self._orders[head].waiting[body] = None
                        touched.add(head)
                    else:
                        self._file_results(head, body)
                        touched.update(ticket.source for ticket in head)
                for index in touched:
                    if results := self._orders[index].release():
                        for sink in self._sinks:
                            sink(index, results)
                        self.ledgers[index].detected += len(results)
                busy[worker] += perf_counter() - began
            if any(order.waiting for order in self._orders):
                raise RuntimeError("a source left a hole in its sequence, so later results were not written")
        finally:
            self._ended = perf_counter()
            self._on_end()

    def _file_results(self, tickets: list[_Ticket], raw: Any) -> None:
        boxes = self._model.finish([ticket.input for ticket in tickets], raw)
        for ticket, (found, weak) in zip(tickets, boxes, strict=True):
            origin = self._sources[ticket.source].origin
            result = FrameResult(origin, ticket.number, ticket.time, ticket.size, found, weak)
            self._orders[ticket.source].waiting[ticket.sequence] = result
            if self._viewer and ticket.preview:
                self._viewer.offer(ticket.preview, result)
