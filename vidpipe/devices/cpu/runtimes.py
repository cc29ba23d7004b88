"""The libraries that run a prepared graph on the CPU: ONNX Runtime, and OpenVINO where it is installed."""

import functools
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from vidpipe.devices.contracts import InputSpec
from vidpipe.devices.pool import Pool
from vidpipe.devices.sessions import cpu_session
from vidpipe.records import Floats
from vidpipe.system.host import cores

ONNX_RUNTIME, OPENVINO = "onnxruntime", "openvino"  # as `--runtime` has them
TITLES = {ONNX_RUNTIME: "ONNX Runtime", OPENVINO: "OpenVINO"}

_LARGE_INPUT = 500 * 500  # above this, one picture keeps several cores busy, and one for each would fill memory
_CORES_FOR_LARGE = 4
_CONVERTER = "openvino.tools.ovc"

BoundCall = Callable[[], tuple[Floats, Floats]]


class Workload(NamedTuple):
    """How the cores are shared out among calls of the network."""

    at_once: int
    threads: int  # for each call
    batch_size: int = 1

    @classmethod
    def plan(cls, spec: InputSpec, batch_size: int = 1, *, streaming: bool) -> "Workload":
        """For a stream, pictures run side by side, since a network splits badly across many cores."""
        each = 1 if spec.width * spec.height <= _LARGE_INPUT else _CORES_FOR_LARGE
        at_once = min(max(1, cores() // each), 32) if streaming else 1
        return cls(at_once, cores() // at_once, batch_size)


class Runtime(Protocol):
    """A graph that is ready to run. `at_once` threads may call it."""

    def __call__(self, images: Floats) -> tuple[Floats, Floats]:
        """Boxes and scores."""

    def bind(self, images: Floats) -> BoundCall:
        """For an array that is filled again and again. Each call may overwrite what the last one gave."""


class OnnxRuntime:
    """A graph in ONNX Runtime."""

    def __init__(self, graph: Path | bytes, workload: Workload) -> None:
        self._session = cpu_session(graph, workload.threads)

    def __call__(self, images: Floats) -> tuple[Floats, Floats]:
        boxes, scores = self._session.run(["boxes", "scores"], {"images": images})
        return boxes, scores

    def bind(self, images: Floats) -> BoundCall:
        return functools.partial(self, images)


class OpenVino:
    """A graph in OpenVINO. With `bf16` its convolutions use that, and what follows the last of them stays fp32."""

    def __init__(self, graph: Path | bytes, spec: InputSpec, workload: Workload, *, bf16: bool = False) -> None:
        core = _core()
        model = core.read_model(graph)
        model.reshape([1 if workload.batch_size == 1 else -1, 3, spec.height, spec.width])
        options = {
            "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",
            "NUM_STREAMS": workload.at_once,
            "INFERENCE_NUM_THREADS": workload.at_once * workload.threads,
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,  # the decoders share these cores
        }
        self._tensor = sys.modules["openvino"].Tensor
        self._model = core.compile_model(model, "CPU", options)
        self._requests = Pool(self._model.create_infer_request)

    def __call__(self, images: Floats) -> tuple[Floats, Floats]:
        request = self._requests.take()
        images = np.require(images, np.float32, ["C", "W"])
        self._set_input(request, images)
        _infer(request)
        boxes, scores = (one.copy() for one in _outputs_of(request))
        self._requests.give_back([request])
        return boxes, scores

    def bind(self, images: Floats) -> BoundCall:
        request = self._model.create_infer_request()
        self._set_input(request, images)
        stay_in_place = all(one.partial_shape.is_static for one in self._model.outputs)
        outputs = _outputs_of(request) if stay_in_place else None

        def call() -> tuple[Floats, Floats]:
            _infer(request)
            return outputs or _outputs_of(request)

        return call

    def _set_input(self, request: Any, images: Floats) -> None:
        request.set_input_tensor(self._tensor(images, shared_memory=True))  # ten times as fast as by `start_async`


def _infer(request: Any) -> None:
    request.start_async()  # on whichever stream is free
    request.wait()


def _outputs_of(request: Any) -> tuple[Floats, Floats]:
    return request.get_tensor("boxes").data, request.get_tensor("scores").data


def open_runtime(name: str, graph: Path | bytes, spec: InputSpec, workload: Workload, *, bf16: bool = False) -> Runtime:
    return OpenVino(graph, spec, workload, bf16=bf16) if name == OPENVINO else OnnxRuntime(graph, workload)


def installed() -> list[str]:
    return [ONNX_RUNTIME, OPENVINO] if find_spec("openvino") else [ONNX_RUNTIME]


def has_bf16() -> bool:
    """Whether the processor has instructions for it."""
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@functools.cache
def _core() -> Any:
    """The one place that imports OpenVINO. It keeps out the model converter, whose import sends telemetry."""
    hidden = _CONVERTER not in sys.modules
    if hidden:
        sys.modules[_CONVERTER] = None  # type: ignore[assignment]  # importing it now raises, which OpenVINO allows
    try:
        import openvino
    finally:
        if hidden:
            del sys.modules[_CONVERTER]
    return openvino.Core()
