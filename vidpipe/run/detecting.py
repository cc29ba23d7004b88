"""The producer that runs a model: the one place where a pipeline is built."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any

from vidpipe.detection.model import LoadedModel
from vidpipe.devices.device import Device
from vidpipe.devices.selection import select_device
from vidpipe.errors import SettingsError, SourceError
from vidpipe.outputs.keeping.receipts import job_of
from vidpipe.outputs.paths import OBJECT_KINDS, Target, plan_targets
from vidpipe.pipeline.contracts import Viewer
from vidpipe.pipeline.runner import Pipeline
from vidpipe.pipeline.threaded import BasePipeline
from vidpipe.pipeline.timing import name_bottleneck, percentile
from vidpipe.records import Pixels
from vidpipe.run.cropping import Cropper
from vidpipe.run.feeds import Feed
from vidpipe.run.reloading import Reloader
from vidpipe.run.report import Measured, SourceReport, StageReport
from vidpipe.run.router import OutputRouter, check_outputs
from vidpipe.run.setup import RunSetup
from vidpipe.run.shards.camera import as_remote
from vidpipe.run.shards.pipeline import ShardedPipeline
from vidpipe.run.shards.planning import shards_for
from vidpipe.run.viewing import Viewing
from vidpipe.settings.fields import Settings
from vidpipe.settings.urls import shown
from vidpipe.settings.watching import SettingsWatcher
from vidpipe.sources.opening import Input, address_of, are_live, distinct, inspect, names_from
from vidpipe.system.host import MemoryTrimmer
from vidpipe.system.log import warn
from vidpipe.system.words import number_of

_ALERT_FOLDER = "alerts"


def _plan_outputs(
    settings: Settings, kinds: Sequence[tuple[str, str]], *, defaults: bool, only_watched: bool
) -> list[Target]:
    targets = plan_targets(settings, kinds, defaults=defaults)
    if only_watched and not settings.output:
        return [target for target in targets if target.kind in ("events", "counts", *OBJECT_KINDS.values())]
    return targets


class Detection:
    """Sources, a model and the pipeline between them. As made here it gives boxes only, as the model gave them.

    `for_inputs` adds the analytics, outputs and viewers that the settings ask for.
    """

    def __init__(
        self,
        setup: RunSetup,
        viewer: Viewer | None = None,
        *,
        settings_of: Callable[[str], Settings] | None = None,
        shards: int = 1,
    ) -> None:
        """`settings_of` gives a source's settings by its name, where the setup's do not."""
        self.setup = setup
        self.settings = setup.settings
        self.live = setup.live
        self.shards = shards
        self.pipeline: BasePipeline
        if shards > 1:
            self.pipeline = ShardedPipeline(setup, shards, viewer)
        else:
            self.pipeline = Pipeline(setup.sources, setup.model, viewer)
        self.cropper: Cropper | None = None
        if setup.crop_model:
            settings_of = settings_of or (lambda name: self.settings.for_source(name))  # a reload replaces them
            labels = setup.model.identity.labels
            self.cropper = Cropper(setup.crop_model, setup.device, labels, setup.shared, settings_of)
            self.own_pipeline.describe_boxes(self.cropper)
        self.feeds: list[Feed] = []
        self.targets: list[Target] = []
        self.files_read: list[str] = []
        self.viewing: Viewing | None = None
        self.reloader: Reloader | None = None
        self.plan_outputs = partial(_plan_outputs, defaults=False, only_watched=False)
        self.unreadable: dict[str, str] = {}  # why each was left out
        self._trimmer = MemoryTrimmer()

    @classmethod
    def for_inputs(
        cls,
        inputs: Sequence[Input],
        settings: Settings,
        *,
        loaded: tuple[Device, LoadedModel] | None = None,
        also_read: Sequence[str] = (),
        default_outputs: bool = False,
        only_watched: bool = False,
        show: Callable[[Pixels], None] | None = None,
        viewer: Viewer | None = None,
        reloader: Reloader | None = None,
    ) -> "Detection":
        """Does every check and loads the model, but writes nothing. `show` and `viewer` take a window's place.

        The default outputs of a run that is `only_watched` are its events and counts, and no results.
        """
        if not inputs[0].live and (settings.roll or settings.max_disk):
            raise SettingsError("roll and max_disk are for live sources. Leave them out, or pass --realtime.")
        if settings.reload and not inputs[0].live:
            raise SettingsError("reload is for live sources. Leave it out, or pass --realtime.")
        if settings.reload and not reloader:
            raise SettingsError("reload needs a settings file to watch. Write pipeline.yaml, or name one as config.")
        each = [settings.for_source(one.name) for one in inputs]
        kinds = [(one.name, "live" if one.live else one.kind) for one in inputs]
        plan_outputs = partial(_plan_outputs, defaults=default_outputs, only_watched=only_watched)
        targets = plan_outputs(settings, kinds)
        read = [*(path for one in inputs for path in one.paths), *also_read]
        check_outputs(targets, settings, each, read)
        device = loaded[0] if loaded else select_device(settings.device)
        shards = shards_for(inputs, settings, device, targets)
        opened_here = [as_remote(one) for one in inputs] if shards > 1 else inputs
        with ExitStack() as stack:
            viewing = stack.enter_context(closing(Viewing(settings, each, show)))
            setup = stack.enter_context(closing(RunSetup(opened_here, settings, loaded, device=device)))
            for index in {index for target in targets if target.kind == "mp4" for index in target.sources}:
                setup.sources[index].hurry_first_parts()
            made = cls(setup, viewer or viewing.latest_frames, shards=shards)
            for one, analytics, source in zip(inputs, setup.analytics(), setup.sources, strict=True):
                made.feeds.append(Feed(analytics, source, source.facts, job=None if one.live else job_of(one.paths)))
            made.files_read = read
            made.targets = targets
            made.viewing = viewing
            made.plan_outputs = plan_outputs
            made.reloader = reloader if settings.reload else None
            stack.pop_all()
        return made

    @classmethod
    def for_command(
        cls, names: Sequence[str], settings: Settings, also_read: Sequence[str], watcher: SettingsWatcher | None = None
    ) -> "Detection":
        """As `vidpipe run` does it: bad files are left out, and with nothing asked for, there are default outputs."""
        inputs, unreadable = [], {}
        reloader = Reloader(watcher, settings, names) if watcher else None
        names = names_from(names, settings)
        live = are_live(names, settings)
        for name in names:
            try:
                inputs.append(inspect(name, settings, live=live))
            except SourceError as error:
                unreadable[shown(name)] = str(error)
        messages = list(unreadable.values())
        for message in messages if inputs else messages[:-1]:
            warn(message)
        if not inputs:
            raise SourceError(messages[-1])

        asked = (
            settings.output or settings.web or settings.events or settings.counts or settings.webhook or settings.mqtt
        )
        window = settings.show or (settings.show is None and not asked and any(one.kind == "webcam" for one in inputs))
        only_watched = inputs[0].live and (window or settings.web) and not (settings.roll or settings.max_disk)
        settings = replace(settings, alert_folder=settings.alert_folder or _ALERT_FOLDER)
        made = cls.for_inputs(
            distinct(inputs),
            replace(settings, show=True) if window else settings,
            also_read=[*also_read, *(address_of(name, settings) for name in names if shown(name) in unreadable)],
            default_outputs=True,
            only_watched=bool(only_watched),
            reloader=reloader,
        )
        made.unreadable = unreadable
        return made

    @property
    def own_pipeline(self) -> Pipeline:
        """For what needs the frames in this process, and so has no shards."""
        assert isinstance(self.pipeline, Pipeline)
        return self.pipeline

    @property
    def placement(self) -> dict[str, str]:
        shared = {"cameras": f"shared among {self.shards} processes, each with the model"} if self.shards > 1 else {}
        return {**self.setup.placement, **shared}

    @property
    def model_facts(self) -> dict[str, Any]:
        crop_model = self.setup.crop_model
        return self.setup.model.identity.facts | ({"crop_model": crop_model.facts} if crop_model else {})

    def start(self, sink: OutputRouter) -> None:
        self._router = sink
        self.pipeline.start(sink)
        if self.viewing:
            self.viewing.start(self.pipeline, self.setup, sink)

    def wait(self, timeout: float | None) -> bool:
        return self.pipeline.wait(timeout)

    def tick(self) -> bool:
        if self.reloader:
            self.reloader.tick(self, self._router)
        self.setup.check_sources()
        if self.live:
            self._trimmer.tick()
        if self.viewing:
            self.viewing.tick()
        return not (self.viewing and self.viewing.closed_by_user)

    def stop(self) -> None:
        self.pipeline.stop()
        for source in self.setup.sources:
            source.stop()

    def join(self) -> None:
        self.pipeline.join()
        self.setup.check_sources()

    def conclude(self) -> None:
        if self.viewing and self.viewing.failed:
            warn("The window stopped working. Detection went on without it.")
        for source in self.setup.sources:
            if missed := source.undrawn:
                lacking = number_of(missed, "frame")
                warn(f"Encoding could not keep up with {source.origin.name}, so its video lacks {lacking} or more.")
            source.check()

    def measure(self) -> Measured:
        pipeline = self.pipeline
        places = {**self.setup.placement, "output": "cpu"}
        loads, total = pipeline.loads, pipeline.total
        stages = {
            name: StageReport(places[name], stage.working, sum(stage.busy), loads[name])
            for name, stage in pipeline.stages.items()
        }
        sources = [self._source_report(index) for index in range(len(self.setup.sources))]
        sources += [SourceReport(name, faults=[why]) for name, why in self.unreadable.items()]
        keeping_up = self.live and total.dropped <= 0.02 * total.received and max(loads.values()) < 0.9
        bottleneck = name_bottleneck(loads, keeping_up=keeping_up)
        return Measured(self.setup.device.name, places["model"], pipeline.elapsed, bottleneck, stages, sources)

    def close(self) -> None:
        with ExitStack() as stack:
            if self.viewing:
                stack.callback(self.viewing.close)
            if self.cropper:
                stack.callback(self.cropper.close)
            if isinstance(self.pipeline, ShardedPipeline):
                stack.callback(self.pipeline.close)
            self.setup.close()

    def _source_report(self, index: int) -> SourceReport:
        source, latency = self.setup.sources[index], self.pipeline.latencies[index]
        report = SourceReport.of(source.origin.name, self.pipeline.ledgers[index], faults=list(source.faults))
        if not source.live:
            return report
        delays = {"p50": percentile([latency.bins], 0.5), "p99": percentile([latency.bins], 0.99), "max": latency.most}
        return replace(report, outages=source.connection.outages, last_error=source.connection.reason, latency=delays)
