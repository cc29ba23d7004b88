"""Shows the latest frame. The pipeline only ever touches a one-frame slot, so no viewer can hold it up."""

import threading
import time
from collections.abc import Callable

from vidpipe.devices.host import give_way
from vidpipe.outputs.drawing import draw
from vidpipe.records import FrameResult, Picture, Pixels

_LONGEST_SIDE = 1280
_SHORTEST_INTERVAL = 1 / 30


class LatestFrame:
    """Asks for a picture only when the last one has been shown, so nothing is copied just to be dropped."""

    def __init__(self, show: Callable[[Pixels], None]) -> None:
        self.shown = 0
        self.error: BaseException | None = None
        self._show = show
        self._taken = threading.Lock()  # held from a claim until that picture has been shown
        self._slot: tuple[Picture, FrameResult] | None = None
        self._filled = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="vidpipe-draw-view", daemon=True)
        self._thread.start()

    def claim(self) -> bool:
        return self._taken.acquire(blocking=False)

    def offer(self, picture: Picture, result: FrameResult) -> None:
        self._slot = picture, result
        self._filled.set()

    def close(self) -> None:
        """Does not wait for a viewer that is stuck."""
        self._closed = True
        self._filled.set()
        self._thread.join(0.5)

    def _run(self) -> None:
        give_way()
        try:
            while self._filled.wait():
                self._filled.clear()
                due = time.monotonic() + _SHORTEST_INTERVAL
                if self._slot:
                    (picture, result), self._slot = self._slot, None
                    image = picture.rgb(_LONGEST_SIDE)
                    self._show(draw(image, result, image.shape[1] / result.width))
                    self.shown += 1
                if self._closed:
                    return
                time.sleep(max(0.0, due - time.monotonic()))
                self._taken.release()
        except BaseException as error:
            self.error = error
