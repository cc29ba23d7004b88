import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto as T

import vidpipe
from tests.support.clips import make_clip
from tests.support.detectors import (
    BOXES,
    ECHO,
    NAMES,
    SCORES,
    assert_finds_scene,
    detect_with,
    make_constant,
    make_detector,
    scene,
)
from vidpipe.detection.catalog import cards
from vidpipe.detection.families import arithmetic, base
from vidpipe.detection.loading import load_model, stock_path
from vidpipe.detection.prepare.decode_nodes import DecodeNodes
from vidpipe.detection.resolving import resolve
from vidpipe.devices.contracts import KEEP_FP32
from vidpipe.devices.device import CPU
from vidpipe.devices.selection import select_device
from vidpipe.errors import ModelError, SettingsError
from vidpipe.settings.fields import Settings, load_settings
from vidpipe.system.log import listening

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # a step down would hide a broken fast path

FAMILIES = {
    "yolox": "yolox",
    "yolov5": "yolov5",
    "yolov8": "yolov8",
    "yolo-nms-free": "yolo-nms-free",
    "detr": "detr",
    "rt-detr-transformers": "rt-detr",
    "rt-detr-original": "rt-detr",
    "rt-detr-ultralytics": "rt-detr",
    "rt-detr-ultralytics-ranked": "rt-detr",
    "rf-detr-transformers": "rf-detr",
    "rf-detr-roboflow": "rf-detr",
}


def load(path, *, stock=False, warn=pytest.fail, **settings):
    with listening(warn):
        return load_model(load_settings({"model": path, **settings}), CPU, stock=stock, streaming=False)


def network_of(path):
    return resolve(Settings(model=str(path))).network


@pytest.mark.parametrize("kind", FAMILIES)
def test_each_family_finds_the_right_boxes_in_a_batch(tmp_path, device, kind):
    detector = vidpipe.Detector(make_detector(tmp_path / "m.onnx", kind), device=device, batch_size=2)
    plain, mirrored = detector([scene(), scene()[:, ::-1]])
    assert_finds_scene(plain)
    np.testing.assert_allclose(mirrored.boxes, [320, 0, 320, 0] + BOXES[:, [2, 1, 0, 3]] * [-1, 1, -1, 1], atol=2)


@pytest.mark.parametrize("kind", FAMILIES)
def test_the_stock_graph_finds_them_too(tmp_path, kind):
    path = make_detector(tmp_path / "m.onnx", kind)
    model = load(path, stock=True)
    assert (model.identity.family, stock_path(Settings(model=str(path)))) == (FAMILIES[kind], path)
    assert "stock graph" in model.engine.detect_place
    assert_finds_scene(detect_with(model, scene()))


@pytest.mark.parametrize("stock", [False, True])
@pytest.mark.parametrize("kind", ["yolox", "yolov8"])
def test_a_tall_picture_is_letterboxed_at_the_sides(tmp_path, kind, stock):
    model = load(make_detector(tmp_path / "m.onnx", kind, size=(320, 192)), stock=stock)
    assert_finds_scene(detect_with(model, scene(320, 384)))


def test_a_video_gives_the_same_boxes(tmp_path):
    clip = make_clip(tmp_path / "scene.mp4", 3, size=(320, 180), picture=lambda *_: scene(), options={"crf": "1"})
    results = list(vidpipe.detect(clip, model=make_detector(tmp_path / "m.onnx", "yolov8"), device="cpu"))
    assert len(results) == 3
    for result in results:
        assert_finds_scene(result)


