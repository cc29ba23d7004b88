"""`vidpipe batch`"""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidpipe.cli.options import Given, Text, option, parse_option, takes_settings
from vidpipe.cli.stopping import exit_if_stopped, stop_on_signals
from vidpipe.cli.terminal import say, say_how_to_view
from vidpipe.errors import SettingsError
from vidpipe.settings import values
from vidpipe.settings.declaring import Command
from vidpipe.system.log import warn
from vidpipe.system.words import number_of

if TYPE_CHECKING:
    from vidpipe.batch.messages import Progress
    from vidpipe.batch.running import Batch, WorkerPool
    from vidpipe.batch.tasks import WorkerConfig

_MOST_LISTED = 50


def _shard(text: object) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([0-9]+)/([0-9]+)", str(text).strip())) or not int(found[1]) <= int(found[2]) > 0:
        raise ValueError("Give I/N, with I from 0 to N - 1, or from 1 to N.")
    return int(found[1]) % int(found[2]), int(found[2])


def _span(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.2f} hours"
    return f"{seconds / 60:.1f} min" if seconds >= 90 else f"{seconds:.1f} s"


def _dry_run(batch: "Batch", device: str) -> None:
    from rich.filesize import decimal

    from vidpipe.batch.estimate import estimate
    from vidpipe.batch.local import devices_for

    batch.plan()
    size = sum(task.file.size for task in batch.tasks)
    say(f"files   {len(batch.tasks):,} to do ({decimal(size)}), of {len(batch.own_keys):,}")
    if batch.tasks:
        devices = devices_for(device)
        found = estimate(batch.tasks, batch.config.on(devices[0]))
        sampled = f", judged from {number_of(found.probed, 'file')}" if found.probed < len(batch.tasks) else ""
        unreadable = f"; {found.unreadable} of those probed cannot be read" if found.unreadable else ""
        say(f"video   {found.video_seconds / 3600:,.2f} hours ({found.video_seconds:,.0f} s){sampled}{unreadable}")
        trial = f"{found.fps:,.0f} fps on {devices[0]}, over the start of {number_of(found.tried, 'file')}"
        say(f"time    about {_span(found.seconds / len(devices))} on {', '.join(devices)}; the trial gave {trial}")
        say(f"disk    about {decimal(round(found.disk))}")


def _run(batch: "Batch", open_pool: "Callable[[WorkerConfig], WorkerPool]") -> None:
    from vidpipe.cli.summary import bar

    sums = Counter[str]()
    counted = 0
    with bar(counted=False) as shown:
        task = shown.add_task("batch", total=None, fps="")

        def tick(now: "Progress") -> None:
            nonlocal counted
            sums["all"] = sums["all"] or sum(one.file.size for one in batch.tasks)
            for one in batch.finished[counted:]:
                sums["size"] += one.outcome["size"]
                sums["seconds"] += one.outcome.get("seconds", 0)
                sums["detected"] += one.detected
                sums["failed"] += one.outcome["state"] == "failed"
            counted = len(batch.finished)
            hours = (sums["seconds"] + now.seconds) / 3600
            fps = (sums["detected"] + now.frames) / max(batch.elapsed, 1e-3)
            text = f"{counted:,}/{len(batch.tasks):,} files, {hours:,.2f} h, {fps:,.0f} fps, {sums['failed']:,} failed"
            shown.update(task, total=sums["all"], completed=sums["size"] + now.size, fps=text)

        batch.run(open_pool, say, tick)


def _index(batch: "Batch", config: str | None) -> None:
    """So that the first `vidpipe find` is as quick as later ones. It is left to that if anything must be tracked."""
    from vidpipe.cli.find import watcher_on
    from vidpipe.cli.summary import bar
    from vidpipe.library.cameras import Config
    from vidpipe.search.finding import index_batch

    outputs = [one["outputs"] for one in batch.outcomes.values() if "outputs" in one]
    if batch.finished and outputs and all(any(name.startswith("_objects/") for name in own) for own in outputs):
        with bar(counted=False) as shown:
            index_batch(batch.folder.path, Config.named(config, {}), watcher_on(shown), lambda: batch.interrupted)


