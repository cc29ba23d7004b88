"""Copies of a GPU decoder's frames that stay on the GPU, and become RGB there when they are read."""

import struct
import threading
from functools import partial
from typing import Any

import cupy as cp

from vidpipe.devices.contracts import InputSpec, View
from vidpipe.devices.cuda.launching import explained, kernel
from vidpipe.devices.cuda.quick import QuickKernel
from vidpipe.devices.cuda.sampling import ADDRESSES, PER_LAUNCH, described
from vidpipe.records import Picture, Pixels
from vidpipe.sources.decode.hdr import tone_map
from vidpipe.sources.decode.host_images import Download, HostImages
from vidpipe.sources.decode.surfaces import SurfacePicture, size_of

_COPY = struct.Struct("3Q")
_SLAB = 96 << 20  # bytes asked of the driver at once: each request waits for its lock, which decoders mostly hold
_GRAIN = 512  # bytes, to which the pool rounds up
_MOST_AHEAD = 8  # downloads that are started for a caller who has stopped reading images
_MOST_UNSETTLED = 48 << 20  # bytes of dead pictures that wait for one synchronisation


class FrameStore:
    """One GPU's memory for kept frames. Like resizes, their copies are launched many at a time."""

    def __init__(self, device: int) -> None:
        self._device = device
        self._pool = cp.cuda.MemoryPool()
        self._reads_ahead = 0  # downloads that may start before their image is asked for. Each that is read earns two
        # The memory of dead pictures, each with a stream that may not have read it yet
        self._unsettled: list[tuple[Any, Any]] = []
        self._settling = threading.Lock()
        with explained(device):
            self._copy = QuickKernel(kernel("sample", "copy", device), 128, 256, PER_LAUNCH)
            self._to_rgb = QuickKernel(kernel("sample", "to_rgb", device), 2048, 256, 1)
            self._host = HostImages()

    def keep(self, picture: Picture) -> Picture:
        if not isinstance(picture, SurfacePicture):
            return picture.keep()
        surface = picture.surface
        assert surface
        base, size = surface.addresses[0], size_of(surface, picture.layout)
        with explained(self._device):
            if self._pool.free_bytes() < size:
                self._pool.malloc((size + _GRAIN) * max(1, _SLAB // size))  # freed at once, for the pool to split
            memory = self._pool.malloc(size)
        surface.stream.defer(self._copy, _COPY.pack(base, memory.ptr, size), memory)
        return _Stored(self, picture, memory)

    @property
    def card_bytes(self) -> int:
        with explained(self._device):
            return int(cp.cuda.runtime.memGetInfo()[1])

    def upload(self, image: Pixels) -> Any:
        with explained(self._device):
            return cp.asarray(image)

    def converted(self, picture: "_Stored") -> Any:
        """RGB on the GPU, in order with the work on CuPy's current stream."""
        with explained(self._device):
            rgb, stream = cp.empty(picture.shape, cp.uint8), cp.cuda.get_current_stream()
            self._convert(picture, rgb.data.ptr, stream)
        picture.readers.append(stream)
        return rgb

    def downloaded(self, picture: "_Stored") -> Pixels:
        """RGB on the host, which is the caller's own."""
        self._reads_ahead = min(self._reads_ahead + 2, _MOST_AHEAD)
        with explained(self._device):
            try:
                download: Download | None = picture.downloads.pop()
            except IndexError:
                download = self._start_download(picture)
            image: Pixels = self._host.wait(download) if download else self.converted(picture).get()
        return image

    def download_ahead(self, picture: "_Stored") -> None:
        """Only for a caller that has been reading images on the host."""
        if self._reads_ahead and not picture.downloads:
            self._reads_ahead -= 1
            with explained(self._device):
                if download := self._start_download(picture):
                    picture.downloads.append(download)

    def let_go(self, picture: "_Stored") -> None:
        streams = [*picture.readers, self._host.stream.cuda] if picture.downloads else picture.readers
        self._unsettled.extend([(picture.memory, stream) for stream in streams])

    def _start_download(self, picture: "_Stored") -> Download | None:
        return self._host.start(picture.shape, partial(self._convert, picture))

    def _convert(self, picture: "_Stored", address: int, stream: Any) -> None:
        surface, (width, height) = picture.surface, picture.layout.shown
        assert surface
        view = View(0, 0, *picture.layout.upright, 0, 0, width, height)
        sampling = described(InputSpec(width, height), picture.layout, view, surface.pitches, surface.steps)
        self._settle(picture.memory.mem.size)
        surface.stream.wait_for(picture.copied)
        self._to_rgb([ADDRESSES.pack(*surface.addresses, address) + sampling], stream)

    def _settle(self, size: int) -> None:
        if len(self._unsettled) * size < _MOST_UNSETTLED:
            return
        with self._settling:
            settled = self._unsettled[:]
            for stream in {stream.ptr: stream for _, stream in settled}.values():
                stream.synchronize()
            del self._unsettled[: len(settled)]


class _Stored(Picture):
    """A frame in a FrameStore. Its surface is its own."""

    __slots__ = ("_store", "_transfer", "copied", "downloads", "memory", "readers")

    def __init__(self, store: FrameStore, original: SurfacePicture, memory: Any) -> None:
        source = original.surface
        assert source
        luma, blue, red = (memory.ptr + address - source.addresses[0] for address in source.addresses)
        super().__init__(original.layout, (), source._replace(addresses=(luma, blue, red)))
        self.memory = memory
        self.copied = source.stream.mark()
        self.readers: list[Any] = []  # streams
        self.downloads: list[Download] = []  # one that has started, for the first thread that asks
        self._store = store
        self._transfer = original.colour.transfer

    def __del__(self) -> None:
        self._store.let_go(self)

    @property
    def shape(self) -> tuple[int, int, int]:
        width, height = self.layout.shown
        return height, width, 3

    def read_ahead(self) -> None:
        self._store.download_ahead(self)

    def rgb(self, longest_side: int | None = None) -> Pixels:
        rgb = self._store.downloaded(self)
        return tone_map(rgb, self._transfer) if self._transfer else rgb

    def rgb_on_gpu(self) -> Any:
        return None if self._transfer else self._store.converted(self)
