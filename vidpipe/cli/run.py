"""`vidpipe run`"""

import gc
import signal
from contextlib import closing
from typing import Annotated

import typer

from vidpipe.cli.options import Given, takes_settings
from vidpipe.cli.stopping import exit_if_stopped, forget_stdout, reserve_stdout, stop_on_signals
from vidpipe.cli.terminal import say
from vidpipe.devices.cuda.driver import import_early, start_early
from vidpipe.settings.declaring import Command
from vidpipe.settings.watching import SettingsWatcher
from vidpipe.system.exiting import skip_teardown
from vidpipe.system.started import STARTED


@takes_settings(Command.RUN)
def run(
    given: Given,
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE",
            help="Videos, images, folders of images, webcams (0), addresses (rtsp://...), - for stdin, or names "
            "from pipeline.yaml. Default: all of those names.",
        ),
    ] = None,
) -> None:
    """Find objects in videos, images and cameras.

    With no -o, writes <name>.detections.jsonl and, for a file, <name>.annotated.mp4 in the current folder.
    """
    watcher = SettingsWatcher(given.file, given.load) if given.file else None
    settings = given.load()
    start_early(settings.device)
    from vidpipe.cli.summary import print_news, print_placement, print_summary, progress
    from vidpipe.outputs.paths import STDOUT
    from vidpipe.run.detecting import Detection
    from vidpipe.run.run import Run

    import_early(settings.device)
    skip_teardown()
    read = [given.file] if given.file else []
    with closing(Run(lambda: Detection.for_command(sources or [], settings, read, watcher), STARTED)) as work:
        if any(target.path == STDOUT for target in work.producer.targets):
            reserve_stdout()
        # A search for cycles among all that was imported would hold up every camera for 50 ms.
        if not settings.reload:  # a camera that is taken out must still be collected
            gc.freeze()
        signals = stop_on_signals(work)
        print_placement(work.producer, given.file)
        print_news(work)
        if work.producer.reloader:
            work.producer.reloader.say = say
        with progress(work) as tick:
            work.execute(tick)
        forget_stdout()
        print_summary(work)
    if work.producer.live and signals == {signal.SIGTERM}:  # how a service is meant to end
        raise typer.Exit(0)
    exit_if_stopped(work.interrupted)
    failed = [one for one in work.report.sources if one.faults or (one.outages and not one.received)]
    raise typer.Exit(3 if failed else 0)
