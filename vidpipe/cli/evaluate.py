"""`vidpipe eval`"""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from vidpipe.cli.options import Given, Text, option, parse_option, takes_settings
from vidpipe.cli.terminal import say, table
from vidpipe.settings import values
from vidpipe.settings.declaring import Command
from vidpipe.system.words import number_of

_METRICS = ("mAP", "mAP50", "small", "medium", "large")


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def _print(runs: list[dict[str, Any]]) -> None:
    from rich.console import Console

    out = Console(markup=False, highlight=False, emoji=False)
    titles = [f"{run['model']} (stock)" if run["stock"] else run["model"] for run in runs]
    classes = dict.fromkeys(name for run in runs for name in run["classes"])
    rows = [[name, *(_cell(run["classes"].get(name, {}).get("mAP")) for run in runs)] for name in classes]
    out.print(table(["mAP by class", *titles], rows), "", sep="\n")
    rows = [[title, *(_cell(run[key]) for key in (*_METRICS, "fps"))] for title, run in zip(titles, runs, strict=True)]
    out.print(table([f"{number_of(runs[0]['images'], 'image')} on {runs[0]['device']}", *_METRICS, "fps"], rows))


@takes_settings(Command.EVAL)
def evaluate(
    given: Given,
    dataset: Annotated[Path, typer.Argument(help="A COCO .json file, a YOLO data.yaml, or a folder of either kind.")],
    model: Annotated[list[str] | None, option("NAME|PATH", "A model to score. May be repeated.", "--model")] = None,
    images: Annotated[
        Path | None, option("FOLDER", "Where the images are, if not beside the labels.", "--images")
    ] = None,
    names: Annotated[Path | None, option("FILE", "Class names for YOLO labels.", "--names")] = None,
    stock: Annotated[bool, typer.Option("--stock", help="Also score each model's own graph, run plainly.")] = False,
    score: Annotated[str, option("S", "The lowest score that is counted. Default: 0.05.", "--score")] = "0.05",
    report: Annotated[Text, option("FILE.json", "Write every figure, by class and size.", "--report")] = None,
) -> None:
    """Measure COCO mAP and speed through the real pipeline."""
    settings = replace(given.load(), score=parse_option("score", score, values.number(0, 1), what="score"))
    models = model or []
    from vidpipe.detection.catalog.cards import find_card, model_files
    from vidpipe.evaluation import running
    from vidpipe.evaluation.datasets import coco_files, read_dataset
    from vidpipe.outputs.keeping.guard import OutputGuard
    from vidpipe.outputs.keeping.receipts import job_of
    from vidpipe.outputs.paths import check_writable, write_json
    from vidpipe.run.destinations import receipts

    labelled = read_dataset(dataset, images, names)
    chosen = [replace(settings, model=name) for name in models] or [settings]
    pictures = [image.path for image in labelled.images]
    named = [str(path) for path in (dataset, *coco_files(dataset), names, given.file) if path]
    read = [*named, *pictures, *(path for each in chosen for path in model_files(each))]
    reports = [report] if report else []
    check_writable(reports, read)
    for name in models:
        find_card(name)  # a wrong name fails before any model is scored
    with closing(OutputGuard(receipts(), read)) as guard:
        guard.lock(reports)
        runs = [
            running.evaluate(labelled, each, say, stock=plainly)
            for each in chosen
            for plainly in ((False, True) if stock else (False,))
        ]
        _print(runs)
        if report:
            with guard.writing(report, job_of(pictures)) as draft:
                write_json(draft, {"version": running.VERSION, "score": settings.score, "runs": runs})
