"""Decodes on the GPU's video engines. Frames stay in GPU memory."""

import ctypes
import functools
import logging
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import av
import cupy as cp
import numpy as np

from vidpipe.errors import brief
from vidpipe.records import Layout, Picture, Surface
from vidpipe.sources.bitstream import syntax_of
from vidpipe.sources.decoder import CpuDecoder, Decoded
from vidpipe.sources.hdr import PQ
from vidpipe.sources.pictures import Colour, planar_format, yuv_layout
from vidpipe.sources.probe import VideoInfo, fresh_context, packets_of
from vidpipe.sources.surfaces import SurfacePicture

# NVDEC has older codecs too, but does not decode them to the same pixels as FFmpeg.
_CODECS = {"h264": "H264", "hevc": "HEVC", "vp9": "VP9", "av1": "AV1"}
_MOST_ENGINES = 7
_REMEMBERED = 256
_STAMP_ZERO = 1 << 48  # the parser's stamps are unsigned


class NvdecUnavailable(Exception):
    """The message says why."""


@functools.cache
def _library() -> Any:
    logging.getLogger("PyNvVideoCodec").disabled = True  # it logs a page for what it then raises
    try:
        import PyNvVideoCodec
    except ImportError as error:
        raise NvdecUnavailable("PyNvVideoCodec is not installed (it is in vidpipe's gpu extra)") from error
    except RuntimeError as error:
        raise NvdecUnavailable(
            "the driver's video libraries do not load (in Docker, add video to NVIDIA_DRIVER_CAPABILITIES)"
        ) from error
    return PyNvVideoCodec


@functools.cache
def engines(device: int) -> int:
    """How many video engines the GPU has. Where the driver does not say, the most that any has."""
    try:
        return int(_library().GetDecoderCaps(gpuid=device)["num_decoder_engines"]) or _MOST_ENGINES
    except Exception:  # the library's exception classes are not exported
        return _MOST_ENGINES


class _Format:
    """A stream's size, colour and surface layout, as FFmpeg reads them from a keyframe."""

    def __init__(self, info: VideoInfo, name: str, width: int, height: int, colour: Colour) -> None:
        shifts, bits = planar_format(name) or (None, 0)
        if shifts not in ((1, 1), (0, 0)):
            raise NvdecUnavailable(f"NVDEC does not decode {info.codec} in {name}")
        assert shifts
        self.colour = colour
        self.layout = yuv_layout(width, height, shifts, 8 if bits == 8 else 16, colour, info.presentation)
        self.interleaved = shifts == (1, 1)


