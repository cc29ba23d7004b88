"""How many processes a run's cameras are shared among."""

import math
from collections.abc import Sequence

from vidpipe.devices.device import Device
from vidpipe.errors import SettingsError
from vidpipe.outputs.paths import PICTURES, Target
from vidpipe.settings.fields import Settings
from vidpipe.sources.live.inputs import STDIN
from vidpipe.sources.opening import Input, address_of
from vidpipe.system.host import cores
from vidpipe.system.log import warn

_MOST_IN_ONE = 48  # cameras at 30 fps, that one process holds even on a slow core
_CAMERAS_FOR_EACH = 32
_CORES_FOR_EACH = 4
_FEWEST_ENGINES = 3  # one process keeps fewer busy, and cards with fewer have little memory for more models


def shards_for(inputs: Sequence[Input], settings: Settings, device: Device, targets: Sequence[Target]) -> int:
    """1 means the main process alone."""
    count = min(settings.processes or _useful(inputs, device), len(inputs))
    if settings.processes and settings.processes > 1 and not inputs[0].live:
        raise SettingsError("processes is for live sources. Leave it out, or use vidpipe batch for many files.")
    if count > 1 and (obstacle := _obstacle(inputs, settings, targets)):
        if settings.processes:
            raise SettingsError(f"{obstacle} needs all cameras in one process. Leave it out, or pass --processes 1.")
        warn(
            f"{obstacle} needs all {len(inputs)} cameras in one process, which passes on fewer frames than "
            f"{device.name} can decode. If frames are dropped, split the cameras between runs."
        )
        return 1
    return count


def _useful(inputs: Sequence[Input], device: Device) -> int:
    if not (device.is_gpu and inputs[0].live and len(inputs) > _MOST_IN_ONE):
        return 1
    if _video_engines(device) < _FEWEST_ENGINES:
        return 1
    return max(1, min(math.ceil(len(inputs) / _CAMERAS_FOR_EACH), cores() // _CORES_FOR_EACH))


def _video_engines(device: Device) -> int:
    from vidpipe.sources.decode.nvdec_sessions import engines  # it imports CuPy

    return engines(device.index)


def _obstacle(inputs: Sequence[Input], settings: Settings, targets: Sequence[Target]) -> str | None:
    if settings.reload:
        return "reload"
    if settings.crop_model:
        return "crop_model"
    if any(target.kind in PICTURES for target in targets):
        return "An annotated output"
    if any(address_of(one.name, settings) == STDIN for one in inputs):
        return "Reading stdin"
    return None
