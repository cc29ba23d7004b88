"""What every measurement shares: the video, the model, the device, and ways to run on them."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from vidpipe.detection.loading import load_model, stock_path
from vidpipe.detection.model import LoadedModel
from vidpipe.devices.selection import select_device
from vidpipe.errors import VidpipeError
from vidpipe.pipeline.contracts import Viewer
from vidpipe.pipeline.runner import Pipeline
from vidpipe.records import Picture
from vidpipe.run.calibrating import calibration_for
from vidpipe.run.detecting import Detection
from vidpipe.run.run import Run
from vidpipe.settings.fields import DETECTION, VARIABLES, Settings
from vidpipe.sources.file.source import FileSource, frames_in_order
from vidpipe.sources.opening import Input, input_of
from vidpipe.sources.probe import probe
from vidpipe.sources.timeline import Selection
from vidpipe.system.processes import PIPE, PYTHON, end_process, start_process

WARM_UP = 2.0  # seconds of a run that are not measured
_LONGEST_STALL = 60.0


def first_line(process: "subprocess.Popen[str]", what: str) -> str:
    assert process.stdout and process.stderr
    if not (line := process.stdout.readline()):
        raise VidpipeError(f"{what} failed: {(process.stderr.read().strip().splitlines() or ['no message'])[-1]}")
    return line


@contextmanager
def child(command: list[str], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    process = start_process(command, shielded=False, stderr=PIPE, text=True, **options)
    try:
        yield process
    finally:
        end_process(process)


class Rig:
    def __init__(self, settings: Settings, repeats: int, seconds: float) -> None:
        self.decode_place = ""
        self.device = select_device(settings.device)
        self.settings = replace(settings, device=self.device.name)
        self.repeats, self.seconds = repeats, seconds
        self.model = self.load()
        self.scratch = tempfile.TemporaryDirectory()

    def use(self, video: str) -> None:
        self.video, self.info = video, probe(video)
        self.model.expect([self.info.layout])

    def close(self) -> None:
        self.model.close()
        self.scratch.cleanup()

    def load(self, **changes: Any) -> LoadedModel:
        settings = replace(self.settings, **changes)
        return load_model(settings, self.device, calibrate=partial(calibration_for, settings=settings))

    def pictures(self, count: int) -> list[Picture]:
        with closing(frames_in_order(self.info, Selection())) as frames:
            return [frame.picture for frame in islice(frames, count)]

    def plain_loop(self) -> Any:
        script, size = Path(__file__).with_name("plain_loop.py"), self.model.input_size
        arguments = (script, self.info.path, stock_path(self.settings), self.device.name, *size)
        return child([*PYTHON, *map(str, arguments)])

    def command(self, *arguments: str) -> Any:
        """`vidpipe run` on the video."""
        return self.vidpipe("run", str(self.info.path), *arguments)

    def vidpipe(self, *arguments: str, settings: dict[str, Any] | None = None) -> Any:
        """A command in a process of its own, with the rig's settings or these."""
        config = Path(self.scratch.name, "pipeline.yaml")
        config.write_text(json.dumps(settings or {key: getattr(self.settings, key) for key in DETECTION}))
        command = [*PYTHON, "-m", "vidpipe", *arguments, "--config", str(config)]
        return child(command, env={name: value for name, value in os.environ.items() if name not in VARIABLES.values()})

    @contextmanager
    def running(self, viewer: Viewer | None = None, *, keep: bool = True) -> Iterator[Pipeline]:
        """The pipeline, warm, playing the video in a loop into a JSON Lines file (or, to spare the disk, none)."""
        file = Path(self.scratch.name, "out.jsonl")
        file.unlink(missing_ok=True)  # or the run, which is stopped, would warn that it leaves an earlier one's alone
        out = str(file) if keep else os.devnull
        source = FileSource(self.video, self.info, self.settings, self.device, loop=True)
        self.decode_place = source.place
        with closing(self.run_of([input_of(source)], out, viewer)) as run, run.in_background() as wait:
            pipeline = run.producer.own_pipeline
            while not pipeline.inferred and not wait(0.05):
                pass
            wait(min(WARM_UP, self.seconds))
            yield pipeline

    def run_of(self, inputs: Sequence[Input], out: str, viewer: Viewer | None = None, **changes: Any) -> Run[Detection]:
        """A run on the rig's model, into a JSON Lines file."""
        settings = replace(self.settings, output=(out,), format="jsonl", **changes)
        return Run(lambda: Detection.for_inputs(inputs, settings, loaded=(self.device, self.model), viewer=viewer))


def rate_of(count: Callable[[], int], seconds: float) -> float:
    """Over `seconds`, or until the count first moves if that takes longer: ratios divide by it."""
    before, began = count(), time.perf_counter()
    time.sleep(seconds)
    while count() == before and time.perf_counter() - began < seconds + _LONGEST_STALL:
        time.sleep(0.001)
    return (count() - before) / (time.perf_counter() - began)
