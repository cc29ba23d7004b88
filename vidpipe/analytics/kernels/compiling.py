"""Compiles the entries for this kind of processor, and writes the object code to stdout. It runs in a child process."""

from typing import Any

import numpy as np
from numba.np.numpy_support import carray

from vidpipe.analytics.kernels import tables
from vidpipe.analytics.kernels.lately import to_hide
from vidpipe.analytics.kernels.native import ADDRESSES, ENTRY
from vidpipe.analytics.kernels.step import follow
from vidpipe.records.columns import WIDTH
from vidpipe.system.native.compiling import taking, write_object_code


def _entry(
    state_at: Any,
    tracks: Any,
    standings: Any,
    remembered: Any,
    boxes: Any,
    likeness: Any,
    notes: Any,
    shapes: Any,
    edges: Any,
    groups: Any,
    frames: Any,
    rows: Any,
    embeddings: Any,
    until: Any,
    frame_count: int,
    row_count: int,
) -> int:
    """Turns addresses into arrays."""
    state = carray(state_at, 1, tables.STATE)[0]
    return follow(
        state,
        carray(tracks, state.room_for_tracks, tables.TRACK),
        carray(standings, (state.room_for_tracks, state.shapes), tables.STANDING),
        carray(remembered, (state.room_for_tracks, state.embedding_size), np.float32),
        carray(boxes, state.room_for_boxes, tables.BOX),
        carray(likeness, (state.room_for_tracks, state.room_for_boxes), np.float64),
        carray(notes, state.room_for_notes, tables.NOTE),
        carray(shapes, state.shapes, tables.SHAPE),
        carray(edges, state.edges, tables.EDGE),
        carray(groups, state.classes, np.int64),
        carray(frames, frame_count, tables.FRAME),
        carray(rows, (row_count, WIDTH), np.float64),
        carray(embeddings, (row_count, state.embedding_size), np.float32),
        carray(until, row_count, np.float64),
    )


def _to_hide(scene_at: Any, classes: Any, lately: Any, rows: Any, out: Any, class_count: int, row_count: int) -> int:
    scene = carray(scene_at, 1, tables.SCENE)[0]
    room = scene.lately + row_count
    return to_hide(
        scene,
        carray(classes, class_count, np.float64),
        carray(lately, (room, WIDTH + 1), np.float64),
        carray(rows, (row_count, WIDTH), np.float64),
        carray(out, (room, WIDTH), np.float64),
    )


if __name__ == "__main__":
    write_object_code(
        {ENTRY: (_entry, taking(ADDRESSES, 2, counts=True)), "to_hide": (_to_hide, taking(5, 2, counts=True))}
    )
