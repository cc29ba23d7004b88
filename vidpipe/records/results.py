"""The objects in one frame of a source, with the frame's place and its pixels."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from vidpipe.errors import SourceError
from vidpipe.records.columns import Rows
from vidpipe.records.detections import Data, Detections, joined, optional_package, slots_of
from vidpipe.records.frames import Picture, Pixels

if TYPE_CHECKING:
    from vidpipe.records.events import Event
    from vidpipe.settings.fields import Settings

Fetch = Callable[[int], Pixels]


class Origin(NamedTuple):
    """Where results come from: the source's name, and how to fetch a frame's pixels by number.

    A `fetch` that can work in another process has a method `portable(number)`, which gives a small one to pickle.
    """

    name: str
    fetch: Fetch
    files: Sequence[str] = ()  # for images, the path of each frame
    upload: Callable[[Pixels], Any] | None = None  # copies pixels to the run's GPU


@dataclass(frozen=True)
class NoPixels:
    """A fetch that only says why it cannot."""

    reason: str

    def __call__(self, number: int) -> Pixels:
        raise SourceError(self.reason)

    def portable(self, number: int) -> Fetch:
        return self


_LEFT_BEHIND = NoPixels(
    "This result was pickled, which leaves its pixels behind, and a camera's frames or your own cannot be read again. "
    "Take result.image before you pickle it, and send both."
)


class Scene(NamedTuple):
    """What a picture of a frame must show and hide, whichever of its boxes a mask has left."""

    settings: "Settings"  # of its source, without secrets
    to_hide: Rows | None = None  # with blur: its boxes and those lately lost, in normalised coordinates
    hidden_so_far: int = 0  # objects, in its source


class FrameResult(Detections):
    """The objects in one frame. `weak` holds those under the score threshold.

    `frame` is its place in the source, from 0, and `time` is in seconds from the first frame. `wall_time` is in
    seconds since 1970, or None for a file whose start time is not known. `live` says whether it is from a live source.
    `lost` counts the frames that were dropped or damaged since the source's last result. `events` are those that
    became certain in this frame. `reused` says that `motion` found no change, so the boxes are an earlier frame's.

    A mask or a slice chooses among the boxes, and keeps all else. A pickled result holds no pixels: that of a video
    or an image file reads them from the file again, and any other has none.
    """

    __slots__ = (
        "__weakref__",
        "_image",
        "_origin",
        "_picture",
        "_scene",
        "events",
        "frame",
        "height",
        "live",
        "lost",
        "reused",
        "time",
        "wall_time",
        "weak",
        "width",
    )

    def __init__(
        self,
        origin: Origin,
        frame: int,
        time: float,
        size: tuple[int, int],
        found: Detections,
        weak: Detections,
        lost: int = 0,
        wall_time: float | None = None,
        picture: Picture | None = None,
    ) -> None:
        """Only a live source gives a `wall_time` here. A file's is filled in by its analytics."""
        self._rows = found._rows
        self._names = found._names
        self._data = found._data
        self.tracked = found.tracked
        self._origin = origin
        self._image: Pixels | None = None
        self._picture = picture  # of a source that cannot be read again, or if the caller asked for pixels
        self._scene: Scene | None = None
        self.events: tuple[Event, ...] = ()
        self.frame = frame
        self.time = time
        self.width, self.height = size
        self.weak = weak
        self.lost = lost
        self.reused = False
        self.wall_time = wall_time
        self.live = wall_time is not None

    @property
    def source(self) -> str:
        """The video's path, the image's, or the camera's name."""
        return self._origin.files[self.frame] if self._origin.files else self._origin.name

    @property
    def image(self) -> Pixels:
        """The frame as [height, width, 3] RGB, with nothing blurred. A file's is decoded again on first use."""
        if self._image is None:
            self._image = pixels_of(self)
        return self._image

    @property
    def device_image(self) -> Any:
        """`image` where the model runs, for DLPack: a CuPy array on a GPU, and else the NumPy array.

        With `pixels`, a frame that the GPU decoded never leaves it. Each use makes a new array there.
        """
        picture, upload = self._picture, self._origin.upload
        if upload is None:
            return self.image
        on_gpu = picture.rgb_on_gpu() if picture else None
        return upload(self.image) if on_gpu is None else on_gpu

    def plot(self, image: Pixels | None = None) -> Pixels:
        """The frame as a new RGB array, with these boxes and the run's blur, lines and zones drawn.

        Blur also covers objects that a mask has left out. Give the frame as `image` if the result has no pixels.
        """
        from vidpipe.outputs.video.plotting import annotated

        return annotated(self._canvas(image), self, self._scene)

    def crops(self, image: Pixels | None = None) -> list[Pixels]:
        """For each box, its part of the frame as a new RGB array, with the run's blur. `image` is as for `plot`."""
        return super().crops(blurred_pixels(self, image)) if len(self) else []

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with a row for each box: source, frame, time, wall_time and `Detections`' columns."""
        table = super().to_pandas()
        pandas = optional_package("pandas")
        milliseconds = None if self.wall_time is None else milliseconds_of(self.wall_time)
        table.insert(0, "source", self.source)
        table.insert(1, "frame", self.frame)
        table.insert(2, "time", self.time)
        table.insert(3, "wall_time", pandas.array([milliseconds] * len(self), "datetime64[ms, UTC]"))
        return table

    def _repr_jpeg_(self) -> bytes | None:
        """A notebook shows `plot()`, or only the text where there are no pixels."""
        from vidpipe.outputs.video.plotting import preview

        with suppress(SourceError):
            return preview(self.plot())
        return None

    def _canvas(self, image: Pixels | None) -> Pixels:
        """A copy of the frame to draw on."""
        if image is None:
            image = pixels_of(self) if self._image is None else self._image
        elif getattr(image, "shape", None) != (self.height, self.width, 3):
            raise ValueError(f"image must be this result's frame: an RGB array of [{self.height}, {self.width}, 3].")
        return image.copy()

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        portable = getattr(self._origin.fetch, "portable", None)
        origin = Origin(self.source, portable(self.frame) if portable else _LEFT_BEHIND)
        return None, slots_of(self) | {"_origin": origin, "_image": None, "_picture": None}