@pytest.mark.parametrize("stock", [False, True])
@pytest.mark.parametrize(
    ("kind", "traits", "batches"),
    [
        ("yolov8", {"batch": "batch"}, True),
        ("yolov8", {"batch": 4}, True),
        ("yolov8", {"one_at_a_time": True}, False),
        ("yolov8", {"nhwc": True}, True),
        ("yolov8", {"nhwc": True, "dtype": T.UINT8}, True),
        ("yolov5", {"dtype": T.FLOAT16}, True),
        ("yolov8", {"dynamic_size": True, "metadata": {"imgsz": [128, 160]}}, True),
        ("yolo-nms-free", {"ranked": True}, True),
        ("detr", {"mask": True, "batch": "batch"}, True),
        ("yolox", {"save_as_external_data": True, "location": "m.data", "size_threshold": 1024}, True),
    ],
    ids=str,
)
def test_other_ways_to_export(tmp_path, kind, traits, batches, stock):
    path = make_detector(tmp_path / "m.onnx", kind, **traits)
    assert_finds_scene(detect_with(load(path, stock=stock), scene()))
    assert network_of(path).batches == batches


def test_a_graph_that_cannot_batch_takes_pictures_in_turn(tmp_path, device):
    path = make_detector(tmp_path / "m.onnx", "yolov8", one_at_a_time=True)
    with pytest.warns(RuntimeWarning, match="one picture at a time"):
        detector = vidpipe.Detector(path, device=device, batch_size=4)
    first, second = detector([np.zeros((90, 160, 3), np.uint8), scene()])
    assert len(first) == 0
    assert_finds_scene(second)


def test_new_weights_beside_an_unchanged_graph_are_noticed(tmp_path):
    path = make_detector(tmp_path / "m.onnx", "yolov8", save_as_external_data=True, location="m.data")
    assert len(detect_with(load(path), scene())) == 3
    weights = np.fromfile(tmp_path / "m.data", np.float32)
    np.where(weights == np.float32(0.01), np.float32(0.7), weights).tofile(tmp_path / "m.data")  # the empty cells
    assert len(detect_with(load(path), scene())) > 3


@pytest.mark.parametrize("kind", FAMILIES)
def test_decoding_nodes_are_marked_to_stay_in_fp32(tmp_path, kind):
    nodes = onnx.load(network_of(make_detector(tmp_path / "m.onnx", kind)).path).graph.node
    last = [node.name for node in nodes if node.output[0] in ("boxes", "scores")]
    assert len(last) == 2
    assert all(name.startswith(KEEP_FP32) for name in last)


@pytest.mark.parametrize("kind", FAMILIES)
def test_nodes_that_disagree_with_the_stock_graph_step_down_loudly(tmp_path, monkeypatch, cached, kind):
    columns, normalised = DecodeNodes.columns, DecodeNodes.normalised
    monkeypatch.setattr(DecodeNodes, "columns", lambda nodes, *given: nodes("Mul", columns(nodes, *given), 0.9))
    monkeypatch.setattr(DecodeNodes, "normalised", lambda nodes, *given: nodes("Mul", normalised(nodes, *given), 0.9))
    warnings = []
    model = load(make_detector(tmp_path / "m.onnx", kind), warn=warnings.append)
    assert len(warnings) == 1
    assert "runs as the stock graph" in warnings[0]
    assert_finds_scene(detect_with(model, scene()))
    assert cached() == []


@pytest.mark.gpu
def test_a_gpu_that_disagrees_steps_down_to_the_stock_graph(tmp_path, monkeypatch):
    def with_other_expectations(settings):
        resolved = resolve(settings)
        wrong = tuple(one + 1 for one in resolved.network.expected)
        return resolved._replace(network=replace(resolved.network, expected=wrong))

    monkeypatch.setattr("vidpipe.detection.loading.resolve", with_other_expectations)
    warnings = []
    with listening(warnings.append):
        model = load_model(Settings(model=str(make_detector(tmp_path / "m.onnx", "yolov8"))), select_device("cuda:0"))
    steps = ["fused kernels, fp16", "ONNX Runtime, fp16", "ONNX Runtime, fp32", "stock graph"]
    assert all(step in warning for step, warning in zip(steps, warnings, strict=True))
    assert_finds_scene(detect_with(model, scene()))


