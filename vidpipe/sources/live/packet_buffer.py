"""A live source's recent packets, still compressed. One thread writes, and each reader has its own place."""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from itertools import islice, takewhile
from typing import Any, NamedTuple

from vidpipe.records import Notice
from vidpipe.sources.live.sound import SoundPacket
from vidpipe.sources.probe import VideoInfo

MOST_BYTES = 128 << 20
_SOUND_MARGIN = 20.0  # seconds beyond `keep`, since pictures are kept in whole GOPs
_MOST_SOUND = 50_000  # packets, whatever their times say
_READ_AHEAD = 64  # packets, where the source can be made to wait


class TimedPacket(NamedTuple):
    """A packet, its format, and its times."""

    info: VideoInfo  # another object after each reconnection
    packet: Any  # its own pts is the one below
    pts: int  # microseconds from the source's first frame
    arrived: float  # by time.monotonic()
    wall_time: float


def _needs_earlier(item: TimedPacket | Notice) -> bool:
    return isinstance(item, TimedPacket) and not item.packet.is_keyframe


class _Keyframe(NamedTuple):
    position: int
    pts: int


class Reader:
    """A place in a packet buffer."""

    def __init__(self, position: int) -> None:
        self.position = position
        self.missed = 0  # packets that were gone before it got to them
        self.wants_key = False  # whether it has no use for other packets, and is not to be woken for them


class PacketBuffer:
    """A queue that keeps what `main` has not read, and `keep` seconds before that.

    If `lossless`, the writer waits for the readers. Otherwise a reader that is too slow misses packets.
    """

    def __init__(self, keep: float, *, lossless: bool = False) -> None:
        self.keep = keep
        self.lossless = lossless
        self.ended = False
        self.size = 0  # in bytes
        self.main = Reader(0)
        self.on_change: Callable[[], None] = lambda: None  # called when `main` may have more to read
        self._followers: weakref.WeakSet[Reader] = weakref.WeakSet()
        self._items: deque[TimedPacket | Notice] = deque()
        self._sound: deque[SoundPacket] = deque(maxlen=_MOST_SOUND)
        self._keys: deque[_Keyframe] = deque()
        self._first = 0  # the position of the oldest item that is kept
        self._length = 0  # counts the items that are gone too
        self._changed = threading.Condition()

    def follower(self) -> Reader:
        with self._changed:
            self._followers.add(reader := Reader(self._first))
            return reader

    def append(self, item: TimedPacket | Notice) -> None:
        with self._changed:
            while self.lossless and not self.ended and self._is_full():
                self._changed.wait(0.05)
                self._trim()
            if isinstance(item, TimedPacket):
                self.size += item.packet.size
                if item.packet.is_keyframe:
                    self._keys.append(_Keyframe(self._length, item.pts))
            self._items.append(item)
            self._length += 1
            self._trim()
            self._changed.notify_all()
        if not (self.main.wants_key and _needs_earlier(item)):
            self.on_change()

    def append_sound(self, packet: SoundPacket) -> None:
        if not self.keep:
            return
        with self._changed:
            self._sound.append(packet)
            while self._sound[0].time < packet.time - self.keep - _SOUND_MARGIN:
                self._sound.popleft()

    def contents(self) -> tuple[list[TimedPacket | Notice], list[SoundPacket]]:
        """All that it keeps now."""
        with self._changed:
            return list(self._items), list(self._sound)

    def replace(self, position: int, item: TimedPacket) -> None:
        """Puts another coding of the same frame in a packet's place, unless that one has gone."""
        with self._changed:
            if position >= self._first and isinstance(old := self._items[position - self._first], TimedPacket):
                self.size += item.packet.size - old.packet.size
                self._items[position - self._first] = item

    def end(self) -> None:
        with self._changed:
            self.ended = True
            self._changed.notify_all()
        self.on_change()

    def clear(self) -> None:
        with self._changed:
            for held in (self._items, self._keys, self._sound):
                held.clear()
            self.size = 0
            self._first = self._length

    def next(self, reader: Reader) -> TimedPacket | Notice | None:
        """None if there is nothing yet."""
        with self._changed:
            if reader.position < self._first:
                reader.missed += self._first - reader.position
                reader.position = self._first
            if reader.position == self._length:
                return None
            reader.position += 1
            if self.lossless:
                self._changed.notify_all()
            return self._items[reader.position - 1 - self._first]

    def skip_to_key(self, reader: Reader) -> int:
        """Passes the packets that cannot be decoded by themselves, and returns how many they were."""
        with self._changed:
            if reader.position < self._first:
                return 0
            unread = islice(self._items, reader.position - self._first, None)
            count = len(list(takewhile(_needs_earlier, unread)))
            reader.position += count
            return count

    def wait(self, reader: Reader, timeout: float) -> bool:
        """False once the reader has had everything that will ever come."""
        with self._changed:
            if reader.position >= self._length:
                if self.ended:
                    return False
                self._changed.wait(timeout)
            return True

    def has_more(self, reader: Reader) -> bool:
        return reader.position < self._length

    def key_ahead(self, reader: Reader) -> bool:
        with self._changed:
            return bool(self._keys) and self._keys[-1].position >= reader.position

    def key_before(self, pts: int) -> int | None:
        """The position from which that frame can be decoded."""
        with self._changed:
            return next((key.position for key in reversed(self._keys) if key.pts <= pts), None)

    def _is_full(self) -> bool:
        unread = self._length - self.main.position
        behind = any(reader.position < self.main.position - _READ_AHEAD for reader in self._followers)
        return unread > _READ_AHEAD or (self.size > MOST_BYTES and behind)

    def _trim(self) -> None:
        needed = min(one.position for one in (self.main, *self._followers)) if self.lossless else self.main.position
        if self.keep:  # whole GOPs, since the rest of one is of no use without its start
            read = self._items[min(max(needed - self._first, 0), len(self._items) - 1)]
            oldest = (read.pts if isinstance(read, TimedPacket) else read.time * 1e6) - self.keep * 1e6
            keys = (key.position for key in reversed(self._keys) if key.position <= needed and key.pts <= oldest)
            stop = next(keys, self._first)
        else:
            stop = needed
        spare = needed if self.lossless else self._length - 1
        while self._first < stop or (self.size > MOST_BYTES and self._first < spare):
            if isinstance(gone := self._items.popleft(), TimedPacket):
                self.size -= gone.packet.size
            if self._keys and self._keys[0].position == self._first:
                self._keys.popleft()
            self._first += 1
