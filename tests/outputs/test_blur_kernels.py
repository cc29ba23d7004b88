"""The blur's kernels check no index. So they also run here as plain Python, where NumPy does, on the same tables."""

from types import SimpleNamespace

import numpy as np
import pytest

from vidpipe.outputs.video import sightings
from vidpipe.outputs.video.blur_kernels.covering import cover
from vidpipe.outputs.video.blur_kernels.joining import join
from vidpipe.outputs.video.following import Follower
from vidpipe.outputs.video.hiding import Hider
from vidpipe.outputs.video.marks import Overlay
from vidpipe.records.columns import untracked
from vidpipe.settings.fields import load_settings

RATE = 10
SETTINGS = load_settings({"blur": "person", "draw": False})


def crowd(frames, every):
    """People who are often missed or doubtful, a crowd's box, and boxes that no detector should give."""
    random = np.random.default_rng(0)
    places, speeds = random.uniform(0.1, 0.8, (4, 2)), random.normal(0, 0.02, (4, 2)) * [[0], [1], [1], [9]]
    odd = [[0, 0, 1, 1], [0.5, 0.5, 0.5, 0.5], [0.9, 0.9, 0.8, 0.7], [-1e9, -1e9, 1e9, 1e9]]
    for number in range(0, frames, every):
        corners = (places + speeds * number / RATE)[random.random(4) < (0.8 if number % 70 < 50 else 0.1)] % 1
        boxes = [*np.hstack([corners, corners + np.array([0.06, 0.12])]), odd[number // 7 % 4]]
        rows = untracked(np.array([[*box, random.uniform(0.2, 0.7), random.choice([1, 1, 1, 2])] for box in boxes]))
        yield Overlay(number / RATE, number, rows, len(rows))


def planned(hider, frames, every):
    follower = Follower(crowd(frames, every), SETTINGS, hider)
    return [follower.marks_at(number / RATE).hidden for number in range(frames)]


def plain_python(hider):
    """Stands in for the loaded kernels. It takes the tables from their owner, in place of their addresses."""

    def tables(*names):
        found = [getattr(hider._sightings, name) for name in names]
        return [one.view(np.recarray) if one.dtype.names else one for one in found]

    def joining(*arguments):
        states, *others = tables("_states", "_sightings", "_lost", "_bridges", "_pairs", "_classes")
        join(states[0], *others, hider.rows, arguments[-1])
        return states[0].sightings - states[0].latest

    def covering(*arguments):
        states, *others = tables("_states", "_sightings", "_bridges", "_boxes")
        return cover(states[0], *others, arguments[-6:-3], arguments[-3:])

    return SimpleNamespace(join=joining, cover=covering)


class Watched(Hider):
    def note(self, time, rows):
        self.rows = rows
        super().note(time, rows)


@pytest.mark.parametrize("every", [1, 4])
def test_plain_python_in_the_smallest_tables_hides_the_same(every, monkeypatch):
    compiled = Hider({1}, SETTINGS, patient=True)
    expected = planned(compiled, 150, every)
    plain = Watched({1}, SETTINGS, patient=True)
    monkeypatch.setattr(sightings, "_LEAST_ROOM", 1)
    monkeypatch.setattr(sightings.native, "load", lambda: plain_python(plain))
    plain._sightings._make_room(0)
    found = planned(plain, 150, every)
    assert sum(map(len, expected)) > 200
    assert [one.tolist() for one in found] == [one.tolist() for one in expected]
    assert plain.objects == compiled.objects > 4


def test_the_tables_do_not_grow_with_the_video():
    hider = Hider({1}, SETTINGS, patient=True)
    planned(hider, 5000, 1)
    assert len(hider._sightings._sightings) < 2000
