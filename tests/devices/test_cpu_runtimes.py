"""OpenVINO, and the choice between it and ONNX Runtime. Timings are faked."""

import re
import subprocess
import sys

import numpy as np
import pytest

from tests.support.clips import numbered_frame
from tests.support.detectors import assert_finds_scene, detect_with, make_detector, scene
from vidpipe.detection.loading import load_model
from vidpipe.devices.cpu import choosing, runtimes
from vidpipe.devices.device import CPU, Device
from vidpipe.errors import DeviceError, SettingsError
from vidpipe.records import Layout, Picture, rows_of
from vidpipe.settings.fields import load_settings


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDPIPE_CACHE", str(tmp_path / "cache"))


def load(path, device=CPU, **settings):
    return load_model(load_settings({"model": path, **settings}), device)


@pytest.fixture
def machine(monkeypatch):
    """Pretends that each runtime takes so long, and that bf16 is fp32 with `spoil` applied to boxes and scores."""

    def pretend(onnxruntime, openvino, spoil=None):
        class WithBf16(real):
            def __init__(self, *arguments, bf16):
                super().__init__(*arguments)
                self.bf16 = bf16

            def __call__(self, images):
                return spoil(*super().__call__(images)) if self.bf16 else super().__call__(images)

        monkeypatch.setattr(runtimes, "OpenVino", WithBf16)
        monkeypatch.setattr(runtimes, "has_bf16", lambda: spoil is not None)
        monkeypatch.setattr(choosing, "seconds_for", lambda one, _: openvino if isinstance(one, real) else onnxruntime)

    real = runtimes.OpenVino
    return pretend


def unspoilt(boxes, scores):
    return boxes, scores


def test_openvino_gives_onnx_runtimes_boxes(ssd):
    ours, theirs = (load(ssd, runtime=name, precision="fp32") for name in ("onnxruntime", "openvino"))
    assert theirs.engine.detect_place.startswith("cpu (OpenVINO, fp32")
    wanted = rows_of(detect_with(ours, numbered_frame(5)))
    assert len(wanted)
    np.testing.assert_allclose(rows_of(detect_with(theirs, numbered_frame(5))), wanted, atol=0.02)


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_a_slot_that_is_used_again_gives_each_picture_its_own_boxes(ssd, runtime):
    model = load(ssd, runtime=runtime, precision="fp32")
    pictures = [Picture(Layout(384, 288), (numbered_frame(number),)) for number in (5, 6, 7, 5)]
    one_by_one = [model.detect([model.resize(picture)]) for picture in pictures]
    assert len(model.engine._slots._free) == 1
    np.testing.assert_array_equal(np.concatenate(one_by_one), model.detect(list(map(model.resize, pictures))))
    assert len({rows.tobytes() for rows in one_by_one}) == 3


@pytest.mark.parametrize("tiles", ["auto", "2x2"])
def test_frames_that_are_finished_together_keep_their_own_boxes(ssd, tiles):
    model = load(ssd, runtime="openvino", precision="fp32", tiles=tiles)
    images = [numbered_frame(5), numbered_frame(6)[::3, ::4].copy(), numbered_frame(7)]  # auto does not cut the second
    inputs = [model.resize(Picture(Layout(*image.shape[1::-1]), (image,))) for image in images]
    raws = [model.detect([one]) for one in inputs]
    for one, raw, (found, weak) in zip(inputs, raws, model.finish(inputs, model.join(raws)), strict=True):
        ((alone, weak_alone),) = model.finish([one], raw)
        assert len(alone)
        np.testing.assert_array_equal(rows_of(found), rows_of(alone))
        np.testing.assert_array_equal(rows_of(weak), rows_of(weak_alone))


def test_openvino_takes_batches_of_any_size(tmp_path):
    model = load(make_detector(tmp_path / "m.onnx", "yolov8"), runtime="openvino", precision="fp32", batch_size=4)
    assert_finds_scene(detect_with(model, scene()))


def test_openvinos_outputs_outlast_its_next_call(ssd):
    runtime = load(ssd, runtime="openvino", precision="fp32").engine.runtime
    first = runtime(np.zeros((1, 3, 96, 96), np.float32))
    copies = [one.copy() for one in first]
    assert not np.array_equal(runtime(np.ones((1, 3, 96, 96), np.float32))[1], copies[1])
    np.testing.assert_array_equal(first[1], copies[1])


