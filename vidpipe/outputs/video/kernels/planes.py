"""How the kernels are given a picture, as three planes, and what to draw on it. The planes of RGB are its channels."""

import numpy as np

PLANE = np.dtype(
    [
        ("address", np.int64),
        ("width", np.int64),
        ("height", np.int64),
        ("pitch", np.int64),  # bytes from row to row
        ("step", np.int64),  # bytes from sample to sample
        ("shift", np.int64),  # the log2 of its subsampling
    ]
)

# A list of commands is a row of floats. Each begins with its kind, and the count of the numbers that follow:
PIXELATE = 0  # left, top, right, bottom
OUTLINE = 1  # left, top, right, bottom, line, colour
LABEL = 2  # its coverage's address, height and width; left, top, the paper's colour and the ink's
STROKE = 3  # line, colour, and the x and y of each point
