"""The driver calls that are made all the time, without letting go of the GIL.

Each takes a few microseconds. CuPy releases the GIL around them, and among a dozen decoding threads it takes
far longer than that to get it back.
"""

import ctypes
import functools
from ctypes import c_char_p, c_size_t, c_uint, c_void_p
from typing import Any

import cupy as cp

from vidpipe.devices.cuda.driver import LIBRARY


@functools.cache
def _driver() -> Any:
    driver = ctypes.PyDLL(LIBRARY)
    driver.cuCtxSetCurrent.argtypes = [c_void_p]
    driver.cuCtxPushCurrent_v2.argtypes = [c_void_p]
    driver.cuLaunchKernel.argtypes = [c_void_p, *[c_uint] * 7, c_void_p, ctypes.POINTER(c_char_p), c_void_p]
    driver.cuEventRecord.argtypes = [c_void_p, c_void_p]
    driver.cuStreamWaitEvent.argtypes = [c_void_p, c_void_p, c_uint]
    driver.cuMemcpyDtoHAsync_v2.argtypes = [c_void_p, c_void_p, c_size_t, c_void_p]
    driver.cuEventQuery.argtypes = [c_void_p]
    return driver


def _check(status: int) -> None:
    if status:
        raise cp.cuda.driver.CUDADriverError(status)


class QuickKernel:
    """A kernel that takes an array of `most` structs, a row of blocks for each. Make it with its device current."""

    def __init__(self, kernel: Any, blocks: int, threads: int, most: int) -> None:
        cp.cuda.Device().use()  # makes its context current
        self._function = kernel.kernel
        self._context = cp.cuda.driver.ctxGetCurrent()
        self._blocks, self._threads, self._most = blocks, threads, most

    def __call__(self, structs: list[bytes], stream: Any) -> None:
        driver, before = _driver(), c_void_p()
        _check(driver.cuCtxPushCurrent_v2(self._context))  # the caller may have none, or another device's
        try:
            for start in range(0, len(structs), self._most):
                some = structs[start : start + self._most]
                array = c_char_p(b"".join(some).ljust(self._most * len(some[0]), b"\0"))
                shape = self._blocks, len(some), 1, self._threads, 1, 1
                _check(driver.cuLaunchKernel(self._function.ptr, *shape, 0, stream.ptr, array, None))
        finally:
            driver.cuCtxPopCurrent_v2(ctypes.byref(before))


class Follower:
    """Makes a stream wait, on the GPU, for what other streams have been given so far."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._event = stream, cp.cuda.Event(disable_timing=True)
        self._context = cp.cuda.driver.ctxGetCurrent()

    def follow(self, other: int) -> None:
        driver = _driver()
        _check(driver.cuCtxSetCurrent(self._context))
        _check(driver.cuEventRecord(self._event.ptr, other))
        _check(driver.cuStreamWaitEvent(self._stream.ptr, self._event.ptr, 0))


def start_download(host: int, device: int, size: int, stream: Any, event: Any) -> None:
    """A copy to pinned memory between those addresses, whose end is `event`. The stream's context must be current."""
    _check(_driver().cuMemcpyDtoHAsync_v2(host, device, size, stream.ptr))
    _check(_driver().cuEventRecord(event.ptr, stream.ptr))


class QuickStream:
    """A stream of copies to pinned host memory. Make it with its device current."""

    def __init__(self) -> None:
        self.cuda = cp.cuda.Stream(non_blocking=True)
        self._context = cp.cuda.driver.ctxGetCurrent()

    def download(self, host: int, device: int, size: int) -> Any:
        """Starts a copy between those addresses, and gives the event of its end."""
        driver, before = _driver(), c_void_p()
        _check(driver.cuCtxPushCurrent_v2(self._context))
        try:
            event = cp.cuda.Event(disable_timing=True)
            start_download(host, device, size, self.cuda, event)
        finally:
            driver.cuCtxPopCurrent_v2(ctypes.byref(before))
        return event

    def wait(self, event: Any) -> None:
        """Lets go of the GIL only if the event has not come."""
        if _driver().cuEventQuery(event.ptr):
            event.synchronize()
