"""Real RTSP streams: how many the machine holds, what overload and a dead camera do, and what `motion` saves."""

import gc
import math
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
import psutil

from vidpipe.bench.clips import encode, photo_frames
from vidpipe.bench.figures import Figure
from vidpipe.bench.rig import Rig, rate_of
from vidpipe.bench.rtsp import Site, site
from vidpipe.bench.tracking import RULES
from vidpipe.pipeline.threaded import BasePipeline
from vidpipe.pipeline.timing import Latency, percentile
from vidpipe.records import FrameResult
from vidpipe.run.shards.link import WORKER
from vidpipe.settings import shapes
from vidpipe.sources.live import relay
from vidpipe.sources.live.camera import DEFAULT_MAX_AGE
from vidpipe.sources.opening import inspect

_WANTED = 100  # streams on a GPU
_SENDERS, _RATE, _MOST = 6, 30, 512
_IDLE_SIZE = 640, 360
_IDLE_RATE = 10
_IDLE_CYCLE = 12  # seconds, in a tenth of which something moves


class _Watched(NamedTuple):
    pipeline: BasePipeline
    times: list[list[float]]  # when each camera's results came

    def measure(self, seconds: float) -> tuple[list[Any], list[Latency]]:
        """Each camera's frames received, detected and dropped in that time, and its latencies."""
        before = [replace(ledger) for ledger in self.pipeline.ledgers]
        latencies = self.pipeline.latencies = [Latency() for _ in before]
        time.sleep(seconds)
        pairs = zip(self.pipeline.ledgers, before, strict=True)
        return [(a.received - b.received, a.detected - b.detected, a.dropped - b.dropped) for a, b in pairs], latencies


