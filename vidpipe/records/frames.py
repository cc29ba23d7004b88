"""What a source gives: pictures, frames, and word of the frames that it could not give."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]

Storage = tuple[tuple[int, ...], tuple[int, ...], int]  # a plane's shape, its strides in bytes, and a sample's bytes

_IDENTITY = (1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0)


class Orientation(NamedTuple):
    """How a player turns the stored picture: transpose first, then flip."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False


class Layout(NamedTuple):
    """How to read a picture's samples. The defaults describe 8-bit RGB."""

    width: int
    height: int
    chroma_shift: tuple[int, int] = (0, 0)  # log2 of the subsampling in x and y
    sample_bytes: int = 1
    to_rgb: tuple[float, ...] = _IDENTITY  # 3x4 matrix from (samples, 1) to RGB from 0 to 255
    orientation: Orientation = Orientation()
    pixel_aspect: float = 1.0

    @property
    def upright(self) -> tuple[int, int]:
        """Width and height in samples, after turning."""
        return (self.height, self.width) if self.orientation.transpose else (self.width, self.height)

    @property
    def stored_bytes(self) -> int:
        luma = self.width * self.height * self.sample_bytes
        return luma + (2 * luma >> sum(self.chroma_shift))

    @property
    def shown(self) -> tuple[int, int]:
        """Width and height as a player shows them: turned, with square pixels."""
        width = round(self.width * self.pixel_aspect)
        return (self.height, width) if self.orientation.transpose else (width, self.height)


class Surface(NamedTuple):
    """Three channels in GPU memory. Pitches and steps are in bytes, for the first channel and the others."""

    addresses: tuple[int, int, int]
    pitches: tuple[int, int]
    steps: tuple[int, int]
    stream: Any  # the PictureStream that they lie on


@dataclass(slots=True, eq=False)
class Picture:
    """Pixels on the host (three planes, or one packed RGB array) or on the GPU.

    A surface is borrowed from its decoder: it is good only until that decoder is asked for more.
    """

    layout: Layout
    planes: tuple[NDArray[Any], ...] = ()
    surface: Surface | None = None

    def keep(self) -> "Picture":
        """The same picture in a form that stays good."""
        return self

    def channels(self) -> tuple[list[int], tuple[Storage, ...]]:
        """Where each of its three channels starts in host memory, and how it is stored. For compiled code."""
        planes = self.planes if len(self.planes) == 3 else tuple(self.planes[0].transpose(2, 0, 1))
        return [one.ctypes.data for one in planes], tuple((one.shape, one.strides, one.itemsize) for one in planes)

    def rgb(self, longest_side: int | None = None) -> Pixels:
        """The picture as a player shows it. `longest_side` allows a smaller copy, for viewers."""
        return self.planes[0]

    def read_ahead(self) -> None:
        """`rgb` may soon be called."""

    def rgb_on_gpu(self) -> Any:
        """The same as a CuPy array. None if the way there is through the host."""
        return None

    @property
    def matrix(self) -> str:
        """The one that `yuv420` needs least work for: "bt601" or "bt709"."""
        return "bt709"

    def yuv420(self, matrix: str) -> tuple[Pixels, ...] | None:
        """As `rgb`, in limited-range 4:2:0 planes that must not be changed. None if the way there is through RGB."""
        return None

    def nv12(self) -> Pixels | None:
        """If it has them at hand, the same samples in one array, with chroma interleaved. They may be drawn on."""
        return None


class Frame(NamedTuple):
    """A decoded frame that is to be detected."""

    sequence: int  # place among the frames that are to be detected; has no holes
    number: int  # place in the source, from 0
    time: float
    picture: Picture
    arrived: float = 0.0  # from a live source: when it could first be decoded, on the monotonic clock
    wall_time: float | None = None
    starts_part: bool = False  # whether the frame before it in the sequence may have gone to another decode worker


class Segment(NamedTuple):
    """Consecutive frames of a file, which can be decoded apart from all others."""

    times: list[float]
    decode: Callable[[bool], Generator[Frame, None, None]]  # takes whether to do it on the CPU, which starts sooner


class Gap(NamedTuple):
    """Frames that get no result. One that had a place in the sequence gives it up here."""

    reason: Literal["skipped", "dropped", "damaged"]
    frames: int = 1
    sequence: int | None = None


class Notice(NamedTuple):
    """A live source came up or went down."""

    source: str
    event: str  # "up" or "down"
    time: float
    wall_time: float
    reason: str = ""
