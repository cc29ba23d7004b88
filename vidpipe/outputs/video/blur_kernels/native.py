"""Loads the kernels."""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Native(NamedTuple):
    """The entries of compiling.py. They take microseconds, so they keep the GIL."""

    join: Callable[..., int]
    cover: Callable[..., int]
    engine: Any  # owns the code's memory


@functools.cache
def load() -> Native:
    from vidpipe.system.native.caching import Kernels  # a run that blurs no video never loads LLVM for these
    from vidpipe.system.native.loading import load_engine

    engine = load_engine(Kernels("blur", "the blur's kernels", Path(__file__).parent, f"{__package__}.compiling"))

    def entry(name: str, addresses: int, whole_numbers: int, times: int) -> Callable[..., int]:
        arguments = *[ctypes.c_void_p] * addresses, *[ctypes.c_int64] * whole_numbers, *[ctypes.c_double] * times
        return ctypes.PYFUNCTYPE(ctypes.c_int64, *arguments)(engine.get_function_address(name))

    return Native(entry("join", 7, 1, 1), entry("cover", 4, 3, 3), engine)
