"""The records that the kernels work on, and the constants that they share with their callers."""

import numpy as np

SAME_TIME = 1e-5  # seconds
BLIND = 2.1  # seconds between detected frames, in which an object can come and go unseen
HOLD = 0.5  # seconds before an object is first seen, and after it is last seen, that it is hidden
SMALL = 0.05  # of the picture. Models give a vast, faint box in many frames, and those would blank it

# One box in one detected frame. They stand in the order of their frames. An object's sightings make its path.
SIGHTING = np.dtype(
    [
        ("time", np.float64),
        *((edge, np.float64) for edge in ("x1", "y1", "x2", "y2")),
        ("side", np.float64),  # the longer one, which stands for its size
        ("score", np.float64),
        ("velocity_x", np.float64),  # on the way here
        ("velocity_y", np.float64),
        ("speed", np.float64),  # the greater of those in the step here and in the step on
        ("rest_time", np.float64),  # when it last moved
        ("rest_x1", np.float64),  # and to where
        ("rest_y2", np.float64),
        ("steps", np.int64),  # sightings of its path that came before it
        ("before", np.int64),  # how many places back the last of them stands; 0 for none
        ("after", np.int64),  # how many places on the next stands; 0 for none
        ("starts", np.bool_),  # whether no box near it is known to come before it
        ("ends", np.bool_),
        ("bridged", np.bool_),  # whether a bridge leads to it
        ("likely", np.bool_),  # whether any box of its path has a fair score
        ("counted", np.bool_),  # whether its path is among the objects
    ],
    align=True,
)

# A way that an object may have gone, between a box that was not followed by one near it and a later box.
BRIDGE = np.dtype([("start", np.int64), ("end", np.int64)])

# Two sightings that may be of one object. Pairs are tried from the lowest cost up.
PAIR = np.dtype([("cost", np.float64), ("start", np.int64), ("end", np.int64)])

STATE = np.dtype(
    [
        ("likely_score", np.float64),
        ("sure_score", np.float64),  # from which even a box around a crowd is hidden
        ("keep", np.float64),  # seconds that a lost object is waited for, and always for one detected frame
        ("keep_still", np.float64),  # the same for one that stood still
        ("last_time", np.float64),  # of the last detected frame
        ("time_before", np.float64),  # of the one before it
        ("lost_since", np.float64),  # the earliest last sighting of an object that may yet be found again
        ("classes", np.int64),  # this and the next three: the rows in use of each table
        ("sightings", np.int64),
        ("lost", np.int64),
        ("bridges", np.int64),
        ("latest", np.int64),  # the place of the last detected frame's first sighting
        ("objects", np.int64),  # paths with a likely box
        ("photos", np.bool_),  # whether only tracked boxes are likely
    ],
    align=True,
)
