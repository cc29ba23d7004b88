"""Decodes on the GPU's video engines. Frames stay in GPU memory."""

import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from typing import Any

import av
import numpy as np

from vidpipe.errors import DeviceError, brief
from vidpipe.records import Picture
from vidpipe.sources.decode.bitstream import syntax_of
from vidpipe.sources.decode.decoder import CpuDecoder, Decoded, Decoder, DecoderFull
from vidpipe.sources.decode.hdr import PQ
from vidpipe.sources.decode.nvdec_errors import error_count
from vidpipe.sources.decode.nvdec_sessions import (
    CODECS,
    MOST_PIXELS,
    Feeding,
    Kind,
    NvdecUnavailable,
    Session,
    Sessions,
    decoders_for,
    library,
    sessions_of,
)
from vidpipe.sources.decode.packets import for_ffmpeg
from vidpipe.sources.decode.pictures import Colour, planar_format, yuv_layout
from vidpipe.sources.decode.surfaces import SurfacePicture
from vidpipe.sources.probe import VideoInfo, fresh_context, packets_of
from vidpipe.system.locks import LeasedLock

_REMEMBERED = 256
_PTS_ZERO = 1 << 48  # the parser's timestamps are unsigned
_LONGEST_RUN, _RUN_PIXELS = 32, 16 * 1920 * 1080  # every frame of a run needs a buffer of its own
_TAG_START = b"vidpipe-"
_tags = itertools.count()  # a session may show an earlier decoder's tag again, so no two decoders share one
# PyAV lets go of the GIL three times for each packet. That is cheap only while no other decode worker waits for it.
_python_lock = LeasedLock(lease=0.03)


class _Format:
    """A stream's size, colour and surface layout, as FFmpeg reads them from a keyframe."""

    def __init__(self, info: VideoInfo, name: str, width: int, height: int, colour: Colour) -> None:
        shifts, bits = planar_format(name) or (None, 0)
        if shifts not in ((1, 1), (0, 0)):
            raise NvdecUnavailable(f"NVDEC does not decode {info.codec} in {name}")
        assert shifts
        self.colour = colour
        self.layout = yuv_layout(width, height, shifts, 8 if bits == 8 else 16, colour, info.presentation)
        self.shape = width, height, shifts == (1, 1), self.layout.sample_bytes


