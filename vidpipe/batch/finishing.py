"""Turns a video's stored boxes into its results, events, counts and annotated copy."""

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from vidpipe.analytics.clocks import start_of
from vidpipe.analytics.source import SourceAnalytics
from vidpipe.batch.checkpoint import Checkpoint
from vidpipe.batch.folder import OutputFolder
from vidpipe.batch.helpers import explain
from vidpipe.batch.tasks import Task, WorkerConfig
from vidpipe.devices.device import CPU
from vidpipe.outputs.keeping.aside import is_contained
from vidpipe.outputs.keeping.receipts import stamp_of
from vidpipe.outputs.paths import Target, writing
from vidpipe.records import FrameResult
from vidpipe.run.feeds import Feed
from vidpipe.run.router import OutputRouter
from vidpipe.run.scouting import Scouting
from vidpipe.sources.file.source import FileSource
from vidpipe.sources.probe import VideoInfo
from vidpipe.system.files import publish
from vidpipe.system.log import muted, warn

Facts = dict[str, Any]
Steps = Iterator[Facts | None]  # None is no step, but a wait for more results


def finish(config: WorkerConfig, task: Task, info: VideoInfo, checkpoint: Checkpoint, model: Facts) -> Steps:
    """Yields facts for the file's outcome: none at most steps on the way, and the last once it is published."""
    own = task.settings
    folder = OutputFolder(config.folder)
    kinds = [own.format or "parquet"]
    if own.lines or own.zones:
        kinds += ["events", "counts"]
    if own.tracks:
        kinds.append("objects")
    if config.annotate:
        kinds.append("mp4")
    drafts = {kind: folder.scratch(task.key, f"{kind}-draft") for kind in kinds}
    warnings: list[str] = []
    try:
        with muted(warnings.append):
            try:
                yield from _write(config, task, info, checkpoint, model, drafts)
            except Exception as error:
                if not config.annotate or _is_disk_full(error):
                    raise
                drafts["mp4"].unlink(missing_ok=True)
                others = {kind: path for kind, path in drafts.items() if kind != "mp4"}
                yield from _write(config, task, info, checkpoint, model, others)  # if this fails, it was not the video
                yield {"faults": [f"its annotated video could not be made ({explain(error.__cause__ or error)})"]}
            stamps = _publish(folder, task, info, drafts)
    finally:
        for path in drafts.values():
            path.unlink(missing_ok=True)
    yield {"result": folder.name_of(task.key, kinds[0]), "outputs": stamps}
    if warnings:
        yield {"warnings": list(dict.fromkeys(warnings))}


def _is_disk_full(error: Exception) -> bool:
    return getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT)


def _write(
    config: WorkerConfig, task: Task, info: VideoInfo, checkpoint: Checkpoint, model: Facts, drafts: Mapping[str, Path]
) -> Steps:
    own, labels = task.settings, model["labels"]
    for path in drafts.values():
        path.unlink(missing_ok=True)  # a killed worker's
    source = FileSource(task.key, info, replace(own, decoder="cpu"), CPU)  # for drawing
    start = start_of(task.file.location, info.created, own)
    feed = Feed(SourceAnalytics(task.key, own, labels, start, made_with=config.settings), source)
    if own.link:
        scouting = Scouting([feed.analytics])
        yield from _deliver(checkpoint.read(source.origin, labels), scouting)
        scouting.end()
    targets = [Target(str(path), kind, (0,)) for kind, path in drafts.items()]
    with closing(OutputRouter([feed], targets, own, model)) as router:
        yield from _deliver(checkpoint.read(source.origin, labels), router)
        router.end()
        drawn = 0
        while not router.wait(0.2):
            if drawn != (drawn := router.videos[0].frames_written):
                yield {}
    yield source.facts | feed.analytics.report()


def _deliver(stored: Iterator[list[FrameResult]], sink: Scouting | OutputRouter) -> Steps:
    for results in stored:
        if results:
            sink.deliver(0, results)
        yield {} if results else None


def _publish(folder: OutputFolder, task: Task, info: VideoInfo, drafts: Mapping[str, Path]) -> dict[str, str]:
    """Only the outputs of this very video are replaced. Returns the stamps of the new ones."""
    earlier = task.earlier
    same_video = earlier and (earlier["size"], earlier.get("digest")) == (task.file.size, info.digest)
    stamps, kept = {}, []
    for kind, draft in drafts.items():
        name = folder.name_of(task.key, kind)
        final = folder.path / name
        with writing(final):
            in_the_way = os.path.lexists(final) and not same_video
            if in_the_way and not (final.is_file() and draft.exists() and is_contained(final, draft)):
                kept.append(folder.keep(name, earlier))
            if draft.exists():
                final.parent.mkdir(parents=True, exist_ok=True)
                publish(draft, final)
                stamps[name] = stamp_of(final.stat())
    if kept:
        why = "is another video than it was" if earlier else "had other files in the place of its outputs"
        warn(f"{task.key} {why}. What was there is kept as {', '.join(map(str, kept))}.")
    return stamps
