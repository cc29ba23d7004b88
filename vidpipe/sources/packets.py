"""A packet that costs nothing to hold. PyAV lets go of the GIL to make one of its own, and again to free it."""

from typing import Any

import av


class PlainPacket(bytearray):
    """Has what vidpipe reads of PyAV's."""

    __slots__ = ("is_keyframe", "pts")
    pts: int
    is_keyframe: bool
    size = property(len)

    def has_sidedata(self, kind: str) -> bool:
        return False


def for_ffmpeg(packet: Any) -> Any:
    if not isinstance(packet, PlainPacket):
        return packet
    made: Any = av.Packet(packet.size)  # made so, it has the padding that decoders need
    made.update(packet)
    made.pts, made.is_keyframe = packet.pts, packet.is_keyframe
    return made
