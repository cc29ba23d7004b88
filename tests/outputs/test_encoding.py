import threading
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
from rich.progress import Progress

from tests.support.clips import make_clip, number_in, plainly_decoded
from tests.support.results import command_run
from vidpipe.cli.progress import follow_outputs
from vidpipe.devices.cuda.driver import DriverInfo, Gpu, survey
from vidpipe.errors import DeviceError
from vidpipe.outputs.video import annotated, encoders, side_by_side
from vidpipe.outputs.video.encoders import Encoder, choose_encoder, fault_of
from vidpipe.outputs.video.encoding import Encoding, FrameEncoder
from vidpipe.outputs.video.following import Follower
from vidpipe.outputs.video.mp4 import Mp4Writer
from vidpipe.outputs.video.painter import Painter
from vidpipe.records import Frame, Layout, Picture
from vidpipe.run.phases import Phases, whole_bottleneck
from vidpipe.settings.fields import load_settings
from vidpipe.sources.decode.decoder import CpuDecoder
from vidpipe.sources.decode.pictures import HostPicture, Presentation
from vidpipe.sources.file import second_pass
from vidpipe.sources.opening import first_picture

SMALL = (160, 120)


def annotate(source, model, out, **settings):
    with command_run(source, model=model, output=out, **settings) as run:
        run.execute()
    return run.report


def shown(path):
    return [(round(time, 3), number_in(frame.to_ndarray(format="rgb24"))) for time, frame in plainly_decoded(path)]


@pytest.fixture
def many_cores(monkeypatch):
    """Segments of 20 frames or more, three at a time. Gives the length of each that was encoded."""
    lengths, add = [], side_by_side.SideBySide.add
    monkeypatch.setattr(side_by_side, "cores", lambda: 12)
    monkeypatch.setattr(side_by_side, "_ENCODERS_FOR_A_CORE", 0.25)
    monkeypatch.setattr(annotated, "KEYFRAME_INTERVAL", 20)
    monkeypatch.setattr(side_by_side.SideBySide, "add", lambda *args: (lengths.append(args[2]), add(*args)))
    return lengths


@pytest.mark.parametrize(
    "name, made, settings",
    [
        ("a.mp4", {"audio": "aac"}, {}),
        ("a.mkv", {"times": np.cumsum([0] + [20, 300, 40] * 60).tolist()}, {"start": 1}),
        ("a.ts", {"options": {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}}, {"end": 6}),
    ],
)
def test_segments_side_by_side_give_every_frame_at_its_time(ssd, tmp_path, many_cores, name, made, settings):
    source = make_clip(tmp_path / name, 170, size=SMALL, **made)
    report = annotate(source, ssd, out := tmp_path / "out.mp4", every=10, draw=False, **settings)
    wanted = [one for one in shown(source) if settings.get("start", 0) <= one[0] < settings.get("end", 99)]
    assert shown(out) == [(round(time - wanted[0][0], 3), number) for time, number in wanted]
    assert len(many_cores) >= 3
    assert report.videos[0].frames == sum(many_cores) == len(wanted)
    with av.open(str(out)) as container:
        assert len(container.streams.audio) == ("audio" in made)
        packets = [packet for packet in container.demux(video=0) if packet.size]
    assert all(a.dts < b.dts <= b.pts for a, b in pairwise(packets))


def test_segments_are_drawn_on_as_one_encoders_frames_are(ssd, tmp_path, many_cores, monkeypatch):
    def pictures(name, **settings):
        annotate(source, ssd, tmp_path / name, every=5, video_crf=4, **settings)
        return np.array([frame.to_ndarray() for _, frame in plainly_decoded(tmp_path / name)]).astype(int)

    source = make_clip(tmp_path / "a.mp4", 90, size=SMALL)
    in_segments = pictures("segments.mp4")
    assert len(many_cores) > 1
    monkeypatch.setattr(side_by_side, "cores", lambda: 2)
    in_sequence, bare = pictures("sequence.mp4"), pictures("bare.mp4", draw=False)
    assert np.abs(in_segments - in_sequence).max() < 30 < np.abs(in_segments - bare).max(axis=(1, 2)).min()


