"""The kernels' entry, which takes addresses. Run as a module, it writes their object code to stdout."""

from typing import Any

import numpy as np
from numba import from_dtype
from numba.np.numpy_support import carray

from vidpipe.outputs.video.kernels.mosaic import pixelate
from vidpipe.outputs.video.kernels.planes import OUTLINE, PASTE, PIXELATE, PLANE
from vidpipe.outputs.video.kernels.samples import pointer_to
from vidpipe.outputs.video.kernels.shapes import outline, paste, stroke
from vidpipe.system.native.compiling import taking, write_object_code

_planes_at = pointer_to(from_dtype(PLANE))


def _draw(planes_at: Any, commands_at: Any, length: int) -> None:
    planes, commands = carray(planes_at, 3, PLANE), carray(commands_at, length, np.float64)
    end = 0
    while end < length:
        kind, start = commands[end], end + 2
        end = start + int(commands[end + 1])
        given = commands[start:end]
        if kind == PIXELATE:
            pixelate(planes, int(given[0]), int(given[1]), int(given[2]), int(given[3]))
        elif kind == OUTLINE:
            outline(planes, int(given[0]), int(given[1]), int(given[2]), int(given[3]), int(given[4]), int(given[5]))
        elif kind == PASTE:
            paste(planes, carray(_planes_at(int(given[0])), 3), int(given[1]), int(given[2]))
        else:
            stroke(planes, given[2:], int(given[0]), int(given[1]))


def main() -> None:
    write_object_code({"draw": (_draw, taking(2, 1, counts=False))})


if __name__ == "__main__":
    main()
