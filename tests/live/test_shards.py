"""Cameras that are shared out among processes."""

import io
import json
import os
import re
import shutil
import threading
import time
from dataclasses import asdict

import numpy as np
import psutil
import pytest
from PIL import Image

import vidpipe
from tests.alerts.test_evidence import SITE, crossing, numbers_in, sound_of
from tests.live.test_web import get
from tests.support.clips import make_clip, number_in
from tests.support.results import adds_up, command_run, records, story
from tests.support.servers import until
from vidpipe.devices.device import CPU, Device
from vidpipe.errors import SettingsError, SourceError
from vidpipe.outputs.paths import Target
from vidpipe.pipeline.ledger import Ledger
from vidpipe.run.shards import planning
from vidpipe.run.shards.balancing import Balance
from vidpipe.run.shards.link import WORKER
from vidpipe.settings.fields import load_settings
from vidpipe.sources.opening import Input

AS_CAMERAS = {"realtime": True, "max_age": 600}


def shards_of(pid=None):
    alive = [one for one in psutil.Process(pid).children() if one.status() != psutil.STATUS_ZOMBIE]
    return [one for one in alive if WORKER in one.cmdline()]


@pytest.fixture
def clips(tmp_path):
    """Three, whose frames are numbered from 0, 60 and 120."""
    return [make_clip(tmp_path / f"{i}.mp4", 40, first=60 * i, options={"bf": "0"}) for i in range(3)]


@pytest.fixture
def site(clips, tmp_path):
    """Each camera has settings of its own."""
    own = [{}, {"fps": 12.5, "score": 0.9}, {"classes": ["class 1"], "motion": True}]
    sources = {f"cam{i}": {"url": str(clip), **own[i]} for i, clip in enumerate(clips)}
    (file := tmp_path / "pipeline.yaml").write_text(json.dumps({"sources": sources, "track": True, **AS_CAMERAS}))
    return file


def test_shards_give_the_results_of_one_process(site, ssd, cli, device, tmp_path):
    def run(processes):
        outputs = ["-o", f"{processes}.jsonl", "--report", f"{processes}.json", "--decoder", "cpu"]
        done = cli("run", "--model", ssd, "--device", device, "--processes", processes, *outputs)
        assert done.returncode == 0, done.stderr
        assert ("shared among 2 processes" in done.stderr) == (processes == 2)
        lines = [line for line in records(tmp_path / f"{processes}.jsonl") if "frame" in line]
        report = json.loads((tmp_path / f"{processes}.json").read_text())
        assert all(stage["seconds"] > 0 for stage in report["stages"].values())
        assert all(one.pop("latency")["max"] > 0 for one in report["sources"])
        results = [line | {"wall_time": None} for line in sorted(lines, key=lambda line: line["source"])]
        return results, report["sources"], report["warnings"]

    alone = run(1)
    assert [(one["detected"], one["skipped"]) for one in alone[1]] == [(40, 0), (20, 20), (40, 0)]
    assert run(2) == alone


def test_python_gets_each_frames_own_pixels_while_the_run_lasts(clips, ssd, device):
    seen = []
    for result in vidpipe.detect(clips, model=ssd, device=device, processes=3, every=5, **AS_CAMERAS):
        seen.append(result)
        if result.frame < 15:
            assert number_in(result.image) == 60 * list(map(str, clips)).index(result.source) + result.frame
            assert len(shards_of()) == 3
    assert (len(seen), shards_of()) == (24, [])
    with pytest.raises(SourceError, match="process has ended"):
        seen[-1].image  # noqa: B018


