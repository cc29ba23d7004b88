"""A process that holds the model on one device, and takes groups of files. It may be killed at any moment."""

import gc
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, cast

from vidpipe.batch.calibrating import kept_calibration
from vidpipe.batch.checkpoint import Checkpoint
from vidpipe.batch.finishers import Finishers
from vidpipe.batch.finishing import finish
from vidpipe.batch.folder import Outcome, OutputFolder
from vidpipe.batch.helpers import Helpers, as_job, explain, run_here
from vidpipe.batch.inputs import filesystem
from vidpipe.batch.messages import Crashed, Fatal, Finished, Idle, Placed, Progress, Timed, Warned, WorkerMessage
from vidpipe.batch.tasks import Task, WorkerConfig
from vidpipe.detection.crops import load_crop_model
from vidpipe.detection.loading import load_model
from vidpipe.devices.selection import select_device
from vidpipe.errors import DeviceError, ModelError, OutputError, SettingsError, SourceError, VidpipeError, brief
from vidpipe.outputs.paths import write_all, writing
from vidpipe.pipeline.channel import Stopped
from vidpipe.pipeline.ledger import Ledger
from vidpipe.pipeline.runner import Pipeline
from vidpipe.run.detecting import Detection
from vidpipe.run.run import Run
from vidpipe.run.setup import RunSetup
from vidpipe.settings.urls import is_url
from vidpipe.sources.file import demuxer
from vidpipe.sources.file.demuxer import RemoteCall
from vidpipe.sources.file.source import FileSource
from vidpipe.sources.opening import input_of
from vidpipe.sources.probe import VideoInfo, probe
from vidpipe.system.host import cores, take_stdin, take_stdout
from vidpipe.system.log import listening
from vidpipe.system.processes import Parent
from vidpipe.system.threads import start_thread


class _Open(NamedTuple):
    task: Task
    source: FileSource
    checkpoint: Checkpoint
    detected_before: int  # by earlier attempts
    lost_before: int

    def whole(self, ledger: Ledger) -> Ledger:
        """Of all attempts. This one skipped the frames that an earlier one detected or lost."""
        return replace(
            ledger,
            detected=self.checkpoint.detected,
            reused=self.checkpoint.reused,
            damaged=ledger.damaged + self.lost_before,
            skipped=ledger.skipped - self.detected_before - self.lost_before,
        )


