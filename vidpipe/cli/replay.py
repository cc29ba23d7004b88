"""`vidpipe replay` and `vidpipe render`"""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidpipe.cli.options import Given, takes_settings
from vidpipe.cli.stopping import exit_if_stopped, forget_stdout, stop_on_signals
from vidpipe.cli.terminal import say
from vidpipe.settings.declaring import Command
from vidpipe.settings.fields import Settings
from vidpipe.system.started import STARTED
from vidpipe.system.words import number_of

if TYPE_CHECKING:
    from vidpipe.run.replay import Clip


def _run(clips: "list[Clip]", settings: Settings, file: str | None, video: str | None = None) -> None:
    from vidpipe.cli.progress import follow_outputs
    from vidpipe.cli.summary import bar, print_ending, print_findings, print_how_to_view, print_news, print_written
    from vidpipe.run.replay import Replay
    from vidpipe.run.run import Run

    with closing(Run(lambda: Replay(clips, settings, [file] if file else [], video), STARTED)) as work, bar() as shown:
        stop_on_signals(work)
        if file:
            say(f"config  {file}")
        print_news(work)
        task = shown.add_task("replay", total=work.producer.expected_frames, fps="")
        show_outputs = follow_outputs(shown, work)

        def tick() -> None:
            shown.update(task, completed=work.report.detected)
            show_outputs()

        work.execute(tick)
    forget_stdout()
    report = work.report
    print_findings(report)
    say(f"Replayed {number_of(report.detected, 'frame')} in {report.seconds:.2f} s: {report.fps:,.0f} fps", "bold")
    if video:
        print_ending(report)
    print_written(work)
    print_how_to_view(work)
    exit_if_stopped(work.interrupted)
    raise typer.Exit(3 if report.partial else 0)


@takes_settings(Command.REPLAY)
def replay(
    given: Given,
    results: Annotated[str, typer.Argument(help="A .jsonl or .parquet file of results, or a batch's folder.")],
) -> None:
    """Filter, track and count stored results anew. It needs no model and no video."""
    settings = given.load()
    from vidpipe.batch.clip_groups import joined_clips
    from vidpipe.run.replay import single_file

    _run(
        joined_clips(Path(results), settings, say) if Path(results).is_dir() else single_file(results),
        settings,
        given.file,
    )


@takes_settings(Command.RENDER)
def render(
    given: Given,
    video: Annotated[str, typer.Argument(help="The video that the results were made from.")],
    results: Annotated[str, typer.Argument(help="A .jsonl or .parquet file of results.")],
) -> None:
    """Draw stored results on their video, with no model.

    With no -o, writes <name>.annotated.mp4 in the current folder.
    """
    from vidpipe.run.replay import render_settings, single_file

    clips = single_file(results)
    _run(clips, render_settings(clips[0].stored, given.load), given.file, video)
