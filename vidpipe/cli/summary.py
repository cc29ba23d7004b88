"""What `vidpipe run` prints before, during and after its work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from vidpipe.cli.terminal import console, say, table, warn
from vidpipe.job import Job

_LEDGER = ("received", "detected", "skipped", "dropped", "damaged")


def print_placement(job: Job, config: str | None) -> None:
    lines = {"config": config, **job.assembly.placement}
    drawn = sorted({"video (x264)" if one.kind == "mp4" else "images" for one in job.targets if one.kind != "jsonl"})
    drawn += ["window"] if job.settings.show else []
    lines["draw"] = f"cpu, apart from detection: {' and '.join(drawn)}" if drawn else None
    for name, text in lines.items():
        if text:
            say(f"{name:<7} {text}")


@contextmanager
def progress(job: Job) -> Iterator[Callable[[], None]]:
    counts = [source.expected_frames for source in job.assembly.sources]
    total = None if None in counts else sum(filter(None, counts))
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.fields[fps]}"), TimeRemainingColumn())
    bar = Progress(
        TextColumn("{task.description:<7}"),
        *columns,
        console=console(),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        disable=not console().is_terminal,
    )
    detect = bar.add_task("detect", total=total, fps="")
    skipped_ahead = sum(round(job.settings.start * source.info.rate) for source in job.assembly.sources)
    encode = bar.add_task("encode", total=total and max(1, total - skipped_ahead), fps="", visible=False)

    def tick() -> None:
        pipeline = job.pipeline
        ledger = pipeline.total
        done = pipeline.inferred + ledger.skipped + ledger.damaged
        bar.update(detect, completed=done, fps=f"{pipeline.inferred / pipeline.elapsed:,.0f} fps")
        if job.videos:
            bar.update(encode, completed=sum(video.frames_written for video in job.videos), visible=True)
        bar.refresh()

    with bar:
        yield tick


def print_summary(job: Job, report: dict[str, Any]) -> None:
    detected = sum(source["detected"] for source in report["sources"])
    stages = [
        [name, stage["threads"], f"{stage['seconds'] * 1000 / max(detected, 1):.2f}", f"{stage['busy']:.0%}"]
        for name, stage in report["stages"].items()
        if stage["threads"]
    ]
    ledgers = [[*(source[column] for column in _LEDGER), source["source"]] for source in report["sources"]]
    console().print("", table(["stage", "threads", "ms/frame", "busy"], stages), sep="\n")
    console().print("", table([*_LEDGER, "source"], ledgers, left=(5,)), "", sep="\n")
    say(f"Detected {detected:,} frames in {report['seconds']:.2f} s: {report['fps']:,.1f} fps", "bold")
    if detected:
        say(report["bottleneck"], "bold")
    elif not job.interrupted:
        warn("No frame was detected. Check that --start and --end lie inside the video.")
    for video in report["videos"]:
        say(f"Encoded {video['frames']:,} frames in {video['seconds']:.2f} s, apart from detection")
    empty = [video["path"] for video in report["videos"] if not video["frames"]]
    if written := [one.path for one in job.targets if one.path not in empty and Path(one.path).exists()]:
        say(f"Wrote {', '.join(written)}")
    for source in job.assembly.sources:
        if source.faults:
            warn(f"{source.origin.name} is damaged: {'; '.join(source.faults)}. The count is a lower bound.")
