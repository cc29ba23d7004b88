"""What `vidpipe run` prints before, during and after its work."""

import glob
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, tzinfo
from typing import Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from vidpipe.analytics.clocks import zone_of
from vidpipe.cli.progress import follow_outputs
from vidpipe.cli.terminal import console, say, say_how_to_view, table
from vidpipe.outputs.paths import PICTURES, meta_path
from vidpipe.outputs.video.encoders import choose_encoder
from vidpipe.records import Event, FrameResult, iso_time
from vidpipe.run.detecting import Detection
from vidpipe.run.report import Report
from vidpipe.run.run import Run
from vidpipe.system.formats import FORMATS
from vidpipe.system.log import warn
from vidpipe.system.words import number_of

_LEDGER = ("received", "detected", "skipped", "dropped", "damaged")
_MOST_CLASSES = 12


def print_placement(detection: Detection, config: str | None) -> None:
    settings, viewing = detection.settings, detection.viewing
    lines = {"config": config, **detection.placement}
    pictures = [target for target in detection.targets if target.kind in PICTURES]
    drawn = sorted(
        {f"video ({choose_encoder(settings).place})" if target.kind == "mp4" else "images" for target in pictures}
    )
    if settings.show:
        drawn.append("window")
    if viewing and viewing.url:
        drawn.append("page")
    lines["draw"] = f"cpu, apart from detection: {' and '.join(drawn)}" if drawn else None
    if viewing and viewing.url:
        lines["page"] = f"{viewing.url}?token=..." if settings.web_token else viewing.url
    for name, text in lines.items():
        if text:
            say(f"{name:<7} {text}")


def bar(*, counted: bool = True) -> Progress:
    """A task's `fps` field is any text. Nothing is shown unless stderr is a terminal."""
    columns = (BarColumn(), *[MofNCompleteColumn()] * counted, TextColumn("{task.fields[fps]}"), TimeRemainingColumn())
    terminal = console().is_terminal
    name = TextColumn("{task.description:<7}")
    return Progress(
        name,
        *columns,
        console=console(),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not terminal,
    )


@contextmanager
def progress(run: Run[Detection]) -> Iterator[Callable[[], None]]:
    detection = run.producer
    sources, pipeline = detection.setup.sources, detection.pipeline
    counts = [source.expected_frames for source in sources]
    total = None if None in counts else sum(filter(None, counts))
    shown = bar()
    detect = shown.add_task("detect", total=total, fps="")
    show_outputs = follow_outputs(shown, run)

    def tick() -> None:
        assert detection.viewing
        ledger, status = pipeline.total, detection.viewing.status
        pace = f"{status['fps']:,.0f} fps"
        if detection.live:
            up = sum(one["state"] == "up" for one in status["sources"])
            pace += f", {up} of {len(sources)} up, {ledger.dropped:,} dropped"
        shown.update(detect, completed=pipeline.inferred + ledger.reused + ledger.skipped + ledger.damaged, fps=pace)
        show_outputs()

    with shown:
        yield tick


def print_news(run: Run[Any]) -> None:
    """Has the run print its alerts as they come, and its outages if they are happening now."""
    settings = run.producer.settings
    zone = zone_of(settings)

    def print_events(source: int, events: Sequence[Event]) -> None:
        for event in events:
            if event.kind == "alert":
                _print_alert(event, zone)
        if run.producer.live:
            _print_outages(events)

    def print_results(source: int, results: list[FrameResult]) -> None:
        for result in results:
            if result.events:
                print_events(source, result.events)

    run.on_events = print_events
    if settings.reload or any(feed.analytics.settings.alerts for feed in run.producer.feeds):
        run.on_results = print_results


def _print_alert(alert: Event, zone: tzinfo | None) -> None:
    when = f"{alert.time:.1f} s"
    if alert.wall_time is not None:
        when = datetime.fromtimestamp(alert.wall_time, UTC).astimezone(zone).isoformat(timespec="seconds")
    where = ""
    if "zone" in alert.details:
        where = f" in {alert.details['zone']}"
    elif "line" in alert.details:
        where = f" going {alert.direction} at {alert.details['line']}"
    say(f"{when} Alert '{alert.name}' on {alert.source}: {alert.label} #{alert.track_id}{where}.", "bold")


def _print_outages(events: Sequence[Event]) -> None:
    for event in events:
        if event.kind == "down":
            say(f"{iso_time(event.clock)} {event.name} is down: {event.details['reason']}.", "yellow")
        elif event.kind == "up":
            say(f"{iso_time(event.clock)} {event.name} is up.")


