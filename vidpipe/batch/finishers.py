"""Decides when the outputs of each of a group's files are made.

A file's are made after its last frame, while others are detected. The last few files have no others to overlap with,
so theirs are made as their boxes come, by a reader that follows the checkpoint.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait

from vidpipe.batch.checkpoint import READ_AT_ONCE, Checkpoint
from vidpipe.pipeline.runner import Pipeline


class Finishers:
    """Calls `end` for each file when its last frame is in, and `conclude` in another thread, then or before.

    Both take the file's index. `at_once` files are concluded at a time, and up to `followers` more that are not ended.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        checkpoints: Sequence[Checkpoint],
        end: Callable[[int], None],
        conclude: Callable[[int], None],
        at_once: int,
        followers: int,
    ) -> None:
        self.stopping = threading.Event()  # once it is set, a follower must not wait for its file's end
        self._pipeline = pipeline
        self._checkpoints = checkpoints
        self._end = end
        self._conclude = conclude
        self._followers = followers
        self._waiting = set(range(len(checkpoints)))  # for their last frame
        self._running: set[Future[None]] = set()
        self._pool = ThreadPoolExecutor(at_once, "vidpipe-finish")
        self._following = ThreadPoolExecutor(max(1, followers), "vidpipe-follow")

    def hand_over(self, timeout: float | None = 0) -> None:
        """Starts what can start, waits that long for all that has, and raises what went wrong."""
        for index in sorted(filter(self._pipeline.is_done, self._waiting)):
            self._waiting.remove(index)
            self._end(index)
            if not self._checkpoints[index].followed:
                self._running.add(self._pool.submit(self._conclude, index))
        for index in self._waiting if len(self._waiting) <= self._followers else ():
            if self._pipeline.ledgers[index].detected >= READ_AT_ONCE and not self._checkpoints[index].followed:
                self._checkpoints[index].followed = True
                self._running.add(self._following.submit(self._conclude, index))
        for future in wait(self._running, timeout, FIRST_EXCEPTION).done:
            self._running.remove(future)
            future.result()

    def close(self) -> None:
        self.stopping.set()
        for pool in (self._pool, self._following):
            pool.shutdown(cancel_futures=True)
