"""Loads the kernels."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Native(NamedTuple):
    """The entries of compiling.py. Their arguments are addresses, and then whole numbers."""

    outline: Callable[..., None]
    paste: Callable[..., None]
    stroke: Callable[..., None]
    pixelate: Callable[..., None]
    engine: Any  # owns the code's memory


@functools.cache
def load() -> Native:
    from vidpipe.system.native.caching import Kernels  # a run that draws nothing never loads LLVM for these
    from vidpipe.system.native.loading import entry, load_engine

    engine = load_engine(Kernels("drawing", "the drawing kernels", Path(__file__).parent, f"{__package__}.compiling"))
    return Native(
        entry(engine, "outline", 1, 6, counts=False, frees_the_gil=False),
        entry(engine, "paste", 2, 2, counts=False, frees_the_gil=False),
        entry(engine, "stroke", 2, 3, counts=False, frees_the_gil=True),
        entry(engine, "pixelate", 2, 1, counts=False, frees_the_gil=True),
        engine,
    )
