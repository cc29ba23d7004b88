"""The work that is done for every box of every frame, as machine code that needs no interpreter.

compiling.py has it compiled and native.py loads it, both by way of vidpipe.system.native, whose rules it keeps.
`Tracker` (../tracker.py) owns the tables that it works on, whose records tables.py describes.

step.py is the entry, and takes each frame through the rest:

- motion.py predicts tracks, matching.py pairs them with boxes by way of assignment.py, and votes.py picks their class.
- jolts.py allows for a jump of the whole picture, and looks.py weighs embeddings.
- following.py judges whether the frames are close enough together for that.
- footing.py finds where an object stands, lines.py and zones.py say when that has changed sides, and doubt.py
  whether the object did it by itself. speed.py measures its speed.

lately.py is a second entry. With blur, it tells `Scenes` (../scenes.py) what each result must hide.

The functions are also plain Python, which is the way to debug them: see tests/analytics/test_kernels.py.
"""
