"""A shard: the process that decodes and detects some of a run's cameras. It ends when its stdin does."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from vidpipe.errors import VidpipeError, brief
from vidpipe.pipeline.runner import Pipeline
from vidpipe.records import Pixels
from vidpipe.run.setup import RunSetup
from vidpipe.run.shards.messages import Answer, Call, CameraState, Job, Progress, Stop, Taken
from vidpipe.run.shards.relaying import Previews, Relay
from vidpipe.sources.base import Source
from vidpipe.sources.decode.packets import PlainPacket
from vidpipe.sources.live.excerpts import Excerpt
from vidpipe.sources.opening import Input
from vidpipe.system.host import MemoryTrimmer, give_way, take_stdin, take_stdout
from vidpipe.system.log import listening, muted, warn
from vidpipe.system.processes import Parent
from vidpipe.system.threads import start_thread

_TICK = 0.1  # seconds
_CALLS_AT_ONCE = 4  # a viewer, a snapshot, a thumbnail and a clip


class Questions:
    """The methods that a Call may name."""

    def __init__(self, cameras: list[Source], previews: Previews) -> None:
        self._cameras = cameras
        self._previews = previews

    def fetch(self, camera: int, frame: int) -> Pixels:
        return self._cameras[camera].origin.fetch(frame)

    def preview(self, camera: int, frame: int, longest_side: int | None) -> Pixels | None:
        picture = self._previews.kept[camera].get(frame)
        return picture.rgb(longest_side) if picture else None

    def excerpt(self, camera: int, start: float, moment: float, end: float) -> Excerpt | None:
        if (found := self._cameras[camera].excerpt(start, moment, end)) is None:
            return None
        return found._replace(packets=[one._replace(packet=PlainPacket.of(one.packet)) for one in found.packets])


class Shard:
    """Some cameras, a model, and the pipeline between them."""

    def __init__(self, job: Job, parent: Parent) -> None:
        self._parent = parent
        with muted():  # the main process has opened the same, and has warned of it
            setup = RunSetup([_in_a_fleet(one, job.fleet) for one in job.inputs], job.settings)
        if (place := setup.model.engine.detect_place) != job.detect_place:
            warn(f"In one of the cameras' processes, the model runs on {place}.")
        self._cameras = setup.sources
        for camera, seconds in zip(self._cameras, job.keep, strict=True):
            if seconds is not None:
                camera.keep_packets(seconds)
        previews = Previews(len(self._cameras))
        self._questions = Questions(self._cameras, previews)
        self._pipeline = Pipeline(self._cameras, setup.model, previews)
        self._pipeline.count_on_cores(job.cores)
        self._relay = Relay(parent.send, previews, self._pipeline.pending_of)

    def run(self) -> None:
        gc.freeze()  # as in the main process
        self._pipeline.start(self._relay)
        start_thread("orders", self._obey)
        trimmer = MemoryTrimmer()
        while not self._pipeline.wait(_TICK):
            self._report(is_last=False)
            trimmer.tick()
        self._stop()
        self._pipeline.join()
        self._report(is_last=True)

    def _obey(self) -> None:
        answering = ThreadPoolExecutor(_CALLS_AT_ONCE, "vidpipe-answer", give_way)
        while True:
            order = self._parent.receive()
            if isinstance(order, Taken):
                self._pipeline.limit_decoding(order.effort)
                self._relay.taken(order.to_preview)
            elif isinstance(order, Stop):
                self._stop()
            else:
                answering.submit(self._answer, order)

    def _answer(self, call: Call) -> None:
        try:
            self._parent.send(Answer(call.number, getattr(self._questions, call.method)(*call.arguments)))
        except Exception as error:
            self._parent.send(Answer(call.number, None, _portable(error)))

    def _stop(self) -> None:
        self._pipeline.stop()
        self._relay.stop()
        for camera in self._cameras:
            camera.stop()

    def _report(self, *, is_last: bool) -> None:
        pipeline = self._pipeline
        states = [
            CameraState(replace(ledger), camera.connection, camera.needs_its_user, camera.place, list(camera.faults))
            for ledger, camera in zip(pipeline.ledgers, self._cameras, strict=True)
        ]
        busy = {name: stage.busy for name, stage in pipeline.stages.items()}
        self._parent.send(Progress(states, busy, pipeline.inferred, is_last))


def _in_a_fleet(one: Input, fleet: int) -> Input:
    """How a camera is best received and decoded depends on how many share the machine."""
    return one._replace(open=lambda name, own, device, _: one.open(name, own, device, fleet))


def _portable(error: Exception) -> VidpipeError:
    """A library's own may not unpickle."""
    if isinstance(error, VidpipeError):
        return error
    return VidpipeError(f"One of the cameras' processes failed ({type(error).__name__}: {brief(error)}).")


def _serve() -> None:
    parent = Parent(take_stdin(), take_stdout())
    job: Any = parent.receive()
    try:
        with listening(lambda message: parent.send(Warning(message))):
            Shard(job, parent).run()
    except Exception as error:
        parent.send(_portable(error))
    while True:  # clips and snapshots may still ask for pixels
        time.sleep(3600)


if __name__ == "__main__":
    _serve()
