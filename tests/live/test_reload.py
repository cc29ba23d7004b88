"""`--reload`, on files that are played as cameras."""

import json
from contextlib import closing, contextmanager
from pathlib import Path

import httpx2
import psutil
import pytest

from tests.support.clips import make_clip, moving_square, plainly_decoded
from tests.support.results import adds_up, csv_rows, records
from tests.support.servers import until
from vidpipe.analytics.kernels import native
from vidpipe.errors import SettingsError
from vidpipe.run import reloading
from vidpipe.run.detecting import Detection
from vidpipe.run.run import Run
from vidpipe.settings import watching
from vidpipe.settings.fields import load_settings
from vidpipe.settings.watching import SettingsWatcher
from vidpipe.system import host
from vidpipe.system.files import write_whole

LEFT, RIGHT = [[0.3, 1], [0.3, 0]], [[0.7, 1], [0.7, 0]]


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    path = tmp_path_factory.mktemp("walk") / "walk.mp4"
    return str(make_clip(path, 54, size=(96, 72), picture=moving_square(3), options={"bf": "0"}))


class Site:
    def __init__(self, run, said):
        self.run = run
        self.said = said
        run.producer.reloader.say = said.append

    def change(self, content):
        """Saves the file, and returns all that the run says of it."""
        self.said.clear()
        write_whole("pipeline.yaml", (content if isinstance(content, str) else json.dumps(content)).encode())
        until(lambda: any("eloaded" in one for one in self.said))
        return " ".join(self.said)

    def source(self, name):
        return next(one for one in self.run.report.sources if one.source == name)


@pytest.fixture
def site(ssd, tmp_path, monkeypatch, warned):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(watching, "_EVERY", 0)
    native.load()  # a first compilation may take longer than a test waits

    @contextmanager
    def start(content, **flags):
        Path("pipeline.yaml").write_text(json.dumps(content))
        flags = {"model": ssd, "device": "cpu", "loop": True, "reload": True, "max_age": 60, **flags}
        watcher = SettingsWatcher("pipeline.yaml", lambda: load_settings(flags, "pipeline.yaml"))
        run = Run(lambda: Detection.for_command([], watcher.load(), [], watcher))
        made = Site(run, warned)
        with closing(run), run.in_background():
            until(lambda: run.report.detected)
            yield made

    return start


def test_cameras_come_go_and_reconnect_while_another_misses_no_frame(site, walk):
    def open_files():
        return {Path(one.path).name for one in psutil.Process().open_files()}

    outputs = ["all.jsonl", "{source}.jsonl", "{source}.mp4"]
    with site({"sources": {"a": walk, "b": walk}}, output=outputs, web=True, web_address=0) as running:
        until(lambda: records(Path("b.jsonl")))
        assert running.change({"sources": {"a": walk, "c": walk}}) == "Reloaded pipeline.yaml: added c; removed b."
        until(lambda: records(Path("c.jsonl")))
        assert not {"b.jsonl", "b.mp4"} & open_files()
        assert plainly_decoded("b.mp4")
        status = running.run.producer.viewing
        until(lambda: [one["state"] for one in status.status["sources"]] == ["up", "removed", "up"])
        before = running.source("b").detected
        said = running.change({"sources": {"a": walk, "b": walk, "c": {"url": walk, "fps": 5}}})
        assert "added b; reconnected c." in said
        until(lambda: running.source("b").detected > before and running.source("c").skipped)
    report = running.run.report.to_dict()["sources"]
    assert [one["source"] for one in report] == ["a", "b", "c"]
    assert all(map(adds_up, report))
    everything = records(Path("all.jsonl"))
    frames = [one.get("frame") for one in everything if one["source"] == "a"]
    assert frames == list(range(len(frames)))
    assert [(one["source"], one["event"]) for one in everything if "event" in one] == [("b", "down"), ("c", "down")]
    for one in report:
        assert sum("frame" in line and line["source"] == one["source"] for line in everything) == one["detected"]
    meta = json.loads(Path("all.jsonl.meta.json").read_text())
    assert [one["source"] for one in meta["sources"]] == ["a", "b", "c"]


