"""Joins a device, a model and sources into something that can run, and says where each stage will."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing

from vidpipe.config import Settings
from vidpipe.detection.loading import load_model
from vidpipe.devices.selection import select_device
from vidpipe.sources.files import FileSource
from vidpipe.sources.probe import VideoInfo


class Assembly:
    def __init__(self, videos: list[tuple[str, VideoInfo]], settings: Settings, warn: Callable[[str], None]) -> None:
        self.device = select_device(settings.device)
        with ExitStack() as stack:
            self.sources = [
                stack.enter_context(closing(FileSource(name, info, settings, self.device.gpu))) for name, info in videos
            ]
            self.model = stack.enter_context(closing(load_model(settings, self.device.gpu, warn)))
            self.close = stack.pop_all().close

    @property
    def placement(self) -> Mapping[str, str]:
        return {
            "device": f"{self.device.name} ({self.device.detail})",
            "model": self.model.identity.name,
            "decode": "; ".join(dict.fromkeys(source.place for source in self.sources)),
            "resize": self.model.engine.resize_place,
            "detect": self.model.engine.detect_place,
        }
