"""From a picture's planes to slots in GPU memory."""

import functools
from collections.abc import Sequence
from typing import Any

import cupy as cp
import numpy as np

from vidpipe.devices.contracts import InputSpec, View
from vidpipe.devices.cuda.launching import blocks, by_value, kernel, pinned, upload
from vidpipe.devices.pool import Pool
from vidpipe.records import Layout, Picture, Surface


class Uploader:
    """A stream and staging buffers. They grow to the largest picture, but each copy moves only its own."""

    def __init__(self) -> None:
        self.stream = cp.cuda.Stream(non_blocking=True)
        self.host = np.empty(0, np.uint8)
        self.device: Any = None

    def send(self, picture: Picture) -> Surface:
        size = sum(plane.nbytes for plane in picture.planes)
        if size > len(self.host):
            self.host, self.device = pinned(size, np.uint8), cp.cuda.Memory(size)
        addresses, used = [], 0
        for plane in picture.planes:
            self.host[used : used + plane.nbytes].view(plane.dtype).reshape(plane.shape)[...] = plane
            addresses.append(self.device.ptr + used)
            used += plane.nbytes
        upload(self.device.ptr, self.host[:used], self.stream)
        first, last, step = addresses[0], picture.planes[-1], picture.layout.sample_bytes
        if last.ndim == 3:
            return Surface((first, first + 1, first + 2), (3 * last.shape[1],) * 2, (3, 3), self.stream)
        pitches = (picture.layout.width * step, last.shape[1] * step)
        return Surface((first, addresses[1], addresses[2]), pitches, (step, step), self.stream)


class Sampler:
    """A slot is [3, height, width] float RGB. It is complete when `load` returns, so any stream may read it."""

    def __init__(self, spec: InputSpec, device: int) -> None:
        self._spec = spec
        self._kernel = kernel("sample", "sample", device)
        self._uploaders = Pool(Uploader)
        self._arguments = functools.lru_cache(maxsize=256)(self._describe)
        self.grid = (blocks(spec.width * spec.height, 256),)
        self.slots: Pool[Any] = Pool(lambda: cp.cuda.Memory(12 * spec.width * spec.height))

    def load(self, picture: Picture, views: Sequence[View]) -> list[Any]:
        if picture.surface:
            return self._sample(picture.surface, picture.layout, views)
        uploader = self._uploaders.take()
        slots = self._sample(uploader.send(picture), picture.layout, views)
        self._uploaders.give_back([uploader])
        return slots

    def _sample(self, surface: Surface, layout: Layout, views: Sequence[View]) -> list[Any]:
        slots = []
        for view in views:
            slot = self.slots.take()
            described = self._arguments(layout, view, surface.pitches, surface.steps)
            self._kernel(self.grid, (256,), (*surface.addresses, slot.ptr, described), stream=surface.stream)
            slots.append(slot)
        surface.stream.synchronize()
        return slots

    def _describe(self, layout: Layout, view: View, pitches: tuple[int, int], steps: tuple[int, int]) -> np.ndarray:
        spec = self._spec
        return by_value(
            "22i16f",
            *(*pitches, *steps, *layout.chroma_shift, layout.sample_bytes, *layout.orientation, *layout.upright),
            *(*view, spec.width, spec.height, view.width / view.fitted_width, view.height / view.fitted_height),
            *(0.5 if spec.sampling == "centre" else 0.0, spec.fill, *layout.to_rgb),
        )