def _sum_up(batch: "Batch") -> None:
    own = [batch.outcomes.get(key, {"state": "pending"}) for key in batch.own_keys]
    bad = [one for one in own if one["state"] in ("failed", "damaged")]
    for one in bad[:_MOST_LISTED]:
        faults = "; ".join(one["faults"])
        warn(faults if one["state"] == "failed" else f"{one['source']} is damaged: {faults}.")
    states = Counter(one["state"] for one in own)
    tally = ", ".join(
        f"{states[state]:,} {state}" for state in ("done", "damaged", "failed", "pending") if states[state]
    )
    length = _span(sum(one.get("seconds", 0) for one in own))
    say(f"{number_of(len(own), 'file')}, {length} of video: {tally or 'none in this shard'}", "bold")
    if frames := sum(one.detected for one in batch.finished):
        fps = frames / batch.elapsed
        say(f"Detected {number_of(frames, 'frame')} in {batch.elapsed:.2f} s: {fps:,.1f} fps; {batch.bottleneck}")
    advice = "; --retry-failed tries the bad ones again" if bad else ""
    say(f"Each file's state is in {batch.folder.path / '_manifest.json'}{advice}")
    if states["done"] or states["damaged"]:
        say_how_to_view(str(batch.folder.path))
    exit_if_stopped(batch.interrupted, "The same command goes on from here.")
    raise typer.Exit(3 if bad else 0)


@takes_settings(Command.BATCH)
def batch(
    given: Given,
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="INPUT", help="Folders, videos, quoted patterns, .txt lists, or s3:// addresses."),
    ],
    out: Annotated[Path, option("DIR", "Where the results go. The same command again resumes.", "--out")],
    device: Annotated[Text, option("auto|all|cpu|cuda:N", "all uses every GPU, one process each.", "--device")] = None,
    format: Annotated[Text, option("parquet|jsonl", "Default: parquet.", "--format")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Estimate time and disk, and write nothing.")] = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Try failed and damaged files again.")] = False,
    shard: Annotated[str, option("I/N", "Do only the Ith of N shares of the files.")] = "0/1",
    engine: Annotated[str, option("local|ray", "Default: local.")] = "local",
    address: Annotated[Text, option("HOST:PORT", "The Ray cluster. Default: a new one on this machine.")] = None,
    hang_timeout: Annotated[str, option("TIME", "A file with no progress for this long fails. Default: 2m.")] = "2m",
    annotate: Annotated[bool, typer.Option("--annotate", help="Also write annotated videos.")] = False,
) -> None:
    """Work through an archive, with one result file for each video. It can be killed and resumed at any moment."""
    every_gpu = (device or "").lower() == "all"
    settings = given.load(device="auto" if every_gpu else device, format=format)
    on_ray = parse_option("engine", engine, values.choice("local", "ray")) == "ray"
    if address and not on_ray:
        raise SettingsError("--address names a Ray cluster. Pass --engine ray too.")
    share = parse_option("shard", shard, _shard)
    timeout = parse_option("hang-timeout", hang_timeout, values.duration)
    from vidpipe.batch.cluster import RayPool
    from vidpipe.batch.local import LocalPool, devices_for
    from vidpipe.batch.running import Batch

    wanted = "all" if every_gpu else settings.device
    devices = [] if on_ray else devices_for(wanted)
    work = Batch(inputs, out, settings, annotate=annotate, timeout=timeout, shard=share, retry_failed=retry_failed)
    if given.file:
        say(f"config  {given.file}")
    say(f"model   {work.model}")
    if work.inputs.passed_over:
        say(f"passed  over {number_of(work.inputs.passed_over, 'file')} without the extension of a video")
    if dry_run:
        return _dry_run(work, wanted)
    stop_on_signals(work)
    _run(work, lambda config: RayPool(config, address) if on_ray else LocalPool(config, devices))
    if not work.interrupted and share[1] == 1:
        _index(work, given.file)
    _sum_up(work)
