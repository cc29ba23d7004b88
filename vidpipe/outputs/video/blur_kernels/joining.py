"""Joins the boxes that are to be hidden from frame to frame, so that the frames between them can be covered too.

The tracker cannot do this job: its tracks depend on `score`, and it would rather break a track than join the wrong
boxes. Here a wrong join only covers more.
"""

import math

from vidpipe.outputs.video.blur_kernels.boxes import PACE, SMOOTHING, Box, Record, Table, is_small, length, velocity
from vidpipe.records.columns import CLASS, DETECTED, SCORE, TRACK, X1, X2, Y1, Y2
from vidpipe.system.native.jit import compiled

_STILL = 1.0  # seconds in one place, after which an object is waited for longer


@compiled
def join(
    state: Record, sightings: Table, lost: Table, bridges: Table, pairs: Table, classes: Table, rows: Table, time: float
) -> None:
    """Adds a detected frame. `lost` holds the places of the last sightings of objects that are waited for."""
    previous, first = state.latest, state.sightings
    for i in range(len(rows)):
        if _is_hidden(rows, i, classes) and not _is_crowd(state, rows, i, classes):
            _note(state, sightings[state.sightings], rows, i, time)
            state.sightings += 1
    state.latest = first
    _continue(state, sightings, pairs, previous, time)
    _note_lost(state, sightings, lost, previous, time)
    _bridge(state, sightings, lost, bridges, pairs, time)

    state.time_before, state.last_time = state.last_time, time
    state.lost_since = math.inf
    for i in range(state.lost):
        if not sightings[lost[i]].after:
            state.lost_since = min(state.lost_since, sightings[lost[i]].time)
    for place in range(first, state.sightings):
        if sightings[place].score >= state.likely_score and not sightings[place].counted:
            sightings[place].counted = True
            state.objects += 1


@compiled
def _box_in(rows: Table, i: int) -> Box:
    return rows[i, X1], rows[i, Y1], rows[i, X2], rows[i, Y2]


@compiled
def _is_hidden(rows: Table, i: int, classes: Table) -> bool:
    found = False
    for k in range(len(classes)):
        found |= rows[i, CLASS] == classes[k] or rows[i, DETECTED] == classes[k]
    return found


@compiled
def _is_crowd(state: Record, rows: Table, i: int, classes: Table) -> bool:
    """Models put a doubtful box around a group, and it would be followed as one vast object."""
    box, inside = _box_in(rows, i), 0
    if rows[i, SCORE] >= state.sure_score or is_small(box):
        return False
    for j in range(len(rows)):
        x1, y1, x2, y2 = other = _box_in(rows, j)
        if rows[j, SCORE] >= state.likely_score and is_small(other) and _is_hidden(rows, j, classes):
            inside += box[0] < (x1 + x2) / 2 < box[2] and box[1] < (y1 + y2) / 2 < box[3]
    return inside >= 2


@compiled
def _note(state: Record, one: Record, rows: Table, i: int, time: float) -> None:
    one.time = time
    one.x1, one.y1, one.x2, one.y2 = _box_in(rows, i)
    one.side = max(one.x2 - one.x1, one.y2 - one.y1, 1e-3)
    one.score = rows[i, SCORE]
    one.rest_time, one.rest_x1, one.rest_y2 = time, one.x1, one.y2
    one.velocity_x = one.velocity_y = one.speed = 0.0
    one.steps = one.before = one.after = 0
    one.starts = one.ends = True
    one.bridged = one.counted = False
    one.likely = rows[i, TRACK] != 0 if state.photos else one.score >= state.likely_score


@compiled
def _continue(state: Record, sightings: Table, pairs: Table, previous: int, time: float) -> None:
    """Follows each box of the frame before with at most one of this frame's, the nearest first."""
    count = 0
    for i in range(previous, state.latest):
        start, reach = sightings[i], _reach(sightings[i], time)
        for j in range(state.latest, state.sightings):
            distance = _distance(start, sightings[j])
            if distance <= reach:
                # Likely boxes pair off first, so that a weak twin does not take an object's path.
                weakness = (0.0 if start.likely else 0.5) + (0.0 if sightings[j].likely else 0.5)
                _set_pair(pairs[count], distance / start.side + weakness, i, j)
                count += 1
    _sort(pairs, count)
    for k in range(count):
        start, end = sightings[pairs[k].start], sightings[pairs[k].end]
        if not start.after and end.starts:
            _link(sightings, pairs[k].start, pairs[k].end)
            start.ends = end.starts = False


