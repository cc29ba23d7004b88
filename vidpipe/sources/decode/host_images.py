"""Brings RGB images from the GPU to the host, while the caller does other work."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import cupy as cp
import numpy as np

from vidpipe.devices.cuda.quick import QuickStream
from vidpipe.records import Pixels
from vidpipe.system.locks import brief_lock

_MOST_PINNED = 256 << 20  # bytes of a caller's images that may be page-locked, which a copy needs to go on by itself


class Download(NamedTuple):
    image: Pixels
    arrived: Any  # a CUDA event


class HostImages:
    """One stream of downloads. Make it with its device current.

    Its memory serves that stream alone, so the image of a download that nobody waits for can be let go at any time.
    """

    def __init__(self) -> None:
        self.stream = QuickStream()
        self._pool = cp.cuda.PinnedMemoryPool()
        self._pinned: weakref.WeakValueDictionary[int, Pixels] = weakref.WeakValueDictionary()
        self._scratch = cp.cuda.Memory(0)
        self._starting = brief_lock()

    def start(self, shape: tuple[int, int, int], convert: Callable[[int, Any], None]) -> Download | None:
        """`convert` takes an address on the GPU and a stream, and writes the image. None if too many are held."""
        size = shape[0] * shape[1] * shape[2]
        if (len(self._pinned) + 1) * size > _MOST_PINNED:
            return None
        image: Pixels = np.ndarray(shape, np.uint8, self._pool.malloc(size))
        self._pinned[id(image)] = image
        with self._starting:
            if self._scratch.size < size:
                self.stream.cuda.synchronize()
                self._scratch = cp.cuda.Memory(size)
            convert(self._scratch.ptr, self.stream.cuda)
            return Download(image, self.stream.download(image.ctypes.data, self._scratch.ptr, size))

    def wait(self, download: Download) -> Pixels:
        self.stream.wait(download.arrived)
        return download.image
