"""Cameras, streams and stdin: sources that cannot wait, and cannot be read twice."""
