"""Joins a source's frames and sound to the annotated output that shows them."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial

from vidpipe.outputs.keeping.pictures import PictureFolder
from vidpipe.outputs.rolling import Retention, RollingVideo
from vidpipe.outputs.video.annotated import Annotated, Footage, FrameWriter
from vidpipe.outputs.video.encoders import choose_encoder, is_large
from vidpipe.outputs.video.encoding import Encoding
from vidpipe.outputs.video.mp4 import Mp4Writer
from vidpipe.outputs.video.sound import Soundtrack
from vidpipe.outputs.video.stills import FolderWriter, StillWriter
from vidpipe.settings.fields import Settings
from vidpipe.sources.base import Source
from vidpipe.sources.file.audio import audio_packets
from vidpipe.sources.probe import VideoInfo
from vidpipe.sources.timeline import Selection

_LIVE_RATE = Fraction(30)  # only a hint: every frame has its own time


def open_annotated(
    path: str,
    kind: str,
    source: Source,
    settings: Settings,
    labels: Mapping[int, str],
    retention: Retention | None,
    folder: PictureFolder | None,
) -> Annotated:
    """`kind` is one of PICTURES. With a `retention`, a live video is cut into files. Images go to `folder`."""
    selection = Selection(settings.start, settings.end)
    photos = bool(source.image_paths)
    frames = source.expected_frames
    expected = frames and max(1, frames - round(settings.start * source.rate))
    open_writer: Callable[[], FrameWriter]
    if kind != "mp4":
        open_writer = partial(FolderWriter, folder, source.image_paths) if folder else partial(StillWriter, path)
        detected = Selection(settings.start, settings.end, False, settings.fps, settings.every)  # stills share no boxes
        footage = Footage(source.replay(detected), expected, photos=photos)
    elif source.live:
        open_file = partial(Mp4Writer, encoding=Encoding(choose_encoder(settings), _LIVE_RATE, live=True))
        open_writer = partial(RollingVideo, path, retention, open_file) if retention else partial(open_file, path)
        footage = Footage(source.replay(selection), live=True)
    elif source.video and (again := source.second_pass(selection)):
        open_writer = _copy_of(source.video, path, settings)
        footage = Footage(
            again.frames(),
            expected,
            segments=again.segments,
            end=lambda: again.end,
            read_until=lambda: source.seconds or math.inf,  # a source that is only drawn on has not been read
            on_nvdec=lambda: again.uses_nvdec,
            large=is_large(source.video.layout.shown),
        )
    else:
        size = source.layout.shown if source.layout else None
        open_writer = partial(Mp4Writer, path, Encoding(choose_encoder(settings), source.rate, size))
        footage = Footage(source.replay(selection), expected, photos=photos)
    return Annotated(path, settings, labels, footage, open_writer)


def _copy_of(info: VideoInfo, path: str, settings: Settings) -> Callable[[], FrameWriter]:
    seconds = info.declared_end or float((info.frames or 0) / info.rate)
    encoding = Encoding(
        choose_encoder(settings), info.rate, info.layout.shown, info.colour.video_matrix, False, seconds
    )
    sound = Soundtrack(str(info.path), partial(audio_packets, info), settings.end is None, info.discontinuous)
    return partial(Mp4Writer, path, encoding, sound)
