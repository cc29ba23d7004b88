"""The bounded queue between two stages."""

import threading
import time
from collections import deque
from typing import Generic, TypeVar

from vidpipe.system.locks import brief_lock

T = TypeVar("T")


class Stopped(Exception):
    """The channel was aborted: the thread that sees this has nothing more to do."""


class Channel(Generic[T]):
    """A queue that blocks producers when it is full, and hands consumers up to `batch` items at a time.

    A batch leaves when it is full, when its oldest item has waited `timeout` seconds, or when the
    last producer has finished.
    """

    def __init__(self, capacity: int, producers: int, batch: int = 1, timeout: float = 0.0) -> None:
        self._items: deque[tuple[float, T]] = deque()
        self._capacity = max(capacity, batch)
        self._producers = producers
        self._batch = batch
        self._timeout = timeout
        self._aborted = False
        self._lock = brief_lock()
        self._has_room = threading.Condition(self._lock)
        self._has_items = threading.Condition(self._lock)

    def put(self, item: T) -> None:
        with self._lock:
            while len(self._items) >= self._capacity and not self._aborted:
                self._has_room.wait()
            if self._aborted:
                raise Stopped
            self._items.append((time.monotonic(), item))
            # Waking a consumer for every item of a batch would only pass the GIL around.
            if len(self._items) == 1 or len(self._items) >= self._batch:
                self._has_items.notify()

    def take(self) -> list[T]:
        """The next batch, or an empty list once every producer has finished."""
        with self._lock:
            while self._producers and len(self._items) < self._batch and not self._aborted:
                left = self._items[0][0] + self._timeout - time.monotonic() if self._items else None
                if left is not None and left <= 0:
                    break
                self._has_items.wait(left)
            if self._aborted:
                raise Stopped
            batch = [self._items.popleft()[1] for _ in range(min(self._batch, len(self._items)))]
            self._has_room.notify(len(batch))
            if self._items:
                self._has_items.notify()
            return batch

    def finish(self) -> None:
        """Called once by each producer that ends well."""
        with self._lock:
            self._producers -= 1
            self._has_items.notify_all()

    def abort(self) -> None:
        with self._lock:
            self._aborted = True
            self._has_room.notify_all()
            self._has_items.notify_all()

    def leftovers(self) -> list[T]:
        """Takes out the items that an abort left behind."""
        with self._lock:
            items = [item for _, item in self._items]
            self._items.clear()
            return items
