"""Decodes on NVDEC, and brings each frame to the host. That costs the CPU far less than decoding it."""

from collections.abc import Iterable, Iterator
from typing import Any

import cupy as cp
import numpy as np

from vidpipe.devices.cuda.launching import empty_pinned
from vidpipe.devices.cuda.quick import start_download
from vidpipe.records import Layout, Picture, Pixels, Surface
from vidpipe.sources.decode.decoder import Decoded
from vidpipe.sources.decode.nvdec import NvdecDecoder, RunDecoder, takes_runs
from vidpipe.sources.decode.nvdec_sessions import Session, sessions_of
from vidpipe.sources.decode.pictures import Colour, Presentation, yuv_layout
from vidpipe.sources.decode.surfaces import SurfacePicture, size_of
from vidpipe.sources.probe import VideoInfo


class _Downloaded(Picture):
    """A frame in pinned memory, laid out as NVDEC gives it and as x264 works on it. So it need not be copied."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.samples: Pixels = empty_pinned(layout.stored_bytes, np.uint8).reshape(-1, layout.width)

    def nv12(self) -> Pixels:
        return self.samples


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
        self._picture: _Downloaded | None = None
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
            if isinstance(picture, SurfacePicture) and picture.surface:
                picture = self._download(picture.surface) if self._is_as_encoded(picture) else picture.on_host()
            yield one._replace(picture=picture)
        self.errors = self._decoder.errors

    def _download(self, surface: Surface) -> Picture:
        self._picture = self._picture or _Downloaded(self._as_encoded)
        samples = self._picture.samples
        start_download(samples.ctypes.data, surface.addresses[0], samples.nbytes, surface.stream.cuda, self._copied)
        self._copied.synchronize()
        return self._picture

    def _is_as_encoded(self, picture: SurfacePicture) -> bool:
        """Whether it needs no conversion, and has no padding between its rows or planes."""
        layout, surface = picture.layout, picture.surface
        assert surface
        is_even = not (layout.width % 2 or layout.height % 2)
        is_packed = is_even and size_of(surface, layout) == layout.stored_bytes
        return layout == self._as_encoded and is_packed and not picture.colour.transfer
