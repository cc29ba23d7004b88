"""From a name that the user gave to a source of the right kind."""

from pathlib import Path

from vidpipe.config import Settings
from vidpipe.sources.files import FileSource
from vidpipe.sources.images import SUFFIXES, ImageSet, ImageSource, list_images, probe_images
from vidpipe.sources.probe import VideoInfo, check_file, probe

Media = VideoInfo | ImageSet
AnySource = FileSource | ImageSource


def inspect(name: str) -> Media:
    """Raises SourceError unless at least one frame can be read."""
    path = Path(name)
    if path.is_dir():
        return probe_images(list_images(path))
    if path.suffix.lower() in SUFFIXES:
        check_file(name, path)
        return probe_images([name], single=True)
    return probe(name)


def open_source(name: str, media: Media, settings: Settings, gpu: int | None) -> AnySource:
    if isinstance(media, ImageSet):
        return ImageSource(name, media, settings, gpu)
    return FileSource(name, media, settings, gpu)
