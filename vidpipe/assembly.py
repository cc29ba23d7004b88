"""Joins a device, a model and sources into something that can run, and says where each stage will."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing

from vidpipe.config import Settings
from vidpipe.detection.loading import load_model
from vidpipe.devices.selection import select_device
from vidpipe.sources.opening import Media, open_source


class Assembly:
    def __init__(
        self,
        media: Sequence[tuple[str, Media]],
        settings: Settings,
        warn: Callable[[str], None],
        *,
        stock: bool = False,
    ) -> None:
        self.device = select_device(settings.device)
        gpu = self.device.gpu
        with ExitStack() as stack:
            self.sources = [stack.enter_context(closing(open_source(*one, settings, gpu))) for one in media]
            self.model = stack.enter_context(closing(load_model(settings, gpu, warn, stock=stock)))
            grids = self.model.expect([info.layout for _, info in media])
            self.close = stack.pop_all().close
        named = " or ".join(f"{columns}x{rows}" for columns, rows in grids)
        self._tiling = f", whole and in {named} tiles" if settings.tiles else ""

    @property
    def placement(self) -> Mapping[str, str]:
        return {
            "device": f"{self.device.name} ({self.device.detail})",
            "model": self.model.identity.name,
            "decode": "; ".join(dict.fromkeys(source.place for source in self.sources)),
            "resize": self.model.engine.resize_place + self._tiling,
            "detect": self.model.engine.detect_place,
        }
