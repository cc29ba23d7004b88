"""A video file as a source: any number of decode workers, each with a decoder, share one pass over its packets."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

from vidpipe.records import Frame, Gap
from vidpipe.sources.decode.decoder import Decoded, Decoder
from vidpipe.sources.file.demuxer import Demuxer, RemoteCall, Step
from vidpipe.sources.file.planning import Cut, PlannedPacket
from vidpipe.sources.probe import VideoInfo
from vidpipe.sources.timeline import Selection, Selector
from vidpipe.system.log import warn

# A part larger than this is decoded as it is read, while the other decode workers wait.
_MAX_PART_PACKETS, _MAX_PART_BYTES = 1000, 48 << 20
_READ_PER_TURN = 32  # packets; reading a whole part at once would let the other decoders run dry
_MAX_INSIDE = 96  # frames that a decoder can hold; one that is older than that will not come out
_GATED_PART = 150  # frames that are wanted


class _PartEnd(Cut):
    """A cut after which another worker may have gone on."""


class _LongPart(Cut):
    """A cut before a part that is decoded as it is read, while the other workers wait."""


class VideoReader:
    """One pass over a file. `faults` lists the damage that it met.

    With `shares_thread`, the decode workers share one thread: each ends its turn by yielding None.
    `make_lone_decoder` makes one with more threads, for a part that keeps the other workers waiting.

    A motion gate starts afresh with each part. So if `gated`, parts are long, and the same for any number of workers.
    """

    def __init__(
        self,
        info: VideoInfo,
        selection: Selection,
        make_decoder: Callable[[], Decoder],
        decode_workers: int,
        *,
        make_lone_decoder: Callable[[], Decoder] | None = None,
        shares_thread: bool = False,
        remote_call: RemoteCall | None = None,
        warn_as: str | None = None,
        gated: bool = False,
    ) -> None:
        self._least_wanted = _GATED_PART if gated else 0
        self._warn_as = warn_as
        self.decode_workers = 1 if info.unplannable else decode_workers
        self.shares_thread = shares_thread and not info.unplannable
        self._demuxer = Demuxer(info, selection)
        self.faults = self._demuxer.faults
        self._info, self._selection, self._make_decoder = info, selection, make_decoder
        self._make_lone_decoder = make_lone_decoder
        self._ended = False
        parallel = self.decode_workers > 1 or gated
        self._plan = self._demuxer.plan_by(remote_call, parallel) if remote_call else self._demuxer.plan(parallel)
        self._workers_running, self._counting = 0, threading.Lock()
        self._reading = threading.Lock()
        self.idle_workers = 0  # that wait for it

    def read(self) -> Generator[Frame | Gap | None, None, None]:
        with self._counting:
            if self._ended:
                return
            self._workers_running += 1
        yield from self._read_in_sequence() if self._info.unplannable else self._read_parts()
        with self._counting:
            self._workers_running -= 1
            last = self._ended = not self._workers_running
        # A demuxer passes over what it cannot read. Only the last decode worker to end knows whether there was damage.
        if last and self.faults and self._demuxer.clock.missing:
            yield Gap("damaged", self._demuxer.clock.missing)
        if last and self._warn_as and (closed := self._demuxer.clock.seconds_closed):
            warn(
                f"The timestamps of {self._warn_as} leap ahead by {closed:,.0f} s in all. As in ffmpeg, times go on "
                "without the leaps. If the recording paused, keep them: ffmpeg -copyts -i FILE -c copy FILE.mkv"
            )

    @property
    def seconds(self) -> float:
        return self._demuxer.end

    def close(self) -> None:
        self._plan.close()

    def _note_errors(self, decoder: Decoder | None) -> None:
        if decoder is not None and decoder.errors:
            self._demuxer.fault("the decoder reported errors")

    def _finish(self, decoder: Decoder | None) -> None:
        self._note_errors(decoder)
        if decoder is not None:
            decoder.close()

    def _take_turn_to_read(self) -> bool:
        with self._counting:
            self.idle_workers += 1
        taken = self._reading.acquire(blocking=not self.shares_thread)
        with self._counting:
            self.idle_workers -= 1
        return taken

    def _take_parts(self) -> Generator[Step | None, None, None]:
        """This decode worker's parts, each followed by a cut."""
        while True:
            part: list[Step] = []
            size = wanted = 0
            streaming = self.decode_workers == 1
            while not self._take_turn_to_read():
                yield None
            try:
                for step in self._plan:
                    if isinstance(step, PlannedPacket):
                        size += step.packet.size
                        wanted += step.sequence is not None
                    elif isinstance(step, Cut) and wanted >= self._least_wanted:
                        part.append(_PartEnd())
                        break
                    part.append(step)
                    if not streaming and (len(part) > _MAX_PART_PACKETS or size > _MAX_PART_BYTES):
                        streaming = True
                        yield _LongPart()
                    if streaming:
                        yield from part
                        part = []
                    elif self.shares_thread and len(part) % _READ_PER_TURN == 0:
                        yield None
                else:
                    break
            except GeneratorExit:
                self._plan.close()  # no other decode worker can go on from the middle of a part
                raise
            finally:
                self._reading.release()
            yield from part
        yield from part
        yield Cut()

    def _read_parts(self) -> Generator[Frame | Gap | None, None, None]:
        decoder: Decoder | None = None
        lone: Decoder | None = None
        starts_part = True
        inside: dict[int | None, PlannedPacket] = {}  # wanted frames that the decoder has been given, by rank

        def deliver(frames: Iterable[Decoded], keep: int) -> Iterator[Frame | Gap]:
            nonlocal starts_part
            for frame in frames:
                self._note_errors(decoder)
                if planned := inside.pop(frame.pts, None):
                    assert planned.sequence is not None and planned.number is not None
                    yield Frame(planned.sequence, planned.number, planned.time, frame.picture, 0.0, None, starts_part)
                    starts_part = False
            while len(inside) > keep:
                self._demuxer.fault("some frames could not be decoded")
                yield Gap("damaged", 1, inside.pop(min(inside, key=lambda rank: rank or 0)).sequence)

        try:
            with closing(self._take_parts()) as steps:
                for step in steps:
                    if isinstance(step, PlannedPacket):
                        decoder = decoder or self._make_decoder()
                        if step.sequence is not None:
                            inside[step.rank] = step
                        yield from deliver(decoder.decode(step.packet), _MAX_INSIDE)
                    elif isinstance(step, Gap):
                        yield step
                    elif isinstance(step, _LongPart) and self._make_lone_decoder:
                        self._finish(decoder)
                        decoder = lone = self._make_lone_decoder()
                    elif step and decoder:
                        yield from deliver(decoder.drain(), 0)
                        starts_part |= isinstance(step, _PartEnd)
                        if decoder is lone and isinstance(step, _PartEnd):  # its threads hold many frames
                            self._finish(decoder)
                            decoder = lone = None
                    if self.shares_thread:
                        yield None
        finally:
            self._finish(decoder)

    def _read_in_sequence(self) -> Generator[Frame | Gap, None, None]:
        """Decodes everything, and numbers the frames as they come out."""
        info, selector, decoder = self._info, Selector(self._selection), self._make_decoder()
        timestamps: deque[int | None] = deque(maxlen=_MAX_INSIDE)

        def decoded(packets: Iterable[Any]) -> Iterator[Decoded | None]:
            for packet in packets:
                timestamps.append(packet.dts)
                errors, frames = decoder.errors, 0
                for frame in decoder.decode(packet):
                    frames += 1
                    yield frame
                if decoder.errors > errors and not frames:
                    yield None
            yield from decoder.drain()

        try:
            with closing(self._demuxer.packets()) as packets:
                for number, frame in enumerate(decoded(packets)):
                    pts = timestamps.popleft() if info.shuffled and timestamps else frame.pts if frame else None
                    time = self._demuxer.clock.time(pts)
                    if self._selection.is_past(time):
                        return
                    self._note_errors(decoder)
                    if frame is None:
                        yield Gap("damaged" if number >= self._selection.first_number else "skipped")
                    elif (sequence := selector.choose(number, time, frame.keyframe)) is None:
                        yield Gap("skipped")
                    else:
                        yield Frame(sequence, number, time, frame.picture)
            yield from self._demuxer.missing_tail()
        finally:
            self._finish(decoder)
