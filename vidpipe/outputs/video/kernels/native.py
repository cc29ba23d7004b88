"""Loads the kernels."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Native(NamedTuple):
    """The entry of compiling.py. It takes the addresses of the planes and of the commands, and their length."""

    draw: Callable[[int, int, int], None]
    engine: Any  # owns the code's memory


@functools.cache
def load() -> Native:
    from vidpipe.system.native.caching import Kernels  # a run that draws nothing never loads LLVM for these
    from vidpipe.system.native.loading import entry, load_engine

    engine = load_engine(Kernels("drawing", "the drawing kernels", Path(__file__).parent, f"{__package__}.compiling"))
    return Native(entry(engine, "draw", 2, 1, counts=False, frees_the_gil=True), engine)
