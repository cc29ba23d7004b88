"""Annotated video and images, and the pictures that viewers show.

What to draw is worked out in order, with no pixels. `annotated` passes results through a `spool` to its own thread.
There `following` turns them into each frame's `marks`, and `hiding` says what to blur, from the `sightings` of
objects before and after the frame, which `blur_kernels` joins.

Drawing has no state, so any thread can do it. The `painter` puts marks on a `canvas`, which is an RGB array or a
video frame's own YUV planes. It uses `drawing` for boxes and labels, and that uses `lettering` and `fonts`.
The loops that change pixels are in `kernels`.

`stills` writes images. `mp4` writes video: `encoders` chooses x264 or NVENC, `encoding` runs it, `side_by_side` runs
several on one file, and `muxing` joins their packets with the source's `sound`.

`viewer` and `window` show the latest frames, and `plotting` draws one result by itself.
"""
