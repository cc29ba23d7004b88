"""More cameras than one process receives by itself."""

import json

import psutil
import pytest

from tests.support.clips import square_of
from tests.support.results import adds_up, records, story
from tests.support.servers import until
from vidpipe.sources.live.relay import FLEET

NAMES = [f"cam{i}" for i in range(FLEET)]


@pytest.fixture
def fleet(media, feed, ssd, spawn, tmp_path):
    """Starts a run on NAMES, which are up, on `late`, which is not, and on `locked`, whose password is wrong."""
    sources = dict.fromkeys(NAMES, media.url("open-fleet")) | {"late": media.url("open-late")}
    sources["locked"] = media.url("locked").replace("//", "//admin:hunter2@")
    (tmp_path / "pipeline.yaml").write_text(json.dumps({"sources": sources, "every": 7, "max_age": 20}))

    def start(device):
        process = spawn("run", "--model", ssd, "--device", device, "-o", "out.jsonl", "--report", "r.json")
        until(lambda: {one["source"] for one in records(tmp_path / "out.jsonl") if "frame" in one} == set(NAMES))
        (helper,) = psutil.Process(process.pid).children()
        return process, helper

    with media.camera(feed, "open-fleet"):
        yield start


def test_a_fleet_has_its_own_results_outages_and_a_clean_end(fleet, media, feed, device, tmp_path):
    (process, helper), out = fleet(device), tmp_path / "out.jsonl"
    assert "hunter2" not in " ".join(helper.cmdline())
    with media.camera(feed, "open-late"):
        until(lambda: 384 in story(out, "late"))
    until(lambda: story(out, "late") == ["down", "up", 384, "down"] and story(out, "locked"))
    helper.terminate()  # as systemd does to every process of a service
    process.terminate()
    assert process.wait() == 0
    until(lambda: not helper.is_running() or helper.status() == psutil.STATUS_ZOMBIE)

    numbers = {square_of(number): number for number in range(50)}
    for name in NAMES:
        shifts = set()
        for one in (one for one in records(out) if one["source"] == name and "frame" in one):
            x1, y1, x2, y2 = (best := one["detections"][0])["box"]
            shown = numbers[best["class_id"], int((x1 + x2) * 6 / 384), int((y1 + y2) * 6 / 288)]
            shifts.add((shown - one["frame"]) % 50)
        assert len(shifts) == 1
    *up, late, locked = json.loads((tmp_path / "r.json").read_text())["sources"]
    assert all(adds_up(one) and one["detected"] and not one["damaged"] for one in up)
    assert (late["outages"], "wrong user name or password" in locked["last_error"]) == (2, True)


def test_a_helper_that_dies_ends_the_run_with_an_error(fleet, tmp_path):
    process, helper = fleet("cpu")
    helper.kill()
    assert process.wait() == 1
    assert "its helper process ended" in (tmp_path / "log").read_text().splitlines()[-1]
