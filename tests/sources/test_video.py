"""However a file is cut up or thinned out, each frame keeps its pixels, its number and its time."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest

from tests.support.clips import make_clip, number_in, plainly_decoded
from vidpipe.devices.selection import select_device
from vidpipe.pipeline.decode_threads import plan_threads
from vidpipe.records import Frame, Gap
from vidpipe.settings.fields import load_settings
from vidpipe.sources.decode.decoder import CpuDecoder
from vidpipe.sources.file.reader import VideoReader
from vidpipe.sources.file.source import FileSource
from vidpipe.sources.probe import probe
from vidpipe.sources.timeline import Selection

FRAMES = 200
UNEVEN = np.cumsum([0, *np.random.RandomState(0).choice([20, 40, 90], FRAMES - 1)]).tolist()


def x264(extra):
    return {"options": {"x264-params": f"keyint=22:min-keyint=22:scenecut=0:b-adapt=0:{extra}"}}


def x265(extra):
    parameters = f"keyint=22:min-keyint=22:scenecut=0:b-adapt=0:log-level=none:{extra}"
    return {"codec": "libx265", "options": {"preset": "ultrafast", "x265-params": parameters}}


VP9 = {"codec": "libvpx-vp9", "options": {"g": "22", "deadline": "realtime", "cpu-used": "8"}}
# name: how it is made, and whether it must be cut
CLIPS = {
    "b-frames.mp4": (x264("bframes=3"), True),
    "open-gop.mp4": (x264("bframes=3:open-gop=1"), True),
    "open-gop.ts": (x264("bframes=3:open-gop=1"), True),
    "b-frames.ts": (x264("bframes=3"), True),
    "b-frames.flv": (x264("bframes=3"), True),
    "uneven.mkv": ({**x264("bframes=3"), "times": UNEVEN}, True),
    "uneven.mp4": ({**x264("bframes=2"), "times": UNEVEN}, True),
    "late-start.mp4": ({**x264("bframes=3"), "times": [3000 + 40 * i for i in range(FRAMES)]}, True),
    "edit-list.mp4": ({**x264("bframes=3"), "times": [40 * i - 280 for i in range(FRAMES)]}, True),
    "intra-refresh.mp4": (x264("bframes=0:intra-refresh=1"), False),
    "b-frames.avi": (x264("bframes=3"), False),
    "raw.h264": (x264("bframes=3"), False),
    "hevc-open-gop.mp4": (x265("open-gop=1"), True),
    "hevc-open-gop.ts": (x265("open-gop=1"), True),
    "hevc-10-bit.mkv": ({**x265("open-gop=0"), "pix_fmt": "yuv420p10le"}, True),
    "vp9.webm": (VP9, True),
    "av1.mp4": ({"codec": "libsvtav1", "options": {"g": "32", "preset": "12"}}, True),
    "mpeg4.mp4": ({"codec": "mpeg4", "options": {"g": "22", "bf": "2", "b": "2M"}}, True),
    "mpeg2.ts": ({"codec": "mpeg2video", "options": {"g": "22", "bf": "2", "b": "2M"}}, True),
    "mjpeg.avi": ({"codec": "mjpeg", "pix_fmt": "yuvj420p"}, True),
}
NOT_ON_NVDEC = ("mpeg4.mp4", "mpeg2.ts", "mjpeg.avi", "av1.mp4")  # AV1 needs a newer GPU than some


@pytest.fixture(scope="module", params=CLIPS)
def sample(request, tmp_path_factory):
    """The clip's path, and each frame's time, keyframe flag and luma from a plain sequential decode."""
    path = make_clip(
        tmp_path_factory.mktemp("clips") / request.param, FRAMES, size=(192, 144), **CLIPS[request.param][0]
    )
    frames = plainly_decoded(path)
    times = [i / 25 for i in range(FRAMES)] if path.suffix in (".avi", ".h264") else [time for time, _ in frames]
    return path, [(time, frame.key_frame, luma(frame)) for time, (_, frame) in zip(times, frames, strict=True)]


def luma(frame):
    plane, kind = frame.planes[0], np.uint16 if "10" in frame.format.name else np.uint8
    return np.frombuffer(plane, kind).reshape(frame.height, -1)[:, : frame.width]


def read(path, device="cpu", take_turns=False, remote_call=None, **settings):
    """Every decode worker's frames, in order, the other counts, and the source."""
    decoder = "cpu" if device == "cpu" or Path(path).name in NOT_ON_NVDEC else "nvdec"
    source = FileSource(
        str(path),
        probe(str(path)),
        load_settings({"decoder": decoder, **settings}),
        select_device(device),
        remote_call=remote_call,
    )
    source.shares_thread = source._reader.shares_thread = source.shares_thread or take_turns
    items = []

    def lane(_):
        for one in source.read():
            if one is None:
                yield True
            else:
                items.append(one._replace(picture=one.picture.keep()) if isinstance(one, Frame) else one)

    shifts = plan_threads([source])
    with ThreadPoolExecutor(len(shifts)) as pool:
        list(pool.map(lambda shift: shift.work(lane, threading.Event()), shifts))
    source.close()
    places = sorted(item.sequence for item in items if item.sequence is not None)
    assert places == list(range(len(places)))
    counts = {"skipped": 0, "damaged": 0}
    for gap in (item for item in items if isinstance(item, Gap)):
        counts[gap.reason] += gap.frames
    return sorted((item for item in items if isinstance(item, Frame)), key=lambda one: one.sequence), counts, source


