"""Opens local files with FFmpeg, within limits, and so that one cannot lead it to any other."""

import functools
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

MOST_PIXELS, MOST_STREAMS = 100_000_000, 256  # 12K video has 80 million
DECODER_LIMITS, CONTAINER_LIMITS = {"max_pixels": str(MOST_PIXELS)}, {"max_streams": str(MOST_STREAMS + 1)}
NETWORK = "tcp,udp,rtp,tls,http,https,httpproxy,crypto,rtmp,rtmps"
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_OPEN_OTHERS = {"concat", "hls", "dash", "imf", "sdp", "image2", "vobsub", "mlv", "avisynth", "vapoursynth", "lavfi"}
PLAYLIST_STARTS = (b"#EXTM3U", b"ffconcat", b"<MPD", b"v=0")


@functools.cache
def _self_contained() -> dict[str, str]:
    formats = ",".join(sorted(av.formats_available - _OPEN_OTHERS))
    return {"protocol_whitelist": "file", "format_whitelist": formats}


def open_container(path: Path | str | None, *, playlists: bool = False) -> InputContainer:
    allowed = {"protocol_whitelist": f"file,{NETWORK}", "rw_timeout": "10000000"} if playlists else _self_contained()
    # The prefix stops FFmpeg from reading "a:b.mp4" as a protocol.
    opened: InputContainer = av.open(
        f"file:{path}", options=DECODER_LIMITS, container_options=allowed | CONTAINER_LIMITS, **ANY_TAGS
    )
    return opened