def test_interleaved_frames_make_the_same_video_as_planes(tmp_path):
    class Interleaved(Picture):
        def nv12(self):
            return samples

    def paint(canvas):
        canvas.outline(10, 10, 160, 120, 4, (255, 0, 0))
        canvas.pixelate([(61, 33, 160, 120)])

    def encoded(pixel_format, interleaved):
        encoder = FrameEncoder(Encoding(Encoder(), Fraction(25), SMALL, "bt601", pixel_format=pixel_format), 1)
        packets = []
        for number, (time, frame) in enumerate(plainly_decoded(source)):
            samples[:] = frame.reformat(format="nv12").to_ndarray()
            picture = Interleaved(Layout(*SMALL)) if number in interleaved else HostPicture(frame, Presentation())
            packets += encoder.encode(Frame(number, number, time, picture), paint)
        return b"".join(map(bytes, packets + encoder.flush()))

    source, samples = make_clip(tmp_path / "a.mp4", 12, size=SMALL), np.empty((180, 160), np.uint8)
    assert encoded("nv12", range(8)) == encoded("yuv420p", ())  # NVDEC may give way to the CPU within a segment


def test_an_encoder_follows_its_segments_results_and_ends_if_they_fail(ssd, tmp_path, many_cores, monkeypatch):
    source, painted, marks_at = make_clip(tmp_path / "a.mp4", 90, size=SMALL), threading.Event(), Follower.marks_at

    def fail_once_drawing_has_begun(self, time):
        if time > 0.2:
            raise KeyError(painted.wait(60))
        return marks_at(self, time)

    monkeypatch.setattr(Painter, "paint", lambda *_: painted.set())
    monkeypatch.setattr(Follower, "marks_at", fail_once_drawing_has_begun)
    with pytest.raises(KeyError, match="True"):
        annotate(source, ssd, tmp_path / "out.mp4", every=10)


def test_what_cannot_be_cut_is_encoded_in_sequence(ssd, tmp_path, many_cores, monkeypatch):
    monkeypatch.setattr(second_pass, "_MOST_PACKETS", 60)
    source = make_clip(tmp_path / "a.mp4", 150, size=SMALL, options={"g": "999", "x264-params": "scenecut=0"})
    annotate(source, ssd, tmp_path / "out.mp4", every=50, draw=False)
    assert (shown(tmp_path / "out.mp4"), many_cores) == (shown(source), [])


def test_a_stopped_run_ends_at_a_frame_and_has_no_hole(ssd, tmp_path, many_cores, monkeypatch):
    source, paint, later_began = make_clip(tmp_path / "a.mp4", 170, size=SMALL), Painter.paint, threading.Event()
    counts = threading.local()

    def stop_in_the_first_segment(self, canvas, marks):
        counts.frames = getattr(counts, "frames", 0) + 1
        if not threading.current_thread().name.endswith("_0"):
            later_began.set()
        elif counts.frames == 10:
            assert later_began.wait(60)
            run.stop()
            assert run.router.videos[0]._stopping.wait(60)
        paint(self, canvas, marks)

    monkeypatch.setattr(Painter, "paint", stop_in_the_first_segment)
    with command_run(source, model=ssd, output=tmp_path / "out.mp4", every=10, draw=False) as run:
        run.execute()
    assert shown(tmp_path / "out.mp4") == shown(source)[:10]
    assert run.report.videos[0].frames == 10


def test_a_run_that_is_stopped_before_its_first_segment_leaves_a_video(ssd, tmp_path, many_cores, monkeypatch):
    source, add = make_clip(tmp_path / "a.mp4", 90, size=SMALL), side_by_side.SideBySide.add

    def stop_and_add(self, *segment):
        run.stop()
        assert self._stopping.wait(60)
        add(self, *segment)

    monkeypatch.setattr(side_by_side.SideBySide, "add", stop_and_add)
    with command_run(source, model=ssd, output=tmp_path / "out.mp4", every=10, draw=False) as run:
        run.execute()
    assert shown(tmp_path / "out.mp4") == shown(source)[:1]
    assert run.report.videos[0].frames == 1