def test_snapshots_clips_and_thumbnails_are_of_their_own_camera(clips, ssd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    video = make_clip("gate.mp4", 90, picture=crossing, audio="aac")
    given = {"events": "e.jsonl", "pre_roll": 1, "post_roll": 0.5, "processes": 2, **SITE, **AS_CAMERAS}
    with command_run(clips[0], video, model=ssd, thumbnails="seen", output=["a.jsonl", "a.html"], **given) as run:
        run.execute()
    (alert,) = [one for one in records(tmp_path / "e.jsonl") if one["event"] == "alert" and one["source"] == str(video)]
    assert run.report.warnings == []
    assert number_in(np.array(Image.open(alert["snapshot"]))) == alert["frame"]
    assert set(range(alert["frame"] - 25, alert["frame"] + 8)) <= set(numbers_in(alert["clip"]))
    assert sound_of(alert["clip"])[0] == "aac"
    crossed = [one for one in records(tmp_path / "e.jsonl") if one["event"] == "cross" and one["source"] == str(video)]
    assert [Image.open(one["thumbnail"]).format for one in crossed] == ["JPEG"]
    assert (tmp_path / "a.html").read_text().count("data:image/jpeg") >= 2


def test_the_page_shows_each_cameras_own_pictures(site, ssd, spawn, device, tmp_path):
    spawn("run", "--loop", "--model", ssd, "--device", device, "--processes", 2, "--web", "--web-address", 0)
    port = int(until(lambda: re.search(r"page +http://127.0.0.1:(\d+)", (tmp_path / "log").read_text()))[1])

    def is_shown(camera):
        status, body = get(port, f"/frame?source={camera}")
        if status == 200:
            numbers.add(number_in(np.array(Image.open(io.BytesIO(body)))))
        return len(numbers) > 3

    for camera in (1, 2):
        numbers = set()
        until(lambda camera=camera: is_shown(camera))
        assert sum(60 * camera <= number < 60 * camera + 40 for number in numbers) >= 3  # a label may cover the digits
    status = json.loads(get(port, "/status")[1])
    assert [(one["state"], one["detected"] > 0) for one in status["sources"]] == [("up", True)] * 3


def test_behind_a_stuck_output_frames_are_dropped_and_counted(clips, ssd):
    stuck, results = threading.Event(), []
    with command_run(*clips, model=ssd, loop=True, max_age=0.2, processes=2, output=os.devnull, format="jsonl") as run:
        run.on_results = lambda _, some: (results.extend(some), stuck.wait(60))
        with run.in_background():
            until(lambda: results)
            time.sleep(3)  # 225 frames
            under_way = run.producer.pipeline.total.under_way
            stuck.set()
            until(lambda: all(ledger.dropped > 20 for ledger in run.producer.pipeline.ledgers))
    assert under_way < 100
    assert all(adds_up(asdict(one)) for one in run.report.sources)
    assert sum(one.detected for one in run.report.sources) == len(results)


@pytest.fixture
def on_rtsp(media, feed, ssd, spawn, tmp_path):
    """Starts a run on a camera that is up, one that is not, and one whose password is wrong, each in a shard."""
    sources = {"up": media.url("open-shard"), "late": media.url("open-late-shard")}
    sources["locked"] = media.url("locked").replace("//", "//admin:hunter2@")
    (tmp_path / "pipeline.yaml").write_text(json.dumps({"sources": sources, "every": 5, "max_age": 20}))
    with media.camera(feed, "open-shard"):
        process = spawn("run", "--model", ssd, "--processes", 3, "-o", "out.jsonl", "--report", "r.json")
        until(lambda: 384 in story(tmp_path / "out.jsonl", "up"))
        yield process, shards_of(process.pid)


def test_outages_and_a_clean_end(on_rtsp, media, feed, tmp_path):
    (process, shards), out = on_rtsp, tmp_path / "out.jsonl"
    until(lambda: story(out, "late") and story(out, "locked"))
    with media.camera(feed, "open-late-shard"):
        until(lambda: 384 in story(out, "late"))
    until(lambda: story(out, "late") == ["down", "up", 384, "down"])
    assert not any("hunter2" in " ".join(one.cmdline()) for one in shards)
    for one in (*shards, process):  # as systemd does to every process of a service
        one.terminate()
    assert process.wait() == 0
    assert [one.is_running() for one in shards] == [False] * 3
    up, late, locked = json.loads((tmp_path / "r.json").read_text())["sources"]
    assert adds_up(up) and up["detected"] == sum(one["source"] == "up" and "frame" in one for one in records(out))
    assert (late["outages"], "wrong user name or password" in locked["last_error"]) == (2, True)


def test_a_shard_that_dies_ends_the_run_with_an_error(on_rtsp, tmp_path):
    process, shards = on_rtsp
    shards[1].kill()
    assert process.wait() == 1
    assert "One of the cameras' processes ended (Killed)" in (tmp_path / "log").read_text().splitlines()[-1]
    assert not any(one.is_running() for one in shards)


def test_shards_end_with_a_run_that_is_killed(on_rtsp):
    process, shards = on_rtsp
    process.kill()
    until(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in shards))


