"""The GPU side of `vidpipe.resize`."""

from typing import Any

import cupy as cp

from vidpipe.devices.cuda.launching import blocks, by_value, kernel

_MAX_IMAGES = 65535  # CUDA's limit on a grid's second dimension
STRIP_ROWS = 32


def resize_into(images: Any, canvas: Any, left: int, top: int, out_width: int, out_height: int) -> None:
    """Resizes contiguous NHWC `images` into a window of `canvas`, on the current stream."""
    count, height, width, channels = images.shape
    _, canvas_height, canvas_width, _ = canvas.shape
    if images.shape == canvas.shape and (width, height) == (out_width, out_height):
        canvas.data.copy_from_device_async(images.data, images.nbytes, cp.cuda.get_current_stream())
        return
    aligned = not (out_width * channels % 8 or canvas_width * channels % 8 or left * channels % 8)
    # Strips are few and long, so they only pay when there is enough output to fill the GPU.
    if aligned and out_height >= height > 1 and width > 1 and count * out_width * out_height > 1 << 21:
        name, threads = "strips", out_width * channels // 8 * blocks(out_height, STRIP_ROWS)
    else:
        name, threads = "pixels", out_width * blocks(out_height, 4)
    described = by_value(
        "2d8i",
        *(width / out_width, height / out_height, width, height, out_width, out_height),
        *(canvas_width, canvas_height, STRIP_ROWS, 0),
    )
    launch = kernel("resize", f"{name}_{channels}", images.device.id)
    window = canvas.data.ptr + (top * canvas_width + left) * channels
    for start in range(0, count, _MAX_IMAGES):
        source = images.data.ptr + start * height * width * channels
        target = window + start * canvas_height * canvas_width * channels
        launch((blocks(threads, 128), min(count - start, _MAX_IMAGES)), (128,), (source, target, described))
