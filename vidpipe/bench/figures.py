"""A measured figure, its spread, and whether it meets its target."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    samples: Sequence[float]
    at_least: float | None = None
    at_most: float | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def met(self) -> bool | None:
        if self.at_least is None and self.at_most is None:
            return None
        return (self.at_least is None or self.median >= self.at_least) and (
            self.at_most is None or self.median <= self.at_most
        )


def ratios(tops: Sequence[float], bottoms: Sequence[float], scale: float = 1.0) -> list[float]:
    """Pairs samples that were taken next to each other, so that a machine's slow spell hits both."""
    return [scale * top / bottom for top, bottom in zip(tops, bottoms, strict=True)]


def seconds_per_call(call: Callable[[], object], budget: float, sync: Callable[[], object] = lambda: None) -> float:
    """The mean over as many calls as fit in `budget` seconds, and at least one."""
    calls, began = 0, perf_counter()
    while not calls or perf_counter() - began < budget:
        for _ in range(burst := max(1, calls // 4)):
            call()
        sync()
        calls += burst
    return (perf_counter() - began) / calls
