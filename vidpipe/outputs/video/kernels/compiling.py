"""The kernels' entries, which take addresses. Run as a module, it writes their object code to stdout."""

from typing import Any

import numpy as np
from numba.np.numpy_support import carray

from vidpipe.outputs.video.kernels.mosaic import pixelate
from vidpipe.outputs.video.kernels.planes import PLANE
from vidpipe.outputs.video.kernels.shapes import outline, paste, stroke
from vidpipe.system.native.compiling import taking, write_object_code


def _outline(planes: Any, left: int, top: int, right: int, bottom: int, line: int, colour: int) -> None:
    outline(carray(planes, 3, PLANE), left, top, right, bottom, line, colour)


def _paste(planes: Any, patch: Any, left: int, top: int) -> None:
    paste(carray(planes, 3, PLANE), carray(patch, 3, PLANE), left, top)


def _stroke(planes: Any, segments: Any, count: int, line: int, colour: int) -> None:
    stroke(carray(planes, 3, PLANE), carray(segments, (count, 4), np.float64), line, colour)


def _pixelate(planes: Any, areas_at: Any, count: int) -> None:
    areas = carray(areas_at, (count, 4), np.int64)
    for i in range(count):
        pixelate(carray(planes, 3, PLANE), areas[i, 0], areas[i, 1], areas[i, 2], areas[i, 3])


def main() -> None:
    write_object_code(
        {
            "outline": (_outline, taking(1, 6, counts=False)),
            "paste": (_paste, taking(2, 2, counts=False)),
            "stroke": (_stroke, taking(2, 3, counts=False)),
            "pixelate": (_pixelate, taking(2, 1, counts=False)),
        }
    )


if __name__ == "__main__":
    main()
