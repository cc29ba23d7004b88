"""From a picture's planes to the network's input: scale the planes first, and convert after."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidpipe.devices.contracts import InputSpec, View
from vidpipe.devices.cpu.kernels import native
from vidpipe.devices.cpu.kernels.arguments import RESIZE, TAP, WEIGHT_BITS
from vidpipe.records import Floats, Layout, Picture, Storage


def positions(source: int, target: int, sampling: str) -> NDArray[np.float64]:
    """Where each of `target` samples falls among `source` ones."""
    half = 0.5 if sampling == "centre" else 0.0
    return np.clip((np.arange(target) + half) * (source / target) - half, 0, source - 1)


def interpolate(plane: NDArray[Any], xs: NDArray[Any], ys: NDArray[Any]) -> Floats:
    """Bilinear samples of [height, width] or [height, width, channels] on the grid `ys` by `xs`."""

    def along(values: NDArray[Any], at: NDArray[Any], axis: int) -> Floats:
        low = at.astype(np.intp)
        weight = (at - low).astype(np.float32).reshape(-1, *[1] * (values.ndim - axis - 1))
        first = values.take(low, axis).astype(np.float32)
        blended: Floats = first + (values.take(low + 1, axis, mode="clip") - first) * weight
        return blended

    return along(along(plane, ys, 0), xs, 1)


def _subsampled(at: NDArray[Any], shift: int) -> NDArray[Any]:
    """Positions in a chroma plane that weigh its samples as if each were repeated to full size."""
    low = at.astype(np.intp)
    crosses: NDArray[Any] = (low + 1 >> shift) - (low >> shift)
    return (low >> shift) + (at - low) * crosses  # type: ignore[no-any-return]


def _axes(layout: Layout, view: View, sampling: str, chroma: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """Where the view's columns and its rows fall in a stored plane. In a transposed one, columns run down it."""
    (width, height), turn = layout.upright, layout.orientation
    xs = view.x + positions(view.width, view.fitted_width, sampling)
    ys = view.y + positions(view.height, view.fitted_height, sampling)
    xs, ys = width - 1 - xs if turn.flip_x else xs, height - 1 - ys if turn.flip_y else ys
    shifts = layout.chroma_shift if chroma else (0, 0)
    across, down = shifts[::-1] if turn.transpose else shifts
    return _subsampled(xs, across), _subsampled(ys, down)


class _Plan(NamedTuple):
    """The arguments of the resize kernel that stay the same from frame to frame."""

    record: NDArray[Any]
    rows: NDArray[Any]
    columns: NDArray[Any]
    addresses: tuple[int, ...]  # of those three


def _set_taps(taps: NDArray[Any], at: NDArray[Any], length: int, step: int) -> None:
    """Every tap lies inside the plane, since the kernel checks none."""
    at = at.clip(0, length - 1)
    low = at.astype(np.int64)
    taps["low"] = low * step
    taps["high"] = np.minimum(low + 1, length - 1) * step
    taps["weight"] = np.rint((at - low) * (1 << WEIGHT_BITS))


@functools.lru_cache(maxsize=64)
def _plan(layout: Layout, view: View, spec: InputSpec, planes: tuple[Storage, ...]) -> _Plan:
    fits_across = 0 <= view.left <= spec.width - view.fitted_width
    if not fits_across or not 0 <= view.top <= spec.height - view.fitted_height:
        raise ValueError(f"{view} does not fit the network's input")
    rows, columns = np.empty((3, view.fitted_height), TAP), np.empty((3, view.fitted_width), TAP)
    down, across = (1, 0) if layout.orientation.transpose else (0, 1)
    for index, (shape, strides, sample_bytes) in enumerate(planes):
        assert all(shape) and sample_bytes == layout.sample_bytes
        xs, ys = _axes(layout, view, spec.sampling, chroma=index > 0)
        _set_taps(columns[index], xs, shape[across], strides[across] // layout.sample_bytes)
        _set_taps(rows[index], ys, shape[down], strides[down] // layout.sample_bytes)

    record = np.zeros(1, RESIZE)
    for name in ("left", "top", "fitted_width", "fitted_height"):
        record[name] = getattr(view, name)
    for name in ("width", "height", "scale", "offset", "fill"):
        record[name] = getattr(spec, name)
    record["matrix"] = np.reshape(layout.to_rgb, (3, 4))[:: -1 if spec.bgr else 1]
    return _Plan(record, rows, columns, tuple(one.ctypes.data for one in (record, rows, columns)))


class InputWriter:
    """Fills one array of [3, height, width] with views as the network wants them, and the letterbox's bars."""

    def __init__(self, image: Floats, spec: InputSpec) -> None:
        assert image.shape == (3, spec.height, spec.width) and image.dtype == np.float32 and image.flags.c_contiguous
        self._spec = spec
        self._arrays = np.empty((3, spec.width), np.float32), image  # the first is for one row's samples
        self._addresses = [one.ctypes.data for one in self._arrays]
        self._kernels = native.load().resize

    def write(self, picture: Picture, view: View) -> None:
        channels, storage = picture.channels()
        plan = _plan(picture.layout, view, self._spec, storage)
        record, rows, columns = plan.addresses
        self._kernels[picture.layout.sample_bytes](record, *channels, rows, columns, *self._addresses)


def write_input(image: Floats, picture: Picture, view: View, spec: InputSpec) -> Floats:
    InputWriter(image, spec).write(picture, view)
    return image
