"""What is dropped under overload, and what is not."""

from contextlib import closing
from dataclasses import asdict

import pytest

from tests.support.clips import square_in, square_of
from tests.support.results import adds_up
from tests.support.servers import until
from vidpipe.devices.device import CPU, Device
from vidpipe.errors import DeviceError
from vidpipe.pipeline import fair_queue
from vidpipe.pipeline.fair_queue import FairQueue
from vidpipe.records import Frame, Gap
from vidpipe.run.detecting import Detection
from vidpipe.run.run import Run
from vidpipe.run.setup import RunSetup
from vidpipe.settings.fields import load_settings
from vidpipe.sources.decode.decoder import CpuDecoder, DecoderFull
from vidpipe.sources.live import camera as camera_module
from vidpipe.sources.live.packet_buffer import TimedPacket
from vidpipe.sources.live.timestamps import Timestamps
from vidpipe.sources.opening import distinct, inspect
from vidpipe.sources.probe import packets_of, probe


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 100.0

        def monotonic(self):
            return self.now

    made = Clock()
    for module in (fair_queue, camera_module):
        monkeypatch.setattr(module, "time", made)
    return made


def test_sources_are_served_in_turn_and_nothing_leaves_after_its_deadline(clock):
    expired = []
    queue = FairQueue(3, 9, 2, 0, expired.append)
    for source, deadline, item in [(0, 101, "a1"), (0, 102, "a2"), (0, 109, "a3"), (1, 109, "b1"), (2, 109, "c1")]:
        queue.put(source, deadline, item)
    assert queue.take() == ["a1", "b1"]
    clock.now = 102
    assert (queue.take(), expired) == (["c1", "a3"], ["a2"])


def test_a_burst_may_use_all_of_max_age_but_overload_only_half(clock):
    queue = FairQueue(1, 9, 1, 0, pytest.fail)
    queue.put(0, 200, "waiting")
    assert [queue.admit(0, clock.now - age, 1) for age in (0.9, 1.1, 0.9, 0.4)] == [True, False, False, True]
    clock.now += 6
    assert queue.admit(0, clock.now - 0.9, 1)


def test_a_gpus_queue_thins_frames_only_while_a_line_is_full(clock):
    queue = FairQueue(1, 2, 32, 0, pytest.fail)
    queue.put(0, 200, "first")
    assert [queue.admit(0, clock.now - age, 1) for age in (1.1, 0.9)] == [False, True]
    queue.put(0, 200, "second")
    assert not queue.admit(0, clock.now - 0.6, 1)


class Sender:
    """Stands in for cameras' receivers. Gives them the clip's packets, 25 a second by the fake clock."""

    def __init__(self, clip, clock, cameras):
        self.info = probe(str(clip))
        self.clock = clock
        self.began = clock.now
        self.cameras = cameras
        self.sent = 0
        with self.info.open() as container:
            self.packets = list(packets_of(container, self.info.stream))
        for camera in cameras:
            camera.receiver.start = camera.receiver.check = lambda: None
        self.advance(0)

    def advance(self, seconds):
        self.clock.now += seconds
        while self.sent < len(self.packets) and (due := self.began + self.sent / 25) <= self.clock.now + 1e-6:
            packet = self.packets[self.sent]
            packet.pts = 40_000 * self.sent
            self.sent += 1
            for camera in self.cameras:
                camera._buffer.append(TimedPacket(self.info, packet, packet.pts, due, due))
                if self.sent == len(self.packets):
                    camera._buffer.end()


def camera_of(clip, device=CPU, **settings):
    settings = load_settings({"realtime": True, **settings})
    return inspect(str(clip), settings).open("camera", settings, device, 1000)


def read_all(camera, sender):
    """The numbers of its frames, and how many it dropped."""
    numbers, dropped = [], 0
    for item in camera.read():
        if item is None:
            sender.advance(0.04)
        elif isinstance(item, Frame):
            numbers.append(item.number)
            assert item.time == pytest.approx(item.number / 25)
        elif isinstance(item, Gap) and item.reason == "dropped":
            dropped += item.frames
    return numbers, dropped


