import random

import numpy as np
import pytest

from tests.support.results import analysed, box_at
from vidpipe.analytics.tracker import Tracker


def ids_of(results):
    return [[*one.track_ids.tolist(), *one.weak.track_ids.tolist()] for one in results]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("steps", [[1 / 30], [0.2], [0.02, 0.04, 0.1, 0.3]], ids=["30 fps", "5 fps", "variable"])
def test_two_that_pass_each_other_keep_their_ids(steps, seed):
    chance, tracker, time, seen = random.Random(seed), Tracker(0.5, 2), 0.0, set()
    while time < 4:
        boxes = [
            box_at(x + chance.gauss(0, 2), y, score)
            for x, y, score in ((100 + 200 * time, 500, 0.9), (900 - 200 * time, 520, 0.8))
        ]
        seen.add(tuple(tracker.update(np.array(boxes), time).ids))
        time += chance.choice(steps)
    assert seen == {(0, 0), (1, 2)}


def test_a_car_that_moves_its_own_length_in_each_frame():
    results, _ = analysed([[box_at(100 + 120 * i, 500)] for i in range(7)], rate=5)
    assert ids_of(results) == [[0]] + [[1]] * 6


def test_weak_boxes_keep_a_track_but_start_none():
    frames = [[box_at(100 + 10 * i, 500, 0.9 if i < 3 or i > 40 else 0.2), box_at(800, 900, 0.15)] for i in range(45)]
    results, _ = analysed(frames)
    assert ids_of(results)[1:] == [[1, 0]] * 44
    assert [len(one) for one in results] == [1] * 3 + [0] * 38 + [1] * 4


@pytest.mark.parametrize("rate", [5, 30])
@pytest.mark.parametrize("hidden, last_id", [(1.5, 1), (2.6, 2)])
def test_lifetimes_are_in_seconds(rate, hidden, last_id):
    frames = [[] if 1 < i / rate < 1 + hidden else [box_at(100 + 100 * i / rate, 500)] for i in range(5 * rate)]
    assert ids_of(analysed(frames, rate)[0])[-1] == [last_id]


def test_a_vehicle_that_flickers_between_classes_is_one_track_of_one_class():
    kinds = [[2], [2], [3], [2, 3], [3], [2], [3, 2], [2]] * 3
    results, _ = analysed(
        [[box_at(100 + 20 * i, 500, 0.9 - n / 10, kind) for n, kind in enumerate(each)] for i, each in enumerate(kinds)]
    )
    assert {
        (track, label) for one in results for track, label in zip(one.track_ids, one.labels, strict=True) if track
    } == {(1, "car")}


def test_dead_tracks_are_freed():
    tracker, ended = Tracker(0.5, 2), []
    for i in range(3000):
        ended += tracker.update(np.array([box_at(100 + i // 5 % 5 * 200, 200 + i // 25 % 4 * 250)]), i / 10).ended
    assert (len(tracker) < 8, len(ended) + len(tracker.clear())) == (True, 600)
