"""Which rectangles to hide in a frame. It knows nothing of pixels, and where it is in doubt it covers more.

Coordinates are normalised. No `score` above its default plays a part, so raising it uncovers nothing.
"""

import math
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from vidpipe.outputs.video.blur_kernels.tables import BLIND, SAME_TIME, SMALL
from vidpipe.outputs.video.sightings import Rules, Sightings
from vidpipe.records import Rows
from vidpipe.records.columns import BOX, CLASS, DETECTED, SCORE, TRACK, X1, X2, Y1, Y2
from vidpipe.settings.fields import Settings

Rectangles = NDArray[np.float64]  # [n, 4]: x1, y1, x2, y2

NOTHING: Rectangles = np.zeros((0, 4))
EVERYTHING: Rectangles = np.array([[0.0, 0.0, 1.0, 1.0]])
_GLANCE = 0.21  # seconds between detected frames, in which an object keeps close to a straight path
_PADDING = 0.1  # of a box's width and height, on each side
_SURE = 0.5  # the score from which even a box around a crowd is hidden


def hidden_among(rows: Rows, class_ids: Collection[int], settings: Settings) -> Rectangles:
    """For a picture by itself: its boxes of those classes, but for the vast and faint."""
    boxes = []
    for row in rows.tolist():
        is_small = (row[X2] - row[X1]) * (row[Y2] - row[Y1]) <= SMALL
        is_hidden = row[CLASS] in class_ids or row[DETECTED] in class_ids
        if is_hidden and (row[SCORE] >= settings.blur_score or row[TRACK] or is_small):
            boxes.append(row[BOX])
    return _padded(boxes)


class Hider:
    """Follows the objects of some classes through one source's results, which `note` is given in order.

    `patient` waits ten times as long for an object that stood still, as the tracker does. The frames must be able to
    wait too. In a set of `photos` the next picture may be of something else, so only tracked objects are followed.
    """

    def __init__(self, class_ids: Collection[int], settings: Settings, *, patient: bool, photos: bool = False) -> None:
        self.longest_guess = 0.0  # the most seconds between detected frames in which paths could not be known
        self._class_ids = class_ids
        self._photos = photos
        self._looks_ahead = max(settings.track_keep, BLIND)
        self._patient = patient
        keep_still = max(self._looks_ahead, 10 * settings.track_keep if patient else 0)
        self._rules = Rules(settings.blur_score, min(_SURE, settings.score), self._looks_ahead, keep_still, photos)
        self._sightings = Sightings(class_ids, self._rules)
        self._earlier_objects = 0  # of the recordings before this one
        self._last_interval = math.inf  # between the last two detected frames

    @property
    def objects(self) -> int:
        """Paths with a likely box."""
        return self._earlier_objects + self._sightings.objects

    def needs_more(self, time: float) -> bool:
        """Whether later results could change what is hidden at that time."""
        frames = self._sightings.frames
        if not frames or frames[-1].time <= time + self._looks_ahead:
            return True
        return self._patient and self._sightings.waits_from(time)

    def note(self, time: float, rows: Rows) -> None:
        frames = self._sightings.frames
        self._last_interval = time - frames[-1].time if frames else math.inf
        if self._last_interval < 0:  # another recording begins
            self._earlier_objects = self.objects
            self._sightings = Sightings(self._class_ids, self._rules)
            self._last_interval = math.inf
        self._sightings.add(time, rows)

    def at(self, time: float) -> Rectangles:
        """For any frame from the first result's on, once it needs no more. Times must not fall from call to call."""
        self.forget(time)
        frames = self._sightings.frames
        is_last = len(frames) == 1
        interval = (time if is_last else frames[1].time) - frames[0].time
        if time - frames[0].time > SAME_TIME:  # detection skipped this frame
            if interval > _GLANCE or self._sightings.any_outruns(interval):
                self.longest_guess = max(self.longest_guess, interval)
            if self._photos or interval > BLIND or (is_last and max(interval, self._last_interval) > _GLANCE):
                return EVERYTHING
        return _padded(self._sightings.boxes_at(time, interval))

    def forget(self, time: float) -> None:
        """No frame before that time will be asked for."""
        self._sightings.move_to(time)


def _padded(boxes: list[list[float]]) -> Rectangles:
    """Also leaves out a box that lies well inside a larger one's rectangle, as a model's twins do."""
    kept: list[list[float]] = []
    for x1, y1, x2, y2 in sorted(boxes, key=lambda box: (box[0] - box[2]) * (box[3] - box[1])):
        x, y = _PADDING * (x2 - x1), _PADDING * (y2 - y1)
        left, top, right, bottom = x1 - x / 2, y1 - y / 2, x2 + x / 2, y2 + y / 2
        for other in kept:
            if other[0] <= left and right <= other[2] and other[1] <= top and bottom <= other[3]:
                break
        else:
            kept.append([x1 - x, y1 - y, x2 + x, y2 + y])
    return np.array(kept).reshape(-1, 4).clip(0, 1)