def test_a_run_that_is_stopped_while_its_shards_start_ends_well(clips, ssd):
    with command_run(*clips, model=ssd, processes=2, output=os.devnull, format="jsonl", **AS_CAMERAS) as run:
        with run.in_background():
            until(shards_of)
            time.sleep(0.05)
        assert run.report.interrupted
    assert shards_of() == []


def test_a_shards_error_is_the_runs(clips, ssd, tmp_path):
    shutil.copy(ssd, model := tmp_path / "m.onnx")
    with command_run(*clips, model=model, processes=2, output=os.devnull, format="jsonl", **AS_CAMERAS) as run:
        model.unlink()
        with pytest.raises(vidpipe.VidpipeError, match=r"m\.onnx"):
            run.execute()


def plan(cameras, device=CPU, targets=(), kind="live", **settings):
    inputs = [Input(f"rtsp://{i}", kind, [], None) for i in range(cameras)]
    return planning.shards_for(inputs, load_settings(settings), device, targets)


@pytest.mark.parametrize(
    "cameras, engines, cores, shards",
    [(48, 7, 16, 1), (49, 7, 16, 2), (100, 7, 16, 4), (400, 7, 16, 4), (100, 2, 16, 1), (100, 7, 4, 1)],
)
def test_auto_shares_out_only_a_large_fleet_on_a_large_gpu(cameras, engines, cores, shards, monkeypatch):
    monkeypatch.setattr(planning, "_video_engines", lambda _: engines)
    monkeypatch.setattr(planning, "cores", lambda: cores)
    assert (plan(cameras, Device("cuda")), plan(cameras), plan(cameras, Device("cuda"), processes=1)) == (shards, 1, 1)


@pytest.mark.parametrize(
    "given, named",
    [
        ({"reload": True}, "reload"),
        ({"crop_model": "a.onnx"}, "crop_model"),
        ({"targets": [Target("a.mp4", "mp4", (0,))]}, "An annotated output"),
    ],
)
def test_what_needs_one_process_is_refused_or_warned_of(given, named, monkeypatch, warned):
    monkeypatch.setattr(planning, "_video_engines", lambda _: 7)
    monkeypatch.setattr(planning, "cores", lambda: 16)
    with pytest.raises(SettingsError, match=f"{named} needs all cameras in one process"):
        plan(2, processes=2, **given)
    assert plan(100, Device("cuda"), **given) == 1
    assert [one.startswith(f"{named} needs all 100 cameras in one process") for one in warned] == [True]


def test_files_and_kept_pixels_are_refused(clips, ssd):
    with pytest.raises(SettingsError, match="processes is for live sources"):
        plan(2, kind="mp4", processes=2)
    with pytest.raises(SettingsError, match="pixels needs all cameras in one process"):
        vidpipe.detect(clips, model=ssd, processes=2, pixels=True, **AS_CAMERAS)


def shares(costs, capacity, seconds=60):
    """Each shard's frames a second for a camera, in the second half. Shards get time by their effort, up to 30 fps."""
    ledgers = [Ledger() for _ in range(2 * len(costs))]
    balance = Balance(ledgers, [(2 * shard, 2 * shard + 1) for shard in range(len(costs))])
    for tick in range(2 * seconds):
        if tick == seconds:
            halfway = [ledger.detected for ledger in ledgers]
        efforts = [balance.effort(shard) for shard in range(len(costs))]
        for index, ledger in enumerate(ledgers):
            frames = min(30, capacity * efforts[index // 2] / sum(efforts) / costs[index // 2]) / 2
            ledger.detected += frames
            ledger.dropped += 15 - frames
        balance.update(tick / 2)
    rates = [(ledger.detected - before) * 2 / seconds for ledger, before in zip(ledgers, halfway, strict=True)]
    return rates[::2], efforts


def test_shards_with_cheap_cameras_give_way_only_under_overload():
    rates, efforts = shares([1.5, 1.2, 1], capacity=30)
    assert min(rates) > 0.97 * max(rates) and efforts[0] == 1 > efforts[1] > efforts[2]
    assert shares([1.5, 1.2, 1], capacity=300) == ([30] * 3, [1] * 3)
