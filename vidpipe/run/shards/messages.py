"""What passes between the main process and a shard. A camera goes by its place among the shard's."""

from typing import Any, NamedTuple

from vidpipe.pipeline.ledger import Ledger
from vidpipe.records import Notice, Rows
from vidpipe.settings.fields import Settings
from vidpipe.sources.base import Connection
from vidpipe.sources.opening import Input


class Job(NamedTuple):
    """To a shard, first."""

    inputs: list[Input]
    settings: Settings
    fleet: int  # cameras in the whole run
    cores: int  # the shard's part of the machine's
    keep: list[float | None]  # for each camera, what to call `keep_packets` with, if at all
    detect_place: str  # of the main process's model, which the user has been told


class Taken(NamedTuple):
    """To a shard: the sink has had a round."""

    to_preview: list[int]  # cameras of which a viewer wants a picture
    effort: float  # see balancing.py


class Stop(NamedTuple):
    """To a shard: end the pipeline. It goes on answering calls."""


class Call(NamedTuple):
    """To a shard: a question about one camera's pixels."""

    number: int
    method: str  # of worker.Questions
    arguments: tuple[Any, ...]


class Answer(NamedTuple):
    """From a shard."""

    number: int  # of its call
    value: Any
    error: BaseException | None = None


# A result but for its rows: frame, time, size, lost, wall time, reused, arrival, whether a preview of it is kept, and
# the counts of its strong and its weak boxes. A plain tuple unpickles with no call into Python.
PackedResult = tuple[int, float, tuple[int, int], int, float | None, bool, float, bool, int, int]


class Round(NamedTuple):
    """From a shard: what its output thread had ready, in order within each camera."""

    runs: list[tuple[int, list[PackedResult] | Notice]]
    rows: Rows  # of all those results


class CameraState(NamedTuple):
    ledger: Ledger  # here `detected` counts the results that were sent
    connection: Connection
    needs_its_user: bool
    place: str
    faults: list[str]


class Progress(NamedTuple):
    """From a shard, ten times a second, and once more when its pipeline has ended."""

    cameras: list[CameraState]
    busy: dict[str, list[float]]  # by stage and thread
    inferred: int
    is_last: bool