@pytest.mark.parametrize("stock", [False, True])
def test_nms_settings_override_the_family(tmp_path, stock):
    path = make_detector(tmp_path / "m.onnx", "yolov5")
    unsuppressed = detect_with(load(path, stock=stock, nms_iou=1), scene())
    np.testing.assert_allclose(unsuppressed.scores, [*SCORES, *SCORES * ECHO], atol=0.01)
    assert detect_with(load(path, stock=stock, max_boxes=2), scene()).class_ids.tolist() == [0, 1]
    assert detect_with(load(path, stock=stock, score=0.9, classes="class 1,class 2"), scene()).labels == ["class 1"]


def test_input_size_is_for_graphs_that_take_it(tmp_path):
    free = make_detector(tmp_path / "free.onnx", "yolov8", dynamic_size=True)
    assert_finds_scene(detect_with(load(free, input_size="160x128"), scene()))
    with pytest.raises(ModelError, match=r"does not run at the input size 96x96.*--input-size"):
        load(free, input_size=96)  # and not the entry that was cached for 160x128
    with pytest.raises(SettingsError, match="cannot take the input size 320x320: its graph is fixed at 160x128"):
        load(make_detector(tmp_path / "fixed.onnx", "yolov8"), input_size=320)


def test_labels_come_from_metadata_or_from_cocos_count(tmp_path):
    named = make_detector(tmp_path / "named.onnx", "yolov8", metadata={"names": dict(enumerate(NAMES))})
    for _ in ("cold", "warm"):
        assert detect_with(load(named), scene()).labels == list(NAMES)
    coco = make_detector(tmp_path / "coco.onnx", "yolo-nms-free", classes=80, ranked=True)
    assert detect_with(load(coco), scene()).labels == ["person", "bicycle", "car"]


def test_an_ambiguous_model_is_refused_with_a_card_that_works_once_filled_in(tmp_path, cached):
    with pytest.raises(ModelError, match="do not show its family") as refusal:
        load(make_detector(tmp_path / "it's #1.onnx", "yolox-decoded"))
    assert cached() == []
    card = str(refusal.value).split("\n\n", 1)[1]
    assert "# yolox or yolov5" in card
    (tmp_path / "model.yaml").write_text(card.replace("family: ", "family: yolox"))
    assert_finds_scene(detect_with(load(tmp_path / "model.yaml"), scene()))


@pytest.mark.parametrize(
    "outputs",
    [
        {"probabilities": np.full((1, 1000), 0.001)},
        {"grid": np.zeros((1, 425, 13, 13))},
        {"output0": np.full((1, 116, 420), 5.0), "output1": np.zeros((1, 32, 32, 40))},
        {"rows": np.tile([0.5, 0.5, 0.1, 0.1, 30, 1], (1, 300, 1))},
    ],
    ids=["classifier", "undecoded grid", "masks", "scores over 1"],
)
def test_an_unknown_output_shape_is_refused_and_not_cached(tmp_path, cached, outputs):
    with pytest.raises(ModelError, match=rf"unknown output shape: {next(iter(outputs))} \[N, "):
        load(make_constant(tmp_path / "m.onnx", **outputs))
    assert cached() == []


def test_normalised_corners_are_not_taken_for_centres_and_sizes(tmp_path):
    with pytest.raises(ModelError, match="do not show its family"):
        load(make_constant(tmp_path / "m.onnx", rows=np.tile([0.1, 0.1, 0.5, 0.5, 0.3, 1], (1, 300, 1))))


def test_outputs_without_a_batch_axis_are_shown_as_they_are(tmp_path):
    with pytest.raises(ModelError, match=r"unknown output shape: found \[7, 4\], sure \[7\]\."):
        load(make_constant(tmp_path / "m.onnx", found=np.ones((7, 4)), sure=np.ones(7)))


@pytest.mark.parametrize("stock", [False, True])
def test_yunet_finds_faces_on_each_stride(tmp_path, stock):
    path = make_detector(tmp_path / "m.onnx", "yunet")
    found = detect_with(load(path, stock=stock), scene())
    assert_finds_scene(found, ids=[0, 0, 0])
    assert found.labels == ["face"] * 3


