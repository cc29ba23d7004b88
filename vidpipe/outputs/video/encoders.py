"""Chooses between x264 and NVENC, and sets either up."""

import functools
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np

from vidpipe.devices.cuda.driver import survey
from vidpipe.errors import DeviceError, brief
from vidpipe.settings.fields import Settings

CLOCK = Fraction(1, 90000)
KEYFRAME_INTERVAL = 250  # frames; x264's own
_COLOURSPACES = {"bt709": 1, "bt601": 6}  # AVColorSpace
_BT709, _LIMITED = 1, 1
_WITHOUT_NVENC = ((8, 0), (9, 0), (10, 0))  # compute capabilities: the A100 and A30, H100 and H200, and B200
_CQ_OVER_CRF = 5  # NVENC's scale gives much larger files than x264's at the same number
_LARGE = 4096 * 2304  # pixels; beyond this, x264's usual queues of frames take gigabytes
_FEW_FRAMES = "rc-lookahead=1:sync-lookahead=0:bframes=0:ref=1"
_CHECKED_SIZE, _CHECKED_FRAMES = (320, 240), 6


class Encoder(NamedTuple):
    """What makes the H.264, and how."""

    crf: int = 23
    preset: str = "veryfast"  # x264's
    gpu: int | None = None  # NVENC's; None is x264
    demanded: bool = False  # whether the user named it, so that no other may take its place
    why_not_nvenc: str = ""

    @property
    def place(self) -> str:
        if self.gpu is not None:
            return f"NVENC on cuda:{self.gpu}"
        return f"x264; not NVENC: {self.why_not_nvenc}" if self.why_not_nvenc else "x264"

    def open(
        self,
        size: tuple[int, int],
        matrix: str,
        rate: Fraction,
        *,
        threads: int = 1,
        keyframe_interval: int = KEYFRAME_INTERVAL,
        live: bool = False,
        pixel_format: str = "yuv420p",
    ) -> Any:
        """An open codec context. Each keyframe carries the headers, so the streams of several can be joined."""
        context: Any = av.CodecContext.create("libx264" if self.gpu is None else "h264_nvenc", "w")
        context.width, context.height = size
        context.pix_fmt = pixel_format
        context.time_base = CLOCK
        context.framerate = rate
        context.colorspace = _COLOURSPACES[matrix]
        context.color_primaries = context.color_trc = _BT709
        context.color_range = _LIMITED
        options = {"g": str(60 if live else keyframe_interval), "forced-idr": "1"}
        if self.gpu is None:
            large = is_large(size)
            context.thread_type = "SLICE" if large else "FRAME"
            context.thread_count = threads
            options |= {"crf": str(self.crf), "preset": self.preset}
            options |= {"tune": "zerolatency"} if live else {}
            options |= {"x264-params": _FEW_FRAMES} if large and not live else {}
        else:
            context.bit_rate = 0
            options |= {"gpu": str(self.gpu), "preset": "p4", "rc": "vbr", "profile": "high"}
            options |= {"cq": str(min(51, self.crf + _CQ_OVER_CRF))}
            options |= {"tune": "ll", "bf": "0", "delay": "0"} if live else {}
        context.options = options
        context.open()
        return context


def is_large(size: tuple[int, int]) -> bool:
    return size[0] * size[1] > _LARGE


def choose_encoder(settings: Settings) -> Encoder:
    """NVENC is taken only after it has passed its check. `auto` leaves the GPU alone if the device is the CPU."""
    x264 = Encoder(settings.video_crf, settings.video_preset)
    demanded = settings.encoder == "nvenc"
    if settings.encoder == "x264" or (settings.device == "cpu" and not demanded):
        return x264
    gpus = survey().gpus
    index = int(settings.device.removeprefix("cuda:")) if settings.device.startswith("cuda:") else 0
    nvenc = x264._replace(gpu=index, demanded=demanded)
    if index >= len(gpus):
        fault = "there is no such NVIDIA GPU" if gpus else "no NVIDIA GPU was found"
    elif gpus[index].capability in _WITHOUT_NVENC and not demanded:  # the check would only slow the start
        fault = f"the {gpus[index].name} has no video encoder"
    else:
        fault = fault_of(nvenc)
    if fault and demanded:
        raise DeviceError(f"Cannot encode on NVENC: {fault}. Pass --encoder x264.")
    if fault:
        return x264._replace(why_not_nvenc=fault if gpus else "")
    return nvenc


@functools.cache
def fault_of(encoder: Encoder) -> str:
    """Encodes a few frames, and decodes them on the CPU. Returns what went wrong, or nothing."""
    width, height = _CHECKED_SIZE
    ramp = np.add.outer(np.arange(height * 3 // 2) // 6, np.arange(width) // 6)
    pictures = [(ramp + 24 * number + 16).astype(np.uint8) for number in range(_CHECKED_FRAMES)]
    try:
        context = encoder._replace(crf=18).open(_CHECKED_SIZE, "bt709", Fraction(25))
    except (av.FFmpegError, ValueError) as error:
        return f"it does not start ({brief(error)}), as when the GPU has no encoder, or the driver is too old"
    try:
        packets = []
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "yuv420p")
            frame.pts = number * 3600
            packets += context.encode(frame)
        decoder: Any = av.CodecContext.create("h264", "r")
        frames = [frame for packet in (*packets, *context.encode(None), None) for frame in decoder.decode(packet)]
    except av.FFmpegError as error:
        return f"it failed on a test clip ({brief(error)})"
    decoded = [frame.to_ndarray().astype(int) for frame in frames]
    if [one.shape for one in decoded] != [one.shape for one in pictures] or np.abs(
        np.subtract(decoded, pictures)
    ).mean() > 3:
        return "a test clip did not decode to its own pictures"
    return ""
