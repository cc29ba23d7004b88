"""Decodes on NVDEC, and brings each frame to the host. That costs the CPU far less than decoding it."""

from collections.abc import Iterable, Iterator
from typing import Any

import cupy as cp
import numpy as np

from vidpipe.devices.cuda.launching import empty_pinned
from vidpipe.records import Layout, Picture, Pixels
from vidpipe.sources.decode.decoder import Decoded
from vidpipe.sources.decode.nvdec import NvdecDecoder, RunDecoder, takes_runs
from vidpipe.sources.decode.nvdec_sessions import Session, sessions_of
from vidpipe.sources.decode.pictures import Colour, Presentation, yuv_layout
from vidpipe.sources.decode.surfaces import SurfacePicture, size_of
from vidpipe.sources.probe import VideoInfo


class _Downloaded(Picture):
    """Planes for an encoder to copy into its own.

    Each of the interleaved chroma samples is the low byte of a 16-bit word. NumPy narrows those six times as fast as
    it copies every second byte.
    """

    def __init__(self, layout: Layout, planes: tuple[Pixels, ...]) -> None:
        self.layout, self.planes = layout, planes

    def yuv420(self, matrix: str) -> tuple[Pixels, ...]:
        return self.planes


class _UnlockedRunDecoder(RunDecoder):
    """It does without the lock that detection's decoders share, which it would hold while its frames are encoded."""

    def _call(self, session: Session, data: bytes | None) -> list[Any] | None:
        return NvdecDecoder._call(self, session, data)


class DownloadingDecoder:
    """A decoder for a video that `Nvdec` has checked on that GPU. Make it in the thread that is to use it.

    Its pictures are for the video's annotated copy, and each is good only until the next is asked for.
    It feeds the library as detection does, so it can take over the sessions that detection has finished with.
    """

    def __init__(self, info: VideoInfo, gpu: int) -> None:
        cp.cuda.Device(gpu).use()
        sessions = sessions_of(gpu)
        self._decoder = (
            _UnlockedRunDecoder(info, sessions, "runs") if takes_runs(info) else NvdecDecoder(info, sessions, "packets")
        )
        width, height = info.layout.shown
        colour = Colour(6 if info.colour.video_matrix == "bt601" else 1, full_range=False)
        self._as_encoded = yuv_layout(width, height, (1, 1), 8, colour, Presentation())
        self._buffer: Any = None
        self._copied = cp.cuda.Event(block=True, disable_timing=True)  # any other wait would spin on a core
        self.errors = 0

    def decode(self, packet: object) -> Iterator[Decoded]:
        return self._on_host(self._decoder.decode(packet))

    def drain(self) -> Iterator[Decoded]:
        return self._on_host(self._decoder.drain())

    def close(self) -> None:
        self._decoder.close()

    def _on_host(self, frames: Iterable[Decoded]) -> Iterator[Decoded]:
        for one in frames:
            picture = one.picture
            if isinstance(picture, SurfacePicture):
                is_plain = picture.layout == self._as_encoded and not picture.colour.transfer
                picture = self._download(picture) if is_plain else picture.on_host()
            yield one._replace(picture=picture)
        self.errors = self._decoder.errors

    def _download(self, picture: SurfacePicture) -> Picture:
        """In one copy, to pinned memory."""
        layout, surface = picture.layout, picture.surface
        assert surface
        base, size, stream = surface.addresses[0], size_of(surface, layout), surface.stream.cuda
        if self._buffer is None or len(self._buffer) <= size:  # the last word reaches a byte further
            self._buffer = empty_pinned(size + 1, np.uint8)
        runtime = cp.cuda.runtime
        runtime.memcpyAsync(self._buffer.ctypes.data, base, size, runtime.memcpyDeviceToHost, stream.ptr)
        self._copied.record(stream)
        self._copied.synchronize()
        chroma = ((layout.height + 1) // 2, (layout.width + 1) // 2)
        luma = np.ndarray((layout.height, layout.width), np.uint8, self._buffer, 0, (surface.pitches[0], 1))
        blue, red = (
            np.ndarray(chroma, "<u2", self._buffer, address - base, (surface.pitches[1], 2))
            for address in surface.addresses[1:]
        )
        return _Downloaded(layout, (luma, blue, red))
