"""vidpipe finds objects in video. The names in `__all__` are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vidpipe.errors import VidpipeError

if TYPE_CHECKING:
    from vidpipe.api import Detector, detect
    from vidpipe.devices.resizing import resize
    from vidpipe.records import Detections, FrameResult

__version__ = "0.1.0"
__all__ = ["Detections", "Detector", "FrameResult", "VidpipeError", "detect", "resize"]

# Imported on first use, so that `vidpipe --help` loads no codec and no runtime.
_HOMES = {
    "Detections": "records",
    "Detector": "api",
    "FrameResult": "records",
    "detect": "api",
    "resize": "devices.resizing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vidpipe' has no attribute {name!r}")
    return getattr(import_module(f"vidpipe.{_HOMES[name]}"), name)
