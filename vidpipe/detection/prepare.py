"""Builds a model's fast form, and checks it against the stock graph."""

from pathlib import Path

import numpy as np
import onnx

from vidpipe.detection.families import tf_ssd
from vidpipe.detection.graphs import CannotPrepare
from vidpipe.devices.contracts import Network, probe_input
from vidpipe.devices.sessions import cpu_session, simplify
from vidpipe.errors import ModelError, brief

TOLERANCE = 1e-3


def _read(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:
        raise ModelError(f"{path} is not an ONNX model ({brief(error)}). Check that it was copied whole.") from error
    if not model.graph.node:
        raise ModelError(f"{path} is not an ONNX model: it has no graph. Check that it was copied whole.")
    return model


def prepare(stock: Path, out: Path) -> Network:
    """Writes the prepared graph to `out`. Raises CannotPrepare if only the stock graph can be trusted."""
    model = _read(stock)
    if not tf_ssd.recognises(model):
        outputs = ", ".join(one.name for one in model.graph.output)
        raise ModelError(
            f"{stock} is not a TensorFlow SSD export: its outputs are {outputs}. Give a model that has "
            "detection_boxes, detection_scores, detection_classes and num_detections."
        )
    try:
        draft = tf_ssd.draft(model)
        simplify(draft.graph.SerializeToString(), out)
        session = cpu_session(out)
        images, *wanted = draft.witness
        found = session.run(["boxes", "scores"], {"images": images})
    except CannotPrepare:
        raise
    except Exception as error:
        raise CannotPrepare(f"cutting out its network failed ({brief(error)})") from error
    for ours, theirs in zip(found, wanted, strict=True):
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=TOLERANCE, atol=TOLERANCE):
            raise CannotPrepare("the network that was cut out disagrees with it")

    probe = probe_input(draft.input)
    boxes, scores = session.run(["boxes", "scores"], {"images": probe})
    try:
        pair = session.run(["scores"], {"images": np.concatenate([images, probe])})[0]
        batches = pair.shape == (2, *scores.shape[1:]) and np.allclose(pair[1], scores[0], atol=TOLERANCE)
    except Exception:  # a Reshape with the batch size built in
        batches = False
    return Network(out, draft.input, draft.head, draft.anchors, bool(batches), (boxes, scores))
