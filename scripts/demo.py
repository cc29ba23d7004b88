"""Makes a short clip from three public-domain photos, and runs vidpipe on it. Flags go to `vidpipe run`."""

import subprocess
import sys
from pathlib import Path

from vidpipe.bench.clips import make_photo_clip

if __name__ == "__main__":
    folder = Path("demo")
    folder.mkdir(exist_ok=True)
    make_photo_clip(folder / "photos.mp4", count=36, size=(960, 540), rate=12)
    outputs = ["-o", f"{folder}/photos.detections.jsonl", "-o", f"{folder}/photos.annotated.mp4"]
    sys.exit(subprocess.call([sys.executable, "-m", "vidpipe", "run", f"{folder}/photos.mp4", *outputs, *sys.argv[1:]]))
