"""Puts a question to an index. The hits wait in a temporary table, so that any number of them takes little memory."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from vidpipe.analytics.clocks import zone_of
from vidpipe.errors import SettingsError, suggest
from vidpipe.library.cameras import ANALYSED, SHAPES, Camera
from vidpipe.records import class_ids, iso_time
from vidpipe.search import estimating, likeness
from vidpipe.search.index import Index, IndexedCamera
from vidpipe.search.question import Question
from vidpipe.search.tables import NO_END, Filters, Record, matching
from vidpipe.search.updating import Catalogue
from vidpipe.settings.class_groups import spelt_out
from vidpipe.settings.fields import Settings
from vidpipe.settings.shapes import Shape
from vidpipe.system.log import warn
from vidpipe.system.words import number_of

_NEAREST = 20  # hits of `like`, unless a limit is given
# Other settings decide the tracks, so a batch's stored objects cannot follow a change of them.
_FOLLOWED = (*SHAPES[:2], "margin", "blur", "groups", "timezone", "start_time", "interval", "track")


@dataclass
class Searched:
    """A camera, with the settings that it has now and those that its objects were made with."""

    indexed: IndexedCamera
    camera: Camera
    now: Settings
    then: Settings
    estimated: bool = False  # whether its visits to the zone were found from paths


class Hit(NamedTuple):
    """An object that was asked for. `origin`, `start` and `end` are places on its camera's timeline."""

    record: Record
    searched: Searched
    origin: float
    start: float
    end: float

    @property
    def when(self) -> str:
        """The local time of day, if that is known, and else the time from the camera's start."""
        return clock_text(self.searched, self.start)


