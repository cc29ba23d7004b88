"""One search, from the checks to the outputs. The command and `vidpipe.find` both use it."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from vidpipe.errors import SettingsError, SourceError, VidpipeError
from vidpipe.library.cameras import Config
from vidpipe.outputs.keeping.guard import OutputGuard
from vidpipe.outputs.keeping.receipts import Job
from vidpipe.outputs.paths import STDOUT, check_writable, objects_kind, writing
from vidpipe.outputs.results.objects import holds_objects, open_objects
from vidpipe.run.destinations import receipts
from vidpipe.search.query import Hit, Query
from vidpipe.search.question import Question
from vidpipe.search.updating import Catalogue, Watcher, current_index
from vidpipe.system.log import muted, warn
from vidpipe.system.words import number_of

_SHEETS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}


@dataclass(frozen=True)
class Wanted:
    """What is to be made of the hits. `video` is where the footage has moved to."""

    output: str | None = None
    clips: str | None = None
    sheet: str | None = None
    video: str | None = None

    def check(self, inputs: list[str]) -> None:
        if self.output:
            objects_kind(self.output)
        if self.sheet and Path(self.sheet).suffix.lower() not in _SHEETS:
            raise SettingsError(f"Cannot tell what to write to {self.sheet}. End its name in .jpg or .png.")
        if self.video and not os.path.exists(self.video):
            raise SourceError(f"{self.video} does not exist. Check the path.")
        if self.clips and (os.path.isfile(self.clips) or self.clips == STDOUT):
            raise SettingsError(f"Clips go into a folder, and {self.clips} is not one. Choose another name.")
        paths = [*filter(None, [self.output, self.sheet, self.clips])]
        check_writable(paths, inputs, [self.clips] if self.clips else [])


class Finding:
    """A search that has its hits. Going through `hits` writes the outputs."""

    def __init__(self, query: Query, catalogue: Catalogue, wanted: Wanted, inputs: list[str]) -> None:
        self.query = query
        self.written: list[str] = []
        self.partial = False  # whether a clip or a picture is missing
        self._catalogue = catalogue
        self._wanted = wanted
        self._inputs = inputs

    def hits(self) -> Iterator[Hit]:
        wanted = self._wanted
        # An earlier search of the same results can be made again, so it may be replaced. A batch only grows.
        results = self._catalogue.results
        job = {os.path.realpath(results): "a batch"} if self._catalogue.folder else receipts().job_behind(results)
        with ExitStack() as stack:
            guard = stack.enter_context(closing(OutputGuard(receipts(), self._inputs)))
            guard.lock(filter(None, [wanted.output, wanted.sheet]))
            hits = self._shown(guard, job) if wanted.clips or wanted.sheet else self.query.hits()
            if not wanted.output:
                yield from hits
                return
            with closing(open_objects(guard.claim(wanted.output, job), objects_kind(wanted.output), hits=True)) as file:
                for hit in hits:
                    file.write([hit.record])
                    yield hit
            if wanted.output != STDOUT:
                self.written.append(guard.settle(wanted.output, whole=True))

    def _shown(self, guard: OutputGuard, job: Job) -> Iterator[Hit]:
        from vidpipe.search.sheet import MOST_TILES, contact_sheet
        from vidpipe.search.showing import Showing

        wanted, tiles, clips = self._wanted, [], 0
        if not self.query.count:
            if wanted.sheet and os.path.exists(wanted.sheet):
                warn(f"{wanted.sheet} is left as it was, since there is nothing to show.")
            return
        showing = Showing(self.query.index, wanted.video, self._catalogue.config.load())
        if wanted.clips:
            with writing(wanted.clips):
                Path(wanted.clips).mkdir(exist_ok=True)
        for number, hit in enumerate(self.query.hits(), 1):
            if wanted.clips:
                hit.record["clip"] = showing.clip(hit, wanted.clips, guard)
                clips += bool(hit.record["clip"])
            if wanted.sheet and number <= MOST_TILES:
                tiles.append(showing.tile(hit, number))
            yield hit
        remedy = "If the footage has moved, give its folder with --video."
        if not showing.shown:
            raise SourceError(f"{showing.why_missed}, so there is no clip or picture of any hit. {remedy}")
        if showing.missed:
            self.partial = True
            total = showing.missed + showing.shown
            warn(f"{showing.missed:,} of {total:,} clips and pictures are missing. {showing.why_missed}. {remedy}")
        if clips:
            self.written.append(f"{number_of(clips, 'clip')} in {wanted.clips}")
        if wanted.sheet:
            if self.query.count > MOST_TILES:
                warn(f"{wanted.sheet} shows the first {MOST_TILES} of {self.query.count:,} hits. Narrow the search.")
            picture = contact_sheet(tiles, _SHEETS[Path(wanted.sheet).suffix.lower()])
            with guard.writing(wanted.sheet, job) as draft, writing(wanted.sheet):
                Path(draft).write_bytes(picture)
            self.written.append(wanted.sheet)


def _refuse_objects(results: str) -> None:
    if not os.path.exists(results):
        raise SourceError(f"{results} does not exist. Give a file of results, or a batch's folder.")
    if holds_objects(results):
        raise SourceError(f"{results} holds objects. Give the results that they were made from, or a batch's folder.")


def _refuse_inside(output: str, folder: str) -> None:
    if Path(output).resolve().is_relative_to(Path(folder).resolve()):
        raise SettingsError(f"In the batch's folder, {output} would be taken for results. Choose another place.")


@contextmanager
def search(
    results: str,
    question: Question,
    wanted: Wanted,
    config: Config,
    watcher: Watcher,
    *,
    exact: bool = False,
    crop_model: str | None = None,
) -> Iterator[Finding]:
    """`crop_model` is the card for `like`, if it has moved."""
    _refuse_objects(results)
    inputs = [results, *filter(None, [question.like, wanted.video]), str(config.file)]
    wanted.check(inputs)
    catalogue = Catalogue(results, config, exact=exact)
    if catalogue.folder and wanted.output and wanted.output != STDOUT:
        _refuse_inside(wanted.output, results)
    with current_index(catalogue, watcher) as index:
        query = Query(index, catalogue, question, crop_model)
        for note in query.notes:
            watcher.say(note)
        yield Finding(query, catalogue, wanted, inputs)


class _Stopped(Exception):
    pass


def index_batch(folder: Path, config: Config, watcher: Watcher, is_stopped: Callable[[], bool]) -> None:
    """A failure only warns: the batch is whole without its index, and the first search tries again."""

    def progress(done: float, total: float) -> None:
        if is_stopped():
            raise _Stopped
        watcher.progress(done, total)

    catalogue = Catalogue(str(folder), config, exact=False)
    try:
        with suppress(_Stopped), muted(), current_index(catalogue, replace(watcher, progress=progress)):
            pass
    except VidpipeError as error:
        warn(f"The objects were not indexed for 'vidpipe find'. {error}")
