"""Keeps cameras' shares equal across shards, when the machine cannot serve them all.

Each shard is fair to its own cameras. But the shards get equal time, which buys fewer frames in one whose cameras are
dearer to decode. So a shard whose cameras are getting ahead of those that go short decodes fewer frames at once.
"""

import math
import statistics
from collections.abc import Sequence

from vidpipe.pipeline.ledger import Ledger

_EVERY = 0.5  # seconds
_SHORT_FOR = 5.0  # seconds after a drop; a camera that is behind drops once for each keyframe
_LONGEST_LEAD = 10  # frames for each camera
_LEAST_EFFORT = 0.2  # it is ample while nothing else wants the video engines


class Balance:
    """`shards` holds each one's cameras, by their place in `ledgers`."""

    def __init__(self, ledgers: Sequence[Ledger], shards: Sequence[Sequence[int]]) -> None:
        self._ledgers = ledgers
        self._shards = shards
        self._leads = [0.0] * len(shards)
        self._before = [(0, 0)] * len(ledgers)  # detected and dropped
        self._dropped_at = [-math.inf] * len(ledgers)
        self._updated_at = -math.inf

    def effort(self, shard: int) -> float:
        """The share of its usual decoding that a shard may do at once."""
        return math.pow(_LEAST_EFFORT, self._leads[shard] / _LONGEST_LEAD)

    def update(self, now: float) -> None:
        if now - self._updated_at < _EVERY:
            return
        self._updated_at = now
        gains = self._gains(now)
        short = [[gains[one] for one in shard if now - self._dropped_at[one] < _SHORT_FOR] for shard in self._shards]
        # What a camera that wants more gets in each shard. Where none does, the most that any has had.
        leads = [
            lead + (statistics.fmean(some) if some else max(gains[one] for one in shard))
            for lead, some, shard in zip(self._leads, short, self._shards, strict=True)
        ]
        least = min((lead for lead, some in zip(leads, short, strict=True) if some), default=math.inf)
        self._leads = [min(max(0.0, lead - least), _LONGEST_LEAD) for lead in leads]

    def _gains(self, now: float) -> list[int]:
        """Each camera's results since the last update. Also notes those that have dropped frames."""
        gains = []
        for index, ledger in enumerate(self._ledgers):
            detected, dropped = self._before[index]
            self._before[index] = ledger.detected, ledger.dropped
            gains.append(ledger.detected - detected)
            if ledger.dropped > dropped:
                self._dropped_at[index] = now
        return gains
