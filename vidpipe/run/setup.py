"""Joins a device, a model and sources into something that can run, and says where each stage will."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from vidpipe.analytics.clocks import start_of
from vidpipe.analytics.source import SourceAnalytics
from vidpipe.detection.crops import CropModel, load_crop_model
from vidpipe.detection.loading import load_model
from vidpipe.detection.model import LoadedModel
from vidpipe.devices.device import Device
from vidpipe.devices.selection import select_device
from vidpipe.errors import SourceError
from vidpipe.records import Layout
from vidpipe.run.calibrating import calibration_for, footage_of
from vidpipe.settings.fields import Settings
from vidpipe.sources.base import Source
from vidpipe.sources.opening import Input, address_of
from vidpipe.system.log import warn

_USUAL_LAYOUT = Layout(1920, 1080)  # sizes the batches of tiles for a source that has not shown a frame yet


def widest(settings: Settings, each: Sequence[Settings]) -> Settings:
    """What the model must keep so that every source can have its own score and classes."""
    classes = {name: None for one in each for name in one.classes or ()}
    every_class = settings.reload or any(one.classes is None for one in each)
    return replace(settings, score=min(one.score for one in each), classes=None if every_class else tuple(classes))


class RunSetup:
    """The open sources of one run, and its model on its device.

    `loaded` is a device and a model that the caller keeps, and will close; so is `crop_model`, if given.
    `device` is that of the settings, if the caller has selected it already. `stock` loads the model's own graph.
    """

    def __init__(
        self,
        inputs: Sequence[Input],
        settings: Settings,
        loaded: tuple[Device, LoadedModel] | None = None,
        *,
        device: Device | None = None,
        stock: bool = False,
        crop_model: CropModel | None = None,
    ) -> None:
        self.settings = settings
        self.device = loaded[0] if loaded else device or select_device(settings.device)
        self.live = inputs[0].live
        self.sources: list[Source] = []
        self._each = [settings.for_source(one.name) for one in inputs]
        self.shared = widest(settings, self._each)
        with ExitStack() as stack:
            stack.callback(self._join_sources)
            stack.callback(self._close_sources)  # those that it has by then
            for one, own in zip(inputs, self._each, strict=True):
                self.sources.append(one.open(one.name, own, self.device, len(inputs)))
            if loaded:
                self.model = loaded[1].for_settings(self.shared)
            else:
                calibrate = partial(calibration_for, settings=settings, footage=footage_of(self.sources))
                self.model = load_model(self.shared, self.device, stock=stock, calibrate=calibrate)
                stack.callback(self.model.close)
            self.crop_model = crop_model
            if settings.crop_model and not crop_model:
                self.crop_model = load_crop_model(settings.crop_model, self.device)
                stack.callback(self.crop_model.close)
            elif not settings.crop_model and (settings.crop_classes or settings.crop_all):
                warn("crop_classes and crop_all are ignored, because there is no crop_model.")
            self._grids = self.model.expect([source.layout or _USUAL_LAYOUT for source in self.sources])
            self.close = stack.pop_all().close

    @property
    def placement(self) -> Mapping[str, str]:
        return {
            "device": f"{self.device.name} ({self.device.detail})",
            "model": self.model.identity.name,
            "decode": "; ".join(dict.fromkeys(source.place for source in self.sources)),
            "resize": self.model.resize_place + self._tiling(),
            "detect": self.model.engine.detect_place,
            **({"crops": self.crop_model.place} if self.crop_model else {}),
        }

    def analytics(self) -> list[SourceAnalytics]:
        made = []
        for source, own in zip(self.sources, self._each, strict=True):
            name = source.origin.name
            start = None if source.live else start_of(address_of(name, self.settings), source.facts["start_time"], own)
            made.append(SourceAnalytics(name, own, self.model.identity.labels, start, made_with=self.shared))
        return made

    def check_sources(self) -> None:
        """A run goes on with cameras down, unless none can come up without its user's help. A reload is such help."""
        if not self.settings.reload and all(source.needs_its_user for source in self.sources):
            raise SourceError(f"Cannot read {self.sources[0].origin.name}: {self.sources[0].connection.reason}.")

    def _tiling(self) -> str:
        if not self.settings.tiles:
            return ""
        if any(source.layout is None for source in self.sources):
            return ", whole and in tiles"
        return f", whole and in {' or '.join(f'{columns}x{rows}' for columns, rows in self._grids)} tiles"

    def _close_sources(self) -> None:
        with ExitStack() as stack:
            for source in self.sources:
                stack.callback(source.close)

    def _join_sources(self) -> None:
        deadline = time.monotonic() + 0.5
        for source in self.sources:
            source.join(max(0.0, deadline - time.monotonic()))
