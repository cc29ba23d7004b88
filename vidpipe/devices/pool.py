"""Reuses buffers of one size."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


class Pool(Generic[T]):
    """Grows to the most that were ever out at once, which the pipeline's queues bound. Thread-safe."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._free: deque[T] = deque()

    def take(self) -> T:
        try:
            return self._free.pop()
        except IndexError:
            return self._make()

    def give_back(self, buffers: Iterable[T]) -> None:
        self._free.extend(buffers)
