"""The work on every box that a video's blur must hide, as machine code (see vidpipe.system.native).

Frames are planned one after another, and no segment can be encoded before its frames are. In Python that would keep
a large machine's encoders waiting.

`Sightings` (../sightings.py) owns the tables, whose records `tables` describes. `joining` adds a detected frame's boxes
to them, and `covering` finds where objects may be at any time. Both use `boxes`. `compiling` compiles them, and
`native` loads them.

Coordinates are normalised, and speeds are in those units a second.
"""
