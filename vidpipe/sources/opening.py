"""From a name that the user gave to a source of the right kind."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vidpipe.devices.device import CPU, Device
from vidpipe.errors import SettingsError, SourceError
from vidpipe.records import Frame, Notice, Pixels
from vidpipe.settings import urls
from vidpipe.settings.fields import Settings
from vidpipe.sources.base import Source
from vidpipe.sources.file.animations import AnimationSource, probe_animation
from vidpipe.sources.file.image_formats import SUFFIXES
from vidpipe.sources.file.images import ImageSource, list_images, probe_images, warn_of_passed_over
from vidpipe.sources.file.source import FileSource
from vidpipe.sources.live.camera import Camera
from vidpipe.sources.live.inputs import STDIN, LiveInput, is_live, live_input_of
from vidpipe.sources.network.endpoint import Endpoint
from vidpipe.sources.network.recordings import fetch_recording, is_recording
from vidpipe.sources.probe import VideoInfo, check_file, probe

MOST_CAMERAS = 1024


class Input(NamedTuple):
    """A source that has been named and checked, but not opened."""

    name: str  # that its results carry
    kind: str  # "webcam" or "live"; or else what would show it annotated: "mp4", "image" or "images"
    paths: Sequence[str]  # the files that it reads
    open: Callable[[str, Settings, Device, int], Source]  # takes its name, its own settings, and how many the run has

    @property
    def live(self) -> bool:
        return self.kind in ("webcam", "live")


def input_of(source: Source) -> Input:
    """For a source that is open already."""
    return Input(source.origin.name, "live" if source.live else "mp4", (), lambda *_: source)


def names_from(given: Sequence[str], settings: Settings) -> list[str]:
    """Those that were given, or else every named source."""
    names = list(given) or [entry.name for entry in settings.sources]
    if not names:
        raise SettingsError(
            "No source was given. Name a video, a webcam or an address, or add `sources` to pipeline.yaml."
        )
    return names


def are_live(names: Sequence[str], settings: Settings) -> bool:
    """Whether a run on these is live. A video on a web server is a file, unless it is to play beside a camera."""
    live = [name for name in names if is_live(address_of(name, settings), settings)]
    as_cameras = settings.realtime or settings.loop or settings.roll or settings.max_disk
    on_the_web = not as_cameras and all(_is_http(address_of(name, settings)) for name in live)
    if not live or (on_the_web and all(is_recording(_endpoint(name, settings)) for name in live)):
        return False
    if len(live) < len(names):
        doubt = f" No video file could be read at {urls.shown(live[0])}." if on_the_web and len(live) == 1 else ""
        raise SettingsError(
            f"Files and live sources cannot share a run.{doubt} Pass --realtime to play the files as cameras."
        )
    if len(live) > MOST_CAMERAS:
        raise SettingsError(f"One run takes up to {MOST_CAMERAS} live sources, not {len(live)}. Split them up.")
    if settings.roi and max(settings.roi) > 1:
        raise SettingsError("A camera can change its size, so give roi as shares from 0 to 1, not in pixels.")
    return True


def _is_http(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def _login(name: str, settings: Settings) -> tuple[str | None, str | None]:
    entry = settings.entry_for(name)
    return (entry.user, entry.password) if entry else (None, None)


def _endpoint(name: str, settings: Settings) -> Endpoint:
    address = urls.Address.parse(address_of(name, settings), *_login(name, settings))
    return Endpoint(address, settings.for_source(name))


def address_of(name: str, settings: Settings) -> str:
    return next((entry.url for entry in settings.sources if entry.name == name), name)


def inspect(name: str, settings: Settings, *, live: bool = True) -> Input:
    """Raises SourceError unless a file has a frame to read. Unless the run is `live`, an http address is a file."""
    address = address_of(name, settings)
    if _is_http(address) and not live:
        recording = video_input(urls.shown(name), fetch_recording(_endpoint(name, settings)))
        return recording._replace(paths=[urls.shown(address)])
    if is_live(address, settings):
        return _live(name, address, settings)
    path = Path(address)
    if path.is_dir():
        images = list_images(path)
        warn_of_passed_over(path, images)
        return images_input(name, images, address)
    if path.suffix.lower() in SUFFIXES:
        check_file(address, path)
        if animation := probe_animation(address):
            return Input(name, "mp4", [address], lambda name, own, *_: AnimationSource(name, animation, own))
        return images_input(name, [address])._replace(kind="image")
    return video_input(name, probe(address, playlists=settings.allow_playlists))


def video_input(name: str, info: VideoInfo) -> Input:
    return Input(name, "mp4", [str(info.path)], lambda name, own, device, _: FileSource(name, info, own, device))


def images_input(name: str, paths: Sequence[str], *folder: str) -> Input:
    images = probe_images(paths)
    return Input(name, "images", [*folder, *paths], lambda name, own, device, _: ImageSource(name, images, own, device))


def _live(name: str, address: str, settings: Settings) -> Input:
    live_input = live_input_of(address, settings.for_source(name), *_login(name, settings))
    kind = "webcam" if live_input.kind == "webcam" else "live"
    paths = [] if address == STDIN else [address]
    return Input(urls.shown(name), kind, paths, partial(_open_camera, live_input))  # a shard gets it pickled


def _open_camera(live_input: LiveInput, name: str, settings: Settings, device: Device, cameras: int) -> Camera:
    return Camera(name, live_input, settings, device, cameras)


def distinct(inputs: Sequence[Input]) -> list[Input]:
    """Cameras that would show the same name get a number, so that their results can be told apart."""
    seen: Counter[str] = Counter()
    numbered = []
    for one in inputs:
        seen[one.name] += 1
        is_twin = one.live and seen[one.name] > 1
        numbered.append(one._replace(name=f"{one.name}#{seen[one.name]}") if is_twin else one)
    return numbered


def first_picture(name: str, settings: Settings) -> tuple[str, Pixels]:
    """The source's name, and its frame at `settings.start`."""
    found = inspect(name, settings)
    plainly = replace(settings, decoder="cpu", decoders=1, every=1, end=None)
    with closing(found.open(found.name, plainly, CPU, 1)) as source, closing(source.read()) as items:
        for item in items:
            if isinstance(item, Frame):
                return found.name, item.picture.rgb()
            if isinstance(item, Notice) and item.event == "down":
                raise SourceError(f"Cannot read {found.name}: {item.reason}.")
            if item is None:
                time.sleep(0.01)
    raise SourceError(f"{found.name} has no frame from {settings.start:g} s on. Lower --start.")
