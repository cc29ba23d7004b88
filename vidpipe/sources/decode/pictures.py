"""Describes FFmpeg's frames to the rest of vidpipe: planes, colour and orientation."""

import functools
import re
import threading
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vidpipe.records import Layout, Orientation, Picture, Pixels, Storage
from vidpipe.sources.decode.hdr import HLG, PQ, tone_map

# AVColorSpace: the luma weights of red and blue, and swscale's name for that matrix
_MATRICES = {
    1: (0.2126, 0.0722, "itu709"),
    4: (0.30, 0.11, "fcc"),
    5: (0.299, 0.114, "itu601"),
    6: (0.299, 0.114, "itu601"),
    7: (0.212, 0.087, "smpte240m"),
    9: (0.2627, 0.0593, "bt2020"),
    10: (0.2627, 0.0593, "bt2020"),
}
_FULL_RANGE = 2
_SHIFTS = {"444": (0, 0), "422": (1, 0), "420": (1, 1), "440": (0, 1), "411": (2, 0), "410": (2, 2)}
_PLANAR = re.compile(r"yuv[aj]?(4\d\d)p(?:(\d+)le)?")
_reformatters = threading.local()  # making a scaler costs more than using it


class Presentation(NamedTuple):
    """What the container says about showing the frames."""

    orientation: Orientation = Orientation()
    pixel_aspect: float = 1.0


class Colour(NamedTuple):
    space: int
    full_range: bool
    transfer: int = 0  # hdr.PQ, hdr.HLG, or 0 for any other

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Colour":
        # Players take untagged HD for BT.709, and anything smaller for BT.601.
        guess = 1 if frame.width >= 1280 or frame.height > 576 else 6
        name = frame.format.name
        full = frame.color_range == _FULL_RANGE or name.startswith("yuvj") or (name == "gray" and not frame.color_range)
        return cls(
            frame.colorspace if frame.colorspace in _MATRICES else guess,
            full,
            frame.color_trc * (frame.color_trc in (PQ, HLG)),
        )

    @property
    def video_matrix(self) -> str:
        """That of an annotated copy. Pictures that have it need no conversion."""
        return "bt601" if _MATRICES[self.space][2] == "itu601" and not self.transfer else "bt709"

    def matrix(self, bits: int) -> tuple[float, ...]:
        """From (Y, U, V, 1) with samples of that many bits, to RGB from 0 to 255."""
        red, blue, _ = _MATRICES[self.space]
        green, unit = 1 - red - blue, 2 ** (bits - 8)
        black, luma, chroma = (0, 2**bits - 1, 2**bits - 1) if self.full_range else (16 * unit, 219 * unit, 224 * unit)
        u, v = 2 * (1 - blue), 2 * (1 - red)
        weights = np.array([[1, 0, v], [1, -u * blue / green, -v * red / green], [1, u, 0]])
        weights = weights * 255 / [luma, chroma, chroma]
        return tuple(np.column_stack([weights, -weights @ [black, 128 * unit, 128 * unit]]).ravel().tolist())


def orientation_of(frame: av.VideoFrame) -> Orientation:
    """From the display matrix itself: `frame.rotation` cannot tell a mirror from a turn."""
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return Orientation()
    # A stored point (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(data), np.int32)[:5].tolist()
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)


@functools.cache
def planar_format(name: str) -> tuple[tuple[int, int], int] | None:
    """The chroma shifts and bit depth of a planar YUV format."""
    match = _PLANAR.fullmatch(name)
    return (_SHIFTS[match[1]], int(match[2] or 8)) if match else None


@functools.lru_cache(maxsize=64)
def yuv_layout(
    width: int, height: int, shifts: tuple[int, int], bits: int, colour: Colour, shown: Presentation
) -> Layout:
    return Layout(width, height, shifts, 1 if bits == 8 else 2, colour.matrix(bits), *shown)


def plane_array(frame: av.VideoFrame, index: int, sample_bytes: int) -> np.ndarray:
    plane: Any = frame.planes[index]
    shape, strides = (plane.height, plane.width), (plane.line_size, sample_bytes)
    return np.ndarray(shape, np.uint8 if sample_bytes == 1 else np.uint16, plane, 0, strides)


