"""The CPU and CUDA back ends."""
