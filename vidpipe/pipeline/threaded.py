"""What every kind of pipeline has: threads whose first error stops them all, and the account of their work."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from time import perf_counter

from vidpipe.pipeline.channel import Stopped
from vidpipe.pipeline.contracts import Sink
from vidpipe.pipeline.ledger import Ledger, Ledgers, total_of
from vidpipe.pipeline.timing import Latency, Stage
from vidpipe.system.locks import brief_lock


class BasePipeline(ABC):
    """`start` it, then `join` it."""

    stages: dict[str, Stage]
    _output_thread: threading.Thread

    def __init__(self, ledgers: Ledgers) -> None:
        self.ledgers = ledgers
        self.inferred = 0  # frames through the model, in order or not
        self.latencies = [Latency() for _ in ledgers]  # of live sources
        self._lock = brief_lock()
        self._error: BaseException | None = None
        self._began = self._ended = 0.0

    @abstractmethod
    def start(self, sink: Sink) -> None: ...

    @abstractmethod
    def stop(self) -> None:
        """Asks every stage to end now. Safe from any thread."""

    @abstractmethod
    def join(self) -> None:
        """Waits for every thread. Raises the first error of any stage, once, or else if a ledger does not add up."""

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the output stage has ended."""
        self._output_thread.join(timeout)
        return not self._output_thread.is_alive()

    @property
    def elapsed(self) -> float:
        return (self._ended or perf_counter()) - self._began if self._began else 0.0

    @property
    def total(self) -> Ledger:
        return total_of(self.ledgers)

    @property
    def loads(self) -> dict[str, float]:
        """For each stage, the fraction of the time for which it was busy."""
        return {name: stage.load(self.elapsed) for name, stage in self.stages.items()}

    def _guarded(self, work: Callable[[int], None], thread: int) -> None:
        try:
            work(thread)
        except Stopped:
            pass
        except BaseException as error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        with self._lock:
            self._error = self._error or error
        self.stop()

    def _raise_once(self) -> None:
        if error := self._error:
            self._error = None
            raise error
