"""The main process's part of a sharded run: it takes the shards' results to the sink."""

import queue
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic, perf_counter
from typing import Any, cast

from vidpipe.errors import VidpipeError
from vidpipe.pipeline.channel import Stopped
from vidpipe.pipeline.contracts import Sink, Viewer
from vidpipe.pipeline.ledger import Ledgers
from vidpipe.pipeline.threaded import BasePipeline
from vidpipe.pipeline.timing import Stage
from vidpipe.records import Detections, FrameResult, Notice, Rows
from vidpipe.run.setup import RunSetup
from vidpipe.run.shards.balancing import Balance
from vidpipe.run.shards.camera import RemoteCamera
from vidpipe.run.shards.link import Link
from vidpipe.run.shards.messages import Job, PackedResult, Progress, Round, Stop, Taken
from vidpipe.system.host import cores
from vidpipe.system.threads import start_thread

_SHARDS_STAGES = ("decode", "resize", "detect")
_LONGEST_STOP = 30.0  # seconds; a shard that is still loading its model hears of a stop only afterwards


@dataclass
class _Shard:
    number: int
    link: Link
    cameras: range  # their indexes in the run
    progress: Progress | None = None
    ended: threading.Event = field(default_factory=threading.Event)


class ShardedPipeline(BasePipeline):
    """For a setup whose sources are all RemoteCameras. `close` it when nothing can ask for their pixels any more."""

    def __init__(self, setup: RunSetup, shards: int, viewer: Viewer | None) -> None:
        super().__init__(Ledgers(len(setup.sources)))
        self.stages = {name: Stage(0) for name in _SHARDS_STAGES} | {"output": Stage(1)}
        self._setup = setup
        self._cameras = cast(Sequence[RemoteCamera], setup.sources)
        self._labels = setup.model.identity.labels
        self._shares = [range(first, len(self._cameras), shards) for first in range(shards)]
        self._balance = Balance(self.ledgers, self._shares)
        self._viewer = viewer
        self._shards: list[_Shard] = []
        self._readers: list[threading.Thread] = []
        self._inbox = queue.SimpleQueue[tuple[_Shard, Round | None] | None]()  # None for an end, and for a stop
        self._stopping = threading.Event()
        self._left_early = True  # until the sink has had all that the shards sent
        self._previews_coming: set[int] = set()

    def start(self, sink: Sink) -> None:
        self._sink = sink
        self._began = perf_counter()
        self._output_thread = start_thread("output-0", self._guarded, self._output, 0)

    def stop(self) -> None:
        self._stopping.set()
        self._inbox.put(None)

    def join(self) -> None:
        self._output_thread.join()
        for shard in self._shards:
            if not shard.ended.wait(_LONGEST_STOP):
                self._fail(VidpipeError("One of the cameras' processes did not stop. Please report this."))
                shard.ended.set()
        self._raise_once()
        for shard in self._shards:
            self._settle(shard)
        for camera, ledger in zip(self._cameras, self.ledgers, strict=True):
            ledger.check(camera.origin.name)

    def close(self) -> None:
        for shard in self._shards:
            shard.link.kill()
        for reader in self._readers:
            reader.join()
        for shard in self._shards:
            shard.link.close()

    def _launch(self) -> None:
        """All processes start before any is written to, so that they import side by side."""
        fleet, setup = len(self._cameras), self._setup
        for number, indexes in enumerate(self._shares):
            self._shards.append(_Shard(number, Link(), indexes))
            self._readers.append(start_thread(f"receive-{number}", self._read, self._shards[-1]))
        settings = replace(setup.settings, device=setup.device.name)
        cores_each = max(1, cores() // len(self._shards))
        for shard in self._shards:
            cameras = [self._cameras[index] for index in shard.cameras]
            for place, camera in enumerate(cameras):
                camera.ask = partial(_ask, shard.link, place)
            inputs, keep = [one.unopened for one in cameras], [one.keep for one in cameras]
            shard.link.send(Job(inputs, settings, fleet, cores_each, keep, setup.model.engine.detect_place))

    def _read(self, shard: _Shard) -> None:
        """It never waits for the output thread, which may be waiting for an answer that is behind a round."""
        for message in shard.link.messages():
            if isinstance(message, Round):
                self._inbox.put((shard, message))
            elif isinstance(message, Progress):
                self._follow(shard, message)
            else:
                self._fail(message)
                shard.ended.set()

    def _follow(self, shard: _Shard, progress: Progress) -> None:
        with self._lock:
            shard.progress = progress
            for index, state in zip(shard.cameras, progress.cameras, strict=True):
                self._cameras[index].follow(state)
                own, theirs = self.ledgers[index], state.ledger
                own.received = max(own.received, theirs.received)
                own.skipped, own.dropped, own.damaged = theirs.skipped, theirs.dropped, theirs.damaged
            heard = [one.progress for one in self._shards if one.progress]
            self.inferred = sum(one.inferred for one in heard)
            for name in _SHARDS_STAGES:
                self.stages[name].busy = [seconds for one in heard for seconds in one.busy[name]]
        if progress.is_last:
            shard.ended.set()
            self._inbox.put((shard, None))

    def _settle(self, shard: _Shard) -> None:
        """Results that a stop left on their way count as dropped. A run that reached its end has none."""
        if self._left_early and shard.progress:
            for index, state in zip(shard.cameras, shard.progress.cameras, strict=True):
                own = self.ledgers[index]
                own.dropped = state.ledger.dropped + state.ledger.detected - own.detected

    def _output(self, thread: int) -> None:
        try:
            self._launch()
            running = len(self._shards)
            while running:
                arrived = [self._inbox.get(), *(self._inbox.get() for _ in range(self._inbox.qsize()))]
                if self._stopping.is_set():
                    raise Stopped
                began = perf_counter()
                rounds = [(shard, one) for shard, one in filter(None, arrived) if one]
                running -= len(arrived) - len(rounds)
                self._deliver(rounds)
                self.stages["output"].busy[thread] += perf_counter() - began
            self._left_early = False
        finally:
            self._ended = perf_counter()
            for shard in self._shards:
                shard.link.send(Stop())

    def _deliver(self, rounds: list[tuple[_Shard, Round]]) -> None:
        given: list[tuple[int, list[PackedResult], list[FrameResult]]] = []
        try:
            for shard, (runs, rows) in rounds:
                for place, run in runs:
                    index = shard.cameras[place]
                    if isinstance(run, Notice):
                        self._sink.notice(index, run)
                        continue
                    results, rows = self._unpacked(index, run, rows)
                    self._sink.deliver(index, results)
                    given.append((index, run, results))
            self._sink.flush()
        finally:
            self._count_detected(given)
        now = monotonic()
        for index, run, results in given:
            for (frame, _, size, _, _, _, arrived, has_preview, _, _), result in zip(run, results, strict=True):
                self.latencies[index].add(now - arrived)
                if has_preview and self._viewer:
                    self._previews_coming.discard(index)
                    self._viewer.offer(index, self._cameras[index].preview(frame, size), result)
        self._balance.update(now)
        for shard, _ in rounds:
            shard.link.send(Taken(self._to_preview(shard), self._balance.effort(shard.number)))

    def _unpacked(self, index: int, run: list[PackedResult], rows: Rows) -> tuple[list[FrameResult], Rows]:
        """Also returns the rows that are left."""
        origin, results, start = self._cameras[index].origin, [], 0
        for frame, time, size, lost, wall_time, reused, _, _, strong, weak in run:
            middle, end = start + strong, start + strong + weak
            boxes = Detections(rows[start:middle], self._labels), Detections(rows[middle:end], self._labels)
            results.append(FrameResult(origin, frame, time, size, *boxes, lost, wall_time))
            results[-1].reused = reused
            start = end
        return results, rows[start:]

    def _count_detected(self, given: list[tuple[int, list[PackedResult], list[FrameResult]]]) -> None:
        with self._lock:
            for index, _, results in given:
                ledger = self.ledgers[index]
                ledger.detected += len(results)
                ledger.reused += sum(result.reused for result in results)
                ledger.received = max(ledger.received, results[-1].frame + 1)  # the shard's next word may be behind

    def _to_preview(self, shard: _Shard) -> list[int]:
        if not self._viewer:
            return []
        wanted = []
        for place, index in enumerate(shard.cameras):
            if index not in self._previews_coming and self._viewer.claim(index):
                self._previews_coming.add(index)
                wanted.append(place)
        return wanted


def _ask(link: Link, camera: int, method: str, *arguments: Any) -> Any:
    return link.call(method, camera, *arguments)
