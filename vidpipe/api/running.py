"""`vidpipe.detect`, `vidpipe.Stream` and `vidpipe.read`"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from vidpipe.api.detector import Detector, PathLike, borrow
from vidpipe.api.guards import runtime_warnings
from vidpipe.api.pixels import budget_of, offer_pixels, reading_fewer_parts
from vidpipe.api.results import Results
from vidpipe.detection.model import LoadedModel
from vidpipe.devices.device import Device
from vidpipe.errors import SettingsError
from vidpipe.records import Event, FrameResult, Pixels
from vidpipe.run.detecting import Detection
from vidpipe.run.queueing import ResultQueue
from vidpipe.run.reloading import Reloader
from vidpipe.run.report import Report
from vidpipe.run.run import Run
from vidpipe.settings.declaring import Command
from vidpipe.settings.fields import DECLARED, Settings, load_settings
from vidpipe.settings.keywords import ReadKeywords, RunKeywords
from vidpipe.settings.watching import SettingsWatcher
from vidpipe.sources.arrays import ArraySource
from vidpipe.sources.opening import Input, are_live, distinct, input_of, inspect, names_from
from vidpipe.system.log import logger, warn

Frames = Iterable[Pixels] | Iterable[tuple[float, Pixels]]
_RESULTS_AHEAD = 256  # that a run on files may have ready
_FRAMES_AHEAD = 4  # where results hold their pixels


def detect(
    source: PathLike | int | Iterable[PathLike | int] | Frames,
    *,
    model: PathLike | Detector | None = None,
    config: PathLike | None = None,
    pixels: bool | int | str = False,
    **settings: Unpack[RunKeywords],
) -> Results:
    """Finds objects in a video, image, folder of images or camera, in several, or in your own frames.

    Frames are any iterable of uint8 RGB arrays, which count as 25 a second, or of (seconds, array). It is read in a
    thread of its own, a few frames ahead. Keyword arguments are the keys of pipeline.yaml, and `config` names such a
    file. Only the outputs that they ask for are written.

    Pass `pixels=True` if you will read most results' `image` or `device_image`. Frames are then kept where they were
    decoded, in up to 2 GB of the host or a third of a GPU (8 GB at most); or give a budget, such as "500MB".

    Wrong settings and unreadable files raise at the call. Damage inside a file, a camera's outage and any step down
    from the fast path give a RuntimeWarning.
    """
    is_one = isinstance(source, str | int | os.PathLike) or (isinstance(source, np.ndarray) and source.ndim == 3)
    each: Any = [source] if is_one else source
    items = iter(each)
    if (first := next(items, None)) is None:
        raise SettingsError("No source was given. Pass the path of a video, or some frames.")
    items = chain([first], items)
    with runtime_warnings():
        if not isinstance(first, str | int | os.PathLike):
            return _start(model, config, settings, frames=items)
        names = [str(one) if isinstance(one, int) else os.fspath(one) for one in items]
        return _start(model, config, settings, names=names, pixel_budget=budget_of(pixels))


class Stream:
    """A run that you feed from your own loop: `push` a frame, and get its result, with tracks and events.

    It takes the arguments of `detect`. Use it in a `with`, or `close` it, to finish its outputs.
    """

    def __init__(
        self,
        *,
        model: PathLike | Detector | None = None,
        config: PathLike | None = None,
        **settings: Unpack[RunKeywords],
    ) -> None:
        with runtime_warnings():
            self._results = _start(model, config, settings)
        self._source: ArraySource = self._results._run.producer.setup.sources[0]
        self._closed = False

    def push(self, image: Pixels, time: float | None = None) -> FrameResult | None:
        """The result of one uint8 RGB array, or None if the settings skip it. With no `time`, 25 are a second."""
        if self._closed:
            raise SettingsError("This Stream is closed. Make a new one.")
        self._results._begin()
        if self._source.put(image, time):
            return next(self._results)
        if self._source.ended and not self._source.is_past_end:  # the run has failed, and this raises its error
            next(self._results, None)
        return None

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        return self._results.counts

    @property
    def report(self) -> Report:
        return self._results.report

    def close(self) -> list[Event]:
        """Finishes the outputs. Returns the events that only the end made certain, which `counts` then includes."""
        self._closed = True
        self._source.stop()
        return list(self._results.events())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def read(results: PathLike, *, config: PathLike | None = None, **settings: Unpack[ReadKeywords]) -> Results:
    """Replays a .jsonl or .parquet file of results, or a batch's folder, with no model.

    Boxes are filtered, tracked and counted anew, as `vidpipe replay` does. Results that were stored with tracks keep
    them unless a setting asks for tracking. `image` works where the video is still in place.
    """
    from vidpipe.batch.clip_groups import joined_clips
    from vidpipe.run.replay import Replay, as_stored, single_file

    path = os.fspath(results)
    with runtime_warnings():
        if Path(path).is_dir():
            chosen = load_settings(settings, config, command=Command.REPLAY)
            clips = joined_clips(Path(path), chosen, logger.info)
        else:
            clips = single_file(path)
        chosen = load_settings(settings, config, as_stored(clips[0].stored, Command.REPLAY), command=Command.REPLAY)
        run = Run(lambda: Replay(clips, chosen, _paths(config), for_caller=True))
    return Results(run, ResultQueue(run, _RESULTS_AHEAD, holds_last=_counts(run)))


def _start(
    model: PathLike | Detector | None,
    config: PathLike | None,
    keywords: RunKeywords,
    *,
    names: Sequence[str] = (),
    frames: Iterator[Any] | None = None,
    pixel_budget: int | None = 0,
) -> Results:
    """A run on named sources, or else on frames; with neither, they will be pushed."""

    def load() -> tuple[Settings, tuple[Device, LoadedModel] | None]:
        if isinstance(model, Detector):
            return borrow(model, dict(keywords), config)
        return load_settings({"model": model, **keywords}, config, command=Command.RUN), None

    watcher = SettingsWatcher(os.fspath(config), lambda: load()[0]) if config is not None else None
    settings, loaded = load()
    reloader = Reloader(watcher, settings, names) if watcher else None
    if names:
        names = names_from(names, settings)
        live = are_live(names, settings)
        inputs = distinct([inspect(name, settings, live=live) for name in names])
    else:
        inputs = [input_of(ArraySource(settings, frames))]
    if pixel_budget != 0:
        inputs = [reading_fewer_parts(one) for one in inputs]
    settings = _without_unusable(settings, inputs, keywords)
    if pixel_budget != 0 and (settings.processes or 1) > 1:
        raise SettingsError("pixels needs all cameras in one process. Leave out processes.")
    settings = replace(settings, processes=settings.processes or 1)  # a caller's results keep their pixels at hand
    run = Run(
        lambda: Detection.for_inputs(inputs, settings, loaded=loaded, also_read=_paths(config), reloader=reloader)
    )

    setup = run.producer.setup
    for stage, place in run.producer.placement.items():
        logger.info("%s: %s", stage, place)
    for source in setup.sources:
        source.keep_packets()  # for `image`
    keeper = offer_pixels(run.producer, pixel_budget)
    capacity = 1 if setup.live else _RESULTS_AHEAD if names and not keeper else _FRAMES_AHEAD
    can_wait = not (setup.live or setup.sources[0].lockstep)
    return Results(run, ResultQueue(run, capacity, holds_last=can_wait and _counts(run), keeper=keeper), model)


def _without_unusable(settings: Settings, inputs: Sequence[Input], keywords: RunKeywords) -> Settings:
    """A file that was written for a site's cameras may ask for outputs that these sources cannot have."""
    unusable: dict[str, str] = {}
    if not inputs[0].live:
        unusable |= dict.fromkeys(("roll", "max_disk", "reload", "processes"), "no source is live")
    if not any(own.lines or own.zones for own in (settings.for_source(one.name) for one in inputs)):
        unusable |= dict.fromkeys(("counts", "thumbnails"), "there is no line or zone")
    left_out: dict[str, Any] = {}
    for name, why in unusable.items():
        if getattr(settings, name) and keywords.get(name) is None:
            warn(f"The setting '{name}' is left out, because {why}.")
            left_out[name] = DECLARED[name].parsed_default
    return replace(settings, **left_out)


def _paths(config: PathLike | None) -> list[str]:
    return [] if config is None else [os.fspath(config)]


def _counts(run: Run[Any]) -> bool:
    return any(feed.analytics.settings.lines or feed.analytics.settings.zones for feed in run.producer.feeds)