def clock_text(searched: Searched, at: float) -> str:
    if (start := searched.indexed.start) is not None:
        return f"{datetime.fromtimestamp(start + at, UTC).astimezone(zone_of(searched.now)):%Y-%m-%d %H:%M:%S}"
    minutes, tenths = divmod(round(at * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def _shape(shapes: Sequence[Shape], name: str) -> Shape | None:
    return next((one for one in shapes if one.name == name), None)


class Query:
    """Making one finds the hits. `total` counts them all, and `count` those within the limit."""

    def __init__(self, index: Index, catalogue: Catalogue, question: Question, crop_model: str | None = None) -> None:
        self.notes: list[str] = []
        self.index = index
        self._database = database = index.database
        self._catalogue = catalogue
        self._question = question
        self._cameras = {one.indexed.id: one for one in self._chosen(list(self._searched()))}
        self._known_labels: dict[int, str] | None = None
        self._check_attribute()
        self._check_shapes()
        photo = likeness.embed(index, question.like, crop_model) if question.like else None

        database.execute("CREATE TEMP TABLE hits (id INTEGER PRIMARY KEY, camera, start, end, clock, similarity)")
        estimating.begin(database)
        each = [(one, self._filters(one)) for one in self._cameras.values()]
        self._check_clocks([one for one, filters in each if filters is None])
        for one, filters in each:
            if filters:
                self._search(one, filters)
        self._warn()
        limit = question.limit or (_NEAREST if question.like else None)
        self.total: int = database.execute("SELECT count(*) FROM hits").fetchone()[0]
        if photo is not None:
            self.total = likeness.rank(database, photo, limit or _NEAREST)
        self.count = min(self.total, limit or self.total)

    def hits(self, most: int | None = None) -> Iterator[Hit]:
        """The nearest first, or else the earliest."""
        order = "similarity DESC, clock IS NULL, clock, camera, start, id"
        rows = self._database.execute(
            f"SELECT id, camera, start, end, similarity FROM hits ORDER BY {order} LIMIT ?",
            [min(self.count, most or self.count)],
        )
        for key, camera, start, end, similarity in rows:
            query = "SELECT record, origin FROM records JOIN objects USING (id) WHERE id = ?"
            text, origin = self._database.execute(query, [key]).fetchone()
            hit = Hit(json.loads(text), self._cameras[camera], origin, start, end)
            self._complete(key, hit, similarity)
            yield hit

    def why_none(self) -> str:
        """What there is to be found."""
        query = "SELECT camera, label, count(*), min(first), max(last) FROM objects GROUP BY 1, 2"
        rows = [row for row in self._database.execute(query) if row[0] in self._cameras]
        if not rows:
            return f"No hits: {self._catalogue.results} holds no tracked objects at all."
        counts: dict[str, int] = {}
        for _, label, count, _, _ in rows:
            counts[label] = counts.get(label, 0) + count
        commonest = sorted(counts, key=counts.__getitem__, reverse=True)[:5]
        spans = [(self._cameras[camera], first, last) for camera, _, _, first, last in rows]
        spans = [span for span in spans if span[0].indexed.start is not None] or spans
        begins = min(clock_text(one, first) for one, first, _ in spans)
        ends = max(clock_text(one, last) for one, _, last in spans)
        held = ", ".join(f"{counts[label]:,} {label}" for label in commonest)
        return f"No hits among {number_of(sum(counts.values()), 'object')} ({held}), seen from {begins} to {ends}."

    def _searched(self) -> Iterator[Searched]:
        """Cameras with the same settings share them, since there may be one for each of many thousand clips."""
        config = self._catalogue.config
        shared = config.load()
        known: dict[tuple[str, str | None], tuple[Camera, Settings]] = {}
        for indexed in self.index.cameras():
            entries = map(shared.entry_for, (*indexed.lookups, indexed.name))
            key = indexed.made_with, next((entry.name for entry in entries if entry), None)
            if key not in known:
                camera = self.index.camera(indexed, config)
                known[key] = camera, camera.current_settings()
            camera, now = known[key]
            yield Searched(indexed, camera, now, now if self._catalogue.exact else camera.made_with)

    def _chosen(self, cameras: list[Searched]) -> list[Searched]:
        wanted, names = self._question.camera, [one.indexed.name for one in cameras]
        for name in wanted or ():
            if name not in names:
                raise SettingsError(f"{self._catalogue.results} has no camera '{name}'. {suggest(name, names)}")
        return [one for one in cameras if not wanted or one.indexed.name in wanted]

    def _stored_names(self, table: str, column: str) -> list[str]:
        query = f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL"
        return [name for (name,) in self._database.execute(query)]

    def _check_attribute(self) -> None:
        if wanted := self._question.attribute:
            if not (names := self._stored_names("objects", "attribute")):
                raise SettingsError("These objects have no attributes. Detect again with a classifier as --crop-model.")
            if wanted not in names:
                self.notes.append(f"No object has the attribute '{wanted}'. {suggest(wanted, names, {})}")

    def _check_shapes(self) -> None:
        """A batch may have had a shape under a source's name that the settings no longer have."""
        asked = ("zone", "visits", self._question.zone), ("line", "crossings", self._question.line)
        for kind, table, name in asked:
            each = (settings for one in self._cameras.values() for settings in (one.now, one.then))
            names = list(dict.fromkeys(shape.name for settings in each for shape in getattr(settings, f"{kind}s")))
            if name and name not in names and name not in (names := names + self._stored_names(table, kind)):
                remedy = suggest(name, names, {}) if names else f"Draw one: vidpipe view {self._catalogue.results}"
                other = "line" if kind == "zone" else "zone"
                if any(_shape(getattr(one.now, f"{other}s"), name) for one in self._cameras.values()):
                    remedy = f"It is a {other}: pass --{other}."
                raise SettingsError(f"There is no {kind} '{name}' in {self._catalogue.config.title}. {remedy}")

    def _check_clocks(self, undated: list[Searched]) -> None:
        if not undated:
            return
        name = undated[0].indexed.name
        if len(undated) == len(self._cameras):
            raise SettingsError(
                f"When {name} was recorded is not known, so it cannot be searched by date. Pass --start-time, or "
                "give a time from its start, such as 90s."
            )
        warn(f"{len(undated):,} of the cameras are left out, such as {name}: when they were recorded is not known.")

    def _labels(self) -> dict[int, str]:
        if self._known_labels is None:
            stored = self.index.get("meta").get("labels", {})
            self._known_labels = dict(enumerate(stored.values() or self._stored_names("objects", "label")))
        return self._known_labels

    def _classes(self, one: Searched) -> list[str] | None:
        if not self._question.classes:
            return None
        names, labels = spelt_out(self._question.classes, one.now.groups), self._labels()
        if not self.index.get("meta"):  # a class that never occurs cannot be told from a misspelt one
            return [label for label in labels.values() if label.lower() in map(str.lower, names)]
        wanted = [labels[key] for key in class_ids(names, labels)]
        kept = [name.lower() for name in one.then.classes or wanted]
        if lacking := [label for label in wanted if label.lower() not in kept]:
            message = f"{one.indexed.name} has no '{lacking[0]}', since `classes` kept only {', '.join(kept)}."
            if len(lacking) == len(wanted) and len(self._cameras) == 1:
                raise SettingsError(f"{message} Detect again with that among --classes.")
            self._note_once(message, "`classes` kept")
        return wanted

    def _note_once(self, message: str, mark: str) -> None:
        if not any(mark in note for note in self.notes):
            self.notes.append(message)

    def _filters(self, one: Searched) -> Filters | None:
        """None if the camera lacks the clock that they need."""
        asked, start = self._question, one.indexed.start
        after = asked.after.place(start, one.now) if asked.after else -NO_END
        before = asked.before.place(start, one.now) if asked.before else NO_END
        if after is None or before is None:
            return None
        if before < after:
            raise SettingsError("The time of --before is earlier than that of --after. Swap them.")
        return Filters(
            classes=self._classes(one),
            score=asked.min_score,
            zone=asked.zone,
            dwell=asked.min_dwell,
            after=after,
            before=before,
            line=asked.line,
            direction=asked.direction,
            speed=asked.min_speed,
            attribute=asked.attribute,
            camera=one.indexed.id,
        )

    def _search(self, one: Searched, filters: Filters) -> None:
        line = _shape(one.now.lines, filters.line or "")
        if line and line not in one.then.lines:
            raise SettingsError(
                f"The line '{line.name}' was drawn or moved after the batch ran, so its crossings are not stored. "
                "Pass --exact, which tracks the stored results anew."
            )
        zone = _shape(one.now.zones, filters.zone or "")
        if zone and (zone not in one.then.zones or one.now.margin != one.then.margin):
            one.estimated = True
            estimating.estimate(self._database, filters, zone, one.now.margin)
            self._note_once(
                f"The zone '{zone.name}' is newer than the batch, so visits are estimated from the objects' paths. "
                "--exact tracks the stored results anew.",
                "are estimated",
            )
        found = matching(filters, estimating.TABLE if one.estimated else "visits")
        self._database.execute(
            f"INSERT INTO hits SELECT id, :camera, start, end, start + :clock, NULL FROM ({found})",
            filters.parameters() | {"clock": one.indexed.start},
        )

    def _warn(self) -> None:
        cameras = self._cameras.values()
        for message in list(dict.fromkeys(message for one in cameras for message in one.indexed.warnings))[:10]:
            warn(message)
        if self._question.min_speed and not any(one.then.ground for one in cameras):
            again = "" if self._catalogue.exact else ", and pass --exact"
            raise SettingsError(f"These objects have no speeds. Set `ground` in {self._catalogue.config.title}{again}.")
        pairs = {(id(one.now), id(one.then)): (one.now, one.then) for one in cameras}.values()
        others = [name for name in ANALYSED if name not in _FOLLOWED]
        if changed := [
            name for name in others if any(getattr(now, name) != getattr(then, name) for now, then in pairs)
        ]:
            warn(
                f"The batch ran with other values than those in {self._catalogue.config.title} ({', '.join(changed)}), "
                "and its objects are searched as it stored them. --exact tracks the stored results anew."
            )

    def _complete(self, key: int, hit: Hit, similarity: float | None) -> None:
        record, searched = hit.record, hit.searched
        if searched.estimated:
            rows = self._database.execute(
                f"SELECT zone, first, dwell, left FROM {estimating.TABLE} WHERE id = ?", [key]
            )
            visits = [one for one in record["zones"] if one["zone"] != self._question.zone]
            for zone, first, dwell, left in rows:
                time = round(first - hit.origin, 3)
                visits.append({"zone": zone, "time": time, "wall_time": None, "dwell": dwell, "left": bool(left)})
            record["zones"] = sorted(visits, key=lambda one: one["time"])
        record |= {"camera": searched.indexed.name, "hit_time": round(hit.start - hit.origin, 3), "hit_wall_time": None}
        record |= {"hit_seconds": round(hit.end - hit.start, 3), "estimated": searched.estimated}
        record |= {"similarity": similarity, "clip": None}
        if searched.indexed.start is not None:
            _set_clocks(record, searched.indexed.start + hit.origin)


def _set_clocks(record: Record, start: float) -> None:
    """By the settings as they are now: the time zone may have been given only after the batch."""
    for name in ("first", "last", "hit"):
        record[f"{name}_wall_time"] = iso_time(start + record[f"{name}_time"])
    for one in (*record["zones"], *record["crossings"]):
        one["wall_time"] = iso_time(start + one["time"])