def test_shapes_and_rules_change_with_no_break_in_the_tracks(site, walk, tmp_path):
    def events():
        return records(Path("a.events.jsonl"))

    still = make_clip(tmp_path / "still.mp4", 10, size=(96, 72), picture=moving_square(10), options={"bf": "0"})
    sources = {"sources": {"a": walk, "b": str(still)}}
    with site(sources) as running:
        assert running.change(sources | {"lines": {"left": LEFT}}).endswith("changed a, b.")
        until(events)
        running.change(sources | {"lines": {"right": RIGHT}, "alerts": {"new": {"line": "right"}}})
        until(lambda: events()[-1]["event"] == "alert")
    assert [one["line"] for one in events()] == sorted(one["line"] for one in events())
    standing = [box.get("track_id") for one in records(Path("b.detections.jsonl")) for box in one["detections"]]
    assert set(filter(None, standing)) == {1}
    (alert,) = [one for one in events() if one["event"] == "alert"]
    assert Path(alert["snapshot"]).exists()
    assert plainly_decoded(alert["clip"])
    assert running.source("a").outages == 0


def test_a_run_that_is_only_watched_writes_and_serves_the_counts_of_a_new_zone(site, walk):
    def samples():
        page = httpx2.get(f"{running.run.producer.viewing.url}metrics", trust_env=False).text.splitlines()
        return {name for name, _, value in (line.rpartition(" ") for line in page) if value not in ("", "0.0")}

    with site({"sources": {"a": walk}}, web=True, web_address=0) as running:
        running.change({"sources": {"a": walk}, "zones": {"all": [[0, 0], [1, 0], [1, 1], [0, 1]]}})
        until(lambda: 'vidpipe_occupancy{source="a",zone="all"}' in samples())
        until(lambda: 'vidpipe_count_total{direction="enter",kind="zone",name="all",source="a"}' in samples())
    assert sorted(path.name for path in Path().glob("a.*")) == ["a.counts.csv", "a.events.jsonl"]
    assert sum(int(row["count"] or 0) for row in csv_rows(Path("a.counts.csv"))) == len(records(Path("a.events.jsonl")))


def test_a_removed_camera_lets_go_of_its_packets_although_its_results_are_kept(site, walk, monkeypatch):
    monkeypatch.setattr(reloading, "_LAST_PICTURES", 0)
    with site({"sources": {"a": walk, "b": walk}, "alerts": {"any": {}}}) as running:
        camera = running.run.producer.setup.sources[1]
        until(lambda: camera._buffer.size)
        running.change({"sources": {"a": walk}})
        until(lambda: not camera._buffer.size)


def test_a_live_run_returns_freed_memory_again_and_again(site, walk, monkeypatch):
    calls = []
    monkeypatch.setattr(host, "_TRIM_INTERVAL", 0)
    monkeypatch.setattr(host, "return_freed_memory", lambda: calls.append(1))
    with site({"sources": {"a": walk}}):
        until(lambda: len(calls) >= 2)


def test_a_bad_file_changes_nothing(site, walk):
    good = {"sources": {"a": walk}}
    more = {"sources": {"a": walk, "b": walk}}
    with site(good, output="a.jsonl", classes="class 1") as running:
        for content, cause in [
            ("sources: [\n", "line 2"),
            ("", "No source"),
            (more | {"scroe": 1}, "Did you mean 'score'"),
            (more | {"score": 0.01}, "no box under 0.1"),
            (more | {"alerts": {"x": {"classes": "unicorn"}}}, "no class 'unicorn'"),
            ({"sources": {"b": walk, "c": "missing.mp4"}}, "does not exist"),
        ]:
            said = running.change(content)
            assert ("the old settings stay" in said, cause in said) == (True, True), said
        assert [one.source for one in running.run.report.sources] == ["a"]
        assert "need a restart, and are not in effect: blur." in running.change(good | {"blur": "class 1"})
        before = running.source("a").detected
        until(lambda: running.source("a").detected > before)


def test_it_needs_a_file_and_cameras(walk, ssd):
    with pytest.raises(SettingsError, match="needs a settings file"):
        Detection.for_command([walk], load_settings({"reload": True, "loop": True, "model": ssd}), [])
    with pytest.raises(SettingsError, match="for live sources"):
        Detection.for_command([walk], load_settings({"reload": True, "model": ssd}), [])
