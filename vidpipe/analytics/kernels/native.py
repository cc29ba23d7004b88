"""Loads the compiled code."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from vidpipe.system.native.caching import Kernels
from vidpipe.system.native.loading import entry, load_engine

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
    return Native(
        entry(engine, ENTRY, ADDRESSES, 2, counts=True, frees_the_gil=False),
        entry(engine, ENTRY, ADDRESSES, 2, counts=True, frees_the_gil=True),
        entry(engine, "to_hide", 5, 2, counts=True, frees_the_gil=False),
        engine,
    )
