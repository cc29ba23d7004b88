"""The pipeline with made-up sources and a made-up model."""

import contextlib
import itertools
import random
import threading
import time
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.results import adds_up
from tests.support.servers import until
from vidpipe.errors import VidpipeError
from vidpipe.pipeline import files
from vidpipe.pipeline.channel import Channel
from vidpipe.pipeline.ledger import Ledgers
from vidpipe.pipeline.runner import Pipeline
from vidpipe.pipeline.timing import name_bottleneck
from vidpipe.records import Detections, Frame, Gap, Layout, Origin, Picture


class Numbers:
    """Workers take runs of ten frames. A frame's width is its number plus one."""

    live = lockstep = keeps_pixels = False
    new_gate = first_workers = None
    idle_workers = 0

    def __init__(self, count, decode_workers=1, lost=(), step=lambda number: None, shares_thread=False):
        self.shares_thread = shares_thread
        self.origin, self.decode_workers = Origin(f"{count} numbers", None), decode_workers
        self._starts, self._count, self._lost, self._step = iter(range(0, count, 10)), count, lost, step

    def read(self):
        for start in self._starts:
            for number in range(start, min(start + 10, self._count)):
                self._step(number)
                if number in self._lost:
                    yield Gap("damaged", 1, number)
                else:
                    yield Frame(number, number, number / 10, Picture(Layout(number + 1, 1)))
                if self.shares_thread:
                    yield None
            yield Gap("skipped", 2)


class Echo:
    """Gives each picture one box whose score is the picture's width."""

    resize_threads = detect_threads = 2

    def __init__(self, batch=4, resize=lambda: None, detect=lambda: None):
        self.frames_per_batch, self._resize, self._detect, self.batches = batch, resize, detect, []

    def resize(self, picture):
        self._resize()
        return picture.layout.width

    def detect(self, inputs):
        self._detect()
        self.batches.append(len(inputs))
        return inputs

    def join(self, raws):
        return [width for raw in raws for width in raw]

    def finish(self, inputs, raw):
        return [(Detections(np.array([[0, 0, 1, 1, width, 0.0]]), {}), None) for width in raw]


class Sink:
    def __init__(self, deliver):
        self.deliver = deliver

    def flush(self):
        pass


def run(sources, model, sink=lambda: None):
    seen = [[] for _ in sources]
    pipeline = Pipeline(sources, model)
    pipeline.start(Sink(lambda index, results: (sink(), seen[index].extend(results))))
    pipeline.join()
    return pipeline, seen


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert [one.name for one in threading.enumerate() if one.name.startswith(("vidpipe-de", "vidpipe-res"))] == []


@pytest.mark.parametrize("seed", range(5))
def test_order_and_ledger_hold_under_any_delays(seed):
    chance = random.Random(seed)

    def jitter(*_):
        time.sleep(chance.choice([0, 0, 0, 0.002]))

    counts, lost = (95, 0, 40, 7), {0, 13, 39}
    sources = [Numbers(count, chance.randint(1, 4), lost, jitter) for count in counts]
    model = Echo(chance.choice([1, 4, 16]), jitter, jitter)
    pipeline, seen = run(sources, model, jitter)
    assert max(model.batches) <= model.frames_per_batch
    for count, results, ledger in zip(counts, seen, pipeline.ledgers, strict=True):
        kept, skipped = [i for i in range(count) if i not in lost], 2 * len(range(0, count, 10))
        assert [(one.frame, one.scores[0]) for one in results] == [(i, i + 1) for i in kept]
        assert list(asdict(ledger).values()) == [count + skipped, len(kept), skipped, 0, count - len(kept), 0]


@pytest.mark.parametrize("stage", ["step", "resize", "detect", "sink"])
def test_an_error_in_any_stage_is_raised_once_in_the_caller(stage):
    def fail(*_):
        raise KeyError(stage)

    source = Numbers(10**6, 3, **({"step": fail} if stage == "step" else {}))
    model = Echo(**({stage: fail} if stage in ("resize", "detect") else {}))
    pipeline = Pipeline([source], model)
    pipeline.start(Sink(fail if stage == "sink" else lambda *_: None))
    with pytest.raises(KeyError, match=stage):
        pipeline.join()
    pipeline.join()  # which also checks the ledger


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("miscounted, by", [("detected", 2), ("detected", 0), ("skipped", 2)])
def test_a_miscount_is_an_error(monkeypatch, miscounted, by, stopped):
    settle = Ledgers.settle

    def wrongly(ledgers, source, outcome, frames=1):
        settle(ledgers, source, outcome, frames * by if outcome == miscounted else frames)

    def deliver(_, results):
        if stopped and results[-1].frame > 30:
            pipeline.stop()

    monkeypatch.setattr(Ledgers, "settle", wrongly)
    pipeline = Pipeline([Numbers(10**6 if stopped else 50)], Echo())
    pipeline.start(Sink(deliver))
    with pytest.raises(VidpipeError, match="do not add up"):
        pipeline.join()


