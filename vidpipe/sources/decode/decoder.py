"""What a decoder offers, and the one that runs on the CPU."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import av

from vidpipe.errors import DeviceError
from vidpipe.records import Picture
from vidpipe.sources.containers import DECODER_LIMITS
from vidpipe.sources.decode.packets import for_ffmpeg
from vidpipe.sources.decode.pictures import HostPicture
from vidpipe.sources.probe import VideoInfo, fresh_context


class DecoderFull(DeviceError):
    """A device has no memory left for a decoder. The CPU could still decode the stream."""


class Decoded(NamedTuple):
    pts: int | None
    picture: Picture
    keyframe: bool = False


class Decoder(Protocol):
    errors: int  # packets refused and frames patched up; a lower bound, since much damage is silent

    def decode(self, packet: Any) -> Iterable[Decoded]:
        """The frames that this packet completes, in the order shown."""

    def drain(self) -> Iterable[Decoded]:
        """The frames still inside. The next packet must then be one where decoding can start."""

    def close(self) -> None: ...


class CpuDecoder:
    def __init__(self, info: VideoInfo, threads: int) -> None:
        # A context made by the demuxer has everything that the container says of the codec.
        self._container = container = info.open() if info.path else None
        stream: Any = container and container.streams[info.stream]
        self._context = stream.codec_context if container else fresh_context(info)
        self._context.options = dict(DECODER_LIMITS)
        self._context.thread_count = threads
        self._context.thread_type = "AUTO"
        self._shown = info.presentation
        self.errors = 0

    def decode(self, packet: Any) -> list[Decoded]:
        try:
            frames = self._context.decode(for_ffmpeg(packet))
        except av.FFmpegError:
            self.errors += 1
            return []
        self.errors += sum(frame.is_corrupt for frame in frames)
        return [Decoded(frame.pts, HostPicture(frame, self._shown), frame.key_frame) for frame in frames]

    def drain(self) -> list[Decoded]:
        frames = self.decode(None)
        self._context.flush_buffers()
        return frames

    def close(self) -> None:
        if self._container:
            self._container.close()
