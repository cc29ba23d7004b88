"""No run destroys what it cannot make again, and no reader takes partial results for whole ones."""

import json
import os
import shutil
import signal
import sys
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import vidpipe
from tests.support.clips import make_clip, moving_square
from tests.support.servers import until
from tests.support.ssd import make_ssd
from vidpipe.cli import app
from vidpipe.errors import OutputError, SettingsError, SourceError
from vidpipe.outputs import paths
from vidpipe.outputs.results.stored import Stored
from vidpipe.outputs.rolling import Retention
from vidpipe.run import destinations
from vidpipe.system import path_locks

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
DOOR = {"door": [[0.5, 1], [0.5, 0]]}
EVERYTHING = {
    "output": ["r.jsonl", "r.parquet", "r.csv", "r.mp4", "r.html"],
    **{"events": "e.jsonl", "counts": "c.csv", "report": "report.json", "lines": DOOR},
}


@pytest.fixture(scope="module")
def detector(ssd, own_environment):
    return vidpipe.Detector(ssd, device="cpu")


@pytest.fixture(scope="module")
def cameras(tmp_path_factory):
    """Two videos of one name, in each of which a square crosses the middle."""
    folder = tmp_path_factory.mktemp("cameras")
    for name, first in (("cam1", 10), ("cam2", 12)):
        (folder / name).mkdir()
        make_clip(folder / name / "clip.mp4", 16, first=first, picture=moving_square(4))
    return folder


