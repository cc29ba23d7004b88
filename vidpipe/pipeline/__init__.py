"""Threads, queues and the ledger: takes frames from sources through a model to a sink. Knows no codec and no model.

runner.py is the pipeline, and threaded.py what it shares with a sharded run's. It starts with one of two front ends,
which decode and resize. files.py waits for the model and loses nothing; on the CPU its decoders detect too, as
spare_cores.py explains. live.py drops what is too old. Both work through intake.py, and pass on the types in
messages.py. ordering.py puts results back in order, and there a frame that a source's gate sent past the model gets
its boxes. keeping.py holds pixels for a caller that wants them.
ledger.py counts frames, and timing.py and monitor.py seconds. contracts.py says what a source, a model,
a crop model and a viewer must offer. Only `vidpipe.run` builds a pipeline.
"""
