"""The plain data that passes between stages, and that the Python API gives to its caller.

A source gives frames (frames.py). A model gives `Detections` (detections.py), whose table has the columns that
columns.py names. With its frame's place and pixels, that is a `FrameResult` (results.py), and analytics adds the
`Event`s (events.py).
"""

from vidpipe.records.columns import Rows
from vidpipe.records.detections import Detection, Detections, class_ids, names_of, rows_of, selected
from vidpipe.records.events import Event, iso_time
from vidpipe.records.frames import (
    Floats,
    Frame,
    Gap,
    Layout,
    Notice,
    Orientation,
    Picture,
    Pixels,
    Segment,
    Storage,
    Surface,
)
from vidpipe.records.results import (
    Fetch,
    FrameResult,
    NoPixels,
    Origin,
    Scene,
    all_boxes,
    blurred_pixels,
    pixels_of,
    scene_of,
    set_boxes,
    set_scene,
    tables_of,
)

__all__ = [
    "Detection",
    "Detections",
    "Event",
    "Fetch",
    "Floats",
    "Frame",
    "FrameResult",
    "Gap",
    "Layout",
    "NoPixels",
    "Notice",
    "Orientation",
    "Origin",
    "Picture",
    "Pixels",
    "Rows",
    "Scene",
    "Segment",
    "Storage",
    "Surface",
    "all_boxes",
    "blurred_pixels",
    "class_ids",
    "iso_time",
    "names_of",
    "pixels_of",
    "rows_of",
    "scene_of",
    "selected",
    "set_boxes",
    "set_scene",
    "tables_of",
]
