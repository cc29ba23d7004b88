"""Line counts from stored results, beside those of a video's labelled tracks (MOTChallenge's gt.txt)."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

LINES = {"west": [[0.35, 1], [0.35, 0]], "east": [[0.7, 1], [0.7, 0]], "across": [[0, 0.5], [1, 0.5]]}


def true_counts(truth: np.ndarray, width: int, height: int) -> dict[str, int]:
    """Changes of side by more than the default margin. It shares no code with vidpipe."""
    counts = dict.fromkeys(LINES, 0)
    for track in np.unique(truth[:, 1]):
        rows = truth[truth[:, 1] == track]
        _, _, x, y, wide, tall = rows[rows[:, 0].argsort(), :6].T
        for name, (a, b) in LINES.items():
            distance = x + wide / 2 - a[0] * width if a[0] == b[0] else y + tall - a[1] * height
            counts[name] += int(
                np.count_nonzero(np.diff(np.sign(distance[np.abs(distance) > 0.02 * min(width, height)])))
            )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truth")
    parser.add_argument("results", nargs="+", help="from: vidpipe run VIDEO -o RESULTS.jsonl")
    arguments = parser.parse_args()
    with open(arguments.results[0]) as file:
        first = json.loads(file.readline())
    print("labelled tracks", true_counts(np.loadtxt(arguments.truth, delimiter=","), first["width"], first["height"]))
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "lines.yaml")).write_text(json.dumps({"lines": LINES, "classes": "person"}))
        for results in arguments.results:
            flags = ["--config", str(config), "--report", f"{folder}/report.json"]
            subprocess.run(
                [sys.executable, "-m", "vidpipe", "replay", results, *flags], check=True, capture_output=True
            )
            found = json.loads(Path(folder, "report.json").read_text())["sources"][0]["counts"]
            print(results, {name: sum(one["count"] for one in found if one["name"] == name) for name in LINES})


if __name__ == "__main__":
    main()