@pytest.mark.parametrize("hours, kept", [(1, True), (8, True), (24 * 30, False)])
def test_a_long_gap_gives_a_copy_that_plays(ssd, tmp_path, hours, kept):
    times = [40 * i + 3_600_000 * hours * (i >= 9) for i in range(18)]
    source = make_clip(tmp_path / "a.mkv", 18, size=SMALL, times=times, options={"bf": "0"})
    report = annotate(source, ssd, tmp_path / "out.mp4", draw=False)
    assert shown(tmp_path / "out.mp4") == (shown(source) if kept else [(round(0.04 * i, 3), i) for i in range(18)])
    assert ["leaves out a gap of 720 hours" in one for one in report.warnings] == [True] * (not kept)


@pytest.mark.parametrize("end, seconds", [(None, 5.44), (3, 3)])
def test_a_held_last_frame_is_held_as_long(ssd, tmp_path, end, seconds):
    plain = make_clip(tmp_path / "plain.mp4", 12, size=SMALL, options={"bf": "0"})
    with av.open(str(plain)) as source, av.open(str(tmp_path / "a.mp4"), "w") as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        packets[-1].duration = round(5 / packets[-1].time_base)
        for packet in packets:
            packet.stream = stream
        out.mux(packets)
    annotate(tmp_path / "a.mp4", ssd, tmp_path / "out.mp4", end=end, draw=False)
    assert shown(tmp_path / "out.mp4") == shown(plain)
    with av.open(str(tmp_path / "out.mp4")) as container:
        assert container.duration / 1e6 == pytest.approx(seconds, abs=0.002)


@pytest.mark.parametrize(
    "made",
    [
        {},
        {"options": {"colorspace": "bt709"}},
        {"pix_fmt": "yuvj422p", "codec": "mjpeg"},
        {"pix_fmt": "yuv420p10le"},
        {"pix_fmt": "gray", "codec": "ffv1"},
    ],
)
def test_video_keeps_its_colours_and_never_becomes_rgb(ssd, tmp_path, monkeypatch, made):
    source = make_clip(tmp_path / "a.mkv", 3, first=1, **made)
    before = first_picture(str(source), load_settings({}))[1].astype(int)
    monkeypatch.setattr(HostPicture, "rgb", lambda *_: pytest.fail("a frame went through RGB"))
    annotate(source, ssd, tmp_path / "out.mp4", draw=False)
    after = plainly_decoded(tmp_path / "out.mp4")[0][1].to_ndarray(format="rgb24")
    for y, x in ((60, 80), (200, 300), (10, 10), (10, 100)):  # the square, the ground, white and black
        assert np.abs(after[y, x] - before[y, x]).max() <= 6


