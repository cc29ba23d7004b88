"""Cameras, streams and stdin: sources that cannot wait, and cannot be read twice.

`inputs` turns a name into what FFmpeg opens, with `webcams` for devices. A `receiver` keeps that connected, gives each
packet a true time (`timestamps`, `clock_rate`), and writes it to a `packet_buffer`, still compressed; `compression`
sees to a webcam's raw frames. For a fleet, `relay` runs the receivers in helper processes. `camera` is the source that
the pipeline reads: it decodes the buffer's packets (`playback`), and drops those that are too old. For
alerts, the buffer also keeps `sound`, and `excerpts` cuts a few seconds out of it.
"""