@contextmanager
def _frozen() -> Iterator[None]:
    """The garbage collector leaves alone what there is so far, as in `vidpipe run`."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@contextmanager
def _watching(rig: Rig, cameras: Site, count: int, fps: float | None = None, **changes: Any) -> Iterator[_Watched]:
    times: list[list[float]] = [[] for _ in range(count)]
    gc.collect()  # or an earlier run's decoders would end in the middle of this one
    inputs = [inspect(cameras.url(i % _SENDERS), rig.settings)._replace(name=str(i)) for i in range(count)]

    def note_time(index: int, _: list[FrameResult]) -> None:
        if fps or not times[index]:
            times[index].append(time.monotonic())

    with closing(rig.run_of(inputs, os.devnull, fps=fps, **changes)) as run, _frozen():
        run.on_results = note_time
        with run.in_background() as wait:
            deadline = time.monotonic() + 30 + count / 10
            while not all(times) and time.monotonic() < deadline and not wait(0.1):
                pass
            wait(min(3, rig.seconds))
            rig.decode_place = run.producer.setup.sources[0].place
            yield _Watched(run.producer.pipeline, times)


def _capacity(rig: Rig, cameras: Site) -> Iterator[Figure]:
    held, failed, count = 0, _MOST + 1, _WANTED if rig.device.is_gpu else 1
    while failed - held > max(1, held // 10):
        with _watching(rig, cameras, count) as run:
            frames, latencies = run.measure(2 * rig.seconds)
        missed = 100 * sum(one[2] for one in frames) / max(1, sum(one[0] for one in frames))
        p99 = 1000 * (percentile([one.bins for one in latencies], 0.99) or math.inf)
        yield from (
            Figure(f"{count} streams, dropped", "%", [missed]),
            Figure(f"{count} streams, p99 latency", "ms", [p99]),
        )
        arrived = min(one[0] for one in frames) >= 0.95 * _RATE * 2 * rig.seconds
        held, failed = (count, failed) if arrived and missed < 1 and p99 < 100 else (held, count)
        if failed > _MOST:
            count = min(math.ceil(1.2 * held), _MOST)
        else:
            count = (held + failed) // 2 if held else int(0.8 * failed)
    target = _WANTED if rig.device.is_gpu else None
    yield Figure("tracked streams held, under 1% dropped, 100 ms", "", [held], at_least=target)


def _overload(rig: Rig, cameras: Site, held: float) -> Iterator[Figure]:
    able = held * _RATE  # on a GPU a live frame costs more than a file's, whose rate says little of it
    if not rig.device.is_gpu or not held:
        with rig.running(keep=False) as pipeline:
            able = rate_of(lambda: pipeline.inferred, rig.seconds)
    count, memory = min(_MOST, max(2, math.ceil(4 * able / _RATE))), []
    with _watching(rig, cameras, count) as run:
        spells = []
        for _ in range(4):
            spells.append(run.measure(3 * rig.seconds))
            memory.append(sum(one.memory_info().rss for one in _own_processes()) / 2**20)
        batches = max(1, run.pipeline.inferred / rig.model.frames_per_batch)
        batch = sum(run.pipeline.stages["detect"].busy) / batches
    shares = [sum(frames[i][1] for frames, _ in spells) for i in range(count)]
    latencies = [one for _, each in spells for one in each]
    yield Figure(f"overload: {count} streams offer", "x", [count * _RATE / able])
    yield Figure("overload: detected", "fps", [sum(shares) / (12 * rig.seconds)])
    bound = 1000 * ((rig.settings.max_age or DEFAULT_MAX_AGE) + batch)
    yield Figure("overload: p99 latency", "ms", [1000 * (percentile([one.bins for one in latencies], 0.99) or 0)])
    longest = max(one.most for one in latencies) or math.inf  # if nothing was detected
    yield Figure("overload: longest latency", "ms", [1000 * longest], at_most=bound)
    yield Figure("overload: least share / greatest", "%", [100 * min(shares) / max(*shares, 1)], at_least=90)
    yield Figure("overload: memory", "MiB", memory)
    yield Figure("overload: memory, last quarter / first", "%", [100 * memory[-1] / memory[0]], at_most=103)


def _outage(rig: Rig, cameras: Site) -> Iterator[Figure]:
    with _watching(rig, cameras, _SENDERS, fps=5) as run:
        killed = time.monotonic()
        cameras.kill(0, 1)
        time.sleep(2 * rig.seconds)
        returned = time.monotonic()
        for camera in (0, 1):
            cameras.start(camera)
        time.sleep(8)
        ended = time.monotonic()
    pauses = [b - a for times in run.times[2:] for a, b in pairwise([*times, ended]) if b > killed]
    yield Figure("2 of 6 killed: the others' longest wait at 5 fps", "s", [max(pauses)], at_most=0.5)
    back = [next((one for one in times if one > returned), math.inf) - returned for times in run.times[:2]]
    yield Figure("2 of 6 killed: back after", "s", [max(back)], at_most=5)


def _idle_clip(path: Path, moving: int) -> Path:
    """Photos that move there and back in that many frames, and are still for the rest, all under a sensor's noise."""
    photos = list(photo_frames(moving // 2 + 1, *_IDLE_SIZE, _IDLE_RATE))
    noise = np.random.RandomState(0).normal(0, 3, (_IDLE_SIZE[1] + 360, _IDLE_SIZE[0], 1)).astype(np.int16)

    def frame(number: int) -> av.VideoFrame:
        photo = photos[max(0, min(number, moving - number))]
        noisy = photo + noise[number * 29 % 360 :][: len(photo)]
        return av.VideoFrame.from_ndarray(noisy.clip(0, 255).astype(np.uint8), "rgb24")

    frames = map(frame, range(_IDLE_CYCLE * _IDLE_RATE))
    encode(path, frames, _IDLE_SIZE, _IDLE_RATE, b="300k", bf="0", g="20", sc_threshold="0")
    return path


def _own_processes() -> list[psutil.Process]:
    """This one, a fleet's shards and the helpers that receive it, but not the cameras or their server."""
    own, modules = psutil.Process(), {relay.__name__, WORKER}
    return [own, *(child for child in own.children(recursive=True) if modules.intersection(child.cmdline()))]


def _cpu_seconds() -> float:
    return float(sum(one.cpu_times().user + one.cpu_times().system for one in _own_processes()))


def _cpu_of_one(rig: Rig, cameras: Site, name: str, *, motion: bool) -> Iterator[Figure]:
    """By the frames that it detected, so that a machine which cannot keep up does not look thrifty."""
    with _watching(rig, cameras, _SENDERS if motion else 1, motion=motion) as run:
        before, began = run.pipeline.total, _cpu_seconds()
        time.sleep(_IDLE_CYCLE * rig.seconds / 5)
        after, used = run.pipeline.total, _cpu_seconds() - began
    detected = max(1, after.detected - before.detected)
    if motion:
        yield Figure(f"{name}: frames for the model", "%", [100 - 100 * (after.reused - before.reused) / detected])
    yield Figure(f"{name}: CPU", "% core", [100 * used * _IDLE_RATE / detected])


def _idle_held(rig: Rig, cameras: Site, *, motion: bool) -> int:
    """How many cameras lose under 1% of their frames."""
    seconds = _IDLE_CYCLE * rig.seconds / 5
    held, failed, count = 0, _MOST + 1, 64 if rig.device.is_gpu else _SENDERS if motion else 1
    while failed - held > max(1, held // 10):
        with _watching(rig, cameras, count, motion=motion) as run:
            frames, _ = run.measure(seconds)
        arrived = min(one[0] for one in frames) >= 0.95 * _IDLE_RATE * seconds
        if arrived and sum(one[2] for one in frames) < 0.01 * sum(one[0] for one in frames):
            held = count
        else:
            failed = count
        count = min(2 * held, _MOST) if failed > _MOST else (held + failed) // 2
    return held


def idle(rig: Rig) -> Iterator[Figure]:
    """Cameras of 640x360 at 10 fps, as sub-streams are, with `motion` and without."""
    still = _idle_clip(Path(rig.scratch.name, "still.mp4"), 0)
    mostly_idle = _idle_clip(Path(rig.scratch.name, "idle.mp4"), _IDLE_CYCLE * _IDLE_RATE // 10)
    rig.use(str(still))
    with site(still, _SENDERS) as cameras:
        yield from _cpu_of_one(rig, cameras, "a still camera, with motion", motion=True)
    with site(mostly_idle, _SENDERS, apart=_IDLE_CYCLE / _SENDERS * min(1, rig.seconds / 5) + 0.37) as cameras:
        yield from _cpu_of_one(rig, cameras, "a mostly idle one, with motion", motion=True)
        yield from _cpu_of_one(rig, cameras, "a mostly idle one, without", motion=False)
        plain = _idle_held(rig, cameras, motion=False)
        yield Figure("mostly idle cameras held, without motion", "", [plain])
        gated = _idle_held(rig, cameras, motion=True)
        yield Figure("mostly idle cameras held, with motion", "", [gated])
    yield Figure("with motion / without", "x", [gated / max(plain, 1)], at_least=None if rig.device.is_gpu else 3)


@contextmanager
def _full_hd_site(rig: Rig) -> Iterator[Site]:
    """1080p30 cameras. While they last, the rig's runs have tracks, two lines and a zone."""
    clip, size = Path(rig.scratch.name, "camera.mp4"), (1920, 1080)
    frames = (av.VideoFrame.from_ndarray(rgb, "rgb24") for rgb in photo_frames(120, *size, _RATE, grain=12))
    encode(clip, frames, size, _RATE, b="4M", bf="0", g="60", sc_threshold="0")
    rig.use(str(clip))
    untracked = rig.settings
    rig.settings = replace(untracked, lines=shapes.lines(RULES["lines"]), zones=shapes.zones(RULES["zones"]))
    try:
        with site(clip, _SENDERS) as cameras:
            yield cameras
    finally:
        rig.settings = untracked


def capacity(rig: Rig) -> Iterator[Figure]:
    """The first part of `live`."""
    with _full_hd_site(rig) as cameras:
        yield from _capacity(rig, cameras)


def overload(rig: Rig) -> Iterator[Figure]:
    """Its second part. On a GPU it takes the target for the streams held, since finding them takes long."""
    with _full_hd_site(rig) as cameras:
        yield from _overload(rig, cameras, held=_WANTED)


def live(rig: Rig) -> Iterator[Figure]:
    with _full_hd_site(rig) as cameras:
        for figure in _capacity(rig, cameras):
            yield figure
        yield from _overload(rig, cameras, held=figure.median)
        yield from _outage(rig, cameras)
    yield from idle(rig)