def print_findings(report: Report) -> None:
    """What was found: objects by class over all sources, and each source's counts by class."""
    _print_objects(report)
    if hidden := [source.hidden for source in report.sources if source.hidden is not None]:
        say(f"Blur hid {number_of(sum(hidden), 'object')}.\n")
    rows = []
    for source in report.sources:
        for one in source.counts or ():
            classes = ", ".join(f"{count:,} {label}" for label, count in Counter(one["classes"]).most_common())
            rows.append([one["kind"], one["name"], one["direction"], one["count"], classes, source.source])
    if rows:
        header = ["kind", "name", "direction", "count", "by class", "source"]
        console().print(table(header, rows, left=(0, 1, 2, 4, 5)), "", sep="\n")
    alerts = [[*one, source.source] for source in report.sources for one in (source.alerts or {}).items()]
    if alerts:
        console().print(table(["rule", "alerts", "source"], alerts, left=(0, 2)), "", sep="\n")


def _print_objects(report: Report) -> None:
    boxes, tracks, most = Counter[str](), Counter[str](), Counter[str]()
    for source in report.sources:
        for label, found in (source.objects or {}).items():
            boxes[label] += found["boxes"]
            most[label] = max(most[label], found["most"])
            if "tracks" in found:
                tracks[label] += found["tracks"]
    if not boxes:
        if report.detected:
            say("Found nothing. A lower --score or --tiles auto may find more.\n")
        return
    header = ["found", *(["tracks"] if tracks else []), "boxes", "most at once"]
    rows = [
        [label, *([f"{tracks[label]:,}"] if tracks else []), f"{count:,}", most[label]]
        for label, count in boxes.most_common(_MOST_CLASSES)
    ]
    console().print(table(header, rows))
    if len(boxes) > _MOST_CLASSES:
        say(f"and {len(boxes) - _MOST_CLASSES} rarer classes; --report lists them all")
    say("")


def print_written(run: Run[Any]) -> None:
    empty = [video.path for video in run.report.videos if not video.frames]
    if written := [path for path in (run.router.written if run.router else ()) if path not in empty]:
        say(f"Wrote {', '.join(written)}")


def print_how_to_view(run: Run[Any]) -> None:
    """Names the first results that can be played, and of rolled ones the newest. Events have no meta file."""
    playable = tuple(suffix for one in FORMATS.values() if one.replayable for suffix in one.suffixes)
    for written in run.router.written if run.router and run.report.detected else ():
        rolled = "*".join(map(glob.escape, written.rsplit("*", 1)))
        path = written if os.path.exists(written) else max(glob.glob(rolled), default="")
        if path.lower().endswith(playable) and os.path.exists(meta_path(path)):
            say_how_to_view(path)
            return


def print_ending(report: Report) -> None:
    """The annotated outputs, the whole command's time, and what held it back."""
    for video in report.videos:
        how = video.place and f", with {video.place}"
        say(f"Encoded {number_of(video.frames, 'frame')} in {video.seconds:.2f} s{how}")
    if phases := report.phases:
        parts = f"{phases.start_up:.1f} to start, {phases.results:.1f} for results, {phases.finishing:.1f} after them"
        say(f"The whole command took {phases.whole:.1f} s: {parts}")
    if report.detected:
        say(report.bottleneck, "bold")


def print_summary(run: Run[Detection]) -> None:
    report = run.report
    stages = [
        [name, stage.threads, f"{stage.seconds * 1000 / max(report.detected, 1):.2f}", f"{stage.busy:.0%}"]
        for name, stage in report.stages.items()
        if stage.threads
    ]
    ledgers = [[*(getattr(source, column) for column in _LEDGER), source.source] for source in report.sources]
    console().print("", table(["stage", "threads", "ms/frame", "busy"], stages), sep="\n")
    console().print("", table([*_LEDGER, "source"], ledgers, left=(5,)), "", sep="\n")
    print_findings(report)
    say(f"Detected {number_of(report.detected, 'frame')} in {report.seconds:.2f} s: {report.fps:,.1f} fps", "bold")
    if report.detected and any(source.new_gate for source in run.producer.setup.sources):
        ran = report.detected - report.reused
        say(f"The model ran on {ran:,} of them ({ran / report.detected:.1%}); {report.reused:,} unchanged reused boxes")
    if not (report.detected or run.interrupted or run.producer.live):
        warn("No frame was detected. Check that --start and --end lie inside the video.")
    if slowest := max((source.latency["p99"] or 0 for source in report.sources if source.latency), default=0):
        say(f"From packet to result, on the slowest source: {slowest * 1000:,.0f} ms at p99")
    print_ending(report)
    print_written(run)
    for source in run.producer.setup.sources:
        if source.faults:
            warn(f"{source.origin.name} is damaged: {'; '.join(source.faults)}. The count is a lower bound.")
    print_how_to_view(run)
