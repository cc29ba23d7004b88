"""Which camera a decoding thread takes next."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from tests.support.servers import until
from vidpipe.pipeline import turns as turns_module
from vidpipe.pipeline.live import LiveFrontEnd
from vidpipe.pipeline.turns import Turns
from vidpipe.records import Frame, Notice


@pytest.fixture
def clock(monkeypatch):
    made = SimpleNamespace(now=100.0, monotonic=lambda: made.now)
    monkeypatch.setattr(turns_module, "time", made)
    return made


def turns_of(cameras, at_once):
    turns = Turns(at_once)
    for camera in range(cameras):
        turns.add(camera)
    return turns


def test_the_least_served_goes_first_and_a_stuck_one_holds_up_none(clock):
    turns, order = turns_of(3, 1), []
    turns.count(1, 5)
    turns.count(2, 1)
    assert turns.take() == 0

    def serve(_):
        order.append(camera := turns.take())
        turns.release(camera)

    with ThreadPoolExecutor() as pool:  # which ends only when both have had their turn
        pool.map(serve, range(2))
        until(lambda: len(turns._asleep) == 2)
        clock.now += 1  # and 0 has still not given its permit back
    assert order == [2, 1]


def test_more_permits_let_a_waiting_camera_in_beside_the_first(clock):
    turns = turns_of(2, 1)
    first = turns.take()
    with ThreadPoolExecutor() as pool:
        second = pool.submit(turns.take)
        until(lambda: turns._asleep)
        turns.allow(2)
    assert {first, second.result()} == set(turns._permits) == {0, 1}


@pytest.mark.parametrize("cause", ["a packet", "a long quiet", "a stop"])
def test_what_gives_a_resting_camera_a_turn(clock, cause):
    turns = turns_of(1, 1)
    with ThreadPoolExecutor() as pool:
        again = pool.submit(turns.take, turns.take())
        until(lambda: turns._asleep)
        assert not again.done()
        if cause == "a packet":
            turns.wake(0)
        elif cause == "a stop":
            turns.abort()
        else:
            clock.now += 1
    assert again.result() == 0


def test_a_packet_that_comes_during_a_turn_is_not_missed(clock):
    turns = turns_of(1, 1)
    turns.wake(turns.take())
    assert turns.take(0) == 0


def test_no_camera_is_served_twice_at_once_and_every_thread_ends(clock):
    turns, left, busy = Turns(3), dict.fromkeys(range(20), 200), [threading.Lock() for _ in range(20)]

    def serve(own):
        turns.add(own)
        camera = turns.take()
        while True:
            assert busy[camera].acquire(blocking=False)
            left[camera] -= 1
            turns.count(camera, 1)
            threading.Event().wait(1e-5)
            busy[camera].release()
            if not left[camera]:
                return turns.release(camera)
            camera = turns.take(camera, has_more=True)

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(serve, range(20)))
    assert set(left.values()) == {0}


def test_a_dear_camera_starts_on_one_free_permit_and_then_keeps_cheap_ones_out(clock):
    turns = turns_of(3, 4)
    turns.prices[1] = 6
    for camera in range(3):
        turns.count(camera, camera)
    assert [turns.take(), turns.take()] == [0, 1]
    with ThreadPoolExecutor() as pool:
        third = pool.submit(turns.take)
        until(lambda: turns._asleep)
        turns.release(0)
        assert turns._asleep
        turns.release(1)
    assert third.result() == 2


def front_end(cameras):
    intake = Mock(model=Mock(frames_per_batch=64, detect_threads=1))
    front = LiveFrontEnd([Mock(max_age=1.0)] * cameras, intake, lambda: 0.0)
    for camera in range(cameras):
        front._turns.add(camera)
        front._gates[camera] = None
    return front


def frame(on_gpu):
    return Mock(arrived=0.0, picture=Mock(surface=object() if on_gpu else None))


def test_a_frame_counts_on_its_way_to_the_model_unless_it_expires():
    front = front_end(3)
    for camera in (0, 1, 2, 2):
        front._enqueue(camera, frame(on_gpu=True), 0, 0)
    front._expire(Mock(source=1, lost=0))
    front._turns.allow(3)
    assert [front._turns.take() for _ in range(3)] == [1, 0, 2]


def test_only_beside_a_gpu_is_a_camera_on_the_cpu_dearer():
    front = front_end(2)
    front.cores = 4
    front._enqueue(0, frame(on_gpu=False), 0, 0)
    assert not front._turns.prices
    front._enqueue(1, frame(on_gpu=True), 0, 0)
    front._enqueue(0, frame(on_gpu=False), 1, 0)
    assert front._turns.prices == {0: 6, 1: 1}


def test_a_camera_that_comes_up_late_starts_level_and_earlier_leads_are_forgiven():
    turns = turns_of(6, 6)
    for camera in range(5):
        turns.begin(camera)
    for camera, frames in enumerate([100, 104, 108, 0, 0]):
        turns.count(camera, frames)
    turns.end(3)
    turns.end(4)
    turns.begin(5)
    assert [turns._served[camera] for camera in (0, 1, 2, 5)] == [100, 104, 104, 104]


def test_a_camera_starts_level_again_after_an_outage():
    front = front_end(2)
    front._turns.begin(1)
    front._turns.count(1, 30)
    picture, outage = Mock(surface=object()), Mock(spec=Notice)
    one = Frame(0, 0, 0.0, picture, time.monotonic())
    camera = front._sources[0]
    camera.due = False
    camera.read.return_value = (item for item in [one, None, outage, one, None])
    front._intake.new_gate.return_value = None
    front._intake.stopping = threading.Event()
    follower = front._follow(0)
    next(follower)
    assert front._turns._served[0] == 31
    front._turns.count(1, 40)
    next(follower)
    assert front._turns._served[0] == 71