@pytest.mark.parametrize(
    ("seconds", "spoil", "said"),
    [
        ((0.03, 0.01), unspoilt, "OpenVINO, bf16"),
        ((0.03, 0.01), None, "OpenVINO, fp32"),
        ((0.03, 0.029), unspoilt, "ONNX Runtime, fp32.*; OpenVINO was no faster"),
        ((0.001, 0.0001), unspoilt, r"ONNX Runtime, fp32[^;]*$"),
        ((0.03, 0.01), lambda boxes, scores: (boxes + 1, scores), "OpenVINO, fp32.*; bf16 .*failed its check"),
        ((0.03, 0.01), lambda boxes, scores: (boxes, scores * 1.1), "OpenVINO, fp32.*; bf16 .*failed its check"),
        ((0.03, 0.03), lambda boxes, scores: (boxes, scores * np.nan), "ONNX Runtime.*; bf16 .*failed its check"),
    ],
    ids=["bf16", "no bf16", "no faster", "tiny", "wrong boxes", "wrong scores", "nan"],
)
def test_auto_takes_the_faster_that_is_right_and_says_so(ssd, machine, seconds, spoil, said):
    machine(*seconds, spoil)
    assert re.search(said, load(ssd).engine.detect_place)


@pytest.mark.parametrize(
    ("passed", "worked", "counted"),
    [(0.4, 0.03, 0.03), (0.01, 0.04, 0.01), (0.03, 0.016, 0.03)],
    ids=["a busy machine", "several threads", "a coarse clock"],
)
def test_waiting_for_a_core_does_not_count_against_a_runtime(monkeypatch, passed, worked, counted):
    monkeypatch.setattr(choosing, "perf_counter", iter([0, passed]).__next__)
    monkeypatch.setattr(choosing, "process_time", iter([0, worked]).__next__)
    assert choosing.seconds_for(lambda images: None, None) == counted


def test_the_choice_is_kept_but_checked_again(ssd, machine):
    machine(0.03, 0.01, unspoilt)
    assert load(ssd).engine.choice.description == "OpenVINO, bf16"
    machine(0.01, 0.03, unspoilt)
    assert load(ssd).engine.choice.description == "OpenVINO, bf16"
    machine(0.01, 0.03, lambda boxes, scores: (boxes, scores * 2))
    assert load(ssd).engine.choice.description == "ONNX Runtime, fp32"


def test_fp32_in_the_settings_or_the_card_keeps_bf16_off(ssd, machine, tmp_path):
    machine(0.03, 0.01, unspoilt)
    (tmp_path / "card.yaml").write_text(f"source: {ssd}\nprecision: fp32")
    assert load(ssd, precision="fp32").engine.choice.description == "OpenVINO, fp32"
    assert load(tmp_path / "card.yaml").engine.choice.description == "OpenVINO, fp32"


def test_what_was_demanded_is_given_or_refused(ssd, machine, monkeypatch):
    machine(0.03, 0.01, lambda boxes, scores: (boxes, scores * 2))
    with pytest.raises(DeviceError, match="bf16 on OpenVINO failed its check"):
        load(ssd, precision="bf16")
    machine(0.03, 0.01)
    with pytest.raises(DeviceError, match="this processor has no bf16"):
        load(ssd, precision="bf16")
    with pytest.raises(SettingsError, match="are for the CPU"):
        load(ssd, Device("cuda"), precision="int8")
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(SettingsError, match="cpu extra"):
        load(ssd, runtime="openvino")
    assert load(ssd).engine.choice.description == "ONNX Runtime, fp32"


_WITHOUT_TELEMETRY = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen", "os.fork"):
        print(event)
        raise OSError(event)

import numpy, vidpipe
sys.addaudithook(refuse)
vidpipe.Detector(sys.argv[1], device="cpu", runtime="openvino")(numpy.zeros((8, 8, 3), "uint8"))
print([name for name in sys.modules if name in ("openvino", "openvino_telemetry", "openvino.tools.ovc")])
"""


def test_openvino_sends_no_telemetry(ssd, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CI", raising=False)  # which would turn its telemetry off
    done = subprocess.run([sys.executable, "-c", _WITHOUT_TELEMETRY, ssd], capture_output=True, text=True, check=True)
    assert done.stdout == "['openvino']\n"
    assert not (tmp_path / "intel").exists()  # where it keeps its user's id
