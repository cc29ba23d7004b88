"""Where the frames went, and where the time went."""

from dataclasses import dataclass


@dataclass(slots=True)
class Ledger:
    """One source's frames: received = detected + skipped + dropped + damaged."""

    received: int = 0
    detected: int = 0
    skipped: int = 0
    dropped: int = 0
    damaged: int = 0


class Stage:
    """The seconds that each of a stage's threads spent working, as opposed to waiting on a queue."""

    def __init__(self, threads: int) -> None:
        self.busy = [0.0] * threads

    @property
    def working(self) -> int:
        """The threads that have had work."""
        return sum(seconds > 0 for seconds in self.busy)

    def load(self, elapsed: float) -> float:
        """The share of `elapsed` for which the threads that had work were busy."""
        return min(1.0, sum(self.busy) / (self.working * elapsed)) if self.working and elapsed else 0.0


def name_bottleneck(loads: dict[str, float]) -> str:
    """One sentence. The stage that holds the rest back is the one that waits least."""
    # Stages behind a slow one wait on a full queue, and those after it on an empty one.
    slowest = max(loads, key=loads.__getitem__)
    if slowest == "detect" or loads["detect"] > 0.9:
        return f"model-bound: the model was busy {loads['detect']:.0%} of the time"
    return f"{slowest}-bound: the model was idle {1 - loads['detect']:.0%} of the time"
