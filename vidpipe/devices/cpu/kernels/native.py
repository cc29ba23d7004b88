"""Loads the kernels."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Native(NamedTuple):
    """The entries of compiling.py. Their arguments are addresses."""

    resize: dict[int, Callable[..., None]]  # by the bytes of a sample
    final_boxes: Callable[..., None]
    engine: Any  # owns the code's memory


@functools.cache
def load() -> Native:
    from vidpipe.system.native.caching import Kernels  # a warm run on a GPU never loads LLVM for these
    from vidpipe.system.native.loading import entry, load_engine

    engine = load_engine(Kernels("cpu", "the CPU's kernels", Path(__file__).parent, f"{__package__}.compiling"))
    own = functools.partial(entry, engine, counts=False, frees_the_gil=True)
    return Native({1: own("resize_8", 8), 2: own("resize_16", 8)}, own("final_boxes", 6), engine)