def assert_are(frames, numbers, plain):
    assert [frame.number for frame in frames] == list(numbers)
    for frame in frames:
        time, _, wanted = plain[frame.number]
        found = frame.picture.planes[0]
        assert frame.time == pytest.approx(time, abs=1e-6)
        assert np.array_equal(found >> 6 if found.max() > 1023 else found, wanted), frame.number


@pytest.fixture
def work(monkeypatch):
    """Counts the packets that CPU decoders get, and the parts that they finish."""
    counts = {"packets": 0, "parts": 0}
    decode = CpuDecoder.decode

    def counted(self, packet):
        counts["parts" if packet is None else "packets"] += 1
        return decode(self, packet)

    monkeypatch.setattr(CpuDecoder, "decode", counted)
    return counts


@pytest.mark.parametrize("decoders", [1, 4])
def test_parts_equal_a_sequential_decode(sample, device, decoders):
    path, plain = sample
    frames, counts, source = read(path, device, decoders=decoders)
    assert_are(frames, range(len(plain)), plain)
    assert (counts, source.faults) == ({"skipped": 0, "damaged": 0}, [])


@pytest.mark.gpu
def test_nvdec_takes_packets_from_a_helper(sample, helpers):
    path, plain = sample
    frames, counts, source = read(path, "cuda:0", remote_call=helpers.run, decoders=3)
    assert_are(frames, range(len(plain)), plain)
    assert (counts, source.faults) == ({"skipped": 0, "damaged": 0}, [])


def test_only_what_is_safe_is_cut(sample, work):
    path, _ = sample
    _, _, source = read(path, decoders=2)
    assert (work["parts"] > source.decode_workers) == CLIPS[path.name][1]


def test_edit_list_hides_its_frames(tmp_path):
    frames, _, _ = read(make_clip(tmp_path / "a.mp4", FRAMES, **CLIPS["edit-list.mp4"][0]), decoders=3)
    assert [number_in(frame.picture.rgb()) for frame in frames] == list(range(7, FRAMES))


def first_of_each_interval(plain, fps):
    intervals = {}
    for number, (time, _, _) in enumerate(plain):
        intervals.setdefault(int(time * fps + 1e-6), number)
    return list(intervals.values())


SELECTIONS = {
    "every": ({"every": 7}, lambda plain: range(0, len(plain), 7)),
    "sparse": ({"every": 43}, lambda plain: range(0, len(plain), 43)),
    "fps": ({"fps": 2}, lambda plain: first_of_each_interval(plain, 2)),
    "start": ({"start": 3.4}, lambda plain: [i for i, (time, _, _) in enumerate(plain) if time > 3.3999]),
    "range": (
        {"start": 2.5, "end": 5, "every": 2},
        lambda plain: [i for i, (time, _, _) in enumerate(plain) if 2.4999 < time < 4.9999][::2],
    ),
}


@pytest.mark.parametrize("name", SELECTIONS)
def test_selections_land_on_the_right_frames(sample, device, name):
    (path, plain), (settings, expected) = sample, SELECTIONS[name]
    frames, counts, source = read(path, device, decoders=2, **settings)
    assert_are(frames, expected(plain), plain)
    received = sum(time < settings.get("end", 1e9) - 1e-4 for time, _, _ in plain)
    assert (counts, source.faults) == ({"skipped": received - len(frames), "damaged": 0}, [])


def test_keyframes(sample, device, work):
    path, plain = sample
    frames, counts, _ = read(path, device, keyframes=True)
    if path.name == "intra-refresh.mp4":  # only the container calls its refresh points keyframes
        assert_are(frames, range(0, FRAMES, 22), plain)
    else:
        assert_are(frames, [i for i, (_, key, _) in enumerate(plain) if key], plain)
    assert counts["skipped"] == len(plain) - len(frames)
    if device == "cpu" and CLIPS[path.name][1]:
        assert work["packets"] == len(frames)


def test_unwanted_frames_are_not_decoded(tmp_path, work):
    path = make_clip(tmp_path / "a.mp4", FRAMES, **x264("bframes=3"))
    read(path, start=6, end=7)
    assert work["packets"] < 25 + 22
    work["packets"] = 0
    read(path, every=4)
    assert work["packets"] < 0.75 * FRAMES


@pytest.mark.parametrize("take_turns", [False, True])
@pytest.mark.parametrize("longest", [10, 1000])
def test_long_parts_are_streamed_and_workers_can_share_a_thread(tmp_path, monkeypatch, take_turns, longest):
    monkeypatch.setattr("vidpipe.sources.file.reader._MAX_PART_PACKETS", longest)
    frames, _, _ = read(make_clip(tmp_path / "a.mp4", FRAMES, **x264("open-gop=1")), "cpu", take_turns, decoders=3)
    assert [number_in(frame.picture.rgb()) for frame in frames] == list(range(FRAMES))


