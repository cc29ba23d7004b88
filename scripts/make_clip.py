"""Makes a long 1080p benchmark video from any footage: scaled up, encoded at 6 Mbit/s, and repeated."""

import argparse
from pathlib import Path

from vidpipe.bench.clips import make_long_clip

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    arguments = parser.parse_args()
    make_long_clip(arguments.out, arguments.minutes, arguments.footage)
