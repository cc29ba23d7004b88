"""The driver calls that are made for every frame, without letting go of the GIL.

Each takes a few microseconds. CuPy releases the GIL around them, and among a dozen decoding threads it takes
far longer than that to get it back.
"""

import ctypes
import functools
from ctypes import c_char_p, c_uint, c_void_p
from typing import Any

import cupy as cp

from vidpipe.devices.cuda.driver import LIBRARY


@functools.cache
def _driver() -> Any:
    driver = ctypes.PyDLL(LIBRARY)
    driver.cuCtxSetCurrent.argtypes = [c_void_p]
    driver.cuLaunchKernel.argtypes = [c_void_p, *[c_uint] * 7, c_void_p, ctypes.POINTER(c_char_p), c_void_p]
    driver.cuEventRecord.argtypes = [c_void_p, c_void_p]
    driver.cuStreamWaitEvent.argtypes = [c_void_p, c_void_p, c_uint]
    return driver


def _check(status: int) -> None:
    if status:
        raise cp.cuda.driver.CUDADriverError(status)


class QuickKernel:
    """A kernel that takes one struct, on a fixed grid. Make it and call it with its device current."""

    def __init__(self, kernel: Any, blocks: int, threads: int) -> None:
        cp.cuda.Device().use()  # makes its context current
        self._function = kernel.kernel
        self._context = cp.cuda.driver.ctxGetCurrent()
        self._head = (self._function.ptr, blocks, 1, 1, threads, 1, 1, 0)

    def __call__(self, argument: bytes, stream: Any) -> None:
        driver = _driver()
        _check(driver.cuCtxSetCurrent(self._context))  # a new thread has none
        _check(driver.cuLaunchKernel(*self._head, stream.ptr, c_char_p(argument), None))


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
