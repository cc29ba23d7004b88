"""What the machine can do with one job alone, using the libraries directly."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import av
import numpy as np

from vidpipe.bench.rig import Rig, rate_of
from vidpipe.devices.host import cores
from vidpipe.devices.sessions import cpu_session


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


def nvdec_rate(rig: Rig, decoders: int, seconds: float) -> float:
    """PyNvVideoCodec's own demuxer and decoder, with a thread and a stream for each."""
    import cupy as cp
    import PyNvVideoCodec as nvc

    def decode() -> Iterator[int]:
        with cp.cuda.Device(rig.gpu):
            stream, decoder = cp.cuda.Stream(non_blocking=True), None
            while True:
                demuxer = nvc.CreateDemuxer(filename=str(rig.info.path))
                decoder = decoder or nvc.CreateDecoder(
                    gpuid=rig.gpu,
                    codec=demuxer.GetNvCodecId(),
                    cudacontext=cp.cuda.driver.ctxGetCurrent(),
                    cudastream=stream.ptr,
                    usedevicememory=True,
                )
                yield from (len(decoder.Decode(packet)) for packet in demuxer)

    return parallel_rate(decode, decoders, seconds)


def cpu_network_rate(rig: Rig, seconds: float) -> float:
    """The prepared network alone: the better of all cores on one picture, and a picture for each core."""
    network = rig.model.network
    assert network
    images = np.random.RandomState(0).uniform(-1, 1, (1, 3, *rig.model.input_size[::-1])).astype(np.float32)

    def rate(threads: int, at_once: int) -> float:
        session = cpu_session(network.path, threads)

        def infer() -> Iterator[int]:
            while True:
                session.run(None, {"images": images})
                yield 1

        return parallel_rate(infer, at_once, seconds)

    return max(rate(cores(), 1), rate(1, cores()))
