"""The CPU's slots, which keep all that one picture needs on its way through the network.

A decoder or a network empties the processor's caches, and the Python that follows runs a tenth as fast, with the GIL.
So arrays, tensors and addresses are made once for each slot, and not for each frame.
"""

from collections.abc import Callable

import numpy as np

from vidpipe.devices.contracts import Network
from vidpipe.devices.cpu.boxes import bound_final_boxes
from vidpipe.devices.cpu.runtimes import BoundCall, Runtime
from vidpipe.devices.cpu.sampling import InputWriter
from vidpipe.records import Floats


class Slot:
    """`write` fills its `image`, which is the network's input for one picture."""

    def __init__(self, network: Network, floor: float) -> None:
        self.image = np.empty((3, network.input.height, network.input.width), np.float32)
        self.write = InputWriter(self.image, network.input).write
        self._network = network
        self._floor = floor
        self._infer: BoundCall | None = None
        self._in_place: tuple[object, Callable[[], Floats]] | None = None  # the last outputs, and the call on them

    def detect(self, runtime: Runtime) -> Floats:
        """Its [1, max_boxes, 6] rows. The runtime must be the same each time."""
        self._infer = self._infer or runtime.bind(self.image[None])
        outputs = self._infer()
        if not (self._in_place and self._in_place[0] is outputs):
            (boxes,), (scores,) = outputs
            network = self._network
            self._in_place = outputs, bound_final_boxes(boxes, scores, network.head, network.anchors, self._floor)
        return self._in_place[1]()
