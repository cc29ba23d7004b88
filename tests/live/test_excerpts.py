"""A few seconds out of a camera's packet buffer, with their sound."""

import sys
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.clips import make_clip, number_in
from vidpipe.devices.device import CPU
from vidpipe.records import Frame, Notice
from vidpipe.settings.fields import load_settings
from vidpipe.sources.live.excerpts import cut
from vidpipe.sources.live.packet_buffer import TimedPacket
from vidpipe.sources.live.relay import FLEET
from vidpipe.sources.live.sound import reopened
from vidpipe.sources.opening import inspect


def packets(first, last):
    """One a second, and a keyframe every fourth."""
    return [TimedPacket(None, SimpleNamespace(is_keyframe=not i % 4), i * 10**6, 0, 0) for i in range(first, last)]


@pytest.mark.parametrize(
    "start, moment, end, wanted",
    [(5, 7, 9, (4, 9)), (4, 7, 30, (4, 10)), (-3, 1, 2, (0, 2)), (9, 17, 19, (16, 19)), (11, 13, 15, None)],
)
def test_it_starts_at_a_keyframe_and_stops_at_an_outage(start, moment, end, wanted):
    items = [*packets(0, 11), Notice("a", "down", 11, 0), Notice("a", "up", 11, 0), *packets(16, 30)]
    found = cut(items, [], start, moment, end)
    assert (found and (found.packets[0].pts / 1e6, found.packets[-1].pts / 1e6)) == wanted


@pytest.mark.parametrize("audio, cameras", [("aac", 1), ("pcm_mulaw", FLEET + 1)])
def test_an_rtsp_cameras_sound_is_kept_beside_its_pictures(audio, cameras, media, tmp_path):
    clip = make_clip(tmp_path / "a.mov", 200, size=(160, 120), options={"bf": "0"}, audio=audio)
    settings = load_settings({"alerts": {"any": {}}, "max_age": 60})
    url = media.url(f"open-{audio}")
    with (
        media.camera(clip, f"open-{audio}"),
        closing(inspect(url, settings).open("a", settings, CPU, cameras)) as camera,
    ):
        camera.keep_packets(sys.maxsize)
        frames = []
        with closing(camera.read()) as items:
            while len(frames) < 50:
                if isinstance(item := next(items), Frame):
                    frames.append((item.time, number_in(item.picture.rgb())))
                elif item is None:
                    time.sleep(0.01)
        excerpt = camera.excerpt(frames[20][0], frames[30][0], frames[45][0])
    assert [number_in(one.picture.rgb()) for one in excerpt.frames(frames[20][0])] == [n for _, n in frames[20:46]]
    decoded = [frame for _, packet in reopened(excerpt.sound) for frame in packet.decode()]
    tone = np.concatenate([frame.to_ndarray()[0] for frame in decoded])
    seconds = len(tone) / decoded[0].sample_rate
    assert seconds > 0.5
    assert np.abs(np.fft.rfft(tone)).argmax() / seconds == pytest.approx(440, abs=5)
