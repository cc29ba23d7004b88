"""The baseline: the loop that people write today, with every library at its defaults.

Run as a script, in a process of its own: plain_loop.py VIDEO MODEL DEVICE WIDTH HEIGHT. It prints a line at
its first result. Then, for each number of seconds that it reads on stdin, it runs that long and prints its fps.
"""

import contextlib
import os
import sys
import time


def main(video: str, model: str, device: str, width: str, height: str) -> None:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import cv2
    import numpy as np
    import onnxruntime as ort

    provider, options = "CPUExecutionProvider", {}
    if device != "cpu":
        with contextlib.redirect_stdout(sys.stderr):
            ort.preload_dlls()
        provider, options = "CUDAExecutionProvider", {"device_id": device.removeprefix("cuda:")}
    session = ort.InferenceSession(model, providers=[(provider, options)])
    if session.get_providers()[0] != provider:
        sys.exit(f"{provider} did not load")
    (image, *sizes), capture = session.get_inputs(), cv2.VideoCapture(video)
    kind = {"tensor(uint8)": np.uint8, "tensor(float16)": np.float16}.get(image.type, np.float32)
    order = (0, 3, 1, 2) if image.shape[1:2] == [3] else (0, 1, 2, 3)
    others = {one.name: np.array([[int(width), int(height)]]) for one in sizes}  # RT-DETR asks for the size

    def step() -> None:
        ok, frame = capture.read()
        if not ok:
            capture.open(video)
            ok, frame = capture.read()
        rgb = cv2.cvtColor(cv2.resize(frame, (int(width), int(height))), cv2.COLOR_BGR2RGB)
        session.run(None, {image.name: np.ascontiguousarray(rgb[None].transpose(order), kind), **others})

    step()
    print("first", flush=True)
    for line in sys.stdin:
        for _ in range(10):
            step()
        frames, began = 0, time.perf_counter()
        while time.perf_counter() - began < float(line):
            step()
            frames += 1
        print(frames / (time.perf_counter() - began), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
