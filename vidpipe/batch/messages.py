"""What a worker reports to its supervisor, the supervisor to the batch, and a helper to its worker."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from vidpipe.errors import VidpipeError

if TYPE_CHECKING:  # every helper imports this file, and should start quickly
    from vidpipe.batch.folder import Outcome


@dataclass(frozen=True)
class Placed:
    """Where one stage runs."""

    stage: str
    place: str


@dataclass(frozen=True)
class Warned:
    text: str


@dataclass(frozen=True)
class Finished:
    """The end of one file, good or bad."""

    outcome: "Outcome"
    detected: int = 0  # frames, without those that an earlier attempt stored


@dataclass(frozen=True)
class Timed:
    """How long a group of files took, and for how much of that each stage was busy."""

    seconds: float
    busy_seconds: dict[str, float]


Message = Placed | Warned | Finished | Timed  # those that reach the batch; the rest end at the supervisor


class Progress(NamedTuple):
    """A worker's heartbeat, about the files that it has in hand."""

    steps: int = 0  # anything at all that it has done
    frames: int = 0
    seconds: float = 0.0  # of video
    size: float = 0.0  # bytes of input


@dataclass(frozen=True)
class Idle:
    """The worker is ready for a group."""


@dataclass(frozen=True)
class Crashed:
    """The worker is gone, and a file may be to blame."""

    cause: str


@dataclass(frozen=True)
class Fatal:
    """An error that no other file would escape, such as a full disk."""

    error: VidpipeError


WorkerMessage = Message | Progress | Idle | Crashed | Fatal


class Yielded(NamedTuple):
    """One item of a helper's job."""

    item: Any


class JobEnded(NamedTuple):
    error: VidpipeError | None = None
