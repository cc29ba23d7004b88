"""Sessions on a GPU's video engines, kept for reuse: one takes 50 ms to start, and 20 ms with the GIL to end."""

import ctypes
import functools
import logging
import re
import threading
import weakref
from typing import Any, Literal, NamedTuple

import cupy as cp

from vidpipe.devices.cuda.streams import PictureStream
from vidpipe.errors import brief
from vidpipe.records import Surface
from vidpipe.sources.decode.decoder import DecoderFull
from vidpipe.sources.decode.nvdec_errors import listen
from vidpipe.system.exiting import keep_until_exit

# NVDEC has older codecs too, but does not decode them to the same pixels as FFmpeg.
CODECS = {"h264": "H264", "hevc": "HEVC", "vp9": "VP9", "av1": "AV1"}
MOST_PIXELS = 14 * 3840 * 2160  # of the sessions at work on one file, and of the idle ones; a few GiB of surfaces
_MOST_ENGINES, _IDLE_PER_ENGINE = 7, 8
_KEPT_FREE = 256 << 20  # bytes that cameras' decoders leave for resized frames, which are allocated as queues fill
_OUT_OF_MEMORY = re.compile(r"OUT_OF_MEMORY|out of memory|Error code : 2\b")

# "runs": many packets in each call, told apart by tags. "packets": one in each call, and the engine works a frame
# or two ahead. "prompt": one in each call, which waits for its frame.
Feeding = Literal["runs", "packets", "prompt"]


class NvdecUnavailable(Exception):
    """The message says why."""


@functools.cache
def library() -> Any:
    logging.getLogger("PyNvVideoCodec").disabled = True  # it logs a page for what it then raises
    try:
        import PyNvVideoCodec
    except ImportError as error:
        raise NvdecUnavailable("PyNvVideoCodec is not installed (it is in vidpipe's gpu extra)") from error
    except RuntimeError as error:
        raise NvdecUnavailable(
            "the driver's video libraries do not load (in Docker, add video to NVIDIA_DRIVER_CAPABILITIES)"
        ) from error
    listen()
    return PyNvVideoCodec


@functools.cache
def engines(device: int) -> int:
    """How many video engines the GPU has. Where the driver does not say, the most that any has."""
    try:
        return int(library().GetDecoderCaps(gpuid=device)["num_decoder_engines"]) or _MOST_ENGINES
    except Exception:  # the library's exception classes are not exported
        return _MOST_ENGINES


def decoders_for(device: int, *, spare: bool) -> int:
    """How many decoders keep its engines busy. `spare` adds one for each, where workers spend long between calls."""
    return (3 if spare else 2) * engines(device)


def _raise_if_full(error: Exception, device: int) -> None:
    if _OUT_OF_MEMORY.search(str(error)):
        raise DecoderFull(
            f"cuda:{device} ran out of memory for a video decoder ({brief(error)}). "
            "Lower --decoders, or pass --decoder cpu."
        ) from error


class Kind(NamedTuple):
    """A session sizes its surfaces by the first headers that it sees, so it serves only streams with the same."""

    codec: str
    feeding: Feeding
    headers: bytes
    width: int
    height: int
    interleaved: bool  # 4:2:0 has both chroma channels in one plane; 4:4:4 has three planes
    sample_bytes: int


class Session:
    def __init__(self, kind: Kind, device: int, context: int, stream: PictureStream) -> None:
        nvc, prompt = library(), kind.feeding == "prompt"
        self.kind, self.stream, self._device = kind, stream, device
        self._decoder = nvc.CreateDecoder(
            gpuid=device,
            codec=getattr(nvc.cudaVideoCodec, CODECS[kind.codec]),
            cudacontext=context,
            cudastream=stream.cuda.ptr,
            usedevicememory=True,
            enableSEIMessage=kind.feeding == "runs",
            latency=getattr(nvc.DisplayDecodeLatencyType, "LOW" if prompt else "NATIVE"),
        )
        self._message, self._end, self._pointer = nvc.PacketData(), nvc.PacketData(), ctypes.c_char_p()
        self._address = ctypes.c_size_t.from_buffer(self._pointer)  # the cheapest way to the address of bytes
        if prompt:  # or the parser waits for the next packet to see where this one ends
            self._message.decode_flag = nvc.VideoPacketFlag.ENDOFPICTURE

    def send(self, data: bytes | None, pts: int) -> list[Any] | None:
        """The frames that come out, over those of the last call, or None for a refusal. No `data` ends the stream."""
        if data == b"":  # the library would take it for the end
            return None
        message, self._pointer.value = self._message, data
        message.bsl_data, message.bsl, message.pts = self._address.value, len(data or b""), pts
        try:
            frames: list[Any] = self._decoder.Decode(message if data else self._end)
        except Exception as error:  # the library's exception classes are not exported
            _raise_if_full(error, self._device)
            return None
        return frames

    def surface(self, base: int) -> Surface:
        step = self.kind.sample_bytes
        pitch = self._decoder.GetWidth() * step
        plane = pitch * self._decoder.GetHeight()
        if self.kind.interleaved:
            return Surface((base, base + plane, base + plane + step), (pitch, pitch), (step, 2 * step), self.stream)
        return Surface((base, base + plane, base + 2 * plane), (pitch, pitch), (step, step), self.stream)

    def __del__(self) -> None:
        if hasattr(self, "_decoder"):
            self.stream.finish()  # a resize may have yet to read its frames


class Sessions:
    """One GPU's. They share a stream, so that one launch can resize the frames of many."""

    def __init__(self, device: int) -> None:
        self.checked: set[Any] = set()  # formats that have given FFmpeg's pixels
        self.checking = threading.Lock()
        self._device, self._lock = device, threading.Lock()
        self._idle: list[Session] = []
        with cp.cuda.Device(device):
            self._stream = PictureStream(priority=-1)  # ahead of the model's kernels
            self._context = cp.cuda.driver.ctxGetCurrent()

    def take(self, kind: Kind) -> Session:
        with self._lock:
            for session in reversed(self._idle):
                if session.kind == kind:
                    self._idle.remove(session)
                    return session
        try:
            return Session(kind, self._device, self._context, self._stream)
        except Exception as error:  # the library's exception classes are not exported
            _raise_if_full(error, self._device)
            raise

    def check_room(self) -> None:
        with cp.cuda.Device(self._device):
            free, _ = cp.cuda.runtime.memGetInfo()
        if free < _KEPT_FREE:
            raise DecoderFull(f"cuda:{self._device} has only {free >> 20} MiB of memory left. Pass --decoder cpu.")

    def free_idle(self) -> bool:
        """Ends the idle sessions, for their memory. False if there was none."""
        with self._lock:
            idle, self._idle = self._idle, []
        return bool(idle)

    def give_back(self, session: Session) -> None:
        """It must hold no frame. Those that have been idle longest make room."""
        session.stream.launch()
        with self._lock:
            idle, most = self._idle, _IDLE_PER_ENGINE * engines(self._device)
            idle.append(session)
            while len(idle) > most or sum(one.kind.width * one.kind.height for one in idle) > MOST_PIXELS:
                del idle[0]


_in_use: "weakref.WeakValueDictionary[int, Sessions]" = weakref.WeakValueDictionary()
_finding = threading.Lock()


def sessions_of(device: int) -> Sessions:
    """Idle sessions end when nobody holds the result any more."""
    with _finding:
        sessions = _in_use[device] = _in_use.get(device) or Sessions(device)
        keep_until_exit(sessions)
        return sessions