class NvdecDecoder:
    """Gives the library a packet in each call, and knows each frame again by its timestamp."""

    def __init__(self, info: VideoInfo, sessions: Sessions, feeding: Feeding) -> None:
        self._info, self._feeding = info, feeding
        self._sessions: Sessions | None = sessions
        self._syntax = syntax_of(info.codec, info.extradata)
        self._first_format = _Format(info, info.pixel_format, info.layout.width, info.layout.height, info.colour)
        self._format = self._first_format
        self._session: Session | None = None
        self._signature: bytes | None = None
        self._pictures: dict[int, SurfacePicture] = {}  # a session reuses a few buffers; by address
        self._fresh = True
        self._spoiled = False  # whether the session may have been set up by damaged headers
        self._errors_at_headers = 0
        self._first_pts: int | None = None
        self._pts = _PTS_ZERO
        self._last_read: int | None = 0  # the stream's mark after this decoder's frames were handed out
        self._inside: dict[Any, tuple[int | None, bool]] = {}
        self.errors = 0

    def decode(self, packet: Any) -> Iterable[Decoded]:
        return self._from_keyframe(packet) if packet.is_keyframe else self._feed(packet, False)

    def drain(self) -> Iterator[Decoded]:
        if not self._fresh:
            yield from self._send(None)
            self._fresh = True
            self._inside.clear()

    def close(self) -> None:
        self._let_go()
        self._sessions = None

    def _from_keyframe(self, packet: Any) -> Iterator[Decoded]:
        if self._spoiled:
            yield from self.drain()
            self._let_go()
        if self._fresh:
            self._first_pts = packet.pts
        signature = self._syntax.signature(packet)
        if signature != self._signature and (signature is not None or self._fresh):
            yield from self._change_format(packet, signature)
        yield from self._feed(packet, True)

    def _feed(self, packet: Any, keyframe: bool) -> Iterable[Decoded]:
        # The parser hands out its timestamps in rising order, so they must rise in the order shown.
        self._pts = self._pts + 1 if packet.pts is None else _PTS_ZERO + packet.pts
        self._inside[self._pts] = packet.pts, keyframe
        return self._send(self._headers(keyframe) + self._syntax.elementary(packet))

    def _recognise(self, frame: Any) -> tuple[int | None, bool]:
        return self._inside.pop(frame.timestamp, (None, False))

    def _call(self, session: Session, data: bytes | None) -> list[Any] | None:
        return session.send(data, self._pts)

    def _headers(self, keyframe: bool) -> bytes:
        """Damage may have been read as headers, so the true ones are sent again after it."""
        if not (self._fresh or (keyframe and self.errors > self._errors_at_headers and not self._signature)):
            return b""
        self._fresh, self._errors_at_headers = False, self.errors
        return self._syntax.headers

    def _change_format(self, packet: Any, signature: bytes | None) -> Iterator[Decoded]:
        """Left alone, the library would scale frames of a new size to the old one."""
        described = self._first_format
        if signature:
            info = self._info
            with info.open() if info.path else nullcontext() as container:
                context: Any = container.streams[info.stream].codec_context if container else fresh_context(info)
                try:
                    frame = (context.decode(for_ffmpeg(packet)) or context.decode(None))[0]
                except (av.FFmpegError, IndexError):
                    self._spoiled = True
                    return
            try:
                described = _Format(info, frame.format.name, frame.width, frame.height, Colour.of(frame))
            except NvdecUnavailable as reason:
                raise DeviceError(f"The video changes its format, and {reason}. Pass --decoder cpu.") from None
        if described.layout != self._format.layout or self._signature:  # those headers may have been damaged ones
            yield from self.drain()
            self._let_go()
        self._format, self._signature, self._pictures = described, signature, {}

    def _kind(self) -> Kind:
        headers = self._syntax.headers + (self._signature or b"")
        return Kind(self._info.codec, self._feeding, headers, *self._format.shape)

    def _let_go(self) -> None:
        session, self._session, self._pictures = self._session, None, {}
        sound, self._spoiled = self._fresh and not (self.errors or self._spoiled), False
        if session and self._sessions and sound and session.kind == self._kind():
            self._sessions.give_back(session)

    def _first_call(self, data: bytes | None) -> tuple[Session, list[Any] | None]:
        """A new session allocates its surfaces in this call. If memory is short, idle sessions give up theirs."""
        assert self._sessions
        while True:
            try:
                session = self._sessions.take(self._kind())
                session.stream.launch(self._last_read)
                frames = self._call(session, data)
                if self._feeding == "prompt":
                    self._sessions.check_room()
            except DecoderFull:
                if not self._sessions.free_idle():
                    raise
            else:
                self._session = session
                return session, frames

    def _send(self, data: bytes | None) -> Iterator[Decoded]:
        before = error_count()
        if session := self._session:
            session.stream.launch(self._last_read)
            try:
                frames = self._call(session, data)
            except DecoderFull:
                self._spoiled = True
                raise
        else:
            session, frames = self._first_call(data)
        patched = error_count() - before
        if frames is None:
            self.errors, self._spoiled = self.errors + 1, self._spoiled or bool(data)
        if frames:
            self._last_read, (layout, colour) = None, (self._format.layout, self._format.colour)
            for frame in frames:
                if (picture := self._pictures.get(base := frame.GetPtrToPlane(0))) is None:
                    picture = self._pictures[base] = SurfacePicture(layout, session.surface(base), colour)
                pts, keyframe = self._recognise(frame)
                if patched and pts is not None and self._first_pts is not None and pts < self._first_pts:
                    patched -= 1  # it refers to frames before the cut, and is not wanted
                yield Decoded(pts, picture.on_host() if colour.transfer == PQ else picture, keyframe)
            self._last_read = session.stream.mark()
        self.errors += patched
        while len(self._inside) > _REMEMBERED:
            del self._inside[next(iter(self._inside))]


