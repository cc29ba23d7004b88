import pytest

import vidpipe
from tests.support.clips import make_clip, square_in, square_of
from vidpipe.config import load_settings
from vidpipe.sources.files import FileSource
from vidpipe.sources.probe import probe


def source_for(path, gpu, **settings):
    return FileSource(str(path), probe(str(path)), load_settings(settings), gpu)


def test_nvdec_without_a_gpu_fails(clip):
    with pytest.raises(vidpipe.VidpipeError, match="NVDEC needs a GPU"):
        source_for(clip, None, decoder="nvdec")


@pytest.mark.gpu
@pytest.mark.parametrize("made", [{"codec": "mpeg4"}, {"pix_fmt": "yuv444p"}, {"size": (16, 16)}], ids=str)
def test_what_nvdec_cannot_decode_is_said_or_refused(tmp_path, made):
    path = make_clip(tmp_path / "a.mp4", 5, **made)
    assert source_for(path, 0).place.startswith("cpu (FFmpeg; not NVDEC: ")
    with pytest.raises(vidpipe.VidpipeError, match="--decoder cpu"):
        source_for(path, 0, decoder="nvdec")


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name, made",
    [
        ("a.mp4", {"size": (1294, 730)}),
        ("b.mp4", {"codec": "libx265", "pix_fmt": "yuv420p10le"}),
        ("c.mp4", {"codec": "libx265", "pix_fmt": "yuv444p"}),
        ("d.webm", {"codec": "libvpx-vp9", "size": (385, 289), "options": {"deadline": "realtime"}}),
        ("e.mp4", {"codec": "libsvtav1", "options": {"g": "16", "preset": "12"}}),
    ],
)
def test_both_decoders_give_the_same_boxes(tmp_path, ssd, name, made):
    path = make_clip(tmp_path / name, 110, **made)
    if "(NVDEC)" not in (place := source_for(path, 0).place) and name in ("c.mp4", "e.mp4"):
        pytest.skip(place)
    hardware, software = (list(vidpipe.detect(path, model=ssd, decoder=one)) for one in ("nvdec", "cpu"))
    assert [square_in(result) for result in hardware] == [square_of(i) for i in range(110)]
    for one, other in zip(hardware, software, strict=True):
        assert (one.time, one.width, one.height) == (other.time, other.width, other.height)
        assert (one.boxes.tolist(), one.scores.tolist()) == (other.boxes.tolist(), other.scores.tolist())
