"""The kernels' entry, which takes addresses. Run as a module, it writes their object code to stdout."""

from typing import Any

import numpy as np
from numba.np.numpy_support import carray

from vidpipe.outputs.video.kernels.mosaic import pixelate
from vidpipe.outputs.video.kernels.planes import LABEL, OUTLINE, PIXELATE, PLANE
from vidpipe.outputs.video.kernels.shapes import label, outline, stroke
from vidpipe.system.native.compiling import taking, write_object_code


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
        elif kind == LABEL:
            address, height, width = int(given[0]), int(given[1]), int(given[2])
            label(planes, address, height, width, int(given[3]), int(given[4]), int(given[5]), int(given[6]))
        else:
            stroke(planes, given[2:], int(given[0]), int(given[1]))


def main() -> None:
    write_object_code({"draw": (_draw, taking(2, 1, counts=False))})


if __name__ == "__main__":
    main()
