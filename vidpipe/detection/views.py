"""Which part of a picture the model sees, and where its boxes then lie in the picture."""

from typing import NamedTuple

import numpy as np

from vidpipe.devices.contracts import InputSpec, View
from vidpipe.devices.resizing import fit_inside
from vidpipe.records import Layout, Rows


class Geometry(NamedTuple):
    views: tuple[View, ...]
    # For each view, four rows of (x, y, x, y): pixels = clip(share * row 0 + row 1, row 2, row 3)
    to_pixels: Rows


def _view(x: int, y: int, width: int, height: int, spec: InputSpec) -> View:
    if spec.fit == "stretch":
        return View(x, y, width, height, 0, 0, spec.width, spec.height)
    _, fitted_width, fitted_height = fit_inside(width, height, spec.width, spec.height)
    centred = spec.fit == "letterbox"
    left, top = (spec.width - fitted_width) // 2 * centred, (spec.height - fitted_height) // 2 * centred
    return View(x, y, width, height, left, top, fitted_width, fitted_height)


def _to_pixels(view: View, layout: Layout, spec: InputSpec) -> Rows:
    shown = np.divide(layout.shown, layout.upright)
    corner, size = np.array(view[0:2]) * shown, np.array(view[2:4]) * shown
    step = size / view[6:8]
    return np.tile([step * (spec.width, spec.height), corner - step * view[4:6], corner, corner + size], 2)


def plan_views(layout: Layout, spec: InputSpec) -> Geometry:
    views = (_view(0, 0, *layout.upright, spec),)
    return Geometry(views, np.stack([_to_pixels(view, layout, spec) for view in views]))
