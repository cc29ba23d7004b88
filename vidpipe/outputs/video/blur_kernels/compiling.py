"""The kernels' entries, which take addresses. Run as a module, it writes their object code to stdout."""

from typing import Any

import numpy as np
from numba.np.numpy_support import carray

from vidpipe.outputs.video.blur_kernels.covering import cover
from vidpipe.outputs.video.blur_kernels.joining import join
from vidpipe.outputs.video.blur_kernels.tables import BRIDGE, PAIR, SIGHTING, STATE
from vidpipe.records.columns import WIDTH
from vidpipe.system.native.compiling import taking, write_object_code

_ENOUGH = 1 << 40  # rows, for a table whose length no kernel asks for. Its owner has made room


def _join(
    state_at: Any, sightings: Any, bridges: Any, lost: Any, pairs: Any, classes: Any, rows: Any, count: int, time: float
) -> int:
    state = carray(state_at, 1, STATE)[0]
    join(
        state,
        carray(sightings, _ENOUGH, SIGHTING),
        carray(lost, _ENOUGH, np.int64),
        carray(bridges, _ENOUGH, BRIDGE),
        carray(pairs, _ENOUGH, PAIR),
        carray(classes, state.classes, np.float64),
        carray(rows, (count, WIDTH), np.float64),
        time,
    )
    return int(state.sightings - state.latest)


def _cover(
    state: Any,
    sightings: Any,
    bridges: Any,
    out: Any,
    first: int,
    middle: int,
    last: int,
    since: float,
    time: float,
    interval: float,
) -> int:
    return cover(
        carray(state, 1, STATE)[0],
        carray(sightings, _ENOUGH, SIGHTING),
        carray(bridges, _ENOUGH, BRIDGE),
        carray(out, (_ENOUGH, 4), np.float64),
        (first, middle, last),
        (since, time, interval),
    )


def main() -> None:
    write_object_code({"join": (_join, taking(7, 1, 1, counts=True)), "cover": (_cover, taking(4, 3, 3, counts=True))})


if __name__ == "__main__":
    main()
