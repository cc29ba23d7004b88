"""Gives the cameras that have work to the decoding threads, a few at a time.

Left to the operating system, a crowd of decoders would starve the model, and each would get what luck gave it.

Any thread serves any camera. So in a busy fleet a thread goes straight on to the next, and none has to be woken for
each frame, which costs more of the GIL than the frame does. There are as many threads as cameras all the same, so that
a camera which is stuck holds up no other.
"""

import math
import statistics
import threading
import time

from vidpipe.system.locks import brief_lock

_LEASE = 0.25  # seconds, after which a permit no longer counts
_QUIET = 0.2  # seconds, after which a camera with no work gets a turn, to find out why
_LOOK_EVERY = 0.1  # seconds, for both of those
_MOST_OWED = 60  # frames; a camera that has sent few has no claim to more


class Turns:
    """A turn takes one of `at_once` permits. Of the cameras that wait, the one with the lowest `count` is next.

    A camera in `prices` takes that many permits. It starts as soon as one is free, so cheaper ones cannot pass it.
    """

    def __init__(self, at_once: int) -> None:
        self.prices: dict[int, float] = {}
        self.playing: set[int] = set()  # cameras that are up, and have given a frame
        self._at_once = at_once
        self._aborted = False
        self._lock = brief_lock()
        self._served: dict[int, int] = {}
        self._most = 0
        # A camera that is in neither of the next two is having its turn.
        self._waiting: set[int] = set()
        self._resting: dict[int, float] = {}  # since when
        self._woken: set[int] = set()  # during their turn
        self._permits: dict[int, float] = {}  # how many
        self._taken_at: dict[int, float] = {}
        self._asleep: list[threading.Condition] = []  # threads; the first is the last to be called
        self._calling = False  # whether one has been called, and has yet to run
        self._looked = -math.inf

    def add(self, source: int) -> None:
        """The caller is to be one of the threads, until it has had the last turn of any camera."""
        with self._lock:
            self._served[source] = self._most
            self._waiting.add(source)

    def begin(self, source: int) -> None:
        """Its first frame since it came up. It starts level with the middle camera, and so do those that are ahead.

        Or the cameras that came up first, and had the machine to themselves, would wait while the rest caught up.
        """
        with self._lock:
            if self.playing:
                level = statistics.median_low(self._served[one] for one in self.playing)
                self._served.update({one: level for one, served in self._served.items() if served > level})
                self._served[source] = self._most = level
            self.playing.add(source)

    def end(self, source: int) -> None:
        """It has gone down, or ended."""
        with self._lock:
            self.playing.discard(source)

    def allow(self, at_once: int) -> None:
        """Changes the number of permits."""
        with self._lock:
            self._at_once = at_once
            self._call()

    def abort(self) -> None:
        """From now on no thread waits for a turn, so that each camera finds that the run has stopped."""
        with self._lock:
            self._aborted = True
            self._waiting.update(self._resting)
            self._resting.clear()
            self._call()

    def count(self, source: int, frames: int) -> None:
        """Frames count once they are on their way, or a camera would get turns that it is no longer owed."""
        self._served[source] = max(self._served[source] + frames, self._most - _MOST_OWED)
        self._most = max(self._most, self._served[source])

    def wake(self, source: int) -> None:
        """It may have work."""
        with self._lock:
            if source in self._resting:
                del self._resting[source]
                self._waiting.add(source)
                self._call()
            elif source not in self._waiting:
                self._woken.add(source)

    def take(self, ended: int | None = None, *, has_more: bool = False) -> int:
        """Ends the caller's turn with that camera, and waits for its next."""
        with self._lock:
            now = time.monotonic()
            if ended is not None:
                self._permits.pop(ended, None)
                if has_more or ended in self._woken or self._aborted:
                    self._waiting.add(ended)
                else:
                    self._resting[ended] = now
            self._look(now)
            while not self._has_turn():
                self._sleep()
            source = min(self._waiting, key=self._served.__getitem__)
            self._waiting.remove(source)
            self._woken.discard(source)
            self._permits[source] = self.prices.get(source, 1)
            self._taken_at[source] = time.monotonic()
            self._call()
            return source

    def release(self, source: int) -> None:
        """The rest of its turn needs no permit."""
        with self._lock:
            self._permits.pop(source, None)
            self._call()

    def _has_turn(self) -> bool:
        return bool(self._waiting) and (sum(self._permits.values()) < self._at_once or self._aborted)

    def _call(self) -> None:
        """One thread at a time: by when it runs, those that are awake may have done the rest."""
        if self._asleep and not self._calling and self._has_turn():
            self._calling = True
            self._asleep.pop().notify()

    def _sleep(self) -> None:
        """Until it is called. The first thread to sleep keeps the time meanwhile."""
        timeout = None if self._asleep else _LOOK_EVERY
        self._asleep.append(called := threading.Condition(self._lock))
        while called in self._asleep:
            called.wait(timeout)
            if timeout and called in self._asleep:
                self._look(time.monotonic())
                self._call()
        self._calling = False

    def _look(self, now: float) -> None:
        if now - self._looked < _LOOK_EVERY / 2:
            return
        self._looked = now
        self._permits = {one: count for one, count in self._permits.items() if now - self._taken_at[one] < _LEASE}
        for source in [source for source, since in self._resting.items() if now - since >= _QUIET]:
            del self._resting[source]
            self._waiting.add(source)
