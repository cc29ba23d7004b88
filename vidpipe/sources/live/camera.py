"""A live source as the pipeline sees it: frames, the frames that were lost, and its outages."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

from vidpipe.devices.device import CPU, Device
from vidpipe.errors import DeviceError
from vidpipe.records import Frame, Gap, Notice, Origin
from vidpipe.settings.fields import Settings
from vidpipe.sources.base import Connection, Source
from vidpipe.sources.decode.decoder import CpuDecoder, Decoder, DecoderFull
from vidpipe.sources.live.compression import compress_old_frames
from vidpipe.sources.live.excerpts import Excerpt, cut
from vidpipe.sources.live.inputs import LiveInput
from vidpipe.sources.live.packet_buffer import PacketBuffer, Reader, TimedPacket
from vidpipe.sources.live.playback import Played, Player, RecentFrames, follow
from vidpipe.sources.live.receiver import Receiver
from vidpipe.sources.live.relay import FLEET, RelayedReceiver
from vidpipe.sources.motion import gate_maker
from vidpipe.sources.timeline import Selection, Selector
from vidpipe.system.host import cores
from vidpipe.system.log import warn
from vidpipe.system.threads import start_thread

DEFAULT_MAX_AGE = 1.0  # real cameras pause for half a second around keyframes, and then send a burst
_GIVE_UP = 1.05  # a packet this many times too old shows that decoding itself cannot keep up
_GIVE_UP_IN_A_FLEET = 0.75  # on NVDEC, where decoding is the dearest step: no frame is to be decoded only to expire
_CLOCK_STEP = 2.0  # seconds; wall time that falls by more was set back, and by less is of reordered frames
_KEPT = 10.0  # seconds that drawing may lag


class Camera(Source):
    """A webcam, a stream, stdin, or a file that is played as one."""

    live = True
    gives_excerpts = True

    def __init__(
        self,
        name: str,
        live_input: LiveInput,
        settings: Settings,
        device: Device,
        cameras: int,
    ) -> None:
        if settings.decoder == "nvdec" and not device.is_gpu:
            raise DeviceError("NVDEC needs a GPU, and this run is on the CPU. Pass --device cuda:0 or --decoder cpu.")
        if settings.start_time:
            warn(f"start_time is for files, so {name} is timed by this machine's clock. Save it as a file to date it.")
        self.kind = live_input.kind
        self._settings = settings
        self._cameras = cameras
        # The CPU decodes a few cameras with less delay, and NVDEC takes over where they would use half the cores.
        hardware = settings.decoder == "nvdec" or (settings.decoder == "auto" and 2 * cameras > cores())
        self._device = device if hardware else CPU
        lossless = live_input.kind == "stdin" and settings.max_age is None and not settings.realtime
        self._buffer = PacketBuffer(0, lossless=lossless)
        self.max_age = math.inf if lossless else settings.max_age or DEFAULT_MAX_AGE
        self._oldest = self.max_age * (_GIVE_UP_IN_A_FLEET if cameras > FLEET and self._device.is_gpu else _GIVE_UP)
        receive = RelayedReceiver if cameras > FLEET and live_input.kind.startswith("rtsp") else Receiver
        self.receiver = receive(name, live_input, settings, self._buffer)
        self._fetch = RecentFrames(name, self._buffer)
        self._drawing: list[Reader] = []
        self.origin = Origin(name, self._fetch)
        self.faults = self.receiver.faults
        self.new_gate = gate_maker(settings)
        self._selection = Selection(settings.start, settings.end, False, settings.fps, settings.every)
        self._selector = Selector(self._selection)
        self._number = 0
        self._time = -1.0
        self._wall = 0.0
        self._past_end = False
        fresh = "every frame is kept" if lossless else f"frames older than {self.max_age:g} s are dropped"
        decoder = "NVDEC" if self._device.is_gpu else "FFmpeg"
        self.place = f"{self._device.name} ({decoder}), live: {fresh}"

    @property
    def due(self) -> bool:
        buffer = self._buffer
        return buffer.key_ahead(buffer.main) if buffer.main.wants_key else buffer.has_more(buffer.main)

    @property
    def connection(self) -> Connection:
        return Connection(self.receiver.state, self.receiver.reason, self.receiver.outages)

    @property
    def needs_its_user(self) -> bool:
        return self.receiver.hopeless

    @property
    def undrawn(self) -> int:
        return sum(reader.missed for reader in self._drawing)

    def keep_packets(self, seconds: float = 0.0) -> None:
        waiting = (self._settings.max_age or DEFAULT_MAX_AGE) + 1 / (self._settings.fps or 1)
        self._buffer.keep = max(self._buffer.keep, _KEPT + waiting + seconds)

    def forget_packets(self) -> None:
        self._buffer.clear()

    def replay(self, selection: Selection) -> Generator[Frame, None, None]:
        self.keep_packets()
        self._drawing.append(self._buffer.follower())
        frames = follow(self._buffer, self._drawing[-1])
        return (one for one in frames if one.time >= selection.start and not selection.is_past(one.time))

    def excerpt(self, start: float, moment: float, end: float) -> Excerpt | None:
        """What `keep_packets` has kept of that time. `cut` explains it."""
        return cut(*self._buffer.contents(), start, moment, end)

    def call_on_change(self, call: Callable[[], None]) -> None:
        self._buffer.on_change = call

    def read(self) -> Generator[Frame | Gap | Notice | None, None, None]:
        """Yields None while there is nothing to read. The pipeline gives frames their sequence."""
        buffer, settings, missed = self._buffer, self._settings, 0
        deadline = time.monotonic() + (settings.end or math.inf)
        self.receiver.start()
        if self.kind == "webcam":
            start_thread("compress", compress_old_frames, buffer)
        with closing(Player(self._decoder)) as player:
            while not self._past_end and (not buffer.ended or buffer.has_more(buffer.main)):
                if buffer.main.wants_key and settings.end is None and (useless := buffer.skip_to_key(buffer.main)):
                    yield self._gap("skipped" if settings.keyframes else "dropped", useless)
                item = buffer.next(buffer.main)
                if buffer.main.missed > missed:
                    yield from self._frames(player.drain(), 0.0)
                    yield self._gap("dropped", buffer.main.missed - missed)
                    missed = buffer.main.missed
                if item is None:
                    self.receiver.check()
                    if self.receiver.state != "up" and time.monotonic() > deadline and self.kind != "stdin":
                        break
                    yield None
                elif isinstance(item, Notice):
                    yield from self._frames(player.drain(), time.monotonic())
                    player.close()  # a camera that is down holds no decoder's memory
                    yield item
                elif self._selection.is_past(item.pts / 1e6):
                    if player.needs_key:
                        break
                    yield from self._feed(player, item)  # B-frames from before the end may follow it
                else:
                    yield from self._decode(player, item)
                    buffer.main.wants_key = player.needs_key and not buffer.lossless
            yield from self._frames(player.drain(), time.monotonic())
        self.receiver.stop()
        if self.receiver.error:
            raise self.receiver.error

    def stop(self) -> None:
        self.receiver.stop()

    def join(self, timeout: float) -> None:
        self.receiver.join(timeout)

    def close(self) -> None:
        self.stop()

    def _decode(self, player: Player, entry: TimedPacket) -> Iterator[Frame | Gap]:
        age, key = time.monotonic() - entry.arrived, entry.packet.is_keyframe
        if self._settings.keyframes and not key:
            yield self._gap("skipped")
        elif age > self._oldest or (age > self.max_age and self._buffer.key_ahead(self._buffer.main)):
            yield from self._frames(player.drain(), entry.arrived)
            yield self._gap("dropped")
        elif player.needs_key and (not key or age > self.max_age / 2):  # a late start would never catch up
            yield self._gap("dropped")
        else:
            yield from self._feed(player, entry)

    def _feed(self, player: Player, entry: TimedPacket) -> Iterator[Frame | Gap]:
        try:
            yield from self._frames(player.feed(entry), entry.arrived)
            if self._settings.keyframes:
                yield from self._frames(player.drain(), entry.arrived)
        except DecoderFull:
            self._leave_nvdec(f"{self._device.name} has no room for another decoder")
            yield self._gap("dropped", player.abandon())

    def _frames(self, played: Played, arrived: float) -> Iterator[Frame | Gap]:
        """A frame's age counts from the packet that completed it: the wait for that one is the camera's own."""
        for entry, picture in played:
            if self._selection.is_past(entry.pts / 1e6):
                self._past_end = True
                continue
            if picture is None:
                yield self._gap("damaged")
                continue
            self._time = max(entry.pts / 1e6, self._time + 1e-4)
            if not 0 < self._wall - entry.wall_time < _CLOCK_STEP:
                self._wall = entry.wall_time
            if self._selector.choose(self._number, self._time, True) is None:
                yield self._gap("skipped")
                continue
            self._fetch.remember(self._number, entry.pts)
            self._number += 1
            yield Frame(0, self._number - 1, self._time, picture, arrived, round(self._wall, 3))

    def _gap(self, reason: str, frames: int = 1) -> Gap:
        self._number += frames
        return Gap(reason, frames)  # type: ignore[arg-type]

    def _leave_nvdec(self, reason: str) -> None:
        if self._settings.decoder == "nvdec":
            remedy = "Leave --decoder at auto, which then takes the CPU"
            raise DeviceError(f"Cannot decode {self.origin.name} on NVDEC: {reason}. {remedy}.") from None
        warn(f"{self.origin.name} is decoded on the CPU: {reason}.")
        self.place = self.place.replace(f"{self._device.name} (NVDEC)", f"cpu (FFmpeg; not NVDEC: {reason})")
        self._device = CPU

    def _decoder(self, key: TimedPacket) -> Decoder:
        info = key.info
        if self._device.is_gpu:
            from vidpipe.sources.decode.nvdec import Nvdec
            from vidpipe.sources.decode.nvdec_sessions import NvdecUnavailable

            try:
                return Nvdec(info, self._device.index, key.packet).decoder()
            except NvdecUnavailable as reason:
                self._leave_nvdec(str(reason))
        # Each further thread holds one more frame back, so only pictures that one core cannot decode get them.
        large = info.layout.width * info.layout.height > 1920 * 1088
        return CpuDecoder(info, min(4, max(1, cores() // self._cameras)) if large or self._buffer.lossless else 1)
