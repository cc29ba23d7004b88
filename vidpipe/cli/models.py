"""`vidpipe models list | pull | inspect | check`"""

from typing import Annotated

import typer

from vidpipe.cli.helping import HelpfulCommand, HelpfulGroup
from vidpipe.cli.options import Given, Text, option, parse_option, takes_settings
from vidpipe.cli.terminal import plain, say
from vidpipe.settings import values
from vidpipe.settings.declaring import Command
from vidpipe.system.log import warn
from vidpipe.system.words import number_of

app = typer.Typer(
    cls=HelpfulGroup, no_args_is_help=True, rich_markup_mode=None, help="List, fetch, inspect and check models."
)

_MODEL_HELP = "A card's name, a card or .onnx file, or hf:owner/repo/file."

Model = Annotated[Text, typer.Argument(metavar="MODEL", help=f"{_MODEL_HELP} Default: the one that `run` takes.")]


def _line(subject: str, detail: str) -> None:
    typer.echo(f"{subject:<11}{plain(detail)}")


@app.command("list", cls=HelpfulCommand)
def list_cards() -> None:
    """List the built-in models, and whether each is downloaded."""
    from vidpipe.detection.catalog.cards import DEFAULT, built_in, read_card
    from vidpipe.detection.catalog.hub import cache_root, cached_sha256

    rows = [["name", "family", "licence", "cached", "description"]]
    for card in sorted(map(read_card, built_in().values()), key=lambda card: card.name != DEFAULT):
        name = f"{card.name} (default)" if card.name == DEFAULT else card.name
        cached = "yes" if cached_sha256(card) else "no"
        rows.append([name, card.family or "", card.licence or "", cached, card.description or ""])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    say(f"The cache is {cache_root()}. VIDPIPE_CACHE moves it.", "dim")


@app.command(cls=HelpfulCommand)
@takes_settings(Command.MODELS_PULL)
def pull(given: Given, model: Model = None) -> None:
    """Download, check and prepare a model, so that later runs need no network."""
    settings = given.load(model=model)
    from vidpipe.detection.catalog.hub import fetch
    from vidpipe.detection.resolving import resolve

    resolved = resolve(settings)
    path, _ = fetch(resolved.card)  # a warm run does not read the download, so it is verified here
    if resolved.network is None:
        warn(f"{resolved.card.name} will run as the stock graph, which is much slower: {resolved.obstacle}.")
    typer.echo(plain(f"{resolved.card.name} is ready: {path}"))


@app.command(cls=HelpfulCommand)
@takes_settings(Command.MODELS_INSPECT)
def inspect(given: Given, model: Model = None) -> None:
    """Show how vidpipe reads a model: its family, input, labels and NMS. Downloads it if need be."""
    settings = given.load(model=model)
    from vidpipe.detection.describing import describe
    from vidpipe.detection.resolving import resolve

    for subject, detail in describe(resolve(settings)):
        _line(subject, detail)


@app.command(cls=HelpfulCommand)
@takes_settings(Command.MODELS_CHECK)
def check(
    given: Given,
    model: Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL_HELP)],
    video: Annotated[str, typer.Argument(metavar="VIDEO", help="A video that shows what the model finds.")],
    frames: Annotated[str, option("N", "How many frames to compare. Default: 50.")] = "50",
) -> None:
    """Show how well the fast path agrees with the model's own graph, run plainly.

    Exits with 1 if under 95% of either side's boxes have a partner on the other, or if nothing could be compared.
    With under 100 boxes, it says that they are too few, unless the shortfall is beyond chance.
    """
    settings = given.load(model=model)
    count = parse_option("frames", frames, values.integer(1, 10**6))
    from vidpipe.detection.agreement import ENOUGH_BOXES, IOU, SCORE, TARGET
    from vidpipe.evaluation.model_check import compare_on_video

    found = compare_on_video(video, settings, count)
    _line("model", found.model)
    _line("fast path", found.fast_place)
    _line("reference", found.stock_place)
    _line(
        "compared",
        f"{number_of(found.frames, 'frame')}; boxes from score {SCORE} need a partner of their class at IoU {IOU}",
    )
    sides = (("kept", found.kept, "reference"), ("confirmed", found.confirmed, "fast path"))
    for subject, side, owner in sides:
        share = "" if side.share is None else f" ({side.share:.1%})"
        _line(subject, f"{side.matched} of the {owner}'s {side.boxes} boxes{share}")
    boxes = max(found.kept.boxes, found.confirmed.boxes)
    if found.fast_place == found.stock_place:
        fault = "This model has no fast path here, so the stock graph was compared with itself."
    elif not boxes:
        fault = "Nothing was found, so nothing was compared. Try another video, and see `vidpipe models inspect`."
    elif found.kept.falls_short or found.confirmed.falls_short:
        fault = f"Under {TARGET:.0%} agree. Try --precision fp32, and see `vidpipe models inspect`."
    else:
        if boxes < ENOUGH_BOXES:
            warn(f"{boxes} boxes are too few to judge by. For {ENOUGH_BOXES}, give more --frames or a busier video.")
        return
    say(fault, "red")
    raise typer.Exit(1)
