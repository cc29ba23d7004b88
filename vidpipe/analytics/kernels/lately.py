"""What a picture by itself must hide: its own boxes of some classes, and those that were lately lost."""

from vidpipe.analytics.kernels.jit import Record, Table, compiled
from vidpipe.records.columns import CLASS, DETECTED, SCORE, WIDTH, X1, X2, Y1, Y2

_SAME_OBJECT = 0.6  # the share of a box that one of the next frame's must cover, to take its place


@compiled
def to_hide(scene: Record, classes: Table, lately: Table, rows: Table, out: Table) -> int:
    """Fills `out` with the lost boxes and then the frame's own, normalised, and returns how many they are.

    `lately` holds the likely boxes of the last frame and of those lost before it, each followed by its time. It is
    brought up to date. Both need room for `scene.lately` rows more than the frame has.
    """
    first = end = scene.lately  # the frame's own wait there, behind the room for the lost
    for i in range(len(rows)):
        if _is_of(rows[i], classes):
            _copy(rows[i], out[end])
            out[end, X1], out[end, X2] = rows[i, X1] / scene.width, rows[i, X2] / scene.width
            out[end, Y1], out[end, Y2] = rows[i, Y1] / scene.height, rows[i, Y2] / scene.height
            end += 1
    for j in range(first, end):
        is_new = out[j, SCORE] >= scene.likely_score
        for i in range(scene.lately):
            is_new = is_new and _share_covered(lately[i], out[j]) == 0
        scene.objects += is_new

    count = 0
    for i in range(scene.lately):
        is_lost = abs(scene.time - lately[i, WIDTH]) <= scene.keep
        for j in range(first, end):
            if out[j, SCORE] >= scene.likely_score and _share_covered(lately[i], out[j]) >= _SAME_OBJECT:
                is_lost = False
        if is_lost:
            _copy(lately[i], out[count])
            _copy(lately[i], lately[count])
            lately[count, WIDTH] = lately[i, WIDTH]
            count += 1

    scene.lately = count
    for j in range(first, end):
        if out[j, SCORE] >= scene.likely_score:
            _copy(out[j], lately[scene.lately])
            lately[scene.lately, WIDTH] = scene.time
            scene.lately += 1
        _copy(out[j], out[count])
        count += 1
    return count


@compiled
def _is_of(row: Table, classes: Table) -> bool:
    found = False
    for k in range(len(classes)):
        found |= row[CLASS] == classes[k] or row[DETECTED] == classes[k]
    return found


@compiled
def _copy(row: Table, to: Table) -> None:
    for column in range(WIDTH):
        to[column] = row[column]


@compiled
def _share_covered(box: Table, by: Table) -> float:
    width = max(min(box[X2], by[X2]) - max(box[X1], by[X1]), 0.0)
    height = max(min(box[Y2], by[Y2]) - max(box[Y1], by[Y1]), 0.0)
    share: float = width * height / ((box[X2] - box[X1]) * (box[Y2] - box[Y1]) + 1e-12)
    return share
