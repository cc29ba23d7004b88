"""The queue in front of the model for live sources: each has its own short line, and they are served in turn."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import Generic, TypeVar

from vidpipe.pipeline.channel import Stopped
from vidpipe.system.locks import brief_lock

T = TypeVar("T")
LARGE_BATCH = 16  # frames; a model that takes so many is on a GPU
_CALM_AFTER = 5.0  # seconds without a drop, after which a source no longer counts as overloaded


class _Line(Generic[T]):
    def __init__(self, lock: threading.Lock) -> None:
        self.items: deque[tuple[float, float, T]] = deque()  # when each expires, and when it was put
        self.has_room = threading.Condition(lock)
        self.dropped_at = -_CALM_AFTER


class FairQueue(Generic[T]):
    """A queue that nothing leaves after its deadline: `expire` gets those items, in the thread that finds them."""

    def __init__(self, sources: int, depth: int, batch: int, timeout: float, expire: Callable[[T], None]) -> None:
        self._depth, self._batch, self._timeout, self._expire = depth, batch, timeout, expire
        self._producers, self._count, self._aborted = sources, 0, False
        self._lock = brief_lock()
        self._has_items = threading.Condition(self._lock)
        self._lines = OrderedDict((index, _Line[T](self._lock)) for index in range(sources))  # longest unserved first

    def add_line(self, depth: int) -> None:
        """For one more source. `depth` is then that of every line."""
        with self._lock:
            self._lines[len(self._lines)] = _Line(self._lock)
            self._depth = depth

    def add_producer(self) -> None:
        """One more call of `finish` will come. Raises Stopped if the last has come already."""
        with self._lock:
            if self._aborted or not self._producers:
                raise Stopped
            self._producers += 1

    def has_room(self, source: int) -> bool:
        return len(self._lines[source].items) < self._depth

    def admit(self, source: int, arrived: float, max_age: float) -> bool:
        """Waits for room in the source's line. False if the frame has grown too old for it by then."""
        line = self._lines[source]
        while True:
            with self._lock:
                if self._aborted:
                    raise Stopped
                now = time.monotonic()
                if not (expired := self._pop_expired(line, now)):
                    if (left := arrived + max_age * self._share_of_age(line, now) - now) <= 0:
                        line.dropped_at = now
                        return False
                    if len(line.items) < self._depth:
                        return True
                    line.has_room.wait(min(left, line.items[0][0] - now, 1.0))
            for item in expired:
                self._expire(item)

    def put(self, source: int, deadline: float, item: T) -> None:
        with self._lock:
            self._lines[source].items.append((deadline, time.monotonic(), item))
            self._count += 1
            if self._count == 1 or self._count >= self._batch:
                self._has_items.notify()

    def take(self) -> list[T]:
        """The next batch, or an empty list once every source has finished."""
        while True:
            with self._lock:
                self._wait_for_batch()
                now, batch = time.monotonic(), list[T]()
                expired = [item for line in self._lines.values() if line.items for item in self._pop_expired(line, now)]
                while self._count and len(batch) < self._batch:
                    waiting = [index for index, line in self._lines.items() if line.items]
                    for index in waiting[: self._batch - len(batch)]:
                        line = self._lines[index]
                        batch.append(line.items.popleft()[2])
                        # A fleet's thread is woken for several frames, since waking it costs more than one does.
                        if self._batch < LARGE_BATCH or 2 * len(line.items) <= self._depth:
                            line.has_room.notify()
                        self._lines.move_to_end(index)
                        self._count -= 1
                if self._count:
                    self._has_items.notify()
                finished = not self._producers
            for item in expired:
                self._expire(item)
            if batch or finished:
                return batch

    def finish(self) -> None:
        with self._lock:
            self._producers -= 1
            self._has_items.notify_all()

    def abort(self) -> None:
        with self._lock:
            self._aborted = True
            self._has_items.notify_all()
            for line in self._lines.values():
                line.has_room.notify_all()

    def leftovers(self) -> list[T]:
        """Takes out the items that an abort left behind."""
        with self._lock:
            items = [item for line in self._lines.values() for _, _, item in line.items]
            for line in self._lines.values():
                line.items.clear()
            return items

    def _share_of_age(self, line: _Line[T], now: float) -> float:
        """A burst may use all of `max_age`. Under overload a frame gives way at half of it, so that those which get in
        are evenly spaced and do not expire in the line. An empty line is less choosy.
        """
        if self._batch >= LARGE_BATCH:  # such a model clears a burst at once, so a full line is overload
            return 1.0 if len(line.items) < self._depth else 0.5
        return 1.0 if now - line.dropped_at > _CALM_AFTER else 0.5 if line.items else 0.8

    def _wait_for_batch(self) -> None:
        while self._producers and self._count < self._batch and not self._aborted:
            oldest = min((line.items[0][1] for line in self._lines.values() if line.items), default=None)
            left = None if oldest is None else oldest + self._timeout - time.monotonic()
            if left is not None and left <= 0:
                break
            self._has_items.wait(left)
        if self._aborted:
            raise Stopped

    def _pop_expired(self, line: _Line[T], now: float) -> list[T]:
        expired = []
        while line.items and line.items[0][0] <= now:
            expired.append(line.items.popleft()[2])
            line.dropped_at = now
            line.has_room.notify()
        self._count -= len(expired)
        return expired
