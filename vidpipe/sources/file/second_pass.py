"""Reads a video file once more, for its annotated copy: frame by frame, or in segments that any thread can decode."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain

from vidpipe.errors import DeviceError, brief
from vidpipe.records import Frame, Segment
from vidpipe.sources.decode.decoder import CpuDecoder, Decoded, Decoder
from vidpipe.sources.file.demuxer import Demuxer, Step
from vidpipe.sources.file.planning import Cut, PlannedPacket
from vidpipe.sources.file.reader import VideoReader
from vidpipe.sources.probe import VideoInfo
from vidpipe.sources.timeline import Selection
from vidpipe.system.host import cores
from vidpipe.system.log import warn

# A segment waits in memory. From one that outgrows these, the rest of the file is read frame by frame.
_MOST_PACKETS, _MOST_BYTES = 2000, 96 << 20
_MOST_INSIDE = 96  # frames that a decoder can hold
_PIXELS_IN_WORK = 4 * 3840 * 2160  # each of a decoder's threads holds a frame or two


class SecondPass:
    """One pass, whose frames are numbered and timed exactly as detection's are.

    `on_nvdec` makes decoders for the segments, which leaves more of the CPU to the encoders.
    """

    def __init__(self, info: VideoInfo, selection: Selection, on_nvdec: Callable[[], Decoder] | None = None) -> None:
        self.uses_nvdec = False  # whether a segment has been given to it, and none has failed
        self._on_nvdec = on_nvdec
        self._info = info
        self._selection = selection
        self._demuxer = Demuxer(info, selection)
        self._plan = self._demuxer.plan(parallel=True)
        self._left_over: list[Step] = []
        self._threads = min(4, cores(), max(2, _PIXELS_IN_WORK // (info.layout.width * info.layout.height)))
        self.end: float | None = None  # of the picture, once `frames` has given the last

    def segments(self, least: int) -> Generator[Segment, None, None]:
        """Runs of at least that many frames, but for the last. It leaves what it cannot cut to `frames`."""
        if self._info.unplannable:
            return
        steps: list[Step] = []
        times: list[float] = []
        size = 0
        for step in self._plan:
            steps.append(step)
            if isinstance(step, PlannedPacket):
                size += step.packet.size
                if step.sequence is not None:
                    times.append(step.time)
            if isinstance(step, Cut) and len(times) >= least:
                yield Segment(sorted(times), partial(self._decode_segment, steps))
                steps, times, size = [], [], 0
            elif len(steps) > _MOST_PACKETS or size > _MOST_BYTES:
                self._left_over = steps
                return
        if times:
            yield Segment(sorted(times), partial(self._decode_segment, steps))

    def frames(self) -> Generator[Frame, None, None]:
        """Those that no segment has taken."""
        if self._info.unplannable:
            reader = VideoReader(self._info, self._selection, self._on_cpu, 1)
            with closing(reader), closing(reader.read()) as items:
                yield from (item for item in items if isinstance(item, Frame))
            self.end = reader.seconds
        else:
            with closing(self._plan):
                yield from self._decode(chain(self._left_over, self._plan), self._on_cpu)
            self.end = self._demuxer.end

    def _on_cpu(self) -> Decoder:
        return CpuDecoder(self._info, self._threads)

    def _decode_segment(self, steps: list[Step], on_cpu: bool) -> Generator[Frame, None, None]:
        given = -1
        if not on_cpu and (on_nvdec := self._on_nvdec):
            self.uses_nvdec = True
            try:
                with closing(self._decode(steps, on_nvdec)) as frames:
                    for frame in frames:
                        given = frame.sequence
                        yield frame
                return
            except (DeviceError, MemoryError) as error:
                self._on_nvdec = None
                self.uses_nvdec = False
                warn(f"NVDEC failed on the frames for the annotated video, so the CPU decodes them: {brief(error)}.")
        with closing(self._decode(steps, self._on_cpu)) as frames:
            yield from (frame for frame in frames if frame.sequence > given)

    def _decode(self, steps: Iterable[Step], make_decoder: Callable[[], Decoder]) -> Generator[Frame, None, None]:
        """Detection reports the frames that do not decode. Here they are only left out."""
        inside: dict[int | None, PlannedPacket] = {}

        def wanted(frames: Iterable[Decoded]) -> Iterator[Frame]:
            for frame in frames:
                if planned := inside.pop(frame.pts, None):
                    yield Frame(planned.sequence or 0, planned.number or 0, planned.time, frame.picture)

        with closing(make_decoder()) as decoder:
            for step in chain(steps, [Cut()]):
                if isinstance(step, PlannedPacket):
                    if step.sequence is not None:
                        inside[step.rank] = step
                    yield from wanted(decoder.decode(step.packet))
                    if len(inside) > _MOST_INSIDE:
                        del inside[next(iter(inside))]
                elif isinstance(step, Cut):
                    yield from wanted(decoder.drain())
                    inside.clear()
