"""Keeps each frame's pixels for a caller that wants them, under a memory budget."""

import weakref
from collections import deque
from collections.abc import Callable

from vidpipe.records import FrameResult, Picture
from vidpipe.records.results import drop_picture, kept_bytes
from vidpipe.system.locks import brief_lock

# Shares of the budget. The rest is for the frame that each decoder has in hand, and the results in the caller's queue.
_FOR_ANY_FRAME = 7 / 8
_FOR_THE_NEXT_FRAMES = 1 / 16  # which must never wait for later ones
_FOR_RESULTS_GIVEN = 1 / 16  # out of the first share
_FOR_ONE_DELIVERY = 1 / 48
_MOST_IN_A_DELIVERY = 12  # results. The run holds them until the next, with any image that the caller has read
# The parts of a file fill side by side, so the frames up to the furthest are never all there. Much further, and the
# far parts would take the memory that the near ones need.
_LONGEST_LEAD = 1.5


class FrameKeeper:
    """The account of the frames that are kept, from their decoder until some time after the caller has had them.

    `store` gives a picture in a form that stays good.
    """

    def __init__(self, budget: int, store: Callable[[Picture], Picture]) -> None:
        self._budget = budget
        self._store = store
        self._held = 0  # bytes
        self._frames = 1.0  # of the latest size, that the budget holds
        # With its frame's bytes. A result that the caller has let go of must take its RGB image with it.
        self._given: deque[tuple[weakref.ref[FrameResult], int]] = deque()
        self._lock = brief_lock()

    @property
    def most_at_once(self) -> int:
        """Results in one delivery. The output's place moves on with each, and lets the decoders go further."""
        return max(1, min(_MOST_IN_A_DELIVERY, int(self._frames * _FOR_ONE_DELIVERY)))

    def keep(self, picture: Picture) -> Picture:
        size = picture.layout.stored_bytes
        with self._lock:
            self._held += size
            self._frames = self._budget / size
        return self._store(picture)

    def must_wait(self, lead: int) -> bool:
        """Whether a decoder must, that is so many frames ahead of the output."""
        if lead <= self._frames * _FOR_THE_NEXT_FRAMES:
            return False
        return lead > self._frames * _LONGEST_LEAD or self._held > self._budget * _FOR_ANY_FRAME

    def give(self, result: FrameResult) -> None:
        """The caller has it now. Older results lose their pixels, and would fetch them again."""
        self._given.append((weakref.ref(result), kept_bytes(result)))
        while len(self._given) > max(2, self._frames * _FOR_RESULTS_GIVEN):
            reference, size = self._given.popleft()
            if (older := reference()) is not None:
                drop_picture(older)
            with self._lock:
                self._held -= size