@pytest.mark.parametrize("shares_thread", [False, True])
@pytest.mark.parametrize("count", [25, 900])
def test_spare_workers_join_after_the_first_frames_or_not_at_all(count, shares_thread, monkeypatch):
    monkeypatch.setattr("vidpipe.pipeline.files._FIRST_FRAMES", 100)
    source = Numbers(count, 4, step=lambda _: time.sleep(0.0003), shares_thread=shares_thread)
    source.first_workers, begun_at, read = 2, [], source.read
    source.read = lambda: (begun_at.append(pipeline.total.received), read())[1]
    pipeline, seen = Pipeline([source], Echo()), []
    pipeline.start(Sink(lambda _, results: seen.extend(results)))
    pipeline.join()
    assert [one.frame for one in seen] == list(range(count))
    assert all(at >= min(100, count - 10) for at in begun_at[2:])
    assert count < 100 or begun_at[3] < count


@pytest.mark.parametrize("decoders, idle, handed_over", [(8, 0, False), (8, 6, True), (4, 0, True)])
def test_decoders_hand_frames_over_only_to_spare_cores(decoders, idle, handed_over):
    """Only each decoder's first frame counts, since one that ends leaves a core."""
    firsts, started, threads = range(0, 10 * decoders, 10), threading.Barrier(decoders), []

    class Watched(Echo):
        detect_threads = 8

        def detect(self, inputs):
            if inputs[0] - 1 in firsts:
                threads.append(threading.current_thread().name.split("-")[1])
                until(lambda: len(threads) == decoders)
            return inputs

    source = Numbers(400, decoders, step=lambda number: number in firsts and started.wait(60))
    source.idle_workers = idle
    pipeline, (seen,) = run([source], Watched(1))
    assert [(one.frame, one.scores[0]) for one in seen] == [(i, i + 1) for i in range(400)]
    assert ("detect" in threads) == handed_over
    assert pipeline.inferred == 400


@pytest.mark.parametrize("decoders, stage", [(1, "resize"), (4, "decode")])
def test_many_decoders_resize_their_own_frames(decoders, stage):
    threads = set()
    run([Numbers(80, decoders)], Echo(resize=lambda: threads.add(threading.current_thread().name)))
    assert {name.split("-")[1] for name in threads} == {stage}


def test_a_stuck_output_stops_the_decoder_and_a_stop_is_accounted_for():
    read, release = [], threading.Event()
    pipeline = Pipeline([Numbers(10**6, step=read.append)], Echo())
    pipeline.start(Sink(lambda *_: release.wait()))
    pipeline.wait(0.5)
    pipeline.stop()
    release.set()
    pipeline.join()
    ledger = pipeline.total
    assert len(read) < 500
    assert ledger.dropped > 0
    assert ledger.detected + ledger.dropped in (len(read), len(read) - 1)


def test_workers_cannot_run_far_ahead_of_a_stuck_one(monkeypatch):
    monkeypatch.setattr(files, "LEAD_PER_WORKER", 20)
    read, furthest = [], []

    def step(number):
        read.append(number)
        if number == 0:
            time.sleep(0.3)
            furthest.append(max(read))

    _, (results,) = run([Numbers(500, 2, step=step)], Echo())
    assert furthest[0] <= 41
    assert len(results) == 500


def test_a_hole_in_the_sequence_does_not_look_like_the_end():
    source = Numbers(30)
    source._starts = iter([0, 20])
    with pytest.raises(RuntimeError, match="hole"):
        run([source], Echo())


def test_a_batch_leaves_when_full_or_when_its_oldest_has_waited():
    channel = Channel(10, producers=1, batch=3, timeout=0.01)
    for item in range(4):
        channel.put(item)
    assert [channel.take(), channel.take()] == [[0, 1, 2], [3]]
    channel.finish()
    assert channel.take() == []


@pytest.mark.parametrize(
    "slow, name", [("step", "decode"), ("resize", "resize"), ("detect", "model"), ("sink", "output")]
)
def test_the_slow_stage_is_named(slow, name, monkeypatch):
    """Each thread has a clock of its own, which only the slow step moves, so the machine's load counts for nothing."""
    clock = threading.local()

    def take_a_second(*_):
        clock.now = getattr(clock, "now", 0.0) + 1

    for module in ("runner", "files"):
        monkeypatch.setattr(f"vidpipe.pipeline.{module}.perf_counter", lambda: getattr(clock, "now", 0.0))
    pause = {slow: take_a_second}
    model = Echo(1, **{key: pause[key] for key in pause.keys() & {"resize", "detect"}})
    pipeline, _ = run([Numbers(30, step=pause.get("step", lambda _: None))], model, pause.get("sink", lambda: None))
    longest = max(max(stage.busy) for stage in pipeline.stages.values())
    loads = {name: stage.load(longest) for name, stage in pipeline.stages.items()}
    assert name_bottleneck(loads).startswith(f"{name}-bound")
    assert sum(load > 0 for load in loads.values()) == 1


