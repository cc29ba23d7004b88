"""The CUDA back end. Only `driver` and `layers` import without CuPy."""
