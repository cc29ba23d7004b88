"""`--reload`: applies a changed settings file to a live run. A camera that it does not concern never notices."""

import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from vidpipe.analytics.source import SourceAnalytics
from vidpipe.errors import SettingsError, VidpipeError
from vidpipe.outputs.alerts.rules import check_classes
from vidpipe.outputs.paths import Target
from vidpipe.pipeline.channel import Stopped
from vidpipe.records import Frame, NoPixels, Origin
from vidpipe.run.feeds import Feed
from vidpipe.run.router import OutputRouter, check_outputs
from vidpipe.run.setup import RunSetup
from vidpipe.settings.fields import DECLARED, Settings
from vidpipe.settings.watching import SettingsWatcher
from vidpipe.sources.base import Connection, Source
from vidpipe.sources.live.inputs import STDIN, is_live
from vidpipe.sources.opening import address_of, distinct, inspect, names_from
from vidpipe.sources.timeline import Selection
from vidpipe.system.log import logger, warn

if TYPE_CHECKING:
    from vidpipe.run.detecting import Detection

_OWN = tuple(name for name, setting in DECLARED.items() if setting.per_source)
_RELOADED = ("sources", *_OWN)
_AFTER_THE_MODEL = ("score", "classes", "ignore", "lines", "zones", "alerts")  # so a camera need not connect anew
_LAST_PICTURES = 30.0  # seconds for which a camera that has left keeps its packets, for snapshots that still wait


class RemovedSource(Source):
    """What keeps the place of a camera that was taken out, with its name and none of its memory."""

    live = True

    def __init__(self, camera: Source) -> None:
        self.origin = Origin(camera.origin.name, NoPixels(f"{camera.origin.name} was removed."))
        self.place = camera.place
        self.faults = list(camera.faults)
        self._outages = camera.connection.outages

    @property
    def connection(self) -> Connection:
        return Connection("removed", "", self._outages)

    def read(self) -> Generator[Any, None, None]:
        yield from ()

    def replay(self, selection: Selection) -> Generator[Frame, None, None]:
        yield from ()

    def close(self) -> None:
        pass


class _Plan(NamedTuple):
    """A change that has passed every check. Cameras go by their index, which stays a name's own for the whole run."""

    settings: Settings
    leaving: list[int]
    reshaped: dict[int, Settings]  # of those that stay
    coming: dict[int, Feed]  # with a source that has not been started; one that connects anew also leaves
    targets: list[Target]


def _connection_of(name: str, settings: Settings) -> tuple[Any, ...]:
    """All that a camera is opened with."""
    entry, own = settings.entry_for(name), settings.for_source(name)
    login = (entry.user, entry.password) if entry else None
    gate = own.ignore if own.motion else None
    return address_of(name, settings), login, gate, *(getattr(own, key) for key in _OWN if key not in _AFTER_THE_MODEL)


