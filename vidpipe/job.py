"""One `vidpipe run`: checks everything, then runs the pipeline into its outputs."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from vidpipe import __version__
from vidpipe.assembly import Assembly
from vidpipe.config import Settings
from vidpipe.devices.host import require_opencv
from vidpipe.errors import OutputError, SourceError
from vidpipe.outputs.annotated import Annotated, FrameWriter
from vidpipe.outputs.jsonl import JsonLinesWriter, ReaderLeft
from vidpipe.outputs.mp4 import Encoding, Mp4Writer, Soundtrack
from vidpipe.outputs.paths import STDOUT, Target, check_writable, meta_path, plan_targets, write_json
from vidpipe.outputs.stills import StillWriter
from vidpipe.outputs.viewer import LatestFrame
from vidpipe.outputs.window import Window, WindowUnavailable
from vidpipe.pipeline.accounts import Ledger, name_bottleneck
from vidpipe.pipeline.runner import Pipeline
from vidpipe.records import FrameResult
from vidpipe.sources.images import ImageSet
from vidpipe.sources.opening import AnySource, Media, inspect
from vidpipe.sources.probe import VideoInfo, open_container
from vidpipe.sources.timeline import Selection

REPORT_VERSION = META_VERSION = 1
_TICK = 0.1


def _annotated_kind(media: Media) -> str:
    return "mp4" if isinstance(media, VideoInfo) else "image" if media.single else "images"


class Job:
    """Making a job does every check and loads the model. Nothing is written before `run`."""

    def __init__(
        self,
        names: Sequence[str],
        settings: Settings,
        warn: Callable[[str], None],
        also_read: Sequence[str] = (),
    ) -> None:
        self.settings = settings
        self.warnings: list[str] = []
        self.unreadable: dict[str, str] = {}
        self.videos: list[Annotated] = []
        self.interrupted = False  # set it, from anywhere, to stop the run
        self._tell = warn
        self._window: Window | None = None

        found = self._probe(names)
        self.targets = plan_targets(settings.output, [(name, _annotated_kind(media)) for name, media in found])
        paths = [target.path for target in self.targets]
        paths += [meta_path(one.path) for one in self.targets if one.kind == "jsonl" and one.path != STDOUT]
        images = [path for _, media in found if isinstance(media, ImageSet) for path in media.paths]
        check_writable(
            [*paths, *filter(None, [settings.report])],
            [*names, *images, *also_read, *filter(None, [settings.model, settings.labels])],
            [target.path for target in self.targets if target.kind == "images"],
        )
        if settings.show:
            require_opencv("The window")

        with ExitStack() as stack:
            if settings.show:
                try:
                    self._window = stack.enter_context(closing(Window()))
                except WindowUnavailable as reason:
                    raise OutputError(f"Cannot open a window: {reason}. Leave out --show.") from None
            self.assembly = stack.enter_context(closing(Assembly(found, settings, self._warn)))
            self.close = stack.pop_all().close

    def _warn(self, message: str) -> None:
        self.warnings.append(message)
        self._tell(message)

    def _probe(self, names: Sequence[str]) -> list[tuple[str, Media]]:
        """A bad file is left out, unless no other is left."""
        found = []
        for name in names:
            try:
                found.append((name, inspect(name)))
            except SourceError as error:
                self.unreadable[name] = str(error)
        messages = list(self.unreadable.values())
        for message in messages if found else messages[:-1]:
            self._warn(message)
        if not found:
            raise SourceError(messages[-1])
        return found

    def run(self, tick: Callable[[], None] = lambda: None, viewer: LatestFrame | None = None) -> None:
        """Calls `tick` ten times a second. However it ends, the outputs are closed and valid."""
        sources = self.assembly.sources
        routes: list[list[Callable[[list[FrameResult]], None]]] = [[] for _ in sources]

        def deliver(index: int, results: list[FrameResult]) -> None:
            for write in routes[index]:
                write(results)

        with ExitStack() as stack:
            for target in self.targets:
                output = stack.enter_context(closing(self._open(target)))
                for index in target.sources:
                    routes[index].append(output.write)
            if self._window:
                viewer = stack.enter_context(closing(LatestFrame(self._window.show)))
            self.pipeline = Pipeline(sources, self.assembly.model, [deliver], viewer)
            self._detect(tick)
            for video in self.videos:
                video.end()
            for video in self.videos:
                while not self.interrupted and not video.wait(_TICK):
                    tick()
            if (self._window and self._window.crashed) or (viewer and viewer.error):
                self._warn("The window stopped working. Detection went on without it.")
        if self.settings.report:
            write_json(self.settings.report, self.report())

    def _detect(self, tick: Callable[[], None]) -> None:
        self.pipeline.start()
        try:
            while not self.pipeline.wait(_TICK):
                self.interrupted |= bool(self._window and self._window.closed_by_user)
                if self.interrupted:
                    break
                tick()
        finally:
            self.pipeline.stop()
            try:
                self.pipeline.join()
            except ReaderLeft:
                self.interrupted = True

    def _open(self, target: Target) -> JsonLinesWriter | Annotated:
        sources = [self.assembly.sources[index] for index in target.sources]
        labels = self.assembly.model.identity.labels
        if target.kind == "jsonl":
            if target.path != STDOUT:
                write_json(meta_path(target.path), self._meta(sources))
            return JsonLinesWriter(target.path, labels)
        settings, (source,) = self.settings, sources
        info, selection = source.info, Selection(settings.start, settings.end)
        open_writer: Callable[[], FrameWriter]
        if isinstance(info, ImageSet) and target.kind != "mp4":
            inside = [str(Path(target.path, Path(path).name)) for path in info.paths]
            open_writer = partial(StillWriter, [target.path] if target.kind == "image" else inside)
            selection = replace(selection, fps=settings.fps, every=settings.every)  # stills share no boxes
        else:
            sound = None
            if isinstance(info, VideoInfo):
                first_time = float((info.first_pts or 0) * info.time_base)
                sound = Soundtrack(partial(open_container, info.path), first_time, settings.end is None)
            encoding = Encoding(info.layout.shown, info.rate, settings.video_crf, settings.video_preset)
            open_writer = partial(Mp4Writer, target.path, encoding, sound)
        self.videos.append(Annotated(target.path, labels, source.replay(selection), open_writer))
        return self.videos[-1]

    def _meta(self, sources: Sequence[AnySource]) -> dict[str, Any]:
        model = self.assembly.model.identity
        return {
            "version": META_VERSION,
            "vidpipe": __version__,
            "model": model.name,
            "sha256": model.sha256,
            "labels": model.labels,
            "settings": asdict(self.settings),
            "sources": [{"source": one.origin.name, "start_time": one.info.created} for one in sources],
        }

    def report(self) -> dict[str, Any]:
        pipeline, elapsed = self.pipeline, self.pipeline.elapsed
        detected, placement = pipeline.total.detected, {**self.assembly.placement, "output": "cpu"}
        stages = {
            name: {
                "place": placement[name],
                "threads": stage.working,
                "seconds": sum(stage.busy),
                "busy": stage.load(elapsed),
            }
            for name, stage in pipeline.stages.items()
        }
        sources = [
            {"source": source.origin.name, **asdict(ledger), "faults": source.faults}
            for source, ledger in zip(self.assembly.sources, pipeline.ledgers, strict=True)
        ]
        sources += [{"source": name, **asdict(Ledger()), "faults": [why]} for name, why in self.unreadable.items()]
        return {
            "version": REPORT_VERSION,
            "device": self.assembly.device.name,
            "model": self.assembly.model.identity.name,
            "fps": detected / elapsed,
            "seconds": elapsed,
            "bottleneck": name_bottleneck({name: stage.load(elapsed) for name, stage in pipeline.stages.items()}),
            "stages": stages,
            "sources": sources,
            "videos": [{"path": one.path, "frames": one.frames_written, "seconds": one.seconds} for one in self.videos],
            "warnings": self.warnings,
            "interrupted": self.interrupted,
        }
