"""Keeps a run on the CPU to one busy thread for each core.

With more, a thread that is woken for the GIL often waits behind another on a busy core, and holds up all that wait for
the GIL. A quarter of the cores then stand idle. So a decoder detects its own frames, and hands one over to the
detecting threads only when there is a core that no decoder uses.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from vidpipe.pipeline.contracts import Source
from vidpipe.system.locks import brief_lock

_FRAMES_FOR_A_CORE = 2  # so that it has the next at hand


class SpareCores:
    """The cores that the decoders leave, and the frames that have been handed over to them."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._workers: Counter[Source] = Counter()
        self._held_up = 0
        self._handed_over = 0
        self._lock = brief_lock()

    @contextmanager
    def decoding(self, source: Source) -> Iterator[None]:
        """The life of one decode worker."""
        with self._lock:
            self._workers += {source: 1}
        try:
            yield
        finally:
            with self._lock:
                self._workers -= {source: 1}

    @contextmanager
    def held_up(self) -> Iterator[None]:
        """A time in which one of them is too far ahead, and waits."""
        with self._lock:
            self._held_up += 1
        try:
            yield
        finally:
            with self._lock:
                self._held_up -= 1

    def claim(self) -> bool:
        """Whether to hand a frame over."""
        with self._lock:
            busy = sum(workers - source.idle_workers for source, workers in self._workers.items())
            has_room = self._handed_over < _FRAMES_FOR_A_CORE * (self._cores - busy + self._held_up)
            self._handed_over += has_room
        return has_room

    def release(self) -> None:
        """A frame that was handed over has been detected."""
        with self._lock:
            self._handed_over -= 1
