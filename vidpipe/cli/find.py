"""`vidpipe find`"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vidpipe.cli.options import Text, option
from vidpipe.cli.terminal import plain, say
from vidpipe.errors import ReaderLeft
from vidpipe.system.words import number_of

if TYPE_CHECKING:
    from rich.progress import Progress

    from vidpipe.search.finding import Finding
    from vidpipe.search.query import Hit
    from vidpipe.search.updating import Watcher

EXAMPLES = """\b
Examples:
  vidpipe find index/ --classes person --zone gate --min-dwell 3s --after 2026-05-01T18:00
  vidpipe find index/ --line door --direction in --clips hits/ --sheet hits.jpg
  vidpipe find index/ --like photo.jpg -o -
"""
_MOST_ROWS = 100
_NUMBERS = ("#", "seconds", "like", "speed")


def _which(metavar: str, description: str) -> Any:
    return option(metavar, description, group="Which objects")


def _made(metavar: str, description: str, *names: str) -> Any:
    return option(metavar, description, *names, group="What to write")


def _how(metavar: str, description: str) -> Any:
    return option(metavar, description, group="How the results are read")


def _visits(visits: list[dict[str, Any]]) -> str:
    dwells: dict[str, list[float]] = {}
    for visit in visits:
        dwells.setdefault(visit["zone"], []).append(visit["dwell"])
    return ", ".join(
        f"{zone} {sum(own):.1f} s" + (f" in {len(own)} visits" if len(own) > 1 else "") for zone, own in dwells.items()
    )


def _cells(number: int, hit: "Hit") -> dict[str, str]:
    record = hit.record
    return {
        "#": str(number),
        "when": hit.when,
        "seconds": f"{record['hit_seconds']:.1f}",
        "object": f"{record['label']} #{record['track_id']}",
        "like": "" if record["similarity"] is None else f"{record['similarity']:.3f}",
        "attribute": ", ".join(one["label"] for one in record["attributes"]),
        "speed": "" if record["speed"] is None else f"{record['speed']:.0f} {record['speed_unit']}",
        "zones": _visits(record["zones"]),
        "crossings": ", ".join(dict.fromkeys(f"{one['line']} {one['direction']}" for one in record["crossings"])),
        "source": record["source"],
    }


def _print_table(hits: "Sequence[Hit]") -> None:
    """One line for each hit, however narrow the terminal. Empty columns are left out."""
    rows = [{name: plain(cell).replace("\n", " ") for name, cell in _cells(*one).items()} for one in enumerate(hits, 1)]
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in names}
    try:
        for row in [{name: name for name in names}, *rows]:
            cells = (f"{row[name]:{'>' if name in _NUMBERS else '<'}{widths[name]}}" for name in names)
            print("  ".join(cells).rstrip(), flush=True)
    except BrokenPipeError:
        raise ReaderLeft from None


def watcher_on(shown: "Progress") -> "Watcher":
    from vidpipe.search.updating import Watcher

    task = shown.add_task("index", total=None, fps="", visible=False)

    def progress(done: float, total: float) -> None:
        text = f"{done / 3600:,.1f} of {total / 3600:,.1f} hours"
        shown.update(task, completed=done, total=total, fps=text, visible=done < total)

    return Watcher(say, progress)


def _first_hits(finding: "Finding", shown: "Progress", *, writes: bool) -> "list[Hit]":
    if not writes:
        return list(finding.query.hits(_MOST_ROWS))
    task = shown.add_task("hits", total=finding.query.count, fps="")
    hits: Iterable[Hit] = shown.track(finding.hits(), finding.query.count, task_id=task)
    return [hit for number, hit in enumerate(hits) if number < _MOST_ROWS]


def find(
    results: Annotated[str, typer.Argument(help="A batch's folder, or a .jsonl or .parquet file of results.")],
    classes: Annotated[Text, _which("A,B", "With these labels, or of these groups.")] = None,
    zone: Annotated[Text, _which("NAME", "That visited this zone of pipeline.yaml, even a new one.")] = None,
    min_dwell: Annotated[Text, _which("TIME", "For this long in one visit, such as 3s; or else in view.")] = None,
    line: Annotated[Text, _which("NAME", "That crossed this line.")] = None,
    direction: Annotated[Text, _which("in|out", "In this direction.")] = None,
    after: Annotated[Text, _which("TIME", "From 2026-05-01T18:00 on; or from 90s after the start.")] = None,
    before: Annotated[Text, _which("TIME", "Until this time.")] = None,
    camera: Annotated[Text, _which("A,B", "Of these cameras of a batch, or sources of a file.")] = None,
    min_score: Annotated[Text, _which("S", "That reached this score.")] = None,
    min_speed: Annotated[Text, _which("X", "With this mean speed, in `speed_unit`.")] = None,
    attribute: Annotated[Text, _which("LABEL", "That the crop model gave this label.")] = None,
    like: Annotated[Text, _which("PHOTO", "The nearest in appearance to a picture that is cut to one object.")] = None,
    limit: Annotated[Text, _which("N", "Only the first N. Default: all, and 20 with --like.")] = None,
    output: Annotated[
        Text, _made("FILE", "All hits as .jsonl, .csv or .parquet; - is stdout.", "--output", "-o")
    ] = None,
    clips: Annotated[Text, _made("DIR", "A folder for a clip of each hit.")] = None,
    sheet: Annotated[Text, _made("FILE", "A .jpg or .png with each hit's best picture.")] = None,
    pre_roll: Annotated[Text, _made("TIME", "How long before its hit a clip starts. Default: 5s.")] = None,
    post_roll: Annotated[Text, _made("TIME", "How long after its hit a clip ends. Default: 10s.")] = None,
    blur: Annotated[Text, _made("A,B", "Hide objects with these labels, besides those that the run hid.")] = None,
    video: Annotated[Text, _how("PATH", "The folder, or the file, that the videos have moved to.")] = None,
    zones: Annotated[Text, _how("YAML", "Polygons by name, in place of those in the settings file.")] = None,
    lines: Annotated[Text, _how("YAML", "Lines by name, in place of those in the settings file.")] = None,
    start_time: Annotated[Text, _how("DATE", "When the first frame was recorded, if nothing else says.")] = None,
    timezone: Annotated[Text, _how("NAME", "For times with no offset, such as Europe/Paris. Default: local.")] = None,
    crop_model: Annotated[Text, _how("CARD", "The model that made the embeddings, if it has moved.")] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Track a batch's stored results anew, with the settings as they are now.")
    ] = False,
    config: Annotated[Text, option("FILE", "A settings file. Default: ./pipeline.yaml, if there is one.")] = None,
) -> None:
    """Search stored results for objects, and cut their clips. It prints a table of the hits."""
    from vidpipe.cli.summary import bar
    from vidpipe.library.cameras import Config
    from vidpipe.search.finding import Wanted, search
    from vidpipe.search.question import Question

    what = {"classes": classes, "min_score": min_score, "attribute": attribute, "like": like, "limit": limit}
    where = {"camera": camera, "zone": zone, "min_dwell": min_dwell, "line": line, "direction": direction}
    question = Question.of(what | where | {"after": after, "before": before, "min_speed": min_speed})
    flags = {"zones": zones, "lines": lines, "start_time": start_time, "timezone": timezone}
    flags |= {"blur": blur, "pre_roll": pre_roll, "post_roll": post_roll}
    given = Config.named(config, flags) if config else Config(Path("pipeline.yaml"), flags)
    wanted = Wanted(output, clips, sheet, video)

    with (
        bar(counted=False) as shown,
        search(results, question, wanted, given, watcher_on(shown), exact=exact, crop_model=crop_model) as finding,
    ):
        hits = _first_hits(finding, shown, writes=bool(output or clips or sheet))
        query = finding.query
        why_none = "" if hits else query.why_none()
    if hits and output != "-":
        _print_table(hits)
    if like and hits:
        say(f"The nearest {query.count:,} of {query.total:,} objects.", "bold")
    else:
        limited = f", limited to {query.count:,}" if query.count < query.total else ""
        say(why_none or f"{number_of(query.total, 'hit')}{limited}.", "bold")
    if query.count > len(hits) and not output:
        say(f"The table has the first {len(hits)}. -o - prints all of them, and -o hits.csv writes them.")
    if finding.written:
        say(f"Wrote {', '.join(finding.written)}")
    raise typer.Exit(3 if finding.partial else 0)
