"""A few seconds of a live source, as it sent them."""

from collections.abc import Generator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import chain, groupby, takewhile
from typing import Any, NamedTuple, cast

from vidpipe.records import Frame, Notice, Orientation
from vidpipe.sources.decode.bitstream import syntax_of
from vidpipe.sources.decode.packets import PlainPacket, for_ffmpeg, new_headers_of
from vidpipe.sources.live.packet_buffer import TimedPacket
from vidpipe.sources.live.playback import Player
from vidpipe.sources.live.sound import SoundPacket
from vidpipe.sources.probe import VideoInfo

_PLAYED_FROM_MP4 = ("h264", "hevc", "av1")


class Excerpt(NamedTuple):
    """Packets in decoding order, from a keyframe on, and the sound that goes with them."""

    packets: list[TimedPacket]
    sound: list[SoundPacket]

    @property
    def info(self) -> VideoInfo:
        return self.packets[0].info

    @property
    def can_be_copied(self) -> bool:
        """Whether its packets, put in an MP4 as they are, would play as the camera's picture."""
        info = self.info
        plain = info.layout.orientation == Orientation() and not info.shuffled
        return plain and info.codec in _PLAYED_FROM_MP4 and all(one.info.decodes_as(info) for one in self.packets)

    def copies(self, tick: Fraction) -> list[Any]:
        """Packets for a muxer, with their PTS in those ticks. The first carries the stream's headers."""
        if self.info.codec != "av1" and self.info.extradata.startswith(b"\1"):  # lengths, as in MP4 and RTMP
            return self._with_start_codes(tick)
        made: list[Any] = []
        for one in self.packets:
            own = new_headers_of(one.packet)
            headers = own if made else own or self.info.extradata
            pts = round(Fraction(one.pts, 10**6) / tick)
            made.append(for_ffmpeg(PlainPacket(one.packet).describe(pts, one.packet.is_keyframe, headers)))
        return made

    def _with_start_codes(self, tick: Fraction) -> list[Any]:
        """Given lengths, and the headers beside them, the muxer would write a broken sample description first."""
        syntax = syntax_of(self.info.codec, self.info.extradata)
        made: list[Any] = []
        for one in self.packets:
            data = PlainPacket((b"" if made else syntax.headers) + syntax.elementary(one.packet))
            made.append(for_ffmpeg(data.describe(round(Fraction(one.pts, 10**6) / tick), one.packet.is_keyframe)))
        return made

    def frames(self, start: float) -> Generator[Frame, None, None]:
        with closing(Player()) as player:
            for one, picture in chain(chain.from_iterable(map(player.feed, self.packets)), player.drain()):
                if picture and one.pts / 1e6 >= start:
                    yield Frame(0, 0, one.pts / 1e6, picture, one.arrived, one.wall_time)


def cut(
    items: Sequence[TimedPacket | Notice], sound: Sequence[SoundPacket], start: float, moment: float, end: float
) -> Excerpt | None:
    """From the last keyframe before `start` to `end`, but not across an outage on either side of `moment`.

    None if `moment` is no longer among the items.
    """
    at = round(moment * 1e6)
    spells = (list(spell) for is_notice, spell in groupby(items, lambda one: isinstance(one, Notice)) if not is_notice)
    for spell in cast(list[list[TimedPacket]], spells):
        keys = [place for place, one in enumerate(spell) if one.packet.is_keyframe and one.pts <= at]
        if not keys or max(one.pts for one in spell) < at:
            continue
        first = max((place for place in keys if spell[place].pts <= start * 1e6), default=keys[0])
        begins = spell[first].pts
        packets = list(takewhile(lambda one: one.pts <= end * 1e6 + 1, spell[first:]))
        packets = [one for one in packets if one.pts >= begins]  # an open GOP's first frames need the one before
        ends = max(one.pts for one in packets)
        return Excerpt(packets, [one for one in sound if begins <= one.time * 1e6 <= ends])
    return None
