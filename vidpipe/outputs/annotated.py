"""The annotated video. Its thread decodes the source again and follows the results at its own pace."""

import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from pathlib import Path
from time import perf_counter

import av
import numpy as np
from av.container import InputContainer

from vidpipe.devices.host import give_way
from vidpipe.errors import OutputError, brief
from vidpipe.outputs.drawing import draw
from vidpipe.outputs.mp4 import Encoding, Mp4Writer
from vidpipe.outputs.paths import writing
from vidpipe.outputs.spool import Spool
from vidpipe.records import Detections, Frame, FrameResult

_ENCODERS = threading.Semaphore(2)  # each has its own threads and frames, so many sources take turns


class AnnotatedVideo:
    """Every frame is written. One that was not detected shows the boxes of the last that was."""

    def __init__(
        self,
        path: str,
        encoding: Encoding,
        labels: Mapping[int, str],
        frames: Generator[Frame, None, None],
        open_source: Callable[[], InputContainer],
        first_time: float,
        whole: bool,
    ) -> None:
        self.path = path
        self.frames_written = 0
        self.seconds = 0.0  # spent decoding, drawing and encoding; not waiting for results
        self._encoding, self._labels, self._frames = encoding, labels, frames
        self._open_source, self._first_time, self._whole = open_source, first_time, whole
        with writing(path):
            self._spool = Spool(Path(path).parent)
        self._stopping = threading.Event()
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, name="vidpipe-draw-video", daemon=True)
        self._thread.start()

    def write(self, results: list[FrameResult]) -> None:
        with writing(self.path):
            self._spool.write(results)

    def end(self) -> None:
        """No more results will come."""
        self._spool.end()

    def wait(self, timeout: float) -> bool:
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def close(self) -> None:
        """Ends the video at the frame that it has reached, and raises what went wrong, if anything."""
        self._stopping.set()
        self._spool.end()
        self._thread.join()
        self._spool.close()
        error, self._error = self._error, None
        if isinstance(error, OSError | av.FFmpegError):
            raise OutputError(f"Cannot write {self.path}: {brief(error)}. Choose another place, or make room.")
        if error:
            raise error

    def _run(self) -> None:
        give_way()
        try:
            results = iter(self._spool)
            coming = next(results, None)
            if coming is None:
                return
            with _ENCODERS, closing(self._frames), self._open_source() as source:
                writer = Mp4Writer(self.path, self._encoding, source, self._first_time)
                began, found = perf_counter(), Detections(np.empty((0, 6)), self._labels)
                try:
                    for frame in self._frames:
                        waited_from = perf_counter()
                        while coming and coming[0] <= frame.number:
                            found, coming = Detections(coming[1], self._labels), next(results, None)
                        began += perf_counter() - waited_from
                        writer.write(draw(frame.picture.rgb(), found), frame.time)
                        self.frames_written += 1
                        if self._stopping.is_set():
                            break
                finally:
                    writer.close(all_sound=self._whole and not self._stopping.is_set())
                    self.seconds = perf_counter() - began
        except BaseException as error:
            self._error = error
