"""The last files of a group get their outputs made while they are detected."""

from contextlib import closing
from itertools import islice

import pytest

from tests.batch.conftest import contents
from tests.support.results import LABELS, box_at, result_of
from vidpipe.batch.checkpoint import READ_AT_ONCE, Checkpoint
from vidpipe.records import Origin

ORIGIN = Origin("a.mp4", None)

# Notes each file that is followed. With `never`, none is.
WATCH = """
from vidpipe.batch import checkpoint, finishers
plain = checkpoint.Checkpoint.end
def end(self):
    print(self.followed, file=open("followed", "a"))
    plain(self)
checkpoint.Checkpoint.end = end
if {never}:
    finishers.READ_AT_ONCE = 1 << 30
hand_over = finishers.Finishers.hand_over
def follow_first(self, timeout=0):
    # A GPU may do the whole file between two calls, so each begins as if the file had not ended.
    done = [self._pipeline.is_done(index) for index in range(len(self._checkpoints))]
    self._pipeline.is_done = lambda _: False
    hand_over(self, 0)
    self._pipeline.is_done = done.__getitem__
    hand_over(self, timeout)
    del self._pipeline.is_done
finishers.Finishers.hand_over = follow_first
"""


def results(first, count):
    return [result_of(i, i / 25, [box_at(100 + i, 500)]) for i in range(first, first + count)]


def test_a_follower_waits_at_a_half_written_chunk_and_stops_only_at_the_end(tmp_path):
    with closing(Checkpoint(path := tmp_path / "part", "about")) as checkpoint:
        checkpoint.write(results(0, READ_AT_ONCE), [])
        checkpoint.followed = True
        checkpoint.write(results(READ_AT_ONCE, READ_AT_ONCE + 7), [])
        whole = path.read_bytes()
        path.write_bytes(whole[:-100])
        follower = checkpoint.read(ORIGIN, LABELS)
        assert [len(some) for some in islice(follower, 3)] == [READ_AT_ONCE, 0, 0]
        path.write_bytes(whole)
        assert [len(some) for some in islice(follower, 3)] == [READ_AT_ONCE, 0, 0]
        checkpoint.end()
        assert [one.frame for some in follower for one in some] == list(range(2 * READ_AT_ONCE, 2 * READ_AT_ONCE + 7))


def test_the_end_of_a_killed_attempt_does_not_end_the_next(tmp_path):
    for attempt in range(2):
        with closing(Checkpoint(tmp_path / "part", "about")) as checkpoint:
            checkpoint.write(results(checkpoint.next_frame, 10), [])
            checkpoint.followed = True
            checkpoint.end()
        assert sum(map(len, checkpoint.read(ORIGIN, LABELS))) == 10 * (attempt + 1)


@pytest.mark.parametrize("link", [False, True])
def test_following_changes_no_byte(stretch, batch, customise, tmp_path, device, link):
    (tmp_path / "long.ts").write_bytes(stretch * (15 if device == "cpu" else 150))
    (tmp_path / "pipeline.yaml").write_text(f"{{lines: {{door: [[0.5, 1], [0.5, 0]]}}, link: {link}}}")
    for out, never in (("followed_out", False), ("plain_out", True)):
        customise(WATCH.format(never=never))
        assert batch("long.ts", "--device", device, out=out).returncode == 0
    assert (tmp_path / "followed").read_text().split() == ["True", "False"]
    assert contents(tmp_path / "followed_out") == contents(tmp_path / "plain_out")
    assert len(contents(tmp_path / "plain_out")) == 4