def _to_rgb(frame: av.VideoFrame, colour: Colour, width: int, height: int) -> Pixels:
    reformatter = _reformatters.__dict__.setdefault("one", VideoReformatter())
    converted = reformatter.reformat(
        frame,
        width,
        height,
        "rgb24",
        src_colorspace=None if frame.format.is_rgb or frame.format.has_palette else _MATRICES[colour.space][2],
        src_color_range="JPEG" if colour.full_range or frame.format.is_rgb else "MPEG",
        threads=1,
    )
    rgb: Pixels = converted.to_ndarray()
    return tone_map(rgb, colour.transfer) if colour.transfer else rgb


class HostPicture(Picture):
    """A frame in host memory. Planar YUV is read in place; other formats are converted to RGB once.

    HLG is made to look right on an ordinary screen, so the model gets it as it is. PQ is tone-mapped first.
    """

    __slots__ = ("_colour", "_frame", "_in_place")

    def __init__(self, frame: av.VideoFrame, shown: Presentation, colour: Colour | None = None) -> None:
        self._frame, self._colour = frame, colour or Colour.of(frame)
        planar = planar_format(frame.format.name) if self._colour.transfer != PQ else None
        if planar:
            layout = yuv_layout(frame.width, frame.height, *planar, self._colour, shown)
        else:
            layout = Layout(frame.width, frame.height, orientation=shown.orientation, pixel_aspect=shown.pixel_aspect)
        self.layout, self.surface, self._in_place = layout, None, planar is not None

    def __getattr__(self, name: str) -> Any:
        """Converts when the planes are first read, so that frames which are skipped or dropped cost nothing."""
        if name != "planes":
            raise AttributeError(name)
        if self._in_place:
            self.planes = tuple(plane_array(self._frame, index, self.layout.sample_bytes) for index in range(3))
        else:
            self.planes = (_to_rgb(self._frame, self._colour, self._frame.width, self._frame.height),)
        return self.planes

    def channels(self) -> tuple[list[int], tuple[Storage, ...]]:
        """Without NumPy, whose code a decoder has just pushed out of the processor's cache."""
        if not self._in_place:
            return super().channels()
        planes, step = self._frame.planes[:3], self.layout.sample_bytes
        storage = tuple([((one.height, one.width), (one.line_size, step), step) for one in planes])
        return [one.buffer_ptr for one in planes], storage

    @property
    def matrix(self) -> str:
        return self._colour.video_matrix

    def yuv420(self, matrix: str) -> tuple[Pixels, ...] | None:
        frame, colour, turn = self._frame, self._colour, self.layout.orientation
        if colour.transfer or frame.format.is_rgb or frame.format.has_palette:
            return None
        width, height = self.layout.shown[::-1] if turn.transpose else self.layout.shown
        own, wanted = _MATRICES[colour.space][2], "itu601" if matrix == "bt601" else "itu709"
        if frame.format.name != "yuv420p" or colour.full_range or own != wanted or width != frame.width:
            frame = _reformatters.__dict__.setdefault("yuv", VideoReformatter()).reformat(
                frame,
                width,
                height,
                "yuv420p",
                src_colorspace=own,
                dst_colorspace=wanted,
                src_color_range="JPEG" if colour.full_range else "MPEG",
                dst_color_range="MPEG",
                threads=1,
            )
        planes = (plane_array(frame, index, 1) for index in range(3))
        turned = (plane.T if turn.transpose else plane for plane in planes)
        return tuple(plane[:: -1 if turn.flip_y else 1, :: -1 if turn.flip_x else 1] for plane in turned)

    def rgb(self, longest_side: int | None = None) -> Pixels:
        (width, height), turn = self.layout.shown, self.layout.orientation
        shrink = min(1.0, (longest_side or 1e9) / max(width, height))
        width, height = max(1, round(width * shrink)), max(1, round(height * shrink))
        if turn.transpose:
            rgb = _to_rgb(self._frame, self._colour, height, width).transpose(1, 0, 2)
        else:
            rgb = _to_rgb(self._frame, self._colour, width, height)
        rgb = rgb[:: -1 if turn.flip_y else 1, :: -1 if turn.flip_x else 1]
        # An RGB frame comes back as the decoder's own buffer, which later frames may refer to.
        return rgb.copy() if self._frame.format.name == "rgb24" else np.ascontiguousarray(rgb)
