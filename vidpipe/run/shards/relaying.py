"""A shard's sink and viewer: they pass results on to the main process, and keep the pictures that it asks for."""

import threading
from collections.abc import Callable, Iterable

import numpy as np

from vidpipe.pipeline.channel import Stopped
from vidpipe.pipeline.messages import PendingFrame
from vidpipe.records import FrameResult, Notice, Picture, Rows, rows_of
from vidpipe.records.columns import WIDTH
from vidpipe.run.shards.messages import PackedResult, Round

_ROUNDS_AHEAD = 2  # beyond these the pipeline waits, and drops frames as it does behind any slow output
_PREVIEWS_KEPT = 4  # for each camera: a viewer may be drawing one while the next comes


class Previews:
    """The pipeline's Viewer. Once a camera's picture is wanted, it claims frames until one of them has a result."""

    def __init__(self, cameras: int) -> None:
        self.wanted: set[int] = set()
        self.kept: list[dict[int, Picture]] = [{} for _ in range(cameras)]  # by frame

    def claim(self, source: int) -> bool:
        return source in self.wanted

    def offer(self, source: int, picture: Picture, result: FrameResult) -> None:
        """That is after its result has left, so `keep` does the work."""

    def keep(self, source: int, pending: PendingFrame) -> bool:
        if not (pending.preview and source in self.wanted):
            return False
        self.wanted.remove(source)
        kept = self.kept[source]
        kept[pending.number] = pending.preview
        if len(kept) > _PREVIEWS_KEPT:
            del kept[next(iter(kept))]
        return True


class Relay:
    """The pipeline's Sink. `pending_of` is the pipeline's own."""

    def __init__(
        self, send: Callable[[Round], None], previews: Previews, pending_of: Callable[[int, int], PendingFrame]
    ) -> None:
        self._send = send
        self._previews = previews
        self._pending_of = pending_of
        self._runs: list[tuple[int, list[PackedResult] | Notice]] = []
        self._tables: list[Rows] = []
        self._room = threading.Semaphore(_ROUNDS_AHEAD)
        self._stopped = False

    def deliver(self, source: int, results: list[FrameResult]) -> None:
        self._runs.append((source, [self._packed(source, result) for result in results]))

    def notice(self, source: int, notice: Notice) -> None:
        self._runs.append((source, notice))

    def flush(self) -> None:
        if not self._runs:
            return
        self._room.acquire()
        if self._stopped:
            raise Stopped
        self._send(Round(self._runs, np.concatenate([np.empty((0, WIDTH)), *self._tables])))
        self._runs, self._tables = [], []

    def taken(self, to_preview: Iterable[int]) -> None:
        self._previews.wanted.update(to_preview)
        self._room.release()

    def stop(self) -> None:
        self._stopped = True
        self._room.release()

    def _packed(self, source: int, one: FrameResult) -> PackedResult:
        pending = self._pending_of(source, one.frame)
        has_preview = self._previews.keep(source, pending)
        self._tables += (rows_of(one), rows_of(one.weak))
        facts = one.frame, one.time, pending.size, one.lost, one.wall_time, one.reused
        return *facts, pending.arrived, has_preview, len(one), len(one.weak)