class Reloader:
    """Keeps a `Detection` in step with its file. `loaded` is what that gave at first, and `names` are the sources that
    the user named, if any.

    It works in the thread that ticks the run, which is also the one that reads the lists that it changes.
    """

    def __init__(self, watcher: SettingsWatcher, loaded: Settings, names: Sequence[str]) -> None:
        self.say: Callable[[str], None] = logger.info
        self._watcher = watcher
        self._at_start = loaded
        self._names = names
        self._left: deque[tuple[float, Source]] = deque()  # with the time at which each did

    def tick(self, detection: "Detection", router: OutputRouter) -> None:
        while self._left and time.monotonic() - self._left[0][0] >= _LAST_PICTURES:
            self._left.popleft()[1].forget_packets()
        if not self._watcher.has_changed():
            return
        file = self._watcher.file
        try:
            loaded = self._watcher.load()
            plan = self._plan(detection, loaded)
            router.reserve(plan.targets)
        except VidpipeError as error:
            warn(f"{file} was not reloaded, so the old settings stay: {error}")
            return
        if fixed := [key for key in DECLARED if key not in _RELOADED and _differ(key, loaded, self._at_start)]:
            warn(f"These changes to {file} need a restart, and are not in effect: {', '.join(fixed)}.")
        story = _story(detection.feeds, plan)
        with suppress(Stopped), detection.own_pipeline.changing_sources():
            leaving = [detection.setup.sources[index] for index in plan.leaving]
            _apply(plan, detection, router)
            self._left += [(time.monotonic(), source) for source in leaving]
            self.say(f"Reloaded {file}: {story}.")

    def _plan(self, detection: "Detection", loaded: Settings) -> _Plan:
        setup, before = detection.setup, detection.settings
        settings = replace(before, **{key: getattr(loaded, key) for key in _RELOADED})
        names = names_from(self._names, settings)
        if not is_live(address_of(names[0], settings), settings):
            raise SettingsError(f"{names[0]} is a file, and this run is of cameras. Give its address.")
        inputs = distinct([inspect(name, settings, live=True) for name in names])
        slots = [source.origin.name for source in setup.sources]
        running = {index for index, source in enumerate(setup.sources) if not isinstance(source, RemovedSource)}
        slots += [one.name for one in inputs if one.name not in slots]
        staying, reshaped, coming = set(), {}, {}
        for name, one in zip(names, inputs, strict=True):
            index, own = slots.index(one.name), settings.for_source(one.name)
            analytics = _checked_analytics(setup, one.name, own)
            if index in running and _connection_of(name, settings) == _connection_of(name, before):
                staying.add(index)
                if any(_differ(key, own, before.for_source(one.name)) for key in _AFTER_THE_MODEL):
                    reshaped[index] = own
            elif address_of(name, settings) == STDIN:
                raise SettingsError("stdin cannot be opened anew. Restart vidpipe to change how it is read.")
            else:
                source = one.open(one.name, own, setup.device, len(inputs))
                coming[index] = Feed(analytics, source, source.facts)
        targets = _only(detection.plan_outputs(settings, [(name, "live") for name in slots]), {*staying, *coming})
        each = [settings.for_source(one.name) for one in inputs]
        check_outputs(targets, settings, each, [self._watcher.file, *(path for one in inputs for path in one.paths)])
        return _Plan(settings, sorted(running - staying), reshaped, dict(sorted(coming.items())), targets)


def _checked_analytics(setup: RunSetup, name: str, own: Settings) -> SourceAnalytics:
    if own.floor < setup.shared.floor:
        raise SettingsError(
            f"The model was loaded to give no box under {setup.shared.floor:g}. Raise the score of {name}, or "
            "restart with a lower weak_score."
        )
    check_classes(own, setup.model.identity.labels)
    return SourceAnalytics(name, own, setup.model.identity.labels, None, made_with=setup.shared)


def _story(before: Sequence[Feed], plan: _Plan) -> str:
    feeds = dict(enumerate(before)) | plan.coming
    changes = {
        "added": [index for index in plan.coming if index not in plan.leaving],
        "removed": [index for index in plan.leaving if index not in plan.coming],
        "reconnected": [index for index in plan.leaving if index in plan.coming],
        "changed": list(plan.reshaped),
    }
    names = {verb: ", ".join(feeds[index].analytics.name for index in some) for verb, some in changes.items()}
    return "; ".join(f"{verb} {some}" for verb, some in names.items() if some) or "no camera changed"


def _apply(plan: _Plan, detection: "Detection", router: OutputRouter) -> None:
    pipeline, sources = detection.own_pipeline, detection.setup.sources
    for index in plan.leaving:
        sources[index].stop()
    for index in plan.leaving:
        stand_in = RemovedSource(sources[index])
        pipeline.take_source(index, stand_in)
        sources[index] = stand_in
        router.take_feed(index, returns=index in plan.coming)
    for index, own in plan.reshaped.items():
        router.reshape(index, own)
    for index, feed in plan.coming.items():
        router.put_feed(index, feed)
    router.retarget(plan.targets)
    detection.settings = plan.settings
    detection.targets = plan.targets
    for index in (*plan.reshaped, *plan.coming):
        if detection.viewing and detection.viewing.latest_frames:
            detection.viewing.latest_frames.put(index, detection.feeds[index].analytics.settings)
    for index, feed in plan.coming.items():
        assert feed.source
        pipeline.put_source(index, feed.source)
        sources[index : index + 1] = [feed.source]


def _differ(key: str, one: Settings, other: Settings) -> bool:
    return bool(getattr(one, key) != getattr(other, key))


def _only(targets: Sequence[Target], present: set[int]) -> list[Target]:
    """Without the sources that were removed, and their own outputs."""
    narrowed = [one._replace(sources=tuple(index for index in one.sources if index in present)) for one in targets]
    return [target for target in narrowed if target.sources]