def test_joined_recordings_of_two_sizes(tmp_path, device):
    first = make_clip(tmp_path / "a.ts", 60, size=(192, 144))
    second = make_clip(tmp_path / "b.ts", 60, size=(320, 240), first=60)
    (tmp_path / "both.ts").write_bytes(first.read_bytes() + second.read_bytes() + first.read_bytes())
    frames, counts, _ = read(tmp_path / "both.ts", device, decoders=2)
    assert [number_in(frame.picture.rgb()) for frame in frames] == [*range(120), *range(60)]
    assert [frame.picture.layout.width for frame in frames] == [192] * 60 + [320] * 60 + [192] * 60
    assert [frame.time for frame in frames] == pytest.approx([i / 25 for i in range(180)])
    assert counts["damaged"] == 0


def test_a_stream_that_starts_inside_a_gop(tmp_path, device):
    whole = make_clip(tmp_path / "a.ts", 100, **x264("bframes=3:open-gop=1"))
    with av.open(str(whole)) as container:
        position = [packet.pos for packet in container.demux(video=0)][9]
    (tmp_path / "late.ts").write_bytes(whole.read_bytes()[position:])
    frames, counts, _ = read(tmp_path / "late.ts", device, decoders=2)
    assert [(one.number, number_in(one.picture.rgb())) for one in frames] == list(enumerate(range(22, 100)))
    assert counts["damaged"] == 0


@pytest.mark.parametrize("name, options", [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_truncation_is_counted(tmp_path, device, name, options):
    path = make_clip(tmp_path / name, 100, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    frames, counts, source = read(path, device, decoders=2)
    assert 30 < len(frames) < 70
    assert len(frames) + counts["damaged"] == pytest.approx(100, abs=3)
    assert "declares" in " ".join(source.faults)


ODD = {
    "video_90.mov": 3,
    "sample_rotate_and_reflect.mp4": 30,
    "dolbyVision-hdr.MOV": 4,
    "hdr10-av1.mp4": 127,
    "cursed-vfr.mp4": 63,
    "sample_android_slow_motion.mp4": 7,
    "edit_list_positive_shift.mp4": 270,
    "test_non_zero_start.mp4": 12,
    "sample_fragmented.mp4": 30,
    "sample.flv": 30,
    "bear-vp9-odd-dimensions.webm": 30,
    "test-25fps-interlaced.h264": 250,
    "resolution_change_500frames-vp9.ivf": 500,
}


@pytest.mark.parametrize("name", ODD)
def test_real_untidy_files_give_every_frame(data, device, name):
    path = str(data(f"odd/{name}"))
    source = FileSource(path, probe(path), load_settings({"decoders": 1}), select_device(device))
    items = [(one.number, one.time) if isinstance(one, Frame) else one for one in source.read() if one]
    assert [number for number, _ in items] == list(range(ODD[name]))
    assert items[0][1] == 0
    assert np.diff([time for _, time in items]).min() > 0
    assert source.faults == []


def test_tags_that_are_not_utf8_do_not_matter(tmp_path):
    path = make_clip(tmp_path / "a.mp4", 3)
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler").replace(b"Lavf", b"L\xffvf"))
    assert probe(str(path)).frames == 3


def test_a_frame_with_an_absurd_time_is_not_shown_at_the_end(tmp_path):
    clip, path = make_clip(tmp_path / "a.mkv", 200, options={"bf": "0"}), tmp_path / "a.ts"
    with av.open(str(clip)) as source, av.open(str(path), "w") as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(one for one in source.demux(video=0) if one.size):
            packet.pts, packet.stream = packet.pts + 500_000 * (number == 20), stream
            out.mux(packet)
    reader = VideoReader(info := probe(str(path)), Selection(), lambda: CpuDecoder(info, 1), 1)
    items = list(reader.read())
    assert [number_in(one.picture.rgb()) for one in items if isinstance(one, Frame)] == [*range(20), *range(21, 200)]
    assert ([one for one in items if isinstance(one, Gap)], len(reader.faults)) == ([Gap("damaged", 1)], 1)


def test_a_part_that_keeps_the_other_decoders_waiting_gets_their_threads(tmp_path, monkeypatch):
    def noted(info, threads):
        made.append(threads)
        return CpuDecoder(info, threads)

    made = []
    monkeypatch.setattr("vidpipe.sources.file.source.CpuDecoder", noted)
    monkeypatch.setattr("vidpipe.sources.file.source.cores", lambda: 8)
    monkeypatch.setattr("vidpipe.sources.file.reader._MAX_PART_PACKETS", 60)
    clip = make_clip(tmp_path / "a.mp4", 120, size=(160, 120), options={"g": "70", "sc_threshold": "0"})
    with closing(FileSource("a", probe(str(clip)), load_settings({"decoders": 6}), select_device("cpu"))) as source:
        assert [number_in(frame.picture.rgb()) for frame in source.read()] == list(range(120))
    assert made == [6, 1]
