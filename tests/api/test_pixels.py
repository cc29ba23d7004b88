"""`detect(pixels=...)`"""

import weakref
from collections import deque

import numpy as np
import pytest

import vidpipe
from tests.support.clips import HEIGHT, WIDTH, make_clip, number_in, square_in, square_of
from tests.support.servers import until
from vidpipe.pipeline.keeping import FrameKeeper
from vidpipe.records import Picture
from vidpipe.sources.decode.decoder import CpuDecoder
from vidpipe.sources.file.source import FrameFetcher

FRAME_BYTES = WIDTH * HEIGHT * 3 // 2


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    return make_clip(tmp_path_factory.mktemp("pixels") / "long.mp4", 500, options={"preset": "ultrafast"})


def on_host(array):
    return array if isinstance(array, np.ndarray) else array.get()


@pytest.mark.parametrize("pixels", [True, 12 * FRAME_BYTES])
def test_each_frames_pixels_are_its_own_and_are_not_decoded_again(ssd, long_clip, device, pixels, monkeypatch):
    monkeypatch.setattr(FrameFetcher, "__call__", lambda *_: pytest.fail("decoded again"))
    taken = []
    for result in vidpipe.detect(long_clip, model=ssd, device=device, decoders=5, pixels=pixels):
        assert square_in(result) == square_of(result.frame)
        taken.append(result.device_image if result.frame % 3 else result.image)
    assert [number_in(on_host(image)) for image in taken] == list(range(500))
    assert taken[1].__dlpack_device__()[0] == (1 if device == "cpu" else 2)


def test_the_budget_holds_for_a_caller_that_keeps_every_result(ssd, long_clip, device, monkeypatch):
    alive, most, keep = weakref.WeakSet(), [0], FrameKeeper.keep

    class Counted(Picture):
        def __init__(self, kept):
            super().__init__(kept.layout)
            self.rgb = kept.rgb
            alive.add(self)
            most[0] = max(most[0], len(alive))

    monkeypatch.setattr(FrameKeeper, "keep", lambda *arguments: Counted(keep(*arguments)))
    results = list(vidpipe.detect(long_clip, model=ssd, device=device, decoders=5, pixels=120 * FRAME_BYTES))
    assert 10 < most[0] <= 125
    assert [number_in(on_host(results[i].device_image)) for i in (7, 499)] == [7, 499]


@pytest.mark.gpu
def test_pixels_are_their_own_while_the_callers_gpu_work_lags_behind(ssd, long_clip):
    import cupy as cp

    ballast, strips = cp.ones((4096, 4096), cp.float32), []
    for result in vidpipe.detect(long_clip, model=ssd, device="cuda:0", pixels=40 * FRAME_BYTES):
        ballast @ ballast
        strips.append(cp.from_dlpack(result.device_image).copy())
    assert [number_in(strip.get()) for strip in strips] == list(range(500))


@pytest.mark.gpu
@pytest.mark.parametrize("held", [2, 500])
def test_images_that_are_read_ahead_are_their_own(ssd, long_clip, held, monkeypatch):
    """The caller reads in spells, writes on its images, and may hold more than can be page-locked."""
    monkeypatch.setattr("vidpipe.sources.decode.host_images._MOST_PINNED", 60 * FRAME_BYTES)
    images, early = deque(maxlen=held), 0
    for result in vidpipe.detect(long_clip, model=ssd, device="cuda:0", decoder="nvdec", pixels=True):
        if result.frame % 50 < 30:
            early += bool(result._picture.downloads)
            assert (result.image == result.device_image.get()).all()
            result.image[-1] = result.frame % 256
            images.append((result.frame, result.image))
            assert all(number_in(image) == frame and (image[-1] == frame % 256).all() for frame, image in images)
    assert early > 10


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name", ["video_90.mov", "sample_rotate_and_reflect.mp4", "sar_2x1.mp4", "dolbyVision-hdr.MOV"]
)
def test_the_gpus_pixels_are_those_that_a_player_shows(ssd, data, name):
    path = data(f"odd/{name}")
    with (
        vidpipe.detect(path, model=ssd, decoder="nvdec", pixels=True) as kept,
        vidpipe.detect(path, model=ssd) as plain,
    ):
        ours, wanted = next(kept), next(plain).image
        assert np.abs(ours.image.astype(int) - wanted).mean() < 2.5
        assert (ours.device_image.get() == ours.image).all()


def test_a_wrong_budget_is_refused(ssd, clip):
    with pytest.raises(vidpipe.VidpipeError, match="such as '500MB'"):
        vidpipe.detect(clip, model=ssd, pixels="host")


def test_the_run_keeps_few_of_the_images_that_its_caller_has_let_go(ssd, long_clip, monkeypatch):
    """A GPU's are page-locked up to a limit, and past it their copies take several times as long."""
    images, most = weakref.WeakValueDictionary(), 0
    results = vidpipe.detect(long_clip, model=ssd, device="cpu", decoders=5, pixels=600 * FRAME_BYTES)

    def decode(decoder, packet, real=CpuDecoder.decode):
        if packet is not None and packet.pts == 249:  # so that the later parts pile up, and come in one round
            until(lambda: results._run.producer.pipeline.inferred > 400)
        return real(decoder, packet)

    monkeypatch.setattr(CpuDecoder, "decode", decode)
    for result in results:
        images[result.frame] = result.image
        most = max(most, len(images))
    assert 0 < most <= 30