@pytest.fixture
def run(detector, cameras, tmp_path, monkeypatch):
    shutil.copytree(cameras, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return lambda source="cam1/clip.mp4", **settings: list(vidpipe.detect(source, model=detector, **settings))


def records(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def files(pattern="*"):
    return {str(path): path.read_bytes() for path in Path().glob(pattern) if path.is_file()}


def stop_early(detector, **settings):
    """A run on cam1 that is stopped at the last moment."""
    results = vidpipe.detect("cam1/clip.mp4", model=detector, **settings)
    results._run.producer.conclude = results._run.stop
    list(results)


def test_the_same_job_replaces_its_own_outputs_whatever_its_settings(run, warned):
    run(**EVERYTHING, thumbnails="thumbs")
    names = files("**/*").keys()
    run(**EVERYTHING, thumbnails="thumbs", every=2, blur="class 1")
    assert len(records("r.jsonl")) == 8
    assert [name for name in files("**/*").keys() ^ names if not name.startswith("thumbs")] == []
    assert [one for one in warned if "kept" in one] == []


def test_another_videos_outputs_are_kept(run, warned):
    run(**EVERYTHING)
    before = files()
    run("cam2/clip.mp4", **EVERYTHING)
    for name, content in before.items():
        stem, rest = name.split(".", 1)
        assert Path(f"{stem}.kept.{rest}").read_bytes() == content
    assert sum("It is kept as" in one for one in warned) == 8
    assert list(Stored("r.kept.parquet").sources) == ["cam1/clip.mp4"]
    run(output="r.jsonl")
    assert records("r.kept-2.jsonl")[0]["source"] == "cam2/clip.mp4"


def test_footage_in_the_way_is_kept_even_where_an_output_was(run):
    run(output="day1.mp4")
    shutil.copy("cam2/clip.mp4", "day1.mp4")
    run(output="day1.mp4")
    assert Path("day1.kept.mp4").read_bytes() == Path("cam2/clip.mp4").read_bytes()


def test_a_video_that_has_been_replaced_is_another_job(run):
    run(output="r.jsonl")
    os.replace("cam2/clip.mp4", "cam1/clip.mp4")
    run(output="r.jsonl")
    assert Path("r.kept.jsonl").exists()


def test_a_callers_own_frames_cannot_be_had_again(run):
    for count in (3, 2):
        run([np.zeros((32, 32, 3), np.uint8)] * count, output="r.jsonl")
    assert [len(records(name)) for name in ("r.kept.jsonl", "r.jsonl")] == [3, 2]


def test_without_receipts_results_are_known_by_their_meta_file(run, tmp_path, monkeypatch):
    run(output="r.jsonl")
    monkeypatch.setenv("VIDPIPE_CACHE", str(tmp_path / "another cache"))
    run(output="r.jsonl", every=2)
    assert sorted(files()) == ["r.jsonl", "r.jsonl.meta.json"]


def test_a_link_stays_a_link(run):
    Path("cam2/real.jsonl").write_text("mine")
    Path("r.jsonl").symlink_to("cam2/real.jsonl")
    run(output="r.jsonl")
    assert (Path("r.jsonl").is_symlink(), len(records("cam2/real.jsonl"))) == (True, 16)
    assert Path("cam2/real.kept.jsonl").read_text() == "mine"


def test_a_replay_replaces_its_own_outputs_after_the_video_is_detected_again(run):
    for every in (1, 2):
        run(output="r.jsonl", every=every)
        list(vidpipe.read("r.jsonl", output="again.csv"))
    assert not files("*kept*")
    os.remove("cam1/clip.mp4")
    list(vidpipe.read("r.jsonl", output="again.csv", score=0.99))
    assert files("*kept*")  # there is no video to make it from any more


def test_pictures_of_another_job_are_kept(run):
    for folder, grey in (("cam1/shots", 60), ("cam2/shots", 90)):
        Path(folder).mkdir()
        Image.new("RGB", (32, 32), (grey,) * 3).save(f"{folder}/a.png")
    run("cam1/shots", output="shots.annotated")
    first = files("shots.annotated/*")
    run("cam1/shots", output="shots.annotated", lines=DOOR)
    assert files("shots.annotated/*").keys() == first.keys() and files("shots.annotated/*") != first
    run("cam2/shots", output="shots.annotated")
    assert sorted(os.listdir("shots.annotated")) == ["a.kept.png", "a.png"]

    run(lines=DOOR, thumbnails="thumbs")
    [thumbnail] = Path("thumbs").iterdir()
    thumbnail.write_text("mine")
    run(lines=DOOR, thumbnails="thumbs")
    assert thumbnail.with_suffix(".kept.jpg").read_text() == "mine"


def watch(detector, **settings):
    with vidpipe.detect("cam1/clip.mp4", model=detector, loop=True, **settings) as results:
        return list(islice(results, 3))


def test_a_cameras_events_are_added_to_and_never_replaced(run, detector):
    run(lines=DOOR, events="e.jsonl", output="r.jsonl")
    crossing, results = Path("e.jsonl").read_bytes(), Path("r.jsonl").read_bytes()
    with vidpipe.detect("cam1/clip.mp4", model=detector, loop=True, lines=DOOR, events="e.jsonl") as live:
        next(live.events())
    recorded = Path("e.jsonl").read_bytes()
    assert recorded.startswith(crossing) and recorded != crossing
    run(lines=DOOR, events="e.jsonl")
    assert Path("e.kept.jsonl").read_bytes() == recorded
    watch(detector, lines=DOOR, events="r.jsonl")
    assert Path("r.kept.jsonl").read_bytes() == results


def test_a_live_run_writes_under_its_own_name_and_a_second_run_is_refused(run, detector):
    with vidpipe.detect("cam1/clip.mp4", model=detector, loop=True, output="r.jsonl") as first:
        next(first)
        until(lambda: b"detections" in Path("r.jsonl").read_bytes())
        Path("link.jsonl").symlink_to("r.jsonl")
        for second in ({"output": "r.jsonl"}, {"report": "link.jsonl"}):
            with pytest.raises(OutputError, match="Another vidpipe run is writing"):
                run(**second)
        with pytest.raises(OutputError, match="Another"), vidpipe.Stream(model=detector, output="r.jsonl") as stream:
            stream.push(np.zeros((32, 32, 3), np.uint8))
        run(output="other.jsonl")
        with pytest.warns(RuntimeWarning, match="still going, or was killed"):
            vidpipe.read("r.jsonl").close()
    assert Stored("r.jsonl").meta["partial"] is False


def test_the_locks_of_other_systems(tmp_path, monkeypatch):
    monkeypatch.setattr(path_locks, "sys", type("sys", (), {"platform": "darwin"}))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with closing(path_locks.PathLocks()) as second:
        with closing(path_locks.PathLocks()) as first:
            assert (first.take("a"), second.take("a"), second.take("b")) == (True, False, True)
        assert second.take("a")


def test_a_stopped_run_leaves_the_earlier_result_and_its_own_is_marked(run, detector):
    run(**EVERYTHING)
    before = files()
    for _ in range(2):
        stop_early(detector, **EVERYTHING)
    assert files().items() > before.items()
    assert not files("*partial-2*")
    with pytest.warns(RuntimeWarning, match="r.partial.parquet are partial"):
        replayed = vidpipe.read("r.partial.parquet", output="derived.jsonl")
    list(replayed)
    assert replayed.report.partial
    assert json.loads(Path("derived.jsonl.meta.json").read_text())["partial"]
    run(**EVERYTHING)
    assert not files("*partial*")


def test_a_killed_run(cli, spawn, ssd, tmp_path):
    (tmp_path / "long.ts").write_bytes(make_clip(tmp_path / "a.ts", 50).read_bytes() * 2000)
    command = ("run", "long.ts", "--model", ssd, "-o", "good.jsonl")
    assert cli(*command, "--end", 0.2).returncode == 0
    good = (tmp_path / "good.jsonl").read_bytes()
    process = spawn(*command, "-o", "new.jsonl", "-o", "new.parquet")
    until(lambda: (tmp_path / "new.jsonl").exists() and (tmp_path / "new.jsonl").stat().st_size > 50_000)
    receipts = destinations.receipts()  # until its first tick, a run has not signed for its files
    until(lambda: all(receipts.of_file(str(tmp_path / name)) for name in ("good.partial.jsonl", "new.jsonl")))
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert (tmp_path / "good.jsonl").read_bytes() == good
    replayed = cli("replay", "new.jsonl")
    assert (replayed.returncode, "are partial" in replayed.stderr) == (3, True)
    with pytest.raises(SourceError, match=r"is empty|not a whole Parquet file"):
        Stored(str(tmp_path / "new.parquet"))
    assert cli(*command, "--end", 0.2, "-o", "new.jsonl").returncode == 0
    assert [path.name for path in tmp_path.glob("*") if "kept" in path.name or "partial" in path.name] == []


def test_results_that_were_cut_between_two_lines_are_partial(run, warned):
    run(output="r.jsonl")
    assert not Stored("r.jsonl").partial
    Path("r.jsonl").write_text("".join(Path("r.jsonl").read_text().splitlines(keepends=True)[:5]))
    assert Stored("r.jsonl").partial and "has 5 of the 16 frames" in warned[-1]
    meta = json.loads(Path("r.jsonl.meta.json").read_text())
    released = {key: meta[key] for key in meta.keys() - {"partial", "results", "bytes", "live"}}
    Path("r.jsonl.meta.json").write_text(json.dumps(released))
    assert Stored("r.jsonl").partial and "end at frame 5 of the 16" in warned[-1]
    Path("empty.parquet").touch()
    with pytest.raises(SourceError, match="is empty"):
        Stored("empty.parquet")
    run(output="none.jsonl", start=100)
    assert not Stored("none.jsonl").partial


def test_each_segment_keeps_the_classes_of_the_run_that_wrote_it(run, ssd):
    def roll(names):
        Path("labels.txt").write_text(names.replace(" ", "\n"))
        earlier = files("r-*.jsonl").keys()
        watch(ssd, labels="labels.txt", output="r.jsonl", roll="1000h")
        [segment] = files("r-*.jsonl").keys() - earlier
        return segment

    first, second = roll("cat dog cow"), roll("car bus van")
    assert [Stored(segment).labels[1] for segment in (first, second)] == ["cat", "car"]

    released = json.loads(Path(f"{first}.meta.json").read_text())  # one meta file for all segments
    del released["partial"]
    os.remove(f"{first}.meta.json")
    Path("r.jsonl.meta.json").write_text(json.dumps(released))
    run(output="r.jsonl")
    assert Stored(first).meta["labels"] == released["labels"]


def test_max_disk_spares_the_runs_input_and_takes_meta_files_along(run, detector):
    recording = shutil.copy("cam1/clip.mp4", "rec-20260501T080000Z.mp4")
    os.truncate(recording, 20_000_000)
    os.symlink(recording, "latest.mp4")
    with vidpipe.detect("latest.mp4", model=detector, loop=True, output="rec.mp4", max_disk="10MB") as results:
        next(results)
    assert Path(recording).exists()

    for name in ("r-20260501T080000Z.jsonl", "r-20260501T080000Z.jsonl.meta.json"):
        Path(name).write_bytes(bytes(400))
    Retention(60, 1000).cover(["r.jsonl"])
    assert not files("r-*")


@pytest.mark.parametrize("name", ["card.yaml", "weights.onnx", "labels.txt"])
def test_a_cards_files_are_no_place_for_an_output(run, name):
    make_ssd(Path("weights.onnx"))
    Path("labels.txt").write_text("cat\ndog\ncow")
    Path("card.yaml").write_text("source: weights.onnx\nlabels: labels.txt")
    with pytest.raises(SettingsError, match="is an input"):
        vidpipe.detect("cam1/clip.mp4", model="card.yaml", report=name)


def test_the_video_behind_results_is_no_place_for_an_output(run):
    run(output="r.jsonl")
    with pytest.raises(SettingsError, match="is an input"):
        vidpipe.read("r.jsonl", lines=DOOR, thumbnails="thumbs", report="cam1/clip.mp4")


def test_eval_keeps_what_is_in_the_way_of_its_report(run, ssd):
    Path("set").mkdir()
    Image.new("RGB", (64, 64), "red").save("set/a.png")
    Path("set/a.txt").write_text("0 0.5 0.5 1 1")
    Path("set/classes.txt").write_text("class 1")
    Path("scores.json").write_text("mine")

    def evaluate(report):
        return CliRunner().invoke(app, ["eval", "set", "--model", ssd, "--device", "cpu", "--report", report])

    assert evaluate("scores.json").exit_code == evaluate("scores.json").exit_code == 0
    assert files("*kept*") == {"scores.kept.json": b"mine"}
    assert "is an input" in str(evaluate("set/a.png").exception)


def test_a_colon_makes_no_hidden_stream_on_windows(monkeypatch):
    monkeypatch.setattr(paths, "sys", type(sys)("sys"))
    paths.sys.platform = "win32"
    assert paths.stem_of("gate:1") == "gate_1"
    with pytest.raises(SettingsError, match="hidden stream"):
        paths.check_writable([r"C:\out\08:00.jsonl"], [])
