"""What this machine's CPU side offers."""

import contextlib
import ctypes
import functools
import math
import os
import platform
import re
import sys
import threading
import time
from pathlib import Path
from types import ModuleType

from vidpipe.errors import VidpipeError, brief

_TRIM_INTERVAL = 10.0  # seconds; outages, clips and rolled files each leave the freed memory of a codec behind
OPENCV_REMEDY = "Install the system libraries that it needs (apt-get install libgl1 libglib2.0-0)"


@functools.cache
def cores() -> int:
    """The cores that this process may use, after its affinity mask and its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        count = min(count, math.ceil(int(quota) / int(period)))
    return count


def processor() -> str:
    """The CPU's name."""
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def take_stdout() -> int:
    """Returns a descriptor that alone leads to stdout. Whatever a library prints from now on goes to stderr."""
    own = os.dup(1)
    os.dup2(2, 1)
    return own


def take_stdin() -> int:
    """Returns a descriptor that alone leads to stdin. A library that looks at stdin from now on finds it empty.

    On Windows, some DLLs (SciPy's, for one) look at it as they load,
    and wait for any thread that is reading it: a deadlock.
    """
    own = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return own


def give_way() -> None:
    """Lowers the priority of the calling thread and of those it starts. Only Linux has this per thread."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            thread = threading.get_native_id()
            os.setpriority(os.PRIO_PROCESS, thread, os.getpriority(os.PRIO_PROCESS, thread) + 10)


def return_freed_memory() -> None:
    """Returns the C heap's free pages to the system. glibc keeps those that lie between others, for each of its arenas.

    So a run whose cameras and encoders come and go would grow for hours, although what it uses does not.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class MemoryTrimmer:
    """Returns freed memory at intervals, for a live run that calls `tick` often."""

    def __init__(self) -> None:
        self._trimmed_at = time.monotonic()

    def tick(self) -> None:
        if time.monotonic() - self._trimmed_at >= _TRIM_INTERVAL:
            return_freed_memory()
            self._trimmed_at = time.monotonic()


def require_opencv(purpose: str) -> ModuleType:
    try:
        import cv2
    except ImportError as error:
        raise VidpipeError(f"{purpose} needs OpenCV, which does not load: {brief(error)}. {OPENCV_REMEDY}.") from error
    return cv2


@functools.cache
def opencv() -> ModuleType | None:
    """OpenCV, or None on a server without libGL."""
    try:
        return require_opencv("This")
    except VidpipeError:
        return None
