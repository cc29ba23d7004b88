"""Puts one source's marks on its pictures: blur, lines, zones, trails, boxes, crossings and tallies."""

import math
from collections.abc import Mapping

import numpy as np

from vidpipe.outputs.video.canvas import Canvas
from vidpipe.outputs.video.drawing import caption, colour_of, draw_boxes, line_width, text_height
from vidpipe.outputs.video.hiding import Rectangles
from vidpipe.outputs.video.lettering import warn_of_missing_letters
from vidpipe.outputs.video.marks import Marks
from vidpipe.records import Detections
from vidpipe.records.columns import CLASS
from vidpipe.settings.fields import Settings
from vidpipe.system.host import opencv

_LINE, _ZONE, _CROSSED = (255, 235, 60), (70, 220, 255), (255, 255, 255)
_RING = np.array([(math.cos(turn), math.sin(turn)) for turn in np.linspace(0, 2 * math.pi, 17)])


def hide(canvas: Canvas, rectangles: Rectangles) -> None:
    areas = []
    width, height = canvas.width, canvas.height
    for x1, y1, x2, y2 in rectangles.tolist():
        if x1 < x2 and y1 < y2:  # or else it is off the picture
            areas.append((int(x1 * width), int(y1 * height), math.ceil(x2 * width), math.ceil(y2 * height)))
    canvas.pixelate(areas)


class Painter:
    """Draws on one source's pictures, in any order and from any thread."""

    def __init__(self, settings: Settings, labels: Mapping[int, str]) -> None:
        self._settings = settings
        self._labels = labels
        self._checked: set[str] = set()  # names that have been looked for in the fonts

    def get_ready(self) -> None:
        """Loads what letters are drawn with, which would hold up the first frames."""
        if self._settings.draw:
            opencv()

    def check_letters(self, marks: Marks) -> None:
        """Warns once of each name that no font can draw."""
        names = [shape.name for shape in (*self._settings.zones, *self._settings.lines)]
        names += [self._labels[int(kind)] for kind in marks.boxes[:, CLASS].tolist()]
        for name in set(names) - self._checked if self._settings.draw else ():
            self._checked.add(name)
            warn_of_missing_letters(name)

    def paint(self, canvas: Canvas, marks: Marks) -> None:
        with canvas.at_once():
            hide(canvas, marks.hidden)
            if self._settings.draw:
                self.draw_shapes(canvas)
                self._draw_objects(canvas, marks)
                self._draw_counts(canvas, marks)

    def draw_shapes(self, canvas: Canvas) -> None:
        """The source's zones and lines. A line has a tick on its `in` side."""
        size, line = (canvas.width, canvas.height), line_width(canvas)
        for name, points in self._settings.zones:
            outline = np.array([*points, points[0]]) * size
            canvas.stroke([outline], line, _ZONE)
            caption(canvas, name, outline[0, 0], outline[0, 1], _ZONE)
        for name, points in self._settings.lines:
            start, end = ends = np.array(points) * size
            middle, across = (start + end) / 2, (end - start)[::-1] * (-1, 1) / np.hypot(*(end - start))
            canvas.stroke([ends, np.array([middle, middle + across * min(size) / 25])], line, _LINE)
            caption(canvas, name, start[0], start[1], _LINE)

    def _draw_objects(self, canvas: Canvas, marks: Marks) -> None:
        width, height, line = canvas.width, canvas.height, line_width(canvas)
        for kind, points in marks.trails:
            canvas.stroke([[(x * width, y * height) for x, y in points]], line, colour_of(kind))
        draw_boxes(canvas, Detections(marks.boxes, self._labels), width, height)

    def _draw_counts(self, canvas: Canvas, marks: Marks) -> None:
        radius = 0.7 * text_height(canvas.width, canvas.height)
        for crossing in marks.crossings:
            x, y = crossing.foot[0] * canvas.width, crossing.foot[1] * canvas.height
            canvas.stroke([_RING * radius + (x, y)], line_width(canvas), _CROSSED)
            caption(canvas, f"{crossing.name}: {crossing.direction}", x + 1.3 * radius, y + radius, _CROSSED)
        top = 0
        for tallies, colour in ((marks.line_tallies, _LINE), (marks.zone_tallies, _ZONE)):
            for text in tallies:
                top += caption(canvas, text, 0, top, colour, below=True)
