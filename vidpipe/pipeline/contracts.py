"""What the pipeline needs from the parts that it joins."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, Protocol

from vidpipe.pipeline.messages import DecodedFrame, PendingFrame
from vidpipe.pipeline.timing import Stage
from vidpipe.records import Detections, Frame, FrameResult, Notice, Origin, Picture


class Gate(Protocol):
    """Whatever decides that a frame may have the boxes of the last one that was detected."""

    def is_unchanged(self, frame: Frame) -> bool:
        """If it is not, it is taken to be detected next."""

    def forget(self) -> None:
        """The next frame is to be detected. Safe from any thread."""


class Source(Protocol):
    @property
    def origin(self) -> Origin: ...

    @property
    def live(self) -> bool:
        """Whether it cannot wait. It is then a LiveSource."""

    @property
    def lockstep(self) -> bool:
        """Whether its next frame comes only after the last one's result, so that no batch would ever fill."""

    @property
    def keeps_pixels(self) -> bool:
        """Whether each result must carry its frame."""

    @property
    def decode_workers(self) -> int:
        """How many calls of `read` may be under way at once."""

    @property
    def first_workers(self) -> int | None:
        """How many of them are to read its first frames, if not all."""

    @property
    def idle_workers(self) -> int:
        """How many of them are waiting for another to finish reading."""

    @property
    def shares_thread(self) -> bool:
        """Whether its workers share a thread. Each then yields None to let the others run, and never blocks."""

    @property
    def new_gate(self) -> Callable[[], Gate] | None:
        """Makes a gate for one worker. None if every frame is to be detected."""

    def read(self) -> Generator[Any, None, None]:
        """One worker's part of the Frames and Gaps. Between them, the workers give each sequence number once."""


class LiveSource(Source, Protocol):
    """A source whose one worker also yields Notices, and None when it has nothing. Its frames have no sequence yet."""

    @property
    def max_age(self) -> float: ...

    @property
    def due(self) -> bool:
        """Whether it has something to decode."""

    def call_on_change(self, call: Callable[[], None]) -> None:
        """Whenever there may be more to read, from any thread."""


class Model(Protocol):
    @property
    def frames_per_batch(self) -> int: ...

    @property
    def resize_threads(self) -> int: ...

    @property
    def detect_threads(self) -> int: ...

    def resize(self, picture: Picture) -> Any:
        """Returns the model's input. The picture is not read again."""

    def detect(self, inputs: Sequence[Any]) -> Any: ...

    def discard(self, unused: Any) -> None:
        """Takes back an input that will not be detected."""

    def join(self, raws: Sequence[Any]) -> Any:
        """What several calls of `detect` returned, as if from one."""

    def finish(self, inputs: Sequence[Any], raw: Any) -> list[tuple[Detections, Detections]]:
        """The strong and the weak boxes of each input, in pixels."""


class Cropper(Protocol):
    """A second model, which looks at boxes once they are in order. It keeps the frames that it may need until then."""

    def begin(self, source: int, name: str) -> None:
        """Called before the first frame of each source, also of one that takes another's place."""

    def offer(self, source: int, frame: Frame) -> None:
        """Gets each frame that goes to the model, in any order and from any thread."""

    def withdraw(self, source: int, number: int) -> None:
        """A frame that was offered will get no result."""

    def must_wait(self, lead: int) -> bool:
        """Whether a decoder must, that is so many frames ahead of the output."""

    def describe(self, runs: Sequence[tuple[int, list[FrameResult]]]) -> None:
        """Adds to the `data` of these sources' next results."""


class Viewer(Protocol):
    """Whatever shows pictures while the run goes on. Neither call may block."""

    def claim(self, source: int) -> bool:
        """Whether the viewer wants a picture of that source. After a yes it says no until it wants another."""

    def offer(self, source: int, picture: Picture, result: FrameResult) -> None: ...


class Sink(Protocol):
    """Where results go. The output thread makes every call, in order within each source."""

    def deliver(self, source: int, results: list[FrameResult]) -> None: ...

    def notice(self, source: int, notice: Notice) -> None: ...

    def flush(self) -> None:
        """Called whenever it has had all that is ready. Only then do those results count as detected."""


class FrontEnd(Protocol):
    """The stages before the model."""

    stages: dict[str, Stage]

    def take(self) -> list[PendingFrame]:
        """The model's next batch, or an empty list at the end."""

    def detected(self) -> None:
        """Tells it that the model has done with a batch that `take` gave."""

    def output_at_work(self, is_at_work: bool) -> None:
        """Tells it that the output thread begins a round, or has ended one."""

    def is_exhausted(self, source: int) -> bool:
        """Whether that source has given its last frame."""

    def abort(self) -> None: ...

    def leftovers(self) -> Sequence[DecodedFrame | PendingFrame]:
        """Takes out the frames that an abort left in its queues."""
