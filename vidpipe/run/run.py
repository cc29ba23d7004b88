"""The run object."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any, Generic, Protocol, TypeVar

from vidpipe.errors import ReaderLeft
from vidpipe.outputs.paths import Target, write_json
from vidpipe.records import Event, FrameResult
from vidpipe.run.destinations import Destinations
from vidpipe.run.feeds import Feed
from vidpipe.run.phases import Phases, whole_bottleneck
from vidpipe.run.report import Measured, Report
from vidpipe.run.router import OutputRouter
from vidpipe.settings.fields import Settings
from vidpipe.system.log import listening
from vidpipe.system.threads import start_thread

_TICK = 0.1
_LAST_FRAMES = 3.0  # seconds that a stopped live run waits for its recordings to catch up
_WARNINGS_KEPT = 100  # of the first, and of the last: a live run may last for weeks


class Producer(Protocol):
    """Where a run's results come from: a model, or stored results. It works in threads of its own."""

    settings: Settings
    live: bool
    feeds: list[Feed]  # one for each source; or none, for results with no analytics and no outputs
    targets: list[Target]
    files_read: list[str]

    @property
    def model_facts(self) -> dict[str, Any]: ...

    def start(self, sink: OutputRouter) -> None: ...

    def wait(self, timeout: float | None) -> bool:
        """Whether the sink has had all that it ever will."""

    def tick(self) -> bool:
        """Called ten times a second. False stops the run, as Ctrl-C would."""

    def stop(self) -> None:
        """Safe from any thread, at any time."""

    def join(self) -> None:
        """Waits for its threads, and raises what went wrong in them."""

    def conclude(self) -> None:
        """Called once the outputs are closed: warns of what they lack, and raises what a source kept until now."""

    def measure(self) -> Measured: ...

    def close(self) -> None: ...


P = TypeVar("P", bound=Producer)


class Run(Generic[P]):
    """One pass of sources through their analytics to the outputs, from the first check to the report.

    Making it calls `open_producer`, which does every check and writes nothing. Then `execute` it, or have it run
    `in_background`, and `close` it. To see results as they come, set `on_results` and `on_events` first. They take
    a source's index, are called in the run's threads, and hold it up for as long as they take. `on_events` gets the
    events that no result carries: outages, and what a source's end makes certain.
    """

    def __init__(self, open_producer: Callable[[], P], began: float | None = None) -> None:
        """`began` is when its caller started, by `perf_counter`, if that counts as start-up too."""
        began = began or time.perf_counter()
        self.interrupted = False  # a signal handler may set it, to stop the run
        self.on_results: Callable[[int, list[FrameResult]], None] = lambda *_: None
        self.on_events: Callable[[int, Sequence[Event]], None] = lambda *_: None
        self.router: OutputRouter | None = None  # once the outputs are open
        self._warnings: list[str] = []
        self._final_report: Report | None = None
        with listening(self._note_warning):
            self.producer = open_producer()
        self._start_up = time.perf_counter() - began

    def execute(self, tick: Callable[[], None] = lambda: None) -> None:
        """Runs to the end, calling `tick` ten times a second. However it ends, the outputs are closed and valid."""
        producer = self.producer
        feeds, settings, model = producer.feeds, producer.settings, producer.model_facts
        with (
            listening(self._note_warning),
            closing(Destinations(feeds, settings, model, producer.files_read)) as destinations,
        ):
            destinations.lock(producer.targets)
            router = self.router = OutputRouter(feeds, producer.targets, settings, model, destinations)
            router.on_results, router.on_events = self.on_results, self.on_events

            def tick_all() -> None:
                destinations.tick()
                tick()

            try:
                with closing(router):
                    producing_from = time.perf_counter()
                    self._produce(router, tick_all)
                    produced = time.perf_counter()
                    self._finish_drawing(router, tick_all)
            finally:
                with suppress(ReaderLeft):
                    producer.join()
            producer.conclude()
            destinations.settle(whole=producer.live or not self.interrupted)  # a stop is how a live run ends
            phases = Phases(self._start_up, produced - producing_from, time.perf_counter() - produced)
            report = self._final_report = self._with_timings(self.report, phases)
            if feeds:
                router.summarise(report)
                if settings.report:
                    with destinations.writing(settings.report, range(len(feeds))) as draft:
                        write_json(draft, report.to_dict())

    @contextmanager
    def in_background(self) -> Iterator[Callable[[float | None], bool]]:
        """Executes it in a thread, and gives a function that waits that long for its end and says whether it came.

        Leaving the block stops the run, and raises its error, if it had one.
        """
        errors: list[BaseException] = []

        def execute() -> None:
            try:
                self.execute()
            except BaseException as error:
                errors.append(error)

        def wait(timeout: float | None) -> bool:
            thread.join(timeout)
            return not thread.is_alive()

        thread = start_thread("run", execute)
        try:
            yield wait
        finally:
            if thread.is_alive():
                self.stop()
            thread.join()
        if errors:
            raise errors[0]

    def stop(self) -> None:
        """Asks it to end now. Safe from any thread."""
        self.interrupted = True
        self.producer.stop()

    def close(self) -> None:
        self.producer.close()

    @property
    def report(self) -> Report:
        """The run so far. Once it has ended, always the same object."""
        if self._final_report:
            return self._final_report
        measured = self.producer.measure()
        found = self.router.findings() if self.router else [feed.analytics.report() for feed in self.producer.feeds]
        sources = [replace(source, **more) for source, more in zip(measured.sources, found, strict=False)]
        return Report(
            device=measured.device,
            model=measured.model,
            fps=sum(source.detected for source in measured.sources) / max(measured.seconds, 1e-9),
            seconds=measured.seconds,
            bottleneck=measured.bottleneck,
            stages=measured.stages,
            sources=sources + measured.sources[len(sources) :],
            videos=self.router.video_reports() if self.router else [],
            warnings=list(self._warnings),
            interrupted=self.interrupted,
            partial=(self.interrupted and not self.producer.live) or any(feed.partial for feed in self.producer.feeds),
        )

    def _with_timings(self, report: Report, phases: Phases) -> Report:
        report = replace(report, phases=phases)
        if self.producer.live:
            return report
        encodes = any(video.place for video in report.videos)
        sentence = whole_bottleneck(phases, report.bottleneck, encodes=encodes, loads_model="detect" in report.stages)
        return replace(report, bottleneck=sentence)

    def _note_warning(self, message: str) -> None:
        self._warnings.append(message)
        del self._warnings[_WARNINGS_KEPT:-_WARNINGS_KEPT]

    def _produce(self, router: OutputRouter, tick: Callable[[], None]) -> None:
        producer = self.producer
        try:
            try:
                producer.start(router)
                while not producer.wait(_TICK) and not self.interrupted:
                    if not producer.tick():
                        self.interrupted = True
                    router.tick()
                    tick()
            finally:
                producer.stop()
                producer.wait(None)
            if not self.interrupted:  # or else a decoder may be held up in a read, so the outputs close first
                producer.join()
            router.end()
        except ReaderLeft:
            self.interrupted = True

    def _finish_drawing(self, router: OutputRouter, tick: Callable[[], None]) -> None:
        deadline = time.monotonic() + (_LAST_FRAMES if self.producer.live else 0)
        while (not self.interrupted or time.monotonic() < deadline) and not router.wait(_TICK):
            tick()