def test_the_sentence():
    loads = {"decode": 0.97, "resize": 0.1, "detect": 0.2, "output": 0.05}
    assert name_bottleneck(loads) == "decode-bound: the model was idle 80% of the time"


def test_workers_that_take_turns_share_one_thread_even_when_one_runs_ahead(monkeypatch):
    monkeypatch.setattr(files, "LEAD_PER_WORKER", 1)
    threads = set()
    step = lambda _: threads.add(threading.current_thread())  # noqa: E731
    sources = [
        Numbers(95, 4, step=step, shares_thread=True),
        Numbers(30, 2),
        Numbers(41, 3, step=step, shares_thread=True),
    ]
    _, seen = run(sources, Echo())
    assert [[one.frame for one in results] for results in seen] == [list(range(count)) for count in (95, 30, 41)]
    assert len(threads) == 1


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 60), st.integers(1, 3), st.booleans()), min_size=1, max_size=4),
    st.sets(st.integers(0, 60)),
    st.sampled_from([1, 3, 16]),
    st.sampled_from([None, "stop", "fail"]),
    st.integers(0, 200),
)
def test_any_mix_of_delays_failures_and_stops(shapes, lost, batch, ending, when):
    chance, calls, seen = random.Random(when), itertools.count(), [[] for _ in shapes]

    def step(*_):
        if next(calls) == when and ending:
            raise_or_stop[ending]()
        time.sleep(chance.choice([0] * 9 + [0.001]))

    sources = [Numbers(count, decode_workers, lost, step, turns) for count, decode_workers, turns in shapes]
    pipeline = Pipeline(sources, Echo(batch, step, step))
    raise_or_stop = {"stop": pipeline.stop, "fail": lambda: 1 / 0}
    pipeline.start(Sink(lambda i, results: (step(), seen[i].extend(results))))
    pipeline.wait()
    ended_early = ending and next(calls) > when
    with pytest.raises(ZeroDivisionError) if ended_early and ending == "fail" else contextlib.nullcontext():
        pipeline.join()
    assert not [one for one in threading.enumerate() if one in pipeline._threads]
    for (count, *_), results, ledger in zip(shapes, seen, pipeline.ledgers, strict=True):
        kept = [(i, i + 1) for i in range(count) if i not in lost]
        assert [(one.frame, one.scores[0]) for one in results] == (kept[: len(results)] if ended_early else kept)
        assert adds_up(asdict(ledger))
        assert (ledger.detected, ledger.dropped >= 0) == (len(results), True)


def test_a_source_is_done_once_its_last_result_is_out_and_while_others_go_on():
    held, release, seen = threading.Event(), threading.Event(), [[], []]

    def hold(number):
        if number == 15:
            held.set()
            release.wait()

    sources = [Numbers(20, 2, step=hold), Numbers(35, 3, lost={34})]
    pipeline = Pipeline(sources, Echo())
    pipeline.start(Sink(lambda index, results: seen[index].extend(results)))
    try:
        until(lambda: held.is_set() and pipeline.is_done(1))
        assert len(seen[1]) == 34
        until(lambda: len(seen[0]) == 15)
        assert not pipeline.is_done(0)
    finally:
        release.set()
        pipeline.join()
    assert (pipeline.is_done(0), len(seen[0])) == (True, 20)


def test_decoders_that_wait_for_the_output_leave_their_cores_to_the_one_it_needs(monkeypatch):
    """As when frames are kept under a budget. Here seven wait for frame 0, whose decoder must not work alone."""
    waiting, threads = set(), {}

    def is_too_far_ahead(self, source, sequence, longest_lead):
        if too_far := sequence >= 10 and 0 not in threads:
            waiting.add(sequence)
        return too_far

    class Watched(Echo):
        detect_threads = 8

        def detect(self, inputs):
            threads[inputs[0] - 1] = threading.current_thread().name.split("-")[1]
            return inputs

    monkeypatch.setattr("vidpipe.pipeline.intake.Intake.is_too_far_ahead", is_too_far_ahead)
    run([Numbers(200, 8, step=lambda number: number or until(lambda: len(waiting) == 7))], Watched(1))
    assert threads[0] == "detect"
