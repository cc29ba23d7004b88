"""Chooses how each file is decoded, and fetches single frames again on request."""

import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

from vidpipe.devices.device import Device
from vidpipe.errors import DeviceError, SourceError
from vidpipe.records import Fetch, Frame, Gap, Origin, Pixels
from vidpipe.settings.fields import Settings
from vidpipe.sources.base import Source
from vidpipe.sources.decode.decoder import CpuDecoder, Decoder
from vidpipe.sources.decode.hdr import PQ
from vidpipe.sources.file.demuxer import RemoteCall
from vidpipe.sources.file.reader import VideoReader
from vidpipe.sources.file.second_pass import SecondPass
from vidpipe.sources.motion import gate_maker
from vidpipe.sources.probe import VideoInfo, probe
from vidpipe.sources.timeline import Selection
from vidpipe.system.host import cores

_USUAL_PART = 250  # frames from keyframe to keyframe, as x264 has them
_MOST_AT_ONCE = 16  # decoders on the CPU, and threads of one
_MOST_HURRIED = 4  # parts; more would delay the results that the first encoders wait for
_FAR_AHEAD = 250  # frames; beyond this, skipping packets beats decoding up to a frame


def frames_in_order(info: VideoInfo, selection: Selection) -> Generator[Frame, None, None]:
    """A plain pass on the CPU, numbered and timed exactly as the pipeline's is."""
    reader = VideoReader(info, selection, lambda: CpuDecoder(info, min(4, cores())), 1)
    items = reader.read()
    try:
        yield from (item for item in items if isinstance(item, Frame))
    finally:
        items.close()
        reader.close()


class FrameFetcher:
    """Decodes frames by number. Asking in rising order costs one pass over the file."""

    def __init__(self, info: VideoInfo) -> None:
        self._info = info
        self._frames: Iterator[Frame] = iter(())
        self._next: int | None = None
        self._last: Frame | None = None  # a result's image, plot and crops all ask for the same frame
        self._lock = threading.Lock()
        _fetchers.add(self)

    def forget_parent(self) -> None:
        """In a forked child, using or freeing the parent's decoder would wait for threads that are not there."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._frames))
        self._next = None
        self._lock = threading.Lock()

    def __call__(self, number: int) -> Pixels:
        with self._lock:
            if self._last is not None and self._last.number == number:
                return self._last.picture.rgb()
            far = self._next is not None and number > self._next + _FAR_AHEAD and not self._info.unplannable
            if self._next is None or number < self._next or far:
                self._frames = frames_in_order(self._info, Selection(first_number=number))
            self._next = None
            frame = next((frame for frame in self._frames if frame.number >= number), None)
            if frame is None or frame.number != number:
                raise SourceError(f"Frame {number} of {self._info.path} cannot be read again. Was the file changed?")
            self._next = number + 1
            self._last = frame
            return frame.picture.rgb()

    def portable(self, number: int) -> Fetch:
        """For a pickled result."""
        return functools.partial(_fetch_again, str(self._info.path), self._info.digest, self._info.playlists)


_fetchers: "weakref.WeakSet[FrameFetcher]" = weakref.WeakSet()


def _forget_parents() -> None:
    for fetcher in _fetchers:
        fetcher.forget_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents)


def _fetch_again(path: str, digest: str, playlists: bool, number: int) -> Pixels:
    return _shared_fetcher(path, digest, playlists, os.getpid())(number)


@functools.lru_cache(maxsize=4)
def _shared_fetcher(path: str, digest: str, playlists: bool, process: int) -> FrameFetcher:
    """Unpickled results of one file share a pass over it. A forked process must not share its parent's."""
    info = probe(path, playlists=playlists)
    if info.digest != digest:
        raise SourceError(
            f"{path} is not the video that this result was made from. Put that one back, or detect again."
        )
    return FrameFetcher(info)


