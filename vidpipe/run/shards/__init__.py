"""Shares a large fleet out among processes, since one interpreter cannot pass on all that a GPU can decode.

A shard is a process with some of the cameras and its own copy of the model. It runs an ordinary pipeline, and sends
the boxes to the main process, which tracks, counts and writes them all. Packets and pixels stay in the shard, and the
main process asks for them when a snapshot, a clip or a viewer needs any.

In the main process, planning.py says how many shards a run gets, and pipeline.py takes the usual pipeline's place.
It has a link.py to each shard, and a camera.py for each camera, and balancing.py keeps it fair under overload.
worker.py is the shard, and relaying.py its sink. messages.py has what passes between them.
"""
