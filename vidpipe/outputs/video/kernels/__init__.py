"""The loops that change a picture's pixels, as machine code (see vidpipe.system.native).

NumPy and OpenCV let go of the GIL for every stroke, hundreds of times in a frame, and among busy threads getting it
back takes far longer than the stroke. Here one call takes a list of commands, and draws the whole frame.

`planes` describes a picture, and `shapes` and `mosaic` draw on it. `compiling` compiles them, and `native` loads them.
Their caller is ../canvas.py. They clip all that they draw, so any coordinates are safe.
"""