def all_boxes(result: FrameResult) -> Detections:
    """The strong boxes, and then the weak."""
    return joined(result, result.weak)


def tables_of(results: Sequence[FrameResult]) -> tuple[list[Rows], bool]:
    """The first result's strong boxes, its weak ones, the second's strong ones, and so on; and whether any has data."""
    tables: list[Rows] = []
    with_data = False
    for result in results:
        tables += (result._rows, result.weak._rows)
        if result._data or result.weak._data:
            with_data = True
    return tables, with_data


def set_boxes(result: FrameResult, strong: Rows, weak: Rows, data: Data | None, tracked: bool) -> None:
    """`data` is of the strong boxes and then the weak."""
    result._rows = strong
    result._data = {name: values[: len(strong)] for name, values in data.items()} if data else None
    result.tracked = tracked
    weak_data = {name: values[len(strong) :] for name, values in data.items()} if data else None
    result.weak = Detections(weak, result._names, weak_data, tracked)


def reuse_boxes(result: FrameResult, found: Detections, weak: Detections) -> None:
    """Gives it another frame's boxes, and marks it so."""
    result._rows = found._rows
    result._data = found._data
    result._names = found._names
    result.tracked = found.tracked
    result.weak = weak
    result.reused = True


def pixels_of(result: FrameResult) -> Pixels:
    """A copy to draw on, which the result does not keep."""
    picture = result._picture
    return picture.rgb() if picture else result._origin.fetch(result.frame)


def kept_bytes(result: FrameResult) -> int:
    return result._picture.layout.stored_bytes if result._picture else 0


def read_ahead(result: FrameResult) -> None:
    """Its caller is soon to have it."""
    if picture := result._picture:
        picture.read_ahead()


def drop_picture(result: FrameResult) -> None:
    """Leaves it to fetch its pixels from the source."""
    result._picture = None


def blurred_pixels(result: FrameResult, image: Pixels | None = None) -> Pixels:
    """A copy of the frame in which what the run's blur names is hidden."""
    canvas = result._canvas(image)
    if result._scene is None or result._scene.to_hide is None:
        return canvas
    from vidpipe.outputs.video.plotting import blurred

    return blurred(canvas, result, result._scene)


def milliseconds_of(wall_time: float) -> int:
    """Cut as `iso_time` cuts it."""
    return round(wall_time * 1e6) // 1000


def scene_of(result: FrameResult) -> Scene | None:
    return result._scene


def set_scene(result: FrameResult, scene: Scene) -> None:
    result._scene = scene