def test_the_check_passes_a_working_encoder_and_no_other(monkeypatch):
    assert fault_of(Encoder()) == ""
    working = Encoder.open
    monkeypatch.setattr(Encoder, "open", lambda self, size, *rest: working(self, (size[0], size[1] // 2), *rest))
    assert "did not decode to its own pictures" in fault_of.__wrapped__(Encoder())


@pytest.mark.parametrize(
    "gpu, fault, given, place",
    [
        (Gpu("RTX 4070", (8, 9)), "", {}, "NVENC on cuda:0"),
        (Gpu("RTX 4070", (8, 9)), "it is broken", {}, "x264; not NVENC: it is broken"),
        (Gpu("RTX 4070", (8, 9)), "", {"device": "cpu"}, "x264"),
        (Gpu("RTX 4070", (8, 9)), "", {"encoder": "x264"}, "x264"),
        (Gpu("H100", (9, 0)), "", {}, "x264; not NVENC: the H100 has no video encoder"),
    ],
)
def test_auto_takes_nvenc_only_after_its_check(monkeypatch, gpu, fault, given, place):
    monkeypatch.setattr(encoders, "survey", lambda: DriverInfo((gpu,)))
    monkeypatch.setattr(encoders, "fault_of", lambda _: fault)
    assert choose_encoder(load_settings(given)).place == place


def test_nvenc_is_refused_before_anything_is_written(cli, ssd, clip, tmp_path):
    done = cli("run", clip, "--model", ssd, "--device", "cpu", "--encoder", "nvenc", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "Cannot encode on NVENC: no NVIDIA GPU was found. Pass --encoder x264." in done.stderr


def test_nvenc_that_fails_after_its_check_gives_way_with_a_warning(ssd, clip, tmp_path, monkeypatch):
    monkeypatch.setattr("vidpipe.run.annotating.choose_encoder", lambda _: Encoder(gpu=99))
    report = annotate(clip, ssd, tmp_path / "out.mp4", end=0.2)
    assert ["x264 encodes it instead" in one for one in report.warnings] == [True]
    assert len(plainly_decoded(tmp_path / "out.mp4")) == 5


@pytest.mark.gpu
def test_nvenc_encodes_or_is_refused(ssd, clip, tmp_path):
    if survey().gpus[0].capability in encoders._WITHOUT_NVENC:
        with pytest.raises(DeviceError, match="Cannot encode on NVENC: it does not start"):
            annotate(clip, ssd, tmp_path / "out.mp4", encoder="nvenc")
    else:
        annotate(clip, ssd, tmp_path / "out.mp4", encoder="nvenc")
        assert shown(tmp_path / "out.mp4") == shown(clip)


def test_segments_come_from_nvdec_and_go_on_without_it(ssd, tmp_path, many_cores, monkeypatch):
    class Failing(CpuDecoder):
        def decode(self, packet):
            if packet is not None and packet.pts == 130:
                raise DeviceError("cuda:0 ran out of memory")
            return super().decode(packet)

    source = make_clip(tmp_path / "a.mp4", 170, size=SMALL)
    with command_run(source, model=ssd, output=tmp_path / "out.mp4", every=10, draw=False) as run:
        opened = run.producer.setup.sources[0]
        opened.downloading_decoder = lambda: Failing(opened.info, 1)
        run.execute()
    assert shown(tmp_path / "out.mp4") == shown(source)
    assert ["so the CPU decodes them: cuda:0 ran out" in one for one in run.report.warnings] == [True]


@pytest.mark.gpu
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_segments_from_nvdec_have_every_frame(ssd, tmp_path, many_cores, codec):
    source = make_clip(tmp_path / "a.mp4", 400, codec=codec, options={"g": "30"})
    report = annotate(source, ssd, tmp_path / "out.mp4", encoder="x264", draw=False)
    assert (report.videos[0].place, report.warnings) == ("x264, up to 3 segments at once, from NVDEC's frames", [])
    assert shown(tmp_path / "out.mp4") == shown(source)
    annotate(source, ssd, tmp_path / "cpu.mp4", encoder="x264", decoder="cpu", draw=False)
    for (_, one), (_, other) in zip(
        *(plainly_decoded(tmp_path / name) for name in ("out.mp4", "cpu.mp4")), strict=True
    ):
        assert np.array_equal(one.to_ndarray(), other.to_ndarray())


@pytest.mark.parametrize(
    "phases, encodes, sentence",
    [
        (
            (2, 1, 11),
            True,
            "encode-bound: the video went on for 11.0 s after the last result, 79% of the time. -o FILE",
        ),
        ((2, 1, 11), False, "draw-bound"),
        ((2.2, 0.6, 0), False, "start-up-bound: starting took 2.2 s, 79% of the time. It is paid once"),
        ((2, 30, 5), True, "model-bound"),
    ],
)
def test_the_longest_phase_is_the_bottleneck(phases, encodes, sentence):
    assert whole_bottleneck(Phases(*phases), "model-bound", encodes=encodes, loads_model=True).startswith(sentence)


def test_a_bar_runs_until_the_last_output_is_written(ssd, clip, tmp_path, monkeypatch):
    release, close, seen = threading.Event(), Mp4Writer.close, []
    monkeypatch.setattr(Mp4Writer, "close", lambda *args: (release.wait(60), close(*args)))
    bars = Progress(disable=True)
    with command_run(clip, model=ssd, output=tmp_path / "out.mp4", start=2) as run:
        update = follow_outputs(bars, run)

        def tick():
            update()
            if bars.tasks[1].visible and not release.is_set():
                seen.extend((task.description, task.completed, task.total) for task in bars.tasks)
                release.set()

        run.execute(tick)
    assert seen == [("encode", 10, 10), ("finish", 0, None)]
