"""`vidpipe run`"""

import os
import signal
import sys
from contextlib import closing
from typing import Annotated

import typer

from vidpipe.cli import options
from vidpipe.cli.options import Text, option
from vidpipe.cli.terminal import say, warn


def run(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Video files, images, or folders of images.")
    ],
    output: Annotated[
        list[str] | None,
        option(
            "OUT",
            "A .jsonl, .mp4, .jpg or .png file, or - for JSON Lines on stdout. May be repeated.",
            "--output",
            "-o",
        ),
    ] = None,
    model: options.Model = None,
    device: options.Device = None,
    config: options.Config = None,
    score: Annotated[Text, option("S", "The lowest score that counts as a detection. Default: 0.5.", "--score")] = None,
    weak_score: Annotated[Text, option("S", "The lowest score kept as `weak`. Default: 0.1.")] = None,
    classes: Annotated[Text, option("A,B", "Keep only these labels.")] = None,
    show: Annotated[bool | None, typer.Option(help="Open a window. q closes it.", show_default=False)] = None,
    report: Annotated[Text, option("FILE.json", "Write placement, speed and the ledger.")] = None,
    every: Annotated[Text, option("N", "Detect every Nth frame.")] = None,
    fps: Annotated[Text, option("F", "Detect at most F frames per second of video.")] = None,
    keyframes: Annotated[bool | None, typer.Option(help="Detect keyframes only.", show_default=False)] = None,
    start: Annotated[Text, option("TIME", "Start here: seconds, or [h:]m:s.")] = None,
    end: Annotated[Text, option("TIME", "Stop before this time.")] = None,
    roi: options.Roi = None,
    tiles: options.Tiles = None,
    labels: options.Labels = None,
    input_size: options.InputSize = None,
    nms_iou: options.NmsIou = None,
    max_boxes: options.MaxBoxes = None,
    decoder: options.Decoder = None,
    decoders: options.Decoders = None,
    runtime: options.Runtime = None,
    precision: options.Precision = None,
    batch_size: options.BatchSize = None,
    video_crf: Annotated[Text, option("N", "Quality of the annotated video, from 1 (best) to 51.")] = None,
    video_preset: Annotated[Text, option("NAME", "The x264 preset. Default: veryfast.")] = None,
) -> None:
    """Find objects in videos and images.

    With no -o, writes <name>.detections.jsonl and <name>.annotated.mp4 in the current folder.
    """
    settings = options.settings_from(dict(locals()), "sources")
    from vidpipe.cli.summary import print_placement, print_summary, progress
    from vidpipe.job import Job

    file = options.config_file(config)
    with closing(Job(sources, settings, warn, [file] if file else [])) as job:
        print_placement(job, file)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(job, "interrupted", True))
        with progress(job) as tick:
            job.run(tick)
        if "-" in settings.output:  # if the reader has gone, the flush at exit would fail aloud
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        outcome = job.report()
        print_summary(job, outcome)
    if job.interrupted:
        say("Stopped early. The outputs are valid as far as they go.", "yellow")
        raise typer.Exit(130)
    raise typer.Exit(3 if any(source["faults"] for source in outcome["sources"]) else 0)
