"""Annotated video or images. Their thread decodes the source again and follows the results at its own pace."""

import math
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import NamedTuple, Protocol

import av

from vidpipe.outputs.paths import cannot_write, writing
from vidpipe.outputs.video.blur_kernels import native as blur_code
from vidpipe.outputs.video.canvas import Canvas
from vidpipe.outputs.video.encoders import KEYFRAME_INTERVAL
from vidpipe.outputs.video.encoding import Paint
from vidpipe.outputs.video.following import Break, Follower
from vidpipe.outputs.video.hiding import Hider
from vidpipe.outputs.video.kernels import native as drawing_code
from vidpipe.outputs.video.marks import Happening, Marks, Overlay
from vidpipe.outputs.video.mp4 import Mp4Writer
from vidpipe.outputs.video.painter import Painter
from vidpipe.outputs.video.side_by_side import SideBySide, encoders_for
from vidpipe.outputs.video.spool import Spool
from vidpipe.outputs.video.stopwatch import Stopwatch
from vidpipe.records import Event, Frame, FrameResult, Notice, Segment, class_ids
from vidpipe.settings.fields import Settings
from vidpipe.system.host import give_way, return_freed_memory
from vidpipe.system.log import warn
from vidpipe.system.threads import start_thread

_ENCODERS = threading.Semaphore(2)  # each has its own threads and frames, so many sources take turns
_Paints = dict[float, Future[Paint | None]]  # by their frames' times


class FrameWriter(Protocol):
    def write(self, frame: Frame, paint: Paint) -> None: ...

    def close(self, end: float | None = None) -> None:
        """`end` is when the source's picture ends, if that is known and the output has reached it."""

    def abandon(self) -> None:
        """Called in place of `close` after a failure."""


class Footage(NamedTuple):
    """The frames to draw on, and what is known of them."""

    frames: Generator[Frame, None, None]
    expected_frames: int | None = None
    live: bool = False
    photos: bool = False  # whether one picture may have nothing to do with the next
    # Of a video file. `segments` takes their least length, and gives the first frames; `frames` then has the rest.
    segments: Callable[[int], Generator[Segment, None, None]] | None = None
    end: Callable[[], float | None] = lambda: None
    read_until: Callable[[], float] = lambda: math.inf  # by detection
    on_nvdec: Callable[[], bool] = lambda: False  # whether segments have been decoded there
    large: bool = False  # whether its frames take so much memory that detection must let go of its own first