@compiled
def _note_lost(state: Record, sightings: Table, lost: Table, previous: int, time: float) -> None:
    """Gives up the objects that have been lost too long, and adds those that this frame lacks."""
    count = 0
    for i in range(state.lost):
        one = sightings[lost[i]]
        keep = state.keep_still if one.time - one.rest_time >= _STILL and not one.after else state.keep
        if time - one.time <= keep or one.time >= state.time_before:
            lost[count] = lost[i]
            count += 1
    for place in range(previous, state.latest):
        if sightings[place].likely and not sightings[place].after:
            lost[count] = place
            count += 1
    state.lost = count


@compiled
def _bridge(state: Record, sightings: Table, lost: Table, bridges: Table, pairs: Table, time: float) -> None:
    """A lost object is still waited for after a bridge, since that may have led to another object."""
    count = 0
    for i in range(state.lost):
        start = sightings[lost[i]]
        for j in range(state.latest, state.sightings):
            if sightings[j].starts and _may_have_gone(state, start, sightings[j]):
                _set_pair(pairs[count], _distance(start, sightings[j]) / start.side + (time - start.time), lost[i], j)
                count += 1
    _sort(pairs, count)
    for k in range(count):
        start, end = sightings[pairs[k].start], sightings[pairs[k].end]
        is_own = not start.after and not end.steps
        if is_own:
            _link(sightings, pairs[k].start, pairs[k].end)
        if is_own and _distance(start, end) <= start.side:
            start.ends = end.starts = False
        if is_own or (end.likely and not end.bridged):
            bridge = bridges[state.bridges]
            bridge.start, bridge.end = pairs[k].start, pairs[k].end
            state.bridges += 1
            end.bridged = True


@compiled
def _may_have_gone(state: Record, start: Record, end: Record) -> bool:
    distance, seconds = _distance(start, end), end.time - start.time
    recent = seconds <= state.keep or seconds <= end.time - state.time_before
    # From one detected frame to the next, an object whose speed is not known may have gone any distance.
    unknown = not start.steps or seconds > SMOOTHING / 2 + 1e-3
    leapt = unknown and seconds <= end.time - state.last_time
    in_reach = recent and distance <= _reach(start, end.time)
    possible: bool = distance <= 0.5 * start.side or (end.likely and (leapt or in_reach))
    return possible


@compiled
def _distance(a: Record, b: Record) -> float:
    """How far the edge that moves most must move."""
    distance: float = max(abs(a.x1 - b.x1), abs(a.y1 - b.y1), abs(a.x2 - b.x2), abs(a.y2 - b.y2))
    return distance


@compiled
def _reach(one: Record, time: float) -> float:
    """How far it may have gone by then."""
    reach: float = 0.5 * one.side + (1.5 * length(one.velocity_x, one.velocity_y) + PACE * one.side) * (time - one.time)
    return reach


@compiled
def _link(sightings: Table, earlier: int, later: int) -> None:
    start, end = sightings[earlier], sightings[later]
    x, y = velocity(start, end)
    end.speed = length(x, y)
    start.speed = max(start.speed, end.speed)
    end.steps = start.steps + 1
    weight = min(1.0, max((end.time - start.time) / SMOOTHING, 1 / end.steps))
    end.velocity_x = start.velocity_x + weight * (x - start.velocity_x)
    end.velocity_y = start.velocity_y + weight * (y - start.velocity_y)
    if abs(end.x1 - start.rest_x1) + abs(end.y2 - start.rest_y2) <= 0.25 * end.side:
        end.rest_time, end.rest_x1, end.rest_y2 = start.rest_time, start.rest_x1, start.rest_y2
    start.after = end.before = later - earlier
    end.counted = start.counted
    end.likely |= start.likely
    place = earlier
    while end.likely and place >= 0 and not sightings[place].likely:  # one fair score speaks for the whole path
        sightings[place].likely = True
        place -= sightings[place].before


@compiled
def _set_pair(pair: Record, cost: float, start: int, end: int) -> None:
    pair.cost, pair.start, pair.end = cost, start, end


@compiled
def _sort(pairs: Table, count: int) -> None:
    """Shell's sort, by cost and then by place. Numba's own sorts allocate."""
    gap = count
    while gap > 1:
        gap = gap // 3 + 1
        for i in range(gap, count):
            cost, start, end = pairs[i].cost, pairs[i].start, pairs[i].end
            while i >= gap and _is_after(pairs[i - gap], cost, start, end):
                _set_pair(pairs[i], pairs[i - gap].cost, pairs[i - gap].start, pairs[i - gap].end)
                i -= gap
            _set_pair(pairs[i], cost, start, end)


@compiled
def _is_after(pair: Record, cost: float, start: int, end: int) -> bool:
    if pair.cost != cost:
        return bool(pair.cost > cost)
    return bool(pair.start > start or (pair.start == start and pair.end > end))
