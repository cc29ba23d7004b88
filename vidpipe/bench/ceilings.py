"""What the machine can do with one job alone, using the libraries directly."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import av
import numpy as np

from vidpipe.bench.rig import Rig, rate_of
from vidpipe.devices.contracts import probe_input
from vidpipe.devices.cpu.runtimes import Workload, open_runtime
from vidpipe.system.host import cores


def parallel_rate(work: Callable[[], Iterator[int]], threads: int, seconds: float) -> float:
    """Runs an endless generator in each thread, and sums what they yield per second once all have started."""
    counts, stop = [0] * threads, threading.Event()

    def run(index: int) -> None:
        for done in work():
            counts[index] += done
            if stop.is_set():
                return

    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(run, index) for index in range(threads)]
        try:
            while not all(counts) and not any(future.done() for future in futures):
                time.sleep(0.01)
            rate = rate_of(lambda: sum(counts), seconds)
        finally:
            stop.set()
    for future in futures:
        future.result()
    return rate


def cpu_decode_rate(rig: Rig, seconds: float) -> float:
    """The better of one decoder on every core, and one decoder for each core."""

    def decode(threads: int) -> Iterator[int]:
        while True:
            with av.open(f"file:{rig.info.path}") as container:
                stream: Any = container.streams[rig.info.stream]
                stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", threads
                yield from (1 for _ in container.decode(stream))

    return max(parallel_rate(lambda: decode(0), 1, seconds), parallel_rate(lambda: decode(1), cores(), seconds))


def _on_nvdec(index: int, paths: Iterable[Path], decoders: dict[Any, Any]) -> Iterator[int]:
    """PyNvVideoCodec's own demuxer and decoder, on a stream of its own. A decoder serves all files of its size."""
    import cupy as cp
    import PyNvVideoCodec as nvc

    with cp.cuda.Device(index):
        stream = cp.cuda.Stream(non_blocking=True)
        for path in paths:
            demuxer = nvc.CreateDemuxer(filename=str(path))
            if (kind := (demuxer.GetNvCodecId(), demuxer.Width(), demuxer.Height())) not in decoders:
                made = nvc.CreateDecoder(
                    gpuid=index,
                    codec=kind[0],
                    cudacontext=cp.cuda.driver.ctxGetCurrent(),
                    cudastream=stream.ptr,
                    usedevicememory=True,
                )
                decoders[kind] = stream, made  # a tuple lets go of its last item first
            yield from (len(decoders[kind][1].Decode(packet)) for packet in demuxer)


def nvdec_rate(rig: Rig, decoders: int, seconds: float) -> float:
    return parallel_rate(lambda: _on_nvdec(rig.device.index, repeat(Path(rig.video)), {}), decoders, seconds)


def download_rate(rig: Rig, seconds: float) -> float:
    """RGB frames from the GPU to page-locked memory, with nothing else to do. The bus allows no more."""
    import cupy as cp

    from vidpipe.devices.cuda.launching import download, pinned

    width, height = rig.info.layout.shown
    with cp.cuda.Device(rig.device.index):
        images = [pinned((height, width, 3), np.uint8) for _ in range(8)]
        on_gpu, stream = cp.cuda.Memory(images[0].nbytes), cp.cuda.Stream(non_blocking=True)
        frames, began = 0, time.perf_counter()
        while (passed := time.perf_counter() - began) < seconds or not frames:
            for image in images:
                download(image, on_gpu.ptr, stream)
            stream.synchronize()
            frames += len(images)
    return frames / passed


def files_decode_rate(rig: Rig, paths: Sequence[Path]) -> float:
    """The better of NVDEC on all of the files, and every core on the start of the first few."""

    def on_cpu(path: Path) -> int:
        with av.open(f"file:{path}") as container:
            container.streams.video[0].codec_context.thread_count = 1
            return sum(1 for _ in islice(container.decode(video=0), 300))

    def rate(work: Callable[[Any], int], items: Sequence[Any], threads: int) -> float:
        began = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            return sum(pool.map(work, items)) / (time.perf_counter() - began)

    left = iter(list(paths))  # a list's iterator can be shared between threads
    kept: list[dict[Any, Any]] = [{} for _ in range(14)]  # so that closing them is not timed
    hardware = rate(lambda decoders: sum(_on_nvdec(rig.device.index, left, decoders)), kept, len(kept))
    return max(hardware, rate(on_cpu, paths[: cores()], cores()))


def cpu_network_rate(rig: Rig, seconds: float) -> float:
    """The network alone, on the run's runtime and in its precision: the best of several ways to share the cores."""
    engine: Any = rig.model.engine
    spec, choice = engine.network.input, engine.choice
    images = probe_input(spec)

    def rate(at_once: int) -> float:
        workload = Workload(at_once, cores() // at_once)
        runtime = open_runtime(choice.runtime, engine.graph, spec, workload, bf16=choice.precision == "bf16")

        def infer() -> Iterator[int]:
            call = runtime.bind(images)
            while True:
                call()
                yield 1

        return parallel_rate(infer, at_once, seconds)

    return max(map(rate, {1, engine.detect_threads, cores()}))
