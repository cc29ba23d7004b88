"""Stand-ins, in the main process, for a camera that a shard reads and for its pictures."""

from collections.abc import Callable, Generator
from functools import partial
from typing import Any

import numpy as np

from vidpipe.errors import SourceError
from vidpipe.records import Frame, Layout, Origin, Picture, Pixels
from vidpipe.run.shards.messages import CameraState
from vidpipe.sources.base import Connection, Source
from vidpipe.sources.live.excerpts import Excerpt
from vidpipe.sources.opening import Input
from vidpipe.sources.timeline import Selection


class RemoteCamera(Source):
    """`unopened` is how the shard is to open it, and `camera` the same here, which is never started."""

    live = True
    gives_excerpts = True

    def __init__(self, unopened: Input, camera: Source) -> None:
        self.unopened = unopened
        self.origin = Origin(camera.origin.name, partial(self._ask, "fetch"))
        self.place = camera.place
        self.faults: list[str] = []
        self.keep: float | None = None
        self.ask: Callable[..., Any] | None = None  # takes the method of a Call, and what follows its camera
        self._connection = camera.connection
        self._needs_its_user = False

    @property
    def connection(self) -> Connection:
        return self._connection

    @property
    def needs_its_user(self) -> bool:
        return self._needs_its_user

    def follow(self, state: CameraState) -> None:
        self._connection, self._needs_its_user = state.connection, state.needs_its_user
        self.place, self.faults = state.place, state.faults

    def keep_packets(self, seconds: float = 0.0) -> None:
        assert self.ask is None, "its shard has started"
        self.keep = max(self.keep or 0.0, seconds)

    def excerpt(self, start: float, moment: float, end: float) -> Excerpt | None:
        try:
            found: Excerpt | None = self._ask("excerpt", start, moment, end)
        except SourceError:  # its shard has crashed, which the run reports
            return None
        return found

    def preview(self, frame: int, size: tuple[int, int]) -> Picture:
        return _RemotePreview(Layout(*size), partial(self._ask, "preview", frame))

    def read(self) -> Generator[Any, None, None]:
        raise NotImplementedError("its shard reads it")

    def replay(self, selection: Selection) -> Generator[Frame, None, None]:
        raise NotImplementedError("a run with annotated outputs has no shards")

    def close(self) -> None:
        pass

    def _ask(self, method: str, *arguments: Any) -> Any:
        assert self.ask
        return self.ask(method, *arguments)


def as_remote(one: Input) -> Input:
    return one._replace(open=lambda *arguments: RemoteCamera(one, one.open(*arguments)))


class _RemotePreview(Picture):
    """A viewer's picture. Its shard scales and converts it, once a size is asked for."""

    def __init__(self, layout: Layout, fetch: Callable[[int | None], Pixels | None]) -> None:
        super().__init__(layout)
        self._fetch = fetch

    def rgb(self, longest_side: int | None = None) -> Pixels:
        """Black once the shard has let go of it: another frame's pixels would not fit this one's blur."""
        try:
            if (rgb := self._fetch(longest_side)) is not None:
                return rgb
        except SourceError:  # the run is ending
            pass
        width, height = self.layout.shown
        shrink = min(1.0, (longest_side or width + height) / max(width, height))
        return np.zeros((max(1, round(height * shrink)), max(1, round(width * shrink)), 3), np.uint8)
