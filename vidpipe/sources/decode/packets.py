"""A packet that costs nothing to hold. PyAV lets go of the GIL to make one of its own, and again to free it."""

from typing import Any, Final

import av
from av.packet import PacketSideData, packet_sidedata_type_from_literal

NEW_HEADERS: Final = "new_extradata"


class PlainPacket(bytearray):
    """Has what vidpipe reads of PyAV's."""

    __slots__ = ("_headers", "is_keyframe", "pts")
    size = property(len)

    @classmethod
    def of(cls, packet: Any) -> "PlainPacket":
        """A copy of any packet, which can be pickled."""
        return cls(packet).describe(packet.pts, packet.is_keyframe, new_headers_of(packet))

    def describe(self, pts: int, keyframe: bool, headers: bytes | None = None) -> "PlainPacket":
        self.pts, self.is_keyframe, self._headers = pts, keyframe, headers
        return self

    def has_sidedata(self, kind: str) -> bool:
        return self._headers is not None and kind == NEW_HEADERS

    def get_sidedata(self, kind: str) -> bytes:
        return self._headers or b"" if kind == NEW_HEADERS else b""


def new_headers_of(packet: Any) -> bytes | None:
    return bytes(packet.get_sidedata(NEW_HEADERS)) if packet.has_sidedata(NEW_HEADERS) else None


def for_ffmpeg(packet: Any) -> Any:
    if not isinstance(packet, PlainPacket):
        return packet
    made: Any = av.Packet(packet.size)  # made so, it has the padding that decoders need
    made.update(packet)
    made.pts, made.is_keyframe = packet.pts, packet.is_keyframe
    if headers := packet.get_sidedata(NEW_HEADERS):
        side = PacketSideData(packet_sidedata_type_from_literal(NEW_HEADERS), len(headers))  # type: ignore[call-arg]
        side.update(headers)
        made.set_sidedata(side)
    return made
