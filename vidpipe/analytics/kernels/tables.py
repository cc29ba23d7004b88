"""The records that Python and the compiled code share.

Times are in seconds, and places in the pixels of the source's first frame. An object's size is the square root of its
box's area.
"""

from typing import Any, NamedTuple

import numpy as np

STILL_LIFETIMES = 10  # what stands still is waited for this many times as long
VOTED_CLASSES = 8  # the most that a track keeps votes for


class Tuning(NamedTuple):
    """The constants that scripts/tune_tracker.py chooses. Variances are in squared sizes."""

    measured: float  # the variance of a detected position
    turning: float  # the variance that the speed gains in a second
    wander: float  # and that the position gains
    size_lag: float  # seconds over which a box's size is smoothed
    reach: float  # boxes are widened by this many deviations of the predicted position before they are compared,
    most_reach: float  # but by no more than this share of their size
    sure_match: float  # the least likeness that joins a sure box to a track
    weak_match: float  # and a weak one
    fade: float  # seconds after which a match with a lost track counts half
    height_power: float  # how much a difference in height counts against a match
    carry: float  # the share of a jolt of the whole picture that is taken to last
    first_leap: float  # sizes that a new track may have moved in each second between two frames
    leap: float  # and that any other may have left its predicted place by


def longest_wait(keep: float) -> float:
    """The most seconds for which a track is waited for, and for which its events wait for its class."""
    return STILL_LIFETIMES * max(keep, 1)


def _record(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


def _floats(names: str) -> dict[str, type]:
    return dict.fromkeys(names.split(), np.float64)


def _integers(names: str) -> dict[str, type]:
    return dict.fromkeys(names.split(), np.int64)


def _flags(names: str) -> dict[str, type]:
    return dict.fromkeys(names.split(), np.bool_)


_COSINES = _record(**_floats("samples usual variance"))

# One for each source.
STATE = _record(
    tuning=_record(**_floats(" ".join(Tuning._fields))),
    **_floats("start_score keep"),  # the settings `track_score` and `track_keep`
    **_floats("settle_after"),  # seconds from a track's first event until its class is final
    **_floats("width height margin"),
    ground=(np.float64, (3, 3)),  # from pixels to metres; all 0 if unknown
    **_flags("ids_given"),  # boxes come with their ids
    **_flags("ids_at_once"),  # a track has an id from its first box
    **_integers("room_for_tracks room_for_boxes room_for_notes shapes edges classes embedding_size"),
    **_integers("tracks notes last_id"),  # how many there are so far
    **_integers("frame"),  # the place of the frame in hand among those of this call
    **_floats("time step"),  # its time, and the seconds since the frame before
    **_floats("followed unfollowed followed_share"),  # see following.py
    same=_COSINES,  # see looks.py
    strangers=_COSINES,
)

# One for each frame of a call: its time, its number of boxes, and what scales them to the first frame's pixels.
FRAME = _record(**_floats("time boxes scale_x scale_y"))

# A box of the frame in hand.
BOX = _record(
    **_floats("x1 y1 x2 y2 score"),
    **_integers("class_id group"),
    **_integers("track"),  # its track's place in the table, or -1
    **_flags("has_embedding"),
    **_flags("offered visited"),  # these and the rest are assignment.py's
    **_floats("price loss"),
    **_integers("via"),
)

# A track along x or y.
AXIS = _record(
    **_floats("centre length speed"),  # as filtered
    **_floats("expected"),  # the centre in the frame in hand
    **_floats("rest"),  # the centre where it has stayed
    **_floats("low high low_before high_before"),  # the edges of its last two boxes
    **_floats("from_low from_high hull_low hull_high foot"),  # see footing.py
    **_floats("metres metres_by_time"),  # see speed.py
)

TRACK = _record(
    x=AXIS,
    y=AXIS,
    **_integers("id"),  # 0 until it is confirmed
    **_integers("boxes"),  # how many it has had
    **_integers("box"),  # the place of its box in the frame in hand, or -1
    **_flags("missed"),  # it had no box in the frame before
    **_flags("choosing has_embedding"),
    **_floats("born seen rest_since moved"),  # its first and last box's times; see also motion.py and footing.py
    **_floats("until"),  # with given ids, the time of its last box
    **_floats("variance covariance speed_variance"),  # of its centre and speed, on either axis
    **_floats("reach weight"),  # in the frame in hand: see motion.py
    **_integers("class_id"),
    voted=(np.int64, VOTED_CLASSES),
    votes=(np.float64, VOTED_CLASSES),
    **_floats("settles"),  # when its class becomes final
    **_flags("settled"),
    **_floats("weights ages squared_ages measured_at measured_since speed speeds speed_weights"),  # see speed.py
)

# A line is its one edge. A zone is `edges` of them from `first_edge`.
SHAPE = _record(**_flags("is_zone"), **_integers("first_edge edges"), **_floats("entry_margin"))
EDGE = _record(**_floats("x y dx dy length"))

# Where one track stands with one line or zone.
STANDING = _record(
    **_flags("begun"),
    **_integers("side"),  # the one that it has settled on: -1 or 1, which is right or inside; 0 for neither
    **_floats("least"),  # how far it must go beyond the line to settle on the other
    **_floats("across along across_before farthest"),  # see lines.py
    **_integers("net"),
    **_integers("run swings"),  # these and the rest are doubt.py's
    **_flags("turned travelled changed"),
    **_floats("turned_at anchor_x anchor_y"),
)

# What lately.py keeps of one source. `objects` counts the likely boxes that came where none had been.
SCENE = _record(**_floats("likely_score keep time width height"), **_integers("lately objects"))

# What the compiled code tells Python. `frame` is a place among the frames of the call.
NOTE = _record(
    **_integers("kind frame track_id class_id shape"),
    **_flags("missed"),  # it is about the track's last box, which was in an earlier frame
    **_floats("value x1 y1 x2 y2 speed"),
)
MISSED = 0  # the track's last box was in the frame before
TURNED = 1  # it is beyond the shape's edge; if that proves to be a crossing, an entry or an exit, this was when
CHANGED = 2  # and it did prove so. `value` is its new side
BORN_IN = 3  # its first box was in the zone
SETTLED = 4  # its class is final
ENDED = 5  # `value` is the time of its first box, and `speed` its mean speed
FOLLOWED = 6  # of no track: `value` is now the share of the objects that can be followed
NOTES_PER_TRACK = 4  # in one frame, at most
NOTES_PER_STANDING = 5
