"""A Python loop over every frame's pixels, beside one that reads only boxes."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from vidpipe.api.running import detect
from vidpipe.bench.ceilings import download_rate
from vidpipe.bench.figures import Figure, ratios
from vidpipe.bench.rig import Rig
from vidpipe.records import FrameResult
from vidpipe.settings.fields import DETECTION

_BOXES, _DEVICE, _HOST = "Python loop, boxes only", "Python loop, device_image", "Python loop, image"
_BUS = "copies of RGB frames to the host, alone"
_READERS: dict[str, Callable[[FrameResult], Any]] = {
    _BOXES: len,
    _DEVICE: lambda result: result.device_image,
    _HOST: lambda result: result.image,
}


def pixels(rig: Rig) -> Iterator[Figure]:
    """Each loop is one whole pass over the video, from when the model is loaded to the last result."""
    rates: dict[str, list[float]] = defaultdict(list)
    settings = {key: getattr(rig.settings, key) for key in DETECTION}
    on_gpu = rig.device.is_gpu
    for _ in range(rig.repeats):
        for name, read in _READERS.items():
            results = detect(rig.video, pixels=name != _BOXES, **settings)
            frames, began = 0, time.perf_counter()
            for result in results:
                read(result)
                frames += 1
            rates[name].append(frames / (time.perf_counter() - began))
        if on_gpu:
            rates[_BUS].append(download_rate(rig, rig.seconds / 5))
    yield Figure(_BOXES, "fps", rates[_BOXES])
    yield Figure(_DEVICE, "fps", rates[_DEVICE])
    yield Figure("device_image / boxes only", "%", ratios(rates[_DEVICE], rates[_BOXES], 100), 70 if on_gpu else None)
    yield Figure(_HOST, "fps", rates[_HOST], at_least=1000 if on_gpu else None)
    if on_gpu:
        yield Figure(_BUS, "fps", rates[_BUS])
        yield Figure("image / copies alone", "%", ratios(rates[_HOST], rates[_BUS], 100))