class Worker:
    def __init__(self, config: WorkerConfig, send: Callable[[WorkerMessage], None]) -> None:
        self._config = config
        self._send = send
        self._folder = OutputFolder(config.folder)
        if not self._folder.work.is_dir():
            raise OutputError(f"A worker cannot see {config.folder}. Put it on a disk that every node mounts there.")
        self._device = select_device(config.settings.device)
        self._reader: RemoteCall = run_here
        self._finisher: RemoteCall = run_here
        self._probes = min(16, cores())  # how many run at once
        self._finishes = max(1, min(4, cores() // 4))
        if self._device.is_gpu:
            from vidpipe.sources.decode.nvdec_sessions import decoders_for, sessions_of

            self._decoders = sessions_of(self._device.index)  # so that they outlast a group
            readers = decoders_for(self._device.index, spare=True)
            self._probes = min(self._probes, readers)
            self._reader = Helpers(readers, demuxer.__name__).run
            self._finisher = Helpers(self._finishes, finish.__module__).run
        self._model = load_model(config.settings, self._device, calibrate=lambda _: kept_calibration(self._folder))
        card = config.settings.crop_model
        self._crop_model = load_crop_model(card, self._device) if card else None
        self._steps = 0
        self._finished: set[str] = set()  # of the running files; the batch counts those itself
        self._running: tuple[Pipeline, list[_Open]] | None = None
        self._place("device", f"{self._device.name} ({self._device.detail})")
        self._place("resize", self._model.resize_place)
        self._place("detect", self._model.engine.detect_place)
        if self._crop_model:
            self._place("crops", self._crop_model.place)

    def progress(self) -> Progress:
        if (running := self._running) is None:
            return Progress(self._steps)
        pipeline, files = running
        steps, frames, seconds, size = self._steps, 0, 0.0, 0.0
        for ledger, one in zip(pipeline.ledgers, files, strict=True):
            steps += ledger.received
            if one.task.key not in self._finished:
                frames, seconds = frames + ledger.detected, seconds + one.checkpoint.last_time
                size += min(ledger.received / (one.source.info.frames or 1e9), 1) * one.task.file.size
        return Progress(steps, frames, seconds, size)

    def process(self, tasks: Sequence[Task]) -> None:
        """All of the files decode into shared batches, and each is finished while the others go on."""
        with ExitStack() as stack:
            stack.callback(self._remove_copies, tasks)
            with ThreadPoolExecutor(self._probes) as pool:
                probed = list(pool.map(self._probe, tasks))
            files = [
                one for task, info in zip(tasks, probed, strict=True) if info and (one := self._open(task, info, stack))
            ]
            if not files:
                return
            run = Run(partial(self._detection, files))
            run.on_results = lambda i, results: files[i].checkpoint.write(results, files[i].source.faults)
            pipeline = run.producer.own_pipeline
            self._running, self._finished = (pipeline, files), set()
            with closing(run):
                self._finish_each(run, files)
            self._steps, self._running = self._steps + pipeline.total.received, None
            busy = {name: load * pipeline.elapsed for name, load in pipeline.loads.items()}
            self._send(Timed(pipeline.elapsed, busy))

    def _detection(self, files: Sequence[_Open]) -> Detection:
        inputs = [input_of(one.source) for one in files]
        setup = RunSetup(inputs, self._config.settings, (self._device, self._model), crop_model=self._crop_model)
        own = {one.task.key: one.task.settings for one in files}
        detection = Detection(setup, settings_of=own.__getitem__)
        for index, one in enumerate(files):
            if detection.cropper and one.checkpoint.detected:
                earlier = one.checkpoint.read(one.source.origin, self._model.identity.labels)
                detection.cropper.resume(index, chain.from_iterable(earlier))
        return detection

    def _finish_each(self, run: Run[Detection], files: Sequence[_Open]) -> None:
        """Executes the run, and finishes each file as soon as its last frame is in."""
        pipeline = run.producer.own_pipeline

        def end(index: int) -> None:
            files[index].whole(pipeline.ledgers[index]).check(files[index].task.key)
            files[index].checkpoint.end()

        def conclude(index: int) -> None:
            one, ledger = files[index], pipeline.ledgers[index]
            outcome = self._finish(one, ledger, finishers.stopping)
            self._finished.add(one.task.key)
            self._send(Finished(outcome, ledger.detected))
            one.checkpoint.remove()

        checkpoints = [one.checkpoint for one in files]
        followers = 0 if self._config.annotate else 2 * self._finishes  # an encoder would take the decoders' cores
        with closing(Finishers(pipeline, checkpoints, end, conclude, self._finishes, followers)) as finishers:
            run.execute(finishers.hand_over)
            finishers.hand_over(timeout=None)

    def _place(self, stage: str, place: str) -> None:
        self._send(Placed(stage, place))  # the batch prints each only once

    def _fail(self, task: Task, error: VidpipeError) -> None:
        self._send(Finished(task.outcome("failed", faults=[str(error)])))

    def _probe(self, task: Task) -> VideoInfo | None:
        try:
            path = self._download(task) if is_url(task.file.location) else task.file.location
            [info] = self._reader(as_job, partial(probe, path, task.key, playlists=task.settings.allow_playlists))
        except SourceError as error:
            self._fail(task, error)
            return None
        finally:
            self._steps += 1
        if task.only_probe:
            seconds = info.declared_end or float((info.frames or 0) / info.rate)
            self._send(Finished(task.outcome("probed", seconds=seconds)))
            return None
        return cast(VideoInfo, info)

    def _download(self, task: Task) -> str:
        copy = self._folder.scratch(task.key, "copy" + os.path.splitext(task.key)[1][:8])
        store, path = filesystem(task.file.location)
        try:
            with writing(copy):
                file = copy.open("wb", buffering=0)
            with file, store.open(path, "rb") as remote:
                while data := remote.read(8 << 20):
                    self._steps += 1
                    with writing(copy):
                        write_all(file, data)
        except OutputError:
            copy.unlink(missing_ok=True)
            raise
        except Exception as error:  # each store has its own
            raise SourceError(f"Cannot fetch {task.file.location}: {brief(error)}. Pass --retry-failed.") from error
        return str(copy)

    def _remove_copies(self, tasks: Sequence[Task]) -> None:
        for task in (task for task in tasks if is_url(task.file.location)):
            for copy in self._folder.work.glob(self._folder.scratch(task.key, "copy*").name):
                copy.unlink()

    def _open(self, task: Task, info: VideoInfo, stack: ExitStack) -> _Open | None:
        checkpoint = Checkpoint(self._folder.scratch(task.key, "part"), (task.file.size, task.file.revision))
        stack.callback(checkpoint.close)
        try:
            self._model.expect([info.layout])
            source = FileSource(
                task.key, info, task.settings, self._device, first=checkpoint.next_frame, remote_call=self._reader
            )
        except (DeviceError, SettingsError) as error:  # NVDEC was demanded, or the region is outside this picture
            self._fail(task, error)
            return None
        source.faults.extend(checkpoint.faults)
        self._steps += 1
        self._place("decode", source.place)
        return _Open(task, stack.enter_context(closing(source)), checkpoint, checkpoint.detected, checkpoint.lost)

    def _finish(self, one: _Open, ledger: Ledger, stopping: threading.Event) -> Outcome:
        task, source, checkpoint = one.task, one.source, one.checkpoint
        facts: dict[str, Any] = {}
        model = self._model.identity.facts | ({"crop_model": self._crop_model.facts} if self._crop_model else {})
        with closing(self._finisher(finish, self._config, task, source.info, checkpoint, model)) as steps:
            for more in steps:
                if more is not None:
                    self._steps, facts = self._steps + 1, facts | more
                elif stopping.is_set():
                    raise Stopped
        faults = sorted({*checkpoint.faults, *source.faults, *facts.pop("faults", ())})
        return task.outcome(
            "damaged" if faults else "done",
            **asdict(one.whole(ledger)),
            faults=faults,
            seconds=round(source.seconds, 3),
            device=self._device.name,
            **facts,
        )


def main() -> None:
    parent = Parent(take_stdin(), take_stdout())

    def beat(worker: Worker) -> None:
        while True:
            parent.send(worker.progress())
            time.sleep(0.25)

    def pass_on(warning: str) -> None:
        parent.send(Warned(warning))

    try:
        with listening(pass_on):
            worker = Worker(parent.receive(), parent.send)
        gc.freeze()  # results have no cycles, and a search for some holds up every thread
        gc.set_threshold(50_000)
        start_thread("progress", beat, worker)
        while True:
            parent.send(Idle())
            try:
                with listening(pass_on):
                    worker.process(parent.receive())
            except Exception as error:
                if isinstance(error, OutputError | DeviceError | ModelError):
                    raise
                parent.send(Crashed(explain(error)))
                break
    except VidpipeError as error:
        parent.send(Fatal(error))
    os._exit(1)


if __name__ == "__main__":
    main()