class NvdecDecoder:
    def __init__(self, info: VideoInfo, device: int) -> None:
        if info.codec not in _CODECS:
            raise NvdecUnavailable(f"vidpipe uses NVDEC for H.264, HEVC, VP9 and AV1, and this is {info.codec}")
        self._library, self._info, self._device = _library(), info, cp.cuda.Device(device)
        self._syntax = syntax_of(info.codec, info.extradata)
        self._first_format = _Format(info, info.pixel_format, info.layout.width, info.layout.height, info.colour)
        self._format = self._first_format
        with self._device:
            # Ahead of the model's kernels, since a decoder waits for each of its own.
            self._stream = cp.cuda.Stream(non_blocking=True, priority=-1)
            self._context = cp.cuda.driver.ctxGetCurrent()
        self._session: Any = None
        self._signature: bytes | None = None
        self._geometry: tuple[int, int] | None = None
        self._fresh = True
        self._message, self._pointer = self._library.PacketData(), ctypes.c_char_p()
        self._address = ctypes.c_size_t.from_buffer(self._pointer)  # the cheapest way to the address of bytes
        self._stamp = _STAMP_ZERO
        self._inside: dict[int, tuple[int | None, bool]] = {}
        self.errors = 0
        self.last_error = ""

    def decode(self, packet: Any) -> Iterator[Decoded]:
        if packet.is_keyframe:
            signature = self._syntax.signature(packet)
            if signature != self._signature and (signature is not None or self._fresh):
                yield from self._change_format(packet, signature)
        data = self._syntax.elementary(packet)
        if self._fresh:
            data, self._fresh = self._syntax.headers + data, False
        message, self._pointer.value = self._message, data
        message.bsl_data, message.bsl = self._address.value, len(data)
        # The parser hands out its stamps in rising order, so they must rise in the order shown.
        message.pts = self._stamp = self._stamp + 1 if packet.pts is None else _STAMP_ZERO + packet.pts
        self._inside[self._stamp] = packet.pts, packet.is_keyframe
        if len(self._inside) > _REMEMBERED:
            del self._inside[next(iter(self._inside))]
        yield from self._send(message)

    def drain(self) -> Iterator[Decoded]:
        if not self._fresh:
            self._fresh = True
            yield from self._send(self._library.PacketData())

    def close(self) -> None:
        self._stream.synchronize()  # a resize may still be reading the session's frames
        self._session = self._geometry = None

    def _change_format(self, packet: Any, signature: bytes | None) -> Iterator[Decoded]:
        """Left alone, the library would scale frames of a new size to the old one."""
        described = self._first_format
        if signature:
            info = self._info
            with info.open() if info.path else nullcontext() as container:
                context: Any = container.streams[info.stream].codec_context if container else fresh_context(info)
                try:
                    frame = (context.decode(packet) or context.decode(None))[0]
                except (av.FFmpegError, IndexError):
                    return
                described = _Format(info, frame.format.name, frame.width, frame.height, Colour.of(frame))
        if described.layout != self._format.layout:
            yield from self.drain()
            self.close()
        self._format, self._signature = described, signature

    def _send(self, message: Any) -> Iterator[Decoded]:
        if self._session is None:
            self._session = self._library.CreateDecoder(
                gpuid=self._device.id,
                codec=getattr(self._library.cudaVideoCodec, _CODECS[self._info.codec]),
                cudacontext=self._context,
                cudastream=self._stream.ptr,
                usedevicememory=True,
            )
        try:
            frames = self._session.Decode(message)
        except Exception as error:  # the library's exception classes are not exported
            self.errors, self.last_error = self.errors + 1, brief(error)
            return
        for frame in frames:
            pts, keyframe = self._inside.pop(frame.timestamp, (None, False))
            layout = self._format.layout
            colour = self._format.colour
            picture = SurfacePicture(layout, self._surface(frame, layout), colour)
            yield Decoded(pts, picture.on_host() if colour.transfer == PQ else picture, keyframe)

    def _surface(self, frame: Any, layout: Layout) -> Surface:
        step, base = layout.sample_bytes, frame.GetPtrToPlane(0)
        if self._geometry is None:
            pitch = self._session.GetWidth() * step
            self._geometry = pitch, pitch * self._session.GetHeight()
        pitch, plane = self._geometry
        if self._format.interleaved:
            return Surface((base, base + plane, base + plane + step), (pitch, pitch), (step, 2 * step), self._stream)
        return Surface((base, base + plane, base + 2 * plane), (pitch, pitch), (step, step), self._stream)


def check(info: VideoInfo, device: int, live_key: Any = None) -> None:
    """Raises NvdecUnavailable unless this GPU gives FFmpeg's pixels for the source's first keyframe."""

    def first_picture(decoder: Any) -> Picture | None:
        with info.open() if live_key is None else nullcontext() as container:
            packets = packets_of(container, info.stream) if container else [live_key]
            key = next((packet for packet in packets if packet.is_keyframe), None)
            pictures = [one.picture.keep() for one in decoder.decode(key)] if key else []
            pictures += [one.picture.keep() for one in decoder.drain()]
        return pictures[0] if pictures else None

    hardware = NvdecDecoder(info, device)
    try:
        found = first_picture(hardware)
    except Exception as error:
        raise NvdecUnavailable(f"NVDEC did not start ({brief(error)})") from error
    hardware.close()
    what = f"{info.codec} {info.pixel_format} at {info.layout.width}x{info.layout.height}"
    if found is None or hardware.errors:
        raise NvdecUnavailable(f"this GPU does not decode {what}")
    software = CpuDecoder(info, 1)
    wanted = first_picture(software)
    software.close()
    if wanted is not None:
        scale = found.layout.to_rgb[0] / wanted.layout.to_rgb[0]
        if np.abs(found.planes[0][::7, ::7] * scale - wanted.planes[0][::7, ::7]).mean() * wanted.layout.to_rgb[0] > 1:
            raise NvdecUnavailable(f"NVDEC gives other pixels than FFmpeg for {what}")
