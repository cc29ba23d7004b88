"""The measurements behind `vidpipe bench`."""
