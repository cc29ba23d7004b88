"""Sorts a batch's clips by camera and time, so that `vidpipe replay` can join them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath

from vidpipe.analytics.clocks import STAMP, stamp_in, start_of
from vidpipe.batch.folder import MANIFEST, Outcome, OutputFolder, finished_of
from vidpipe.errors import SourceError
from vidpipe.outputs.results.stored import Stored
from vidpipe.run.replay import Clip
from vidpipe.settings.fields import Settings
from vidpipe.system.log import muted, warn
from vidpipe.system.sorting import natural_key
from vidpipe.system.words import number_of

_OVERLAP = 5.0  # seconds; clips that overlap by more are not of one camera
_COUNTER = re.compile(r"(?<![a-z\d])\d{3,}", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*?)(?<!\d)(?<!cam)(?<!cam[-_ ])(?<!camera)(?<!camera[-_ ])(?<!ch)\d+", re.IGNORECASE)


def camera_of(key: str, *, dated: bool) -> str:
    """What is left of a clip's path without its time or its running number."""
    stem = str(PurePosixPath(key).with_suffix(""))
    if found := stamp_in(stem):
        name = stem[: found.start()] + _COUNTER.sub("", STAMP.sub("", stem[found.end() :]))
        name = re.sub(r"(?<![^/])\d{4}[-_/]?\d\d[-_/]?\d\d(/\d\d)?/", "", name)  # a folder for each day or hour
    elif dated:
        name = str(PurePosixPath(key).parent)
    else:
        name = numbered[1] if (numbered := _NUMBERED.fullmatch(stem)) else key
    return re.sub(r"([-_ ])[-_ ]+", r"\1", name).strip("-_ ./")


def finished_files(folder: OutputFolder) -> list[Outcome]:
    """The outcomes of the results that a folder holds. Warns if it lacks any."""
    outcomes = folder.outcomes()
    entries = {one["source"]: one for one in folder.listed() if one["source"] not in outcomes} | outcomes
    done = [found for key in sorted(outcomes, key=natural_key) if (found := finished_of(outcomes[key]))]
    if not done:
        raise SourceError(f"{folder.path} holds no finished results. Run the batch first.")
    states = Counter(one.get("state") for one in entries.values())
    if states["pending"]:
        warn(
            f"These results are partial: the batch is unfinished, with {states['pending']:,} of its "
            f"{len(entries):,} files still to do. The same batch command goes on from there."
        )
    if states["failed"]:
        warn(f"These results are partial: {states['failed']:,} of the batch's files failed. See --retry-failed.")
    if unknown := [key for key, one in entries.items() if key not in outcomes and one["state"] in ("done", "damaged")]:
        warn(
            f"These results are partial: the journal has lost its record of {len(unknown):,} of the batch's files, "
            f"such as {unknown[0]}. The same batch command does those again."
        )
    return done


def joined_clips(path: Path, settings: Settings, say: Callable[[str], None], *, lazy: bool = False) -> list[Clip]:
    """`lazy` is as for `Stored`."""
    folder = OutputFolder(path)
    if (job := folder.job()) is None:
        raise SourceError(f"{path} is not the folder of a batch. Give that, or a file of results.")
    done = finished_files(folder)

    cameras: defaultdict[str, list[tuple[float | None, float, Clip]]] = defaultdict(list)
    records = tuple(map(str, [folder.path / MANIFEST, *folder.work.glob("*")]))
    doubts: set[str] = set()
    for one in done:
        key, location = one["source"], one["location"]
        entry = settings.entry_for(location) or settings.entry_for(key)
        with muted(doubts.add):
            start = start_of(location, one.get("start_time"), replace(settings, start_time=None), one_of_many=True)
        name = entry.name if entry else camera_of(key, dated=start is not None) or PurePosixPath(job["base"]).name
        made = job["settings"]["sources"].get(name, {})
        facts = {"source": key, "digest": one.get("digest"), "seconds": one["seconds"]}
        meta = job | {"sources": [{"source": name, "settings": made}, facts]}
        meta |= {"partial": False, "results": one.get("detected")}
        stored = Stored(str(folder.path / one["result"]), meta, lazy=lazy)
        clip = Clip(stored, {key: name}, start, True, location, records)
        cameras[name].append((start, one["seconds"], clip))
    for doubt in sorted(doubts):
        warn(doubt)

    clips = []
    for name, own in cameras.items():
        rows: list[list[Clip]] = []
        ends: list[float] = []
        dated = all(start is not None for start, _, _ in own)
        for start, seconds, clip in sorted(own, key=lambda one: one[0] or 0) if dated else own:
            at = (start or 0) if dated else float("inf")
            row = next((i for i, end in enumerate(ends) if at >= end - min(_OVERLAP, seconds / 2)), len(rows))
            if row == len(rows):
                rows.append([])
                ends.append(0)
            first = None if rows[row] else start_of("", None, settings.for_source(name))
            feeds = dict.fromkeys(clip.feeds, f"{name}#{row + 1}" if row else name)
            rows[row].append(clip._replace(feeds=feeds, start=start if dated else first))
            ends[row] = at + seconds
        for row_clips in rows:
            order = "by their times" if dated else "by their names, with no gaps assumed"
            camera = next(iter(row_clips[0].feeds.values()))
            say(f"camera  {camera}: {number_of(len(row_clips), 'clip')}, in order {order}")
            clips += row_clips
    return clips
