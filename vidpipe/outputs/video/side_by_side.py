"""Encodes the segments of one video side by side. Alone, x264 leaves part of a large machine idle.

Each segment has its own decoder and encoder, so only compressed video waits. It starts with a keyframe, as x264 would
start every 250 frames in any case. So the file is no larger, and a join looks like any other keyframe.
"""

import math
import threading
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple

from vidpipe.outputs.video.encoders import KEYFRAME_INTERVAL
from vidpipe.outputs.video.encoding import Encoding, FrameEncoder, Paint
from vidpipe.outputs.video.mp4 import Mp4Writer
from vidpipe.records import Frame
from vidpipe.system.host import cores, give_way

_FEWEST_CORES = 8  # x264's own threads fill fewer
_ENCODERS_FOR_A_CORE = 0.75  # each stands still while its next frames are fetched, and fewer would leave cores idle
_THREADS_FOR_A_CORE = 3  # x264's threads often wait for each other's rows
_MOST_PIXELS = 12 * 1920 * 1080  # of the frames that are encoded at once; each encoder keeps dozens


def encoders_for(encoding: Encoding) -> int:
    """How many segments to encode at once."""
    if encoding.size is None or encoding.encoder.gpu is not None or cores() < _FEWEST_CORES:
        return 1
    return max(1, min(int(cores() * _ENCODERS_FOR_A_CORE), _MOST_PIXELS // math.prod(encoding.size)))


class _Encoded(NamedTuple):
    packets: list[Any]
    whole: bool


class SideBySide:
    """Encoders that work on consecutive segments, whose packets go to `writer` in order.

    Once `stopping` is set, the video ends at the frame that the earliest segment has reached, or at its first.
    """

    def __init__(self, writer: Mp4Writer, encoders: int, stopping: threading.Event) -> None:
        self.discarded = 0  # frames that were encoded after that one
        self._writer = writer
        self._stopping = stopping
        self._encoders = encoders
        self._added = 0  # segments
        self._frames_left = round(writer.encoding.seconds * writer.encoding.rate)  # as far as that is known
        # x264's threads take the priority of this one, so they never keep a thread that feeds them waiting.
        self._opener = ThreadPoolExecutor(1, "vidpipe-x264", give_way)
        self._pool = ThreadPoolExecutor(encoders, "vidpipe-encode")
        self._pending: deque[Future[_Encoded]] = deque()
        self._broken_off = False
        self._closed = False

    @property
    def is_idle(self) -> bool:
        """Whether no segment has been added yet, so that the cores have nothing to do."""
        return not self._added

    def add(self, frames: Generator[tuple[Frame, Paint], None, None], count: int) -> None:
        """`frames` is read in another thread, whose warnings reach the run."""
        while self._pending and (len(self._pending) >= 2 * self._encoders or self._pending[0].done()):
            self._write_earliest()
        threads = self._threads_for(count)
        self._frames_left -= count
        encode = partial(self._encode, frames, count, threads, self._added)
        self._pending.append(self._pool.submit(copy_context().run, encode))
        self._added += 1

    def finish(self) -> None:
        while self._pending:
            self._write_earliest()

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown(cancel_futures=True)
        self._opener.shutdown()

    def _threads_for(self, count: int) -> int:
        """The first and the last segments run beside few others, and still have to fill the machine."""
        later = max(0, math.ceil(self._frames_left / count) - 1) if self._frames_left > 0 else self._encoders
        at_once = min(self._encoders, 3 + 2 * self._added, 5 + 2 * later)
        return min(cores(), _THREADS_FOR_A_CORE * cores() // at_once)

    def _write_earliest(self) -> None:
        packets, whole = self._pending.popleft().result()
        if self._broken_off:
            self.discarded += len(packets)
        elif packets:
            self._writer.add(packets)
        self._broken_off |= not whole

    def _encode(
        self, frames: Generator[tuple[Frame, Paint], None, None], count: int, threads: int, number: int
    ) -> _Encoded:
        if (self._stopping.is_set() and number) or self._closed:
            return _Encoded([], whole=False)
        intervals = max(1, count // KEYFRAME_INTERVAL)  # so that no short one is left over
        interval = max(KEYFRAME_INTERVAL, -(-count // intervals))
        encoder, packets = None, []
        with closing(frames):
            for frame, paint in frames:
                encoder = encoder or self._open(frame, threads, interval)
                packets += encoder.encode(frame, paint)
                if self._stopping.is_set() or self._closed:
                    return _Encoded(packets + encoder.flush(), whole=False)
        return _Encoded(packets + encoder.flush() if encoder else [], whole=True)

    def _open(self, first: Frame, threads: int, keyframe_interval: int) -> FrameEncoder:
        encoding = self._writer.encoding
        if first.picture.nv12() is not None:
            encoding = encoding._replace(pixel_format="nv12")
        return self._opener.submit(FrameEncoder, encoding, threads, keyframe_interval).result()
