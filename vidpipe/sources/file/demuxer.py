"""One pass over a file's packets, made here or in another process."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import count
from typing import Any

import av

from vidpipe.errors import brief
from vidpipe.records import Gap
from vidpipe.sources.decode.bitstream import syntax_of
from vidpipe.sources.decode.packets import PlainPacket, new_headers_of
from vidpipe.sources.file.discontinuities import Splicer
from vidpipe.sources.file.planning import Cut, PlannedPacket, number_packets, plan_parts
from vidpipe.sources.probe import VideoInfo, packets_of
from vidpipe.sources.timeline import Clock, Selection

Step = PlannedPacket | Cut | Gap
# Calls a generator function in another process, with the arguments that follow it, and yields what that yields.
RemoteCall = Callable[..., Generator[Any, None, None]]
_BUNDLE_STEPS, _BUNDLE_BYTES = 256, 1 << 18


class Demuxer:
    """`faults` lists the damage that it has met, and `clock` stands at the last frame that has its time."""

    def __init__(self, info: VideoInfo, selection: Selection) -> None:
        self.faults: list[str] = []
        self.clock = Clock(info)
        self._info, self._selection = info, selection
        self._reached_eof = False
        self._last_duration = 0.0  # how long the last frame is shown

    def fault(self, what: str) -> None:
        if what not in self.faults:
            self.faults.append(what)

    def packets(self) -> Generator[Any, None, None]:
        durations: deque[int] = deque([0], maxlen=17)  # the last frame shown is among the last decoded
        try:
            for _ in count() if self._selection.loop else range(1):
                with self._info.open() as container:
                    for packet in self._spliced(packets_of(container, self._info.stream)):
                        if packet.is_corrupt:
                            self.fault("it has corrupt packets")
                        durations.append(packet.duration or 0)
                        yield packet
        except av.FFmpegError as error:
            self.fault(f"reading stopped early ({brief(error)})")
        self._reached_eof = True
        self._last_duration = float(max(max(durations) * self._info.time_base, 1 / self._info.rate))

    def _spliced(self, packets: Iterator[Any]) -> Iterator[Any]:
        if not self._info.discontinuous:
            return packets
        return Splicer(self._info, self.clock.note_leap).splice(packets)

    @property
    def end(self) -> float:
        """When the last frame that has its time stops being shown. The last of a file may be held for long."""
        last = self.clock.last
        if self._reached_eof and self._info.declared_end and not self.faults:
            end = min(last + self._last_duration, self._info.declared_end)
        else:
            end = last
        return min(max(end, last + float(1 / self._info.rate)), self._selection.end or math.inf)

    def missing_tail(self) -> Iterator[Gap]:
        """A truncated file often ends without any error, so compare with the length that it declares."""
        declared, rate, last = self._info.declared_end, float(self._info.rate), self.clock.last
        if self._reached_eof and declared and not self._selection.is_past(last):
            missing = min(declared, self._selection.end or declared) - last - self._last_duration
            if missing * rate > 2.5:
                self.fault(f"it ends at {last:.1f} s of the {declared:.1f} s that it declares")
                yield Gap("damaged", round(missing * rate))

    def plan(self, parallel: bool) -> Generator[Step, None, None]:
        info = self._info
        syntax = syntax_of(info.codec, info.extradata)
        with closing(self.packets()) as packets:
            numbered = number_packets(packets, syntax, self.clock, self._selection, info.first_pts or 0, self.fault)
            yield from plan_parts(numbered, syntax, parallel=parallel)
        yield from self.missing_tail()

    def plan_by(self, remote_call: RemoteCall, parallel: bool) -> Generator[Step, None, None]:
        """As `plan`, but of the packets' side data only new headers are kept: NVDEC reads no other."""
        with closing(remote_call(_bundles, self._info, self._selection, parallel)) as bundles:
            for steps, faults, self.clock in bundles:
                for what in faults:
                    self.fault(what)
                yield from map(_unpacked, steps)


def _bundles(info: VideoInfo, selection: Selection, parallel: bool) -> Iterator[tuple[list[Any], list[str], Clock]]:
    own, steps, size = Demuxer(info, selection), list[Any](), 0
    for step in own.plan(parallel):
        steps.append(_packed(step))
        size += step.packet.size if isinstance(step, PlannedPacket) else 0
        if len(steps) >= _BUNDLE_STEPS or size >= _BUNDLE_BYTES:
            yield steps, own.faults, own.clock
            steps, size = [], 0
    yield steps, own.faults, own.clock


def _packed(step: Step) -> Any:
    """A plain tuple unpickles with no call into Python."""
    if not isinstance(step, PlannedPacket):
        return step
    packet = step.packet
    headers = new_headers_of(packet)
    facts = step.entry, step.unused, step.rank, step.number, step.time, step.sequence, step.leading
    return bytes(packet), (packet.pts, packet.is_keyframe, headers), facts


def _unpacked(step: Any) -> Any:
    return PlannedPacket(PlainPacket(step[0]).describe(*step[1]), *step[2]) if type(step) is tuple else step
