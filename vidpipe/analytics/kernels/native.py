"""Loads the compiled code."""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from vidpipe.system.native.caching import Kernels
from vidpipe.system.native.loading import load_engine

ENTRY = "follow"
ADDRESSES = 14  # its arguments: those of `step.follow`, and then the numbers of frames and rows


class Native(NamedTuple):
    """The tracker's entry comes in two forms. After a short call, getting the GIL back would take far longer."""

    holding_gil: Callable[..., int]
    freeing_gil: Callable[..., int]
    to_hide: Callable[..., int]  # takes the addresses of `lately.to_hide`, and the numbers of classes and rows
    engine: Any  # owns the code's memory


@functools.cache
def load() -> Native:
    engine = load_engine(Kernels("tracker", "the tracker", Path(__file__).parent, f"{__package__}.compiling"))
    address = engine.get_function_address(ENTRY)
    types = (ctypes.c_int64, *[ctypes.c_void_p] * ADDRESSES, ctypes.c_int64, ctypes.c_int64)
    to_hide = ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 5, ctypes.c_int64, ctypes.c_int64)
    return Native(
        ctypes.PYFUNCTYPE(*types)(address),
        ctypes.CFUNCTYPE(*types)(address),
        to_hide(engine.get_function_address("to_hide")),
        engine,
    )
