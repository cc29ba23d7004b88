"""`detect(pixels=...)`"""

from vidpipe.devices.device import Device
from vidpipe.errors import SettingsError
from vidpipe.pipeline.keeping import FrameKeeper
from vidpipe.records import Picture
from vidpipe.run.detecting import Detection
from vidpipe.settings.fields import Settings
from vidpipe.settings.values import disk_size
from vidpipe.sources.base import Source
from vidpipe.sources.opening import Input

_ON_THE_HOST = disk_size("2GB")
# A third of a 6 GB card leaves room for a model and its decoders. Larger cards have more decoders to keep busy.
_SHARE_OF_A_CARD = 1 / 3
_MOST_ON_A_CARD = disk_size("8GB")


def budget_of(pixels: bool | int | str) -> int | None:
    """In bytes; 0 for no pixels, and None for what suits the device."""
    if pixels is True:
        return None
    try:
        return disk_size(pixels) if pixels else 0
    except ValueError:
        raise SettingsError(f"pixels cannot be {pixels!r}. Give True, or a budget such as '500MB'.") from None


def reading_fewer_parts(one: Input) -> Input:
    def open_source(name: str, settings: Settings, device: Device, sources: int) -> Source:
        source = one.open(name, settings, device, sources)
        source.read_fewer_parts()
        return source

    return one._replace(open=open_source)


def offer_pixels(detection: Detection, budget: int | None) -> FrameKeeper | None:
    """Lets results give their `device_image`, and with a budget makes them carry their frames."""
    device = detection.setup.device
    store = None
    if device.is_gpu:
        from vidpipe.sources.decode.frame_store import FrameStore

        store = FrameStore(device.index)
        for source in detection.setup.sources:
            source.origin = source.origin._replace(upload=store.upload)
    if budget is None:
        budget = min(round(_SHARE_OF_A_CARD * store.card_bytes), _MOST_ON_A_CARD) if store else _ON_THE_HOST
    if not budget or detection.setup.sources[0].keeps_pixels:  # a caller's own frames stay with their results anyway
        return None
    keeper = FrameKeeper(budget, store.keep if store else Picture.keep)
    detection.own_pipeline.keep_frames(keeper)
    return keeper
