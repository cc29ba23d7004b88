"""What every kind of source answers for itself. The defaults suit a file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from vidpipe.records import Frame, Layout, Origin
from vidpipe.sources.motion import MotionGate
from vidpipe.sources.probe import VideoInfo
from vidpipe.sources.timeline import Selection

if TYPE_CHECKING:
    from vidpipe.sources.file.second_pass import SecondPass
    from vidpipe.sources.live.excerpts import Excerpt


class Connection(NamedTuple):
    """How a source is doing now."""

    state: str = "up"  # or "connecting", "down", "ended"
    reason: str = ""  # why it is down
    outages: int = 0


class Source(ABC):
    """Something that has been opened, and gives frames. pipeline/contracts.py explains what the pipeline reads."""

    origin: Origin
    place: str  # where and how it is decoded, for people
    faults: list[str]  # the damage that it has met

    live = False
    lockstep = False
    keeps_pixels = False
    gives_excerpts = False
    shares_thread = False
    decode_workers = 1
    first_workers: int | None = None
    new_gate: Callable[[], MotionGate] | None = None

    layout: Layout | None = None  # of its first frame, if that is known before reading
    rate = Fraction(25)  # frames a second, as far as it is known before reading
    video: VideoInfo | None = None  # the video file behind it
    image_paths: Sequence[str] = ()  # or the image file behind each frame

    @abstractmethod
    def read(self) -> Generator[Any, None, None]:
        """One decode worker's part of the frames."""

    @abstractmethod
    def replay(self, selection: Selection) -> Generator[Frame, None, None]:
        """The frames once more, for drawing."""

    @abstractmethod
    def close(self) -> None: ...

    def second_pass(self, selection: Selection) -> "SecondPass | None":
        """For a copy of its `video`: as `replay`, but in segments, and with the video's end."""
        return None

    def excerpt(self, start: float, moment: float, end: float) -> "Excerpt | None":
        """With `gives_excerpts`, its own packets of that time, if it still has them."""
        return None

    @property
    def idle_workers(self) -> int:
        return 0

    @property
    def seconds(self) -> float:
        """How much of its `video` has been read."""
        return 0.0

    @property
    def expected_frames(self) -> int | None:
        return None

    @property
    def facts(self) -> dict[str, Any]:
        """What the meta file records of it."""
        return {"start_time": None}

    @property
    def connection(self) -> Connection:
        return Connection()

    @property
    def needs_its_user(self) -> bool:
        """Whether it has never been up, and waiting will not help."""
        return False

    @property
    def undrawn(self) -> int:
        """Frames that were gone before drawing got to them."""
        return 0

    def read_fewer_parts(self) -> None:  # noqa: B027
        """Its frames will be kept until their turn, so each part that is read ahead costs memory."""

    def hurry_first_parts(self) -> None:  # noqa: B027
        """Encoders wait for their results, and parts that share a video engine each take longer."""

    # A source that never waits, and can be read again, has nothing to do in these.

    def check(self) -> None:  # noqa: B027
        """Raises what ended it early, once the results that it did give are safe."""

    def call_on_change(self, call: Callable[[], None]) -> None:  # noqa: B027
        """Whenever there may be more to read, from any thread."""

    def keep_packets(self, seconds: float = 0.0) -> None:  # noqa: B027
        """Lets `replay` and `origin.fetch` reach back a while, and that many seconds more."""

    def forget_packets(self) -> None:  # noqa: B027
        """After `stop`, lets go of what `keep_packets` has kept, although results still refer to it."""

    def stop(self) -> None:  # noqa: B027
        """Ends any wait for its next frame. Safe from any thread."""

    def join(self, timeout: float) -> None:  # noqa: B027
        """After `stop`, waits for its own threads."""