class Annotated:
    """An output that shows a source's results on its frames. With blur, it has no frame that detection never read."""

    def __init__(
        self,
        path: str,
        settings: Settings,
        labels: Mapping[int, str],
        footage: Footage,
        open_writer: Callable[[], FrameWriter],
    ) -> None:
        self.path = path
        self.frames_written = 0
        self.expected_frames = footage.expected_frames
        self.place = ""  # of a file's video, once it is written: what encoded it, and how
        self.stopwatch = Stopwatch()
        self.seconds = 0.0  # spent decoding, drawing and encoding; not waiting for results
        self.error: BaseException | None = None
        self._footage = footage
        self._open_writer = open_writer
        self._labels = labels
        self._painter = Painter(settings, labels)
        self._hider = None
        if settings.blur:
            hidden = set(class_ids(settings.blur, labels))
            self._hider = Hider(hidden, settings, patient=footage.segments is not None, photos=footage.photos)
        with writing(path):
            self._spool: Spool[Overlay | Break] = Spool(Path(path).parent)
        self._follower = Follower(iter(self._spool), settings, self._hider, footage.read_until)
        self._ended = threading.Event()
        self._stopping = threading.Event()
        self._counting = threading.Lock()
        self._thread = start_thread("draw-file", self._run)

    @property
    def objects_hidden(self) -> int | None:
        return self._hider.objects if self._hider else None

    def write(self, results: list[FrameResult]) -> None:
        self._raise()
        self._send([Overlay.of(result) for result in results])

    def count(self, events: Sequence[Event]) -> None:
        """Takes the events that no result carries."""
        self._send([Break(Happening.all_of(events))])

    def note(self, notice: Notice) -> None:
        self._send([Break([], is_outage=True)])

    def reshape(self, settings: Settings) -> None:
        """The frames that are yet to be drawn show these lines and zones."""
        self._painter = Painter(settings, self._labels)
        self._follower.reshape(settings)

    def end(self) -> None:
        """No more results will come."""
        self._spool.end()
        self._ended.set()

    def wait(self, timeout: float) -> bool:
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def close(self) -> None:
        """Ends the output at the frame that it has reached, and raises what went wrong, if anything."""
        self._stopping.set()
        self.end()
        self._thread.join()
        self._spool.close()
        self._raise()

    def _send(self, items: Sequence[Overlay | Break]) -> None:
        with writing(self.path):
            self._spool.write(items)

    def _raise(self) -> None:
        if isinstance(self.error, OSError | av.FFmpegError):
            raise cannot_write(self.path, self.error) from self.error
        if self.error:
            raise self.error

    def _run(self) -> None:
        give_way()
        try:
            drawing_code.load()  # while the first results are awaited
            self._painter.get_ready()
            if self._hider:
                blur_code.load()
            if self._footage.large:
                self._ended.wait()
                return_freed_memory()
            if self._follower.has_results():
                with nullcontext() if self._footage.live else _ENCODERS, closing(self._footage.frames):
                    writer = self._open_writer()
                    try:
                        self._write_all(writer)
                    except BaseException:
                        writer.abandon()
                        raise
                self._warn()
        except BaseException as error:
            self.error = error

    @property
    def _stops_short(self) -> bool:
        return self._stopping.is_set() or self._follower.is_over

    def _write_all(self, writer: FrameWriter) -> None:
        began, waited_before = perf_counter(), self._follower.waited
        whole = self._write_segments(writer)
        for frame in self.stopwatch.decoding(self._footage.frames) if whole else ():
            if paint := self._paint_at(frame.time):
                encoding_from = perf_counter()
                writer.write(frame, paint)
                self.stopwatch.add("encode", encoding_from)
            if self._stops_short:
                break
        writer.close(None if self._stops_short else self._footage.end())
        if isinstance(writer, Mp4Writer):
            self.place = self.place or writer.encoder_name
        self.seconds = perf_counter() - began - (self._follower.waited - waited_before)

    def _write_segments(self, writer: FrameWriter) -> bool:
        """Does nothing where one encoder is as fast. Returns whether the video may go on after them."""
        if not (self._footage.segments and isinstance(writer, Mp4Writer) and encoders_for(writer.encoding) > 1):
            return True
        encoders = SideBySide(writer, encoders_for(writer.encoding), self._stopping)
        with closing(self._footage.segments(KEYFRAME_INTERVAL)) as segments, closing(encoders):
            for segment in segments:
                if self._plan(segment, encoders):
                    self.place = f"x264, up to {encoders_for(writer.encoding)} segments at once"
                if self._stops_short:
                    break
            encoders.finish()
        self.frames_written -= encoders.discarded
        if self.place and self._footage.on_nvdec():
            self.place += ", from NVDEC's frames"
        return not self._stops_short

    def _plan(self, segment: Segment, encoders: SideBySide) -> bool:
        """Its encoder starts on the first frame that is to be written, and follows. Returns whether there is one."""
        paints: _Paints = {time: Future() for time in segment.times}
        started = False
        try:
            for time, promised in paints.items():
                promised.set_result(paint := self._paint_at(time))
                if paint and not started:
                    encoders.add(self._with_paints(segment.decode(encoders.is_idle), paints), len(paints))
                    started = True
        finally:
            for promised in paints.values():
                promised.cancel()  # or after a failure, the encoder would wait for ever
        return started

    def _with_paints(
        self, decoded: Generator[Frame, None, None], paints: _Paints
    ) -> Generator[tuple[Frame, Paint], None, None]:
        with closing(self.stopwatch.decoding(decoded)) as frames:
            for frame in frames:
                if paint := paints[frame.time].result():
                    encoding_from = perf_counter()
                    yield frame, paint
                    self.stopwatch.add("encode", encoding_from)

    def _paint_at(self, time: float) -> Paint | None:
        began = perf_counter() - self._follower.waited
        marks = self._follower.marks_at(time)
        self.stopwatch.add("plan", began + self._follower.waited)
        if marks is None:
            return None
        self._painter.check_letters(marks)
        return partial(self._paint, marks)

    def _paint(self, marks: Marks, canvas: Canvas) -> None:
        began = perf_counter()
        self._painter.paint(canvas, marks)
        self.stopwatch.add("draw", began)
        with self._counting:
            self.frames_written += 1

    def _warn(self) -> None:
        if self._hider and self._hider.longest_guess:
            warn(
                f"Detected frames are up to {self._hider.longest_guess:.2g} s apart, too far to know where objects go "
                f"between them. So {Path(self.path).name} hides more than the objects, and may still show one that "
                "came and went unseen. Detect every frame, or raise --fps."
            )
