"""Runs any prepared network on ONNX Runtime's CUDA provider, bound to fixed device buffers."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cupy as cp
import numpy as np
import onnx

from vidpipe.devices.contracts import KEEP_FP32, Network
from vidpipe.devices.sessions import NeedsCpuNodes, cuda_failure, cuda_session
from vidpipe.errors import brief


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same inputs and outputs, with fp16 between them."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    kept = [node.name for node in model.graph.node if node.name.startswith(KEEP_FP32)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        converted: onnx.ModelProto = convert_float_to_float16(model, keep_io_types=True, node_block_list=kept)
    return converted


class BoundRuntime:
    """One batch size only: each new one costs seconds of cuDNN planning, and changes the last bits."""

    packed_input = False
    capturable = False  # ONNX Runtime captures and replays its own graph

    def __init__(self, network: Network, precision: str, batch_size: int, device: int, aside: str = "") -> None:
        self.sizes = [batch_size]
        self._device = device
        model = onnx.load(network.path)
        graph = (to_fp16(model) if precision == "fp16" else model).SerializeToString()
        tuning = {"prefer_nhwc": 1} if precision == "fp16" else {"use_tf32": 0}
        self.description = f"ONNX Runtime, {precision}{aside}"
        try:
            self._session = cuda_session(
                graph, device, cpu_nodes=False, batch=batch_size, enable_cuda_graph=1, **tuning
            )
        except NeedsCpuNodes:
            self._session = cuda_session(graph, device, cpu_nodes=True, batch=batch_size, **tuning)
            self.description += ", SOME NODES ON THE CPU, which CUDA has no kernels for"

        spec = network.input
        self.input = cp.zeros((batch_size, 3, spec.height, spec.width), cp.float32)
        self.boxes, self.scores = (cp.empty((batch_size, *one.shape[1:]), cp.float32) for one in network.expected)
        self._binding = self._session.io_binding()
        self._binding.bind_input("images", "cuda", device, np.float32, self.input.shape, self.input.data.ptr)
        for name, out in (("boxes", self.boxes), ("scores", self.scores)):
            self._binding.bind_output(name, "cuda", device, np.float32, out.shape, out.data.ptr)
        # A captured graph belongs to the thread that captured it, so one thread makes every call.
        self._thread = ThreadPoolExecutor(1, "vidpipe-onnxruntime")
        try:
            for _ in range(3):  # capture happens now, before any decoder allocates beside it
                self.enqueue(batch_size, cp.cuda.get_current_stream())
        except BaseException:
            self.close()
            raise

    def enqueue(self, images: int, stream: Any) -> None:
        stream.synchronize()
        try:
            self._thread.submit(self._session.run_with_iobinding, self._binding).result()
        except Exception as error:
            if "allocate memory" in str(error):
                raise MemoryError("out of memory") from error
            raise cuda_failure(self._device, brief(error)) from error

    def close(self) -> None:
        self._thread.shutdown()
        self._binding = self._session = None
