"""Makes the videos that the demo and the benchmarks run on."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Colorspace

from vidpipe.devices.resizing import resize
from vidpipe.errors import VidpipeError
from vidpipe.records import Pixels

# Public-domain and CC0 photos that scikit-image ships, and the object in each.
PHOTOS = {"astronaut": "person", "chelsea": "cat", "coffee": "cup"}


def photo_places(time: float, width: int, height: int) -> list[tuple[int, int, int, int]]:
    """Each photo's x, y, width and height: side by side, each drifting up and down."""
    places = []
    for i, aspect in enumerate((1.0, 1.5, 1.5)):
        side = round(width * 0.31)
        tall = round(side / aspect)
        rise = 0.5 + 0.4 * np.sin(1.5 * time + 2 * i)
        places.append((round(width * (0.0175 + 0.3275 * i)), round((height - tall) * rise), side, tall))
    return places


def photo_frames(count: int, width: int, height: int, rate: float, grain: int = 0) -> Iterator[Pixels]:
    """`grain` adds noise, which gives a codec as much to do as real footage does."""
    try:
        from skimage import data
    except ImportError as error:
        raise VidpipeError("A generated video needs scikit-image. Install vidpipe's bench extra.") from error
    sizes = [place[2:] for place in photo_places(0, width, height)]
    photos = [resize(getattr(data, name)(), size) for name, size in zip(PHOTOS, sizes, strict=True)]
    noise = np.random.RandomState(0).randint(0, grain + 1, (height + 64, width, 1)).astype(np.uint8)
    for number in range(count):
        image = np.full((height, width, 3), (235, 238, 242), np.uint8)  # DETR takes mid-grey for padding
        for photo, (x, y, side, tall) in zip(photos, photo_places(number / rate, width, height), strict=True):
            image[y : y + tall, x : x + side] = photo
        yield np.minimum(image, 255 - grain) + noise[number * 29 % 64 :][:height] if grain else image


def encode(path: Path, frames: Iterable[av.VideoFrame], size: tuple[int, int], rate: int, **options: str) -> None:
    """H.264 in BT.709, with x264's default GOP and B-frames.

    Every machine uses the same number of threads, since many make a short clip's bit rate swing wildly.
    """
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast", "threads": "3", **options})
        context = stream.codec_context
        context.width, context.height = size
        context.colorspace, context.color_range, context.thread_type = 1, 1, type(context.thread_type).AUTO
        for number, frame in enumerate(frames):
            frame = frame.reformat(*size, "yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range="MPEG")
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, rate), 0
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def make_photo_clip(path: Path, count: int, size: tuple[int, int], rate: int) -> None:
    frames = (av.VideoFrame.from_ndarray(rgb, "rgb24") for rgb in photo_frames(count, *size, rate))
    encode(path, frames, size, rate, crf="18")


def make_long_clip(path: Path, minutes: float, footage: Path | None = None) -> None:
    """1080p30 H.264 at 6 Mbit/s: up to 750 frames of `footage` scaled up, or 250 of the photos, repeated."""
    size, rate, short = (1920, 1080), 30, path.with_suffix(".short.mp4")
    count = round(minutes * 60 * rate)
    if footage:
        with av.open(f"file:{footage}") as container:
            encode(short, islice(container.decode(video=0), min(count, 750)), size, rate, b="6M")
    else:
        frames = photo_frames(min(count, 250), *size, rate, grain=12)
        encode(short, (av.VideoFrame.from_ndarray(rgb, "rgb24") for rgb in frames), size, rate, b="6M")
    repeat(short, path, count)
    short.unlink()


def repeat(short: Path, path: Path, count: int) -> Path:
    """Copies a clip of 30 fps end to end, until it has at least `count` frames."""
    with av.open(f"file:{path}", "w") as out:
        stream, written = None, 0
        while written < count:
            with av.open(f"file:{short}") as container:
                video = container.streams.video[0]
                assert video.time_base
                stream = stream or out.add_stream_from_template(video)
                shift = round(written / 30 / video.time_base)
                for packet in container.demux(video):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        out.mux(packet)
                        written += 1
    return path
