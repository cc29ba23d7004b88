"""That the benchmarks run and do their sums right. No test here looks at a speed."""

import json
import os

import av
import numpy as np
import pytest

from tests.support.clips import numbered_frame
from tests.support.detectors import make_detector
from vidpipe.bench.clips import encode
from vidpipe.bench.figures import Figure
from vidpipe.bench.peers import architecture_of
from vidpipe.bench.resize_matrix import ResizeBench, bytes_moved
from vidpipe.bench.rig import rate_of
from vidpipe.detection.agreement import agreement
from vidpipe.devices.selection import select_device
from vidpipe.system.host import cores, opencv


@pytest.mark.skipif(not opencv(), reason="the plain loop needs OpenCV")
def test_every_part_reports(cli, ssd, clip, tmp_path):
    quick = ("--seconds", 0.02, "--repeats", 1, "--resize-batch", 1, "--device", "cpu")
    done = cli("bench", clip, "--model", ssd, *quick)
    assert done.returncode == 0, done.stderr
    saved = json.loads((tmp_path / "bench/bench.json").read_text())
    figures = {figure["name"]: figure["median"] for figure in saved["figures"]}
    assert figures["vidpipe / plain loop"] == pytest.approx(figures["vidpipe, steady state"] / figures["plain loop"])
    allowed = figures["decode and network alone allow"]
    assert figures["whole command / what they allow"] == pytest.approx(
        100 * figures["vidpipe run, whole command"] / allowed
    )
    assert figures["of those, with a partner at IoU 0.9"] == 100
    assert all(name in done.stdout for name in (*figures, "detector, batch 128", "onnxruntime"))
    assert np.shape(saved["resize"]["matrices"]["cv2.resize"]) == (8, 8)
    assert all((tmp_path / "bench" / name).read_bytes()[1:4] == b"PNG" for name in ("speed.png", "resize.png"))


@pytest.mark.gpu
def test_the_resize_matrix_on_a_gpu():
    bench = ResizeBench(select_device("cuda:0"), 100, 1, ((960, 540), (30, 16)))
    list(bench.run())
    assert np.isnan(bench.matrices["vidpipe, % of copy bandwidth"]).tolist() == [[False, True], [False, True]]


def test_a_sample_that_is_shorter_than_a_frame_waits_for_one():
    counts = iter([0, 0, 0])
    assert rate_of(lambda: next(counts, 1), 0) > 0


@pytest.mark.parametrize(
    ("description", "architecture"),
    [
        ("Ultralytics YOLO11m model trained on x", "yolo11m.yaml"),
        ("Ultralytics YOLOv8n model ", "yolov8n.yaml"),
        ("Ultralytics best model", None),
    ],
)
def test_a_yolos_peers_get_the_network_that_it_names(tmp_path, description, architecture):
    assert (
        architecture_of(make_detector(tmp_path / "m.onnx", "yolov8", metadata={"description": description}))
        == architecture
    )


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity") or cores() < 2, reason="it needs Linux and two cores")
def test_a_generated_clip_is_the_same_on_any_number_of_cores(tmp_path):
    def made(name):
        frames = (av.VideoFrame.from_ndarray(numbered_frame(number), "rgb24") for number in range(20))
        encode(tmp_path / name, frames, (384, 288), 30, b="200k")
        return (tmp_path / name).read_bytes()

    allowed, on_all = os.sched_getaffinity(0), made("all.mp4")
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert made("one.mp4") == on_all
    finally:
        os.sched_setaffinity(0, allowed)


def test_targets_can_be_missed():
    assert [Figure("", "", [1, 5, 6], *bounds).met for bounds in ((), (5,), (5.1,), (0, 4))] == [
        None,
        True,
        False,
        False,
    ]


def test_bytes_moved_counts_sectors():
    assert bytes_moved((64, 4), (128, 8)) == 64 * 4 * 3 + 128 * 8 * 3
    # The two middle pixels of a 192-byte row lie across a sector's edge, in each of two rows.
    assert bytes_moved((64, 4), (1, 1)) == 4 * 32 + 3


def test_agreement_needs_the_class_the_place_and_a_score():
    reference = np.array([[0, 0, 100, 100, 0.5, 1], [0, 0, 9, 9, 0.49, 1]])
    tested = {
        (0, 0, 100, 91, 0.3, 1): 1,
        (0, 0, 100, 89, 0.9, 1): 0,
        (0, 0, 100, 100, 0.9, 2): 0,
        (0, 0, 100, 100, 0.29, 1): 0,
    }
    for row, matched in tested.items():
        assert agreement([(reference, np.array([row]))]) == (matched, 1)


@pytest.mark.parametrize(
    "what, figure",
    [
        ("batch", "clips / one file"),
        ("replay", "replay, ten times the length: time"),
        ("find", "find, a zone drawn later"),
    ],
)
def test_the_archive_benchmarks_report(cli, ssd, tmp_path, what, figure):
    done = cli("bench", what, "--model", ssd, "--seconds", 0.01, "--repeats", 1, "--device", "cpu")
    assert done.returncode == 0, done.stderr
    assert {one["name"]: one["median"] for one in json.loads((tmp_path / "bench/bench.json").read_text())["figures"]}[
        figure
    ] > 0
