"""A run's window and page, and the figures that they show."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from vidpipe.errors import OutputError
from vidpipe.outputs.video.viewer import Grid, LatestFrames
from vidpipe.outputs.video.window import Window, WindowUnavailable
from vidpipe.pipeline.monitor import Monitor
from vidpipe.pipeline.threaded import BasePipeline
from vidpipe.pipeline.watchdog import Watchdog
from vidpipe.records import Pixels
from vidpipe.run.router import OutputRouter
from vidpipe.run.setup import RunSetup
from vidpipe.settings.fields import Settings
from vidpipe.system.host import require_opencv

_ALERTS_SHOWN = 50


class Viewing:
    """A run's viewers. Making it opens the window and the port, so that either fails before any work.

    `each` holds every source's settings. `show` is given the pictures where there is no window.
    """

    def __init__(self, settings: Settings, each: Sequence[Settings], show: Callable[[Pixels], None] | None) -> None:
        self.status: dict[str, Any] = {}
        self.grid: Grid | None = None
        self._window: Window | None = None
        self._server: Any = None
        with ExitStack() as stack:
            if settings.web:
                from vidpipe.web.server import Server

                server = Server(settings.web_address, settings.web_token, settings.web_hosts or ())
                self._server = stack.enter_context(closing(server))
            if settings.show:
                require_opencv("The window")
                try:
                    self._window = stack.enter_context(closing(Window()))
                except WindowUnavailable as reason:
                    raise OutputError(
                        f"Cannot open a window: {reason}. Leave out --show, and pass --web or -o FILE."
                    ) from None
                show = self._window.show
            # What the pipeline is to offer pictures to, if anyone may look
            self.latest_frames = LatestFrames(each) if show or self._server else None
            if show and self.latest_frames:
                self.grid = stack.enter_context(closing(Grid(self.latest_frames, show, self._titles)))
            self._stack = stack.pop_all()
        self.url: str | None = self._server and self._server.url

    @property
    def closed_by_user(self) -> bool:
        return bool(self._window and self._window.closed_by_user)

    @property
    def failed(self) -> bool:
        return bool((self._window and self._window.crashed) or (self.grid and self.grid.error))

    def start(self, pipeline: BasePipeline, setup: RunSetup, router: OutputRouter) -> None:
        self._pipeline = pipeline
        self._setup = setup
        self._router = router
        self._watchdog = Watchdog()
        self._monitor = Monitor(pipeline, live=setup.live)
        self.tick()
        if self._server and self.latest_frames:
            from vidpipe.web.live import LivePage

            page = self._stack.enter_context(closing(LivePage(self.latest_frames, self._checked, self.alert_file)))
            self._server.start(page.routes())

    def tick(self) -> None:
        if (status := self._monitor.sample()) is None:
            return
        if self._server:
            self._watchdog.feed(self._pipeline.total)
            for one, situation in zip(status["sources"], self._router.situation(), strict=True):
                one |= situation
        for one, source in zip(status["sources"], self._setup.sources, strict=True):
            one |= {"source": source.origin.name, **source.connection._asdict()}
        self.status = status | {"placement": dict(self._setup.placement)}

    def close(self) -> None:
        self._stack.close()

    def alert_file(self, number: int, kind: str) -> Path | None:
        """The "snapshot" or the "clip" of the alert with that `id` in the status, while the file exists."""
        return self._router.alerting.board.file(number, kind)

    def _checked(self) -> dict[str, Any]:
        """The status as the page gets it. A run that hangs takes no more samples, so its health is judged here."""
        status, stalled = self.status, self._watchdog.stalled
        return status | {
            "stalled": stalled,
            "healthy": not stalled and any(one["state"] == "up" for one in status["sources"]),
            "drawn": self.latest_frames and self.latest_frames.drawn,
            "alerts": self._router.alerting.board.latest(_ALERTS_SHOWN),
        }

    def _titles(self) -> list[str]:
        titles = []
        for one in self.status.get("sources", ()):
            latency = "" if one["latency"] is None else f", {one['latency'] * 1000:.0f} ms"
            pace = f"{one['fps']:.1f} fps{latency}, {self._setup.device.name}"
            titles.append(f"{one['source'][-28:]}: {pace if one['state'] == 'up' else one['state'].upper()}")
        return titles
