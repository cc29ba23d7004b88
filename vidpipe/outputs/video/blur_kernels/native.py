"""Loads the kernels."""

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
    from vidpipe.system.native.loading import entry, load_engine

    engine = load_engine(Kernels("blur", "the blur's kernels", Path(__file__).parent, f"{__package__}.compiling"))
    return Native(
        entry(engine, "join", 7, 1, 1, counts=True, frees_the_gil=False),
        entry(engine, "cover", 4, 3, 3, counts=True, frees_the_gil=False),
        engine,
    )
