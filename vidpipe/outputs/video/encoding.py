"""Turns frames into H.264 packets, and draws on them on the way."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import Colorspace, VideoReformatter

from vidpipe.devices.resizing import resize
from vidpipe.errors import DeviceError, brief
from vidpipe.outputs.video.canvas import Canvas
from vidpipe.outputs.video.encoders import CLOCK, KEYFRAME_INTERVAL, Encoder
from vidpipe.records import Frame, Picture, Pixels
from vidpipe.system.log import warn

Paint = Callable[[Canvas], None]

LONG_GAP = 300.0  # seconds; a keyframe follows one, because MP4 cannot hold B-frames across a gap of hours
_SWSCALE_MATRICES = {"bt601": Colorspace.ITU601, "bt709": Colorspace.ITU709}


class Encoding(NamedTuple):
    """What a video is to be."""

    encoder: Encoder
    rate: Fraction
    size: tuple[int, int] | None = None  # None takes the first picture's, and its matrix
    matrix: str = "bt709"
    live: bool = False  # whether the file must play even if it is never closed
    seconds: float = 0.0  # its length, as far as that is known
    pixel_format: str = "yuv420p"  # in which the encoder is given frames; "nv12" makes the same video

    @property
    def even_size(self) -> tuple[int, int]:
        """4:2:0 needs even sides."""
        assert self.size
        return self.size[0] + self.size[0] % 2, self.size[1] + self.size[1] % 2


class _Sheet:
    """A frame for the encoder, and a canvas on its planes."""

    def __init__(self, frame: av.VideoFrame, matrix: str) -> None:
        frame.time_base = CLOCK
        self.frame = frame
        self.planes = _planes_of(frame)
        self.canvas = Canvas(*self.planes, matrix=matrix)

    def load(self, planes: tuple[Pixels, ...]) -> None:
        for own, given in zip(self.planes, planes, strict=True):
            height, width = given.shape
            own[:height, :width] = given
            if own.shape != given.shape:  # an odd side
                own[height:] = own[height - 1]
                own[:, width:] = own[:, width - 1 : width]


class FrameEncoder:
    """One run of an encoder, from a keyframe on. Packets carry their frames' own times, in units of CLOCK."""

    def __init__(self, encoding: Encoding, threads: int, keyframe_interval: int = KEYFRAME_INTERVAL) -> None:
        assert encoding.size
        self._size = encoding.size
        self._matrix = encoding.matrix
        self._context = _open(encoding, threads, keyframe_interval)
        self.name = "x264" if self._context.name == "libx264" else "NVENC"
        # Both encoders copy a frame before they return, so one is enough. A decoder's own must not be drawn on.
        self._own = _Sheet(av.VideoFrame(*encoding.even_size, encoding.pixel_format), encoding.matrix)
        self._lent: tuple[Pixels, _Sheet] | None = None  # a picture's array, which the next is likely to have too
        self._reformatter = VideoReformatter()
        self._last_time = math.inf
        self._last_pts = -1

    def encode(self, frame: Frame, paint: Paint) -> list[Any]:
        painted = self._painted(frame.picture, paint).frame
        painted.pts = self._last_pts = max(round(frame.time * CLOCK.denominator), self._last_pts + 1)
        painted.pict_type = PictureType.I if frame.time - self._last_time > LONG_GAP else PictureType.NONE
        self._last_time = frame.time
        packets: list[Any] = self._context.encode(painted)
        return packets

    def flush(self) -> list[Any]:
        packets: list[Any] = self._context.encode(None)
        return packets

    def _painted(self, picture: Picture, paint: Paint) -> _Sheet:
        if (samples := picture.nv12()) is not None:
            if not (self._lent and self._lent[0] is samples):
                self._lent = samples, _Sheet(av.VideoFrame.from_numpy_buffer(samples, "nv12"), self._matrix)
            paint(self._lent[1].canvas)
            return self._lent[1]
        if picture.layout.shown == self._size and (planes := picture.yuv420(self._matrix)):
            self._own.load(planes)
            paint(self._own.canvas)
        else:
            self._own.load(self._painted_in_rgb(picture, paint))
        return self._own

    def _painted_in_rgb(self, picture: Picture, paint: Paint) -> tuple[Pixels, ...]:
        """For images, HDR, and a video that changes its size."""
        rgb = picture.rgb()
        paint(Canvas(rgb))
        if rgb.shape[1::-1] != self._size:
            rgb = resize(rgb, self._size, letterbox=True)[0]
        if self._size != (self._own.frame.width, self._own.frame.height):
            rgb = np.pad(rgb, ((0, self._size[1] % 2), (0, self._size[0] % 2), (0, 0)), "edge")
        converted = self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(rgb, "rgb24"),
            format="yuv420p",
            dst_colorspace=_SWSCALE_MATRICES[self._matrix],
            dst_color_range="MPEG",
        )
        return _planes_of(converted)


def _open(encoding: Encoding, threads: int, keyframe_interval: int) -> Any:
    """NVENC has passed its check, but it may refuse this size, or one more session."""
    encoder, (width, height) = encoding.encoder, encoding.even_size
    try:
        return encoder.open(
            (width, height),
            encoding.matrix,
            encoding.rate,
            threads=threads,
            keyframe_interval=keyframe_interval,
            live=encoding.live,
            pixel_format=encoding.pixel_format,
        )
    except av.FFmpegError as error:
        if encoder.gpu is None:
            raise
        refusal = f"NVENC refused a video of {width}x{height} ({brief(error)}), as for its size or too many at once"
        if encoder.demanded:
            raise DeviceError(f"{refusal}. Pass --encoder x264.") from error
        warn(f"{refusal}. x264 encodes it instead.")
        return _open(encoding._replace(encoder=encoder._replace(gpu=None)), threads, keyframe_interval)


def _planes_of(frame: av.VideoFrame) -> tuple[Pixels, ...]:
    """Y, U and V, whether or not the last two are interleaved."""
    planes: Any = frame.planes
    if len(planes) == 3:
        return tuple(np.ndarray((one.height, one.width), np.uint8, one, 0, (one.line_size, 1)) for one in planes)
    luma, chroma = planes
    return (
        np.ndarray((luma.height, luma.width), np.uint8, luma, 0, (luma.line_size, 1)),
        *(np.ndarray((chroma.height, chroma.width), np.uint8, chroma, at, (chroma.line_size, 2)) for at in (0, 1)),
    )
