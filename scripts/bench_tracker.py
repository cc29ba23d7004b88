"""vidpipe's tracker beside the ByteTrack of the `trackers` package, on the same boxes, scored by TrackEval.

uv run --with trackers --with trackeval scripts/bench_tracker.py FOLDER

FOLDER holds MOTChallenge sequences, each with det.txt, gt.txt and seqinfo.ini.
"""

import argparse
import configparser
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import supervision as sv
import trackeval
from trackers import ByteTrackTracker

from vidpipe.analytics.tracker import Tracker
from vidpipe.records import Rows

METRICS = (trackeval.metrics.Identity({"PRINT_CONFIG": False}), trackeval.metrics.CLEAR({"PRINT_CONFIG": False}))


class Sequence(NamedTuple):
    rate: float
    frames: list[Rows]
    truth: Rows


Tracks = tuple[list[tuple[Any, Any]], float]  # each frame's ids and boxes, and the seconds spent tracking


def load(folder: Path, step: int) -> Sequence:
    """Keeps every `step`th frame."""
    info = configparser.ConfigParser()
    info.read(folder / "seqinfo.ini")
    found, truth = (np.loadtxt(next(folder.rglob(name)), delimiter=",") for name in ("det.txt", "gt.txt"))
    found = found[np.argsort(-found[:, 6], kind="stable")]
    rows = np.column_stack([found[:, 2:4], found[:, 2:4] + found[:, 4:6], found[:, 6], np.zeros(len(found))])
    frames = [rows[found[:, 0] == number] for number in range(1, info.getint("Sequence", "seqLength") + 1, step)]
    truth = truth[(truth[:, 0] - 1) % step == 0]
    truth[:, 0] = (truth[:, 0] - 1) // step + 1
    if truth.shape[1] > 9:  # older sequences have a place on the ground there, and no class
        truth[:, 7] = 1
    return Sequence(info.getfloat("Sequence", "frameRate") / step, frames, truth)


def ours(sequence: Sequence) -> Tracks:
    tracker, began = Tracker(0.5, 2.0), time.perf_counter()
    ids = [tracker.update(rows, number / sequence.rate).ids for number, rows in enumerate(sequence.frames)]
    seconds = time.perf_counter() - began
    return [(np.array(each) - 1, rows[:, :4]) for each, rows in zip(ids, sequence.frames, strict=True)], seconds


def peer(sequence: Sequence) -> Tracks:
    given = [sv.Detections(rows[:, :4], None, rows[:, 4], rows[:, 5].astype(int)) for rows in sequence.frames]
    tracker, began = ByteTrackTracker(frame_rate=sequence.rate), time.perf_counter()
    tracked = [tracker.update(one) for one in given]
    return [(one.tracker_id, one.xyxy) for one in tracked], time.perf_counter() - began


def score(sequence: Sequence, tracks: Tracks) -> list[dict[str, Any]]:
    lines = [
        f"{number},{each},{x1},{y1},{x2 - x1},{y2 - y1},1,-1,-1,-1\n"
        for number, (ids, boxes) in enumerate(tracks[0], 1)
        for each, (x1, y1, x2, y2) in zip(ids, boxes, strict=True)
        if each >= 0
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tracker/data").mkdir(parents=True)
        Path(folder, "tracker/data/one.txt").write_text("".join(lines))
        np.savetxt(f"{folder}/gt.txt", sequence.truth, "%.10g", ",")
        dataset = trackeval.datasets.MotChallenge2DBox(
            {
                **dict.fromkeys(("GT_FOLDER", "TRACKERS_FOLDER"), folder),
                "GT_LOC_FORMAT": "{gt_folder}/gt.txt",
                "TRACKERS_TO_EVAL": ["tracker"],
                "SEQ_INFO": {"one": len(sequence.frames)},
                "SKIP_SPLIT_FOL": True,
                "PRINT_CONFIG": False,
            }
        )
        data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("tracker", "one"), "pedestrian")
    return [metric.eval_sequence(data) for metric in METRICS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folders = sorted(path.parent for path in parser.parse_args().folder.glob("*/seqinfo.ini"))
    trackers: dict[str, Callable[[Sequence], Tracks]] = {"vidpipe": ours, "trackers": peer}
    for step in (1, 3):
        print(f"\nevery {step:<12}" + "".join(f"{name:>12} IDF1   MOTA     fps" for name in trackers))
        runs: dict[str, dict[str, Any]] = {name: {} for name in trackers}
        for folder in folders:
            sequence = load(folder, step)
            for name, track in trackers.items():
                tracks = track(sequence)
                runs[name][folder.name] = (*score(sequence, tracks), len(sequence.frames), tracks[1])
        for run in runs.values():
            parts = [metric.combine_sequences({key: run[key][i] for key in run}) for i, metric in enumerate(METRICS)]
            run["all"] = (*parts, *(sum(one[i] for one in run.values()) for i in (2, 3)))
        for key in runs["vidpipe"]:
            cells = [run[key] for run in runs.values()]
            print(f"{key:<18}" + "".join(f"{a['IDF1']:>17.1%}{b['MOTA']:>7.1%}{n / s:>8,.0f}" for a, b, n, s in cells))


if __name__ == "__main__":
    main()
