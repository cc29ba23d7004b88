"""A prepared network on the CPU."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from vidpipe.devices.backend import EngineRequest
from vidpipe.devices.contracts import View
from vidpipe.devices.cpu.boxes import final_boxes
from vidpipe.devices.cpu.choosing import Chooser
from vidpipe.devices.cpu.kernels import native
from vidpipe.devices.cpu.runtimes import Runtime, Workload
from vidpipe.devices.cpu.slots import Slot
from vidpipe.devices.pool import Pool
from vidpipe.records import Floats, Picture
from vidpipe.system.host import cores

# Resizing costs up to a fifth of all the work, with the quickest networks. It gets threads for more than that, since
# one that waits on a full queue leaves its core to the other stages, while too few would leave cores idle.
_CORES_PER_RESIZER = 3
_MOST_RESIZERS = 8  # each holds whole frames


class CpuEngine:
    """The Engine of the CPU."""

    def __init__(self, request: EngineRequest) -> None:
        native.load()  # a first compilation is part of loading, and holds up no frame
        self.network, self._floor = request.network, request.floor
        spec = self.network.input
        self.batch_size = (request.settings.batch_size or 1) if self.network.batches else 1
        workload = Workload.plan(spec, self.batch_size, streaming=request.streaming)
        self.graph = request.graph
        self.runtime: Runtime | None
        self.runtime, self.choice = Chooser(request, workload).choose()
        self.detect_threads = workload.at_once
        self.resize_threads = min(max(1, cores() // _CORES_PER_RESIZER), _MOST_RESIZERS)
        self.resize_place = "cpu (compiled kernel)"
        how = f"{self.choice.description}, batch {self.batch_size}, {self.detect_threads} at once"
        self.detect_place = f"cpu ({'; '.join(filter(None, [how, self.choice.aside]))})"
        self._make_slot = partial(Slot, self.network, self._floor)
        self._slots = Pool(self._make_slot)

    def load(self, picture: Picture, views: Sequence[View]) -> list[Slot]:
        slots = [self._slots.take() for _ in views]
        for slot, view in zip(slots, views, strict=True):
            slot.write(picture, view)
        return slots

    def run(self, slots: Sequence[Slot]) -> Floats:
        assert self.runtime is not None
        rows = slots[0].detect(self.runtime) if len(slots) == 1 else self._in_batches(self.runtime, slots)
        self._slots.give_back(slots)
        return rows

    def release(self, slots: Sequence[Slot]) -> None:
        self._slots.give_back(slots)

    def close(self) -> None:
        self.runtime = None
        self._slots = Pool(self._make_slot)  # the old ones refer to it

    def _in_batches(self, runtime: Runtime, slots: Sequence[Slot]) -> Floats:
        network, rows = self.network, []
        for start in range(0, len(slots), self.batch_size):
            batch = slots[start : start + self.batch_size]
            images = batch[0].image[None] if len(batch) == 1 else np.stack([slot.image for slot in batch])
            for boxes, scores in zip(*runtime(images), strict=True):
                rows.append(final_boxes(boxes, scores, network.head, network.anchors, self._floor))
        return np.stack(rows)