def test_a_slow_model_is_shared_evenly(feed, ssd, device, clock):
    settings = load_settings({"model": ssd, "device": device, "realtime": True, "batch_size": 1})
    setup = RunSetup(distinct([inspect(str(feed), settings)] * 4), settings)
    sender = Sender(feed, clock, setup.sources)
    idle_after = {}  # for each camera, how many packets it had read when it last found no more
    for index, camera in enumerate(setup.sources):

        def read(index=index, camera=camera, real=camera.read):
            for item in real():
                if item is None:
                    idle_after[index] = camera._buffer.main.position
                yield item

        camera.read = read

    def has_done_what_it_can(index):
        front = run.producer.pipeline._front
        is_full = len(front._queue._lines[index].items) == front._queue._depth
        return is_full or idle_after.get(index) == sender.sent or front.is_exhausted(index)

    def slow_detect(inputs, real=setup.model.detect):
        """Takes as long as one camera does for a frame."""
        sender.advance(0.04)
        until(lambda: all(map(has_done_what_it_can, range(4))))
        return real(inputs)

    setup.model.detect = slow_detect
    setup.model.detect_threads = 1
    seen = [[] for _ in range(4)]
    with closing(Run(lambda: Detection(setup))) as run:
        run.on_results = lambda index, results: seen[index].extend(results)
        run.execute()
    for results, ledger in zip(seen, map(asdict, run.producer.pipeline.ledgers), strict=True):
        assert adds_up(ledger)
        assert (ledger["received"], ledger["damaged"]) == (50, 0)
        assert ledger["dropped"] > 20
        assert all(square_in(one) == square_of(one.frame) for one in results)
        assert sum(one.lost for one in results) == results[-1].frame + 1 - len(results)
    assert max(map(len, seen)) - min(map(len, seen)) <= 1


def test_a_slow_decoder_gives_way_to_the_next_keyframe(feed, clock, monkeypatch):
    camera = camera_of(feed, max_age=0.3)
    sender = Sender(feed, clock, [camera])
    real = CpuDecoder.decode
    monkeypatch.setattr(CpuDecoder, "decode", lambda *given: (given[1] and sender.advance(0.12), real(*given))[1])
    numbers, dropped = read_all(camera, sender)
    assert numbers == [0, 1, 2, 3, 10, 11, 12, 20, 21, 22, 23, 30, 31, 32, 40, 41, 42]  # each is 0.08 s later
    assert dropped == 50 - len(numbers)


@pytest.mark.parametrize("fails_at, frames", [(0, [*range(10, 50)]), (13, [*range(13), *range(20, 50)])])
def test_a_camera_moves_to_the_cpu_when_nvdec_is_full(feed, clock, monkeypatch, warned, fails_at, frames):
    class Full(CpuDecoder):
        def decode(self, packet):
            if packet and packet.pts == 40_000 * fails_at:
                raise DecoderFull("out of memory")
            return super().decode(packet)

    def read(**settings):
        camera = camera_of(feed, Device("cuda", 0, "a stand-in"), **settings)
        on_the_cpu = camera._decoder
        camera._decoder = lambda key: Full(key.info, 1) if camera._device.is_gpu else on_the_cpu(key)
        return *read_all(camera, Sender(feed, clock, [camera])), camera.place

    numbers, dropped, place = read()
    assert (numbers, dropped) == (frames, 50 - len(frames))
    assert place.startswith("cpu (FFmpeg; not NVDEC: cuda:0 has no room")
    assert warned == ["camera is decoded on the CPU: cuda:0 has no room for another decoder."]
    with pytest.raises(DeviceError, match="Leave --decoder at auto"):
        read(decoder="nvdec")


@pytest.mark.gpu
def test_cameras_leave_the_gpu_room_for_their_frames(feed, clock, monkeypatch, warned):
    from vidpipe.devices.selection import select_device
    from vidpipe.sources.decode import nvdec_sessions

    def read():
        camera = camera_of(feed, select_device("cuda:0"))
        return read_all(camera, Sender(feed, clock, [camera]))

    assert read() == ([*range(50)], 0)
    assert warned == []
    monkeypatch.setattr(nvdec_sessions, "_KEPT_FREE", 1 << 50)
    assert read() == ([*range(10, 50)], 10)
    assert "is decoded on the CPU" in warned[0]


def test_times_keep_their_spacing_through_bursts_jumps_and_outages():
    stamps = Timestamps()

    def stamp(stated, arrived):
        return stamps.pts(stated, 0.04, arrived, real_time=True) / 1e6

    assert [stamp(500 + i * 0.04, arrived) for i, arrived in enumerate((10, 10.5, 10.5, 10.5))] == [0, 0.04, 0.08, 0.12]
    assert [stamp(3, 10.54), stamp(3.04, 10.58), stamp(9999, 10.62), stamp(9999, 10.66)] == [0.16, 0.2, 0.24, 0.28]
    stamps.restart()
    assert stamp(0, 70.66) == 60.28