@pytest.mark.parametrize("stock", [False, True])
def test_pytorch_ssd_warns_of_its_normalisation_until_a_card_states_it(tmp_path, stock):
    warnings = []
    bare = load(make_detector(tmp_path / "m.onnx", "pytorch-ssd"), stock=stock, warn=warnings.append)
    assert_finds_scene(detect_with(bare, scene()), ids=[1, 2, 3])
    assert len(warnings) == 1 and "is fed RGB from -0.992 to 1" in warnings[0]
    (tmp_path / "m.yaml").write_text("source: m.onnx\ndivisor: 1\nmean: 127\nstd: 128\nlabels: [red, green, blue]")
    assert detect_with(load(tmp_path / "m.yaml", stock=stock), scene()).labels == list(NAMES)


@pytest.mark.parametrize("metadata", [{}, {"names": {0: "red", 1: "other"}}], ids=str)
def test_a_yolo_of_two_classes_with_nms_inside_needs_no_card(tmp_path, metadata):
    warnings = []
    model = load(make_detector(tmp_path / "m.onnx", "yolo-with-nms", metadata=metadata), warn=warnings.append)
    assert_finds_scene(detect_with(model, scene()), ids=[0, 1, 1])
    assert len(warnings) == 1 and "holds its own NMS" in warnings[0]


def test_a_run_says_what_normalisation_it_assumed(tmp_path):
    make_detector(tmp_path / "m.onnx", "rf-detr-transformers")
    (tmp_path / "m.yaml").write_text("source: m.onnx\ncolour: rgb")
    assert load(tmp_path / "m.onnx").resize_place.endswith("wants RGB with ImageNet's mean and deviation")
    assert "assuming" not in load(tmp_path / "m.yaml").resize_place


def test_other_tasks_and_wrong_families_are_refused(tmp_path):
    with pytest.raises(ModelError, match="task 'pose'"):
        load(make_detector(tmp_path / "pose.onnx", "yolov8", metadata={"task": "pose"}))
    make_detector(tmp_path / "m.onnx", "yolov8")
    for family, message in (("detr", "is not of the family detr"), ("tf-ssd", "is not of the family tf-ssd")):
        (tmp_path / "m.yaml").write_text(f"source: m.onnx\nfamily: {family}")
        with pytest.raises(ModelError, match=message):
            load(tmp_path / "m.yaml")


def test_the_real_yolox_batches_and_agrees_with_its_stock_graph(data):
    from skimage.data import astronaut, chelsea, coffee

    path, photographs = data("models/yolox_nano.onnx"), [astronaut(), chelsea(), coffee()]
    found = vidpipe.Detector(path, device="cpu", precision="fp32", batch_size=3)(photographs)  # as the stock graph is
    stock = load(path, stock=True)
    assert [one.labels[0] for one in found] == ["person", "cat", "cup"]
    for ours, image in zip(found, photographs, strict=True):
        np.testing.assert_allclose(ours.boxes, detect_with(stock, image).boxes, atol=2)


def test_the_family_in_the_contributors_guide_works(tmp_path, monkeypatch):
    guide = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text("utf-8")
    names = {**vars(arithmetic), **vars(base)}
    exec(re.search(r"class Corners.*?(?=```)", guide, re.DOTALL)[0], names)
    monkeypatch.setattr("vidpipe.detection.recognition.FAMILIES", [names["Corners"]])
    monkeypatch.setitem(cards.PARSERS, "family", str)  # its choices were read from the table at import
    make_constant(tmp_path / "m.onnx", rows=[[[0.25, 0.5, 0.75, 1, 0.1, 0.9]]])
    (tmp_path / "m.yaml").write_text("source: m.onnx\nfamily: corners")
    found = detect_with(load(tmp_path / "m.yaml"), scene())
    assert found.boxes.tolist() == [[80, 90, 240, 180]]
    assert found.class_ids.tolist() == [1]
