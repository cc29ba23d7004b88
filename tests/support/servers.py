"""Real servers on loopback, each on a port of its own."""

import base64
import hashlib
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

PASSWORD = "p@/#%"  # MediaMTX accepts none with a colon


def program(name):
    if not (path := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))):
        pytest.skip(f"needs {name}")
    return path


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=60):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, port=None, **options):
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program(command[0]), *map(str, command[1:])], **quiet | options) as process:
        try:
            until(lambda: port is None or process.poll() is not None or listens(port))
            assert process.poll() is None
            yield process
        finally:
            process.kill()


class MediaServer:
    """MediaMTX. Reading the path `locked` takes the user `admin` and PASSWORD."""

    def __init__(self):
        self.rtsp, self.rtmp, self.hls = free_port(), free_port(), free_port()

    def url(self, path):
        return f"rtsp://127.0.0.1:{self.rtsp}/{path}"

    def serving(self, folder):
        udp, hashed = free_port(socket.SOCK_DGRAM) & ~1, base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest())
        (folder / "mediamtx.yml").write_text(f"""
rtspAddress: 127.0.0.1:{self.rtsp}
rtspTransports: [tcp, udp]
rtpAddress: 127.0.0.1:{udp}
rtcpAddress: 127.0.0.1:{udp + 1}
rtmpAddress: 127.0.0.1:{self.rtmp}
hlsAddress: 127.0.0.1:{self.hls}
hlsVariant: mpegts
webrtc: false
srt: false
authInternalUsers:
  - user: any
    permissions: [{{action: publish}}, {{action: read, path: "~^open"}}]
  - user: admin
    pass: sha256:{hashed.decode()}
    permissions: [{{action: read}}]
paths:
  all_others:
""")
        return running(["mediamtx", folder / "mediamtx.yml"], self.rtsp, cwd=folder)

    def camera(self, clip, path):
        """Sends a clip at its own speed, again and again."""
        sending = ["-re", "-stream_loop", -1, "-i", clip, "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp"]
        return running(["ffmpeg", *sending, self.url(path)])