class FileSource(Source):
    """A video file."""

    def __init__(
        self,
        name: str,
        info: VideoInfo,
        settings: Settings,
        device: Device,
        *,
        loop: bool = False,
        first: int = 0,
        remote_call: RemoteCall | None = None,
    ) -> None:
        """Packets for NVDEC are read through `remote_call`, if that is given."""
        self.info = self.video = info
        self.layout = info.layout
        self.rate = info.rate
        self.origin = Origin(name, FrameFetcher(info))
        self.selection = Selection(
            settings.start, settings.end, settings.keyframes, settings.fps, settings.every, first, loop
        )
        choice = _choose_decoder(name, info, settings, device, remote_call)
        self._reader = VideoReader(
            info,
            self.selection,
            choice.make_decoder,
            choice.decode_workers,
            make_lone_decoder=choice.make_lone_decoder,
            shares_thread=choice.shares_thread,
            remote_call=choice.remote_call,
            warn_as=name,
            gated=settings.motion,
        )
        self.new_gate = gate_maker(settings)
        self.faults = self._reader.faults
        self.downloading_decoder = choice.downloading_decoder  # for drawing, where NVDEC can serve that too
        self._release = choice.release
        self.decode_workers, self.shares_thread = self._reader.decode_workers, self._reader.shares_thread
        self._choice = choice
        self.place = self._described()

    def read_fewer_parts(self) -> None:
        self.decode_workers = min(self.decode_workers, self._choice.fewest_workers or self.decode_workers)
        self.place = self._described()

    def hurry_first_parts(self) -> None:
        if self._choice.fewest_workers:
            self.first_workers = min(_MOST_HURRIED, self._choice.fewest_workers)

    def _described(self) -> str:
        how = f"up to {self.decode_workers} parts at once" if self.decode_workers > 1 else "in sequence"
        why = f" because {self.info.unplannable}" if self.info.unplannable and self._choice.decode_workers > 1 else ""
        return f"{self._choice.place}, {how}{why}"

    @property
    def facts(self) -> dict[str, Any]:
        return {"start_time": self.info.created, "digest": self.info.digest, "frames": self.info.frames}

    @property
    def expected_frames(self) -> int | None:
        frames, end = self.info.frames, self.selection.end
        return frames if frames is None or end is None else min(frames, round(end * self.info.rate))

    def second_pass(self, selection: Selection) -> SecondPass:
        return SecondPass(self.info, selection, self.downloading_decoder)

    @property
    def idle_workers(self) -> int:
        return self._reader.idle_workers

    @property
    def seconds(self) -> float:
        return self._reader.seconds

    def read(self) -> Generator[Frame | Gap | None, None, None]:
        return self._reader.read()

    def replay(self, selection: Selection) -> Generator[Frame, None, None]:
        """Another pass, for drawing."""
        return frames_in_order(self.info, selection)

    def close(self) -> None:
        self._reader.close()
        self._release()


class _Choice(NamedTuple):
    make_decoder: Callable[[], Decoder]
    decode_workers: int
    place: str
    shares_thread: bool = False
    release: Callable[[], None] = lambda: None
    remote_call: RemoteCall | None = None
    downloading_decoder: Callable[[], Decoder] | None = None
    fewest_workers: int | None = None  # that are nearly as fast
    make_lone_decoder: Callable[[], Decoder] | None = None


def _choose_decoder(
    name: str, info: VideoInfo, settings: Settings, device: Device, remote_call: RemoteCall | None
) -> _Choice:
    why_not = ""
    if settings.decoder == "nvdec" and not device.is_gpu:
        raise DeviceError("NVDEC needs a GPU, and this run is on the CPU. Pass --device cuda:0 or --decoder cpu.")
    if device.is_gpu and settings.decoder == "auto" and info.unplannable:
        why_not = "; one NVDEC decoder alone would be slower"
    elif device.is_gpu and settings.decoder == "auto" and info.colour.transfer == PQ:
        why_not = "; PQ pictures are tone-mapped there"
    elif device.is_gpu and settings.decoder != "cpu":
        from vidpipe.sources.decode.downloading import DownloadingDecoder
        from vidpipe.sources.decode.nvdec import Nvdec
        from vidpipe.sources.decode.nvdec_sessions import NvdecUnavailable, engines

        try:
            nvdec = Nvdec(info, device.index, spare=remote_call is not None)
        except NvdecUnavailable as reason:
            if settings.decoder == "nvdec":
                raise DeviceError(f"Cannot decode {name} on NVDEC: {reason}. Pass --decoder cpu.") from reason
            why_not = f"; not NVDEC: {reason}"
        else:
            decode_workers = settings.decoders or nvdec.decode_workers
            return _Choice(
                nvdec.decoder,
                decode_workers,
                f"{device.name} (NVDEC)",
                nvdec.shares_thread,
                nvdec.close,
                remote_call,
                functools.partial(DownloadingDecoder, info, device.index),
                settings.decoders or max(2, engines(device.index)),
            )

    # Beside a GPU every core may decode. On the CPU, decoding is up to half of the work, and its threads also wait.
    share = cores() if device.is_gpu else max(1, 3 * cores() // 4)
    # One for each core works best, since each then detects its own frames. But only a long file has parts enough.
    is_long = not device.is_gpu and (info.frames or 0) >= 2 * share * _USUAL_PART
    decode_workers = settings.decoders or max(1, min(_MOST_AT_ONCE, cores() if is_long else share // 2))
    alone = functools.partial(CpuDecoder, info, min(_MOST_AT_ONCE, share))
    among_others = functools.partial(CpuDecoder, info, min(_MOST_AT_ONCE, -(-share // decode_workers)))
    make_decoder = alone if info.unplannable else among_others
    return _Choice(make_decoder, decode_workers, f"cpu (FFmpeg{why_not})", make_lone_decoder=alone)