class RunDecoder(NvdecDecoder):
    """Gives the library a run of H.264 or HEVC packets in each call, so that the GIL changes hands once for them all.

    A call takes only one timestamp, so each picture carries an SEI tag instead, which comes out with its frame.
    """

    def __init__(self, info: VideoInfo, sessions: Sessions, feeding: Feeding) -> None:
        super().__init__(info, sessions, feeding)
        self._run: list[bytes] = []
        self._shown = -1

    def drain(self) -> Iterator[Decoded]:
        yield from self._send_run()
        yield from super().drain()
        self._shown = -1

    def close(self) -> None:
        _python_lock.give(self)
        super().close()

    def _call(self, session: Session, data: bytes | None) -> list[Any] | None:
        _python_lock.give(self)
        frames = super()._call(session, data)
        _python_lock.take(self)
        return frames

    def _from_keyframe(self, packet: Any) -> Iterator[Decoded]:
        yield from self._send_run()  # a refused run must not take the next keyframe with it
        yield from super()._from_keyframe(packet)

    def _feed(self, packet: Any, keyframe: bool) -> Iterable[Decoded]:
        tag = _TAG_START + b"%08x" % (next(_tags) & 0xFFFFFFFF)
        self._inside[tag] = packet.pts, keyframe
        self._run.append(self._headers(keyframe) + self._syntax.tagged(packet, tag))
        layout = self._format.layout
        full = len(self._run) >= _LONGEST_RUN or len(self._run) * layout.width * layout.height >= _RUN_PIXELS
        return self._send_run() if full else ()

    def _send_run(self) -> Iterable[Decoded]:
        run, self._run = self._run, []
        return self._send(b"".join(run)) if run else ()

    def _recognise(self, frame: Any) -> tuple[int | None, bool]:
        # A picture that the parser dropped leaves its tag to the next, so the last one counts. One that it made up
        # to fill a hole has no message or an old one, and must take no other frame's place.
        messages, found = frame.getSEIMessage(), None
        for _, message in reversed(messages):
            if (tag := bytes(message)).startswith(_TAG_START):
                found = self._inside.pop(tag, None)
                break
        else:  # a second field's messages replace the first's
            later = [(pts, tag) for tag, (pts, _) in self._inside.items() if pts is not None and pts > self._shown]
            found = self._inside.pop(min(later)[1]) if later and messages else None
        if found is None or found[0] is None:
            return None, False
        self._shown = found[0]
        return found


def takes_runs(info: VideoInfo) -> bool:
    return info.codec in ("h264", "hevc") and not info.unplannable


class Nvdec:
    """Makes one source's decoders. Raises NvdecUnavailable unless the GPU gives FFmpeg's pixels for its keyframes."""

    def __init__(self, info: VideoInfo, device: int, live_key: Any = None, *, spare: bool = False) -> None:
        if info.codec not in CODECS:
            raise NvdecUnavailable(f"vidpipe uses NVDEC for H.264, HEVC, VP9 and AV1, and this is {info.codec}")
        library()
        self._feeding: Feeding = "prompt" if live_key is not None else "runs" if takes_runs(info) else "packets"
        # A call with one packet returns at once, so one thread can feed many decoders. It needs more of them, so that
        # an engine has work while the thread waits for a keyframe.
        self.shares_thread = self._feeding == "packets"
        fitting = MOST_PIXELS // (info.layout.width * info.layout.height)
        self.decode_workers = max(1, min(decoders_for(device, spare=spare or self.shares_thread), fitting))
        self._info, sessions = info, sessions_of(device)
        self._sessions: Sessions | None = sessions
        form = self._feeding, info.codec, info.extradata, info.pixel_format, info.layout
        with sessions.checking:
            if form not in sessions.checked:
                self._check(live_key)
                sessions.checked.add(form)

    def decoder(self) -> NvdecDecoder:
        assert self._sessions
        return (RunDecoder if self._feeding == "runs" else NvdecDecoder)(self._info, self._sessions, self._feeding)

    def close(self) -> None:
        """Decoders that it has made go on working."""
        self._sessions = None

    def _check(self, live_key: Any) -> None:
        info = self._info
        with info.open() if live_key is None else nullcontext() as container:
            packets = packets_of(container, info.stream) if container else [live_key]
            key = next((packet for packet in packets if packet.is_keyframe), None)

        def first_picture(decoder: Decoder) -> Picture | None:
            with closing(decoder):
                pictures = [one.picture.keep() for one in decoder.decode(key)] if key else []
                pictures += [one.picture.keep() for one in decoder.drain()]
            return pictures[0] if pictures else None

        hardware = self.decoder()
        with ThreadPoolExecutor(1, "vidpipe-check") as beside:  # each takes 50 ms
            by_ffmpeg = beside.submit(lambda: first_picture(CpuDecoder(info, 1)))
            try:
                found = first_picture(hardware)
            except DeviceError:
                raise
            except Exception as error:
                raise NvdecUnavailable(f"NVDEC did not start ({brief(error)})") from error
        what = f"{info.codec} {info.pixel_format} at {info.layout.width}x{info.layout.height}"
        if found is None or hardware.errors:
            raise NvdecUnavailable(f"this GPU does not decode {what}")
        if (wanted := by_ffmpeg.result()) is not None:
            gain = wanted.layout.to_rgb[0]
            ours = found.planes[0][::7, ::7] * found.layout.to_rgb[0]
            if np.abs(ours - wanted.planes[0][::7, ::7] * gain).mean() > 1:
                raise NvdecUnavailable(f"NVDEC gives other pixels than FFmpeg for {what}")
