"""Where the objects may be at one time. Each function adds boxes to `out` from `count` on, and gives the new count."""

from vidpipe.outputs.video.blur_kernels.boxes import (
    PACE,
    SMOOTHING,
    Box,
    Record,
    Table,
    around,
    box_of,
    grown,
    is_small,
    length,
    moved,
    velocity,
)
from vidpipe.outputs.video.blur_kernels.tables import BLIND, HOLD, SAME_TIME
from vidpipe.system.native.jit import compiled

_DOUBT = 0.3  # the share by which a measured velocity may be wrong
_ACCELERATION = 2.0  # pictures a second, each second


@compiled
def cover(
    state: Record,
    sightings: Table,
    bridges: Table,
    out: Table,
    places: tuple[int, int, int],
    times: tuple[float, float, float],
) -> int:
    """`times` are that of the last frame detected by now, now, and the interval to the next detected frame.

    `places` are where the sightings of those two frames begin, and where the second's end.
    """
    first, middle, last = places
    since, time, interval = times
    skipped = time - since > SAME_TIME  # by detection
    count = 0
    for place in range(first, last if skipped else middle):
        if sightings[place].likely or is_small(box_of(sightings[place])):
            count = _add(out, count, box_of(sightings[place]))
    for place in range(first, middle if skipped and since >= state.last_time else first):  # no frame follows
        if sightings[place].likely:
            count = _add(out, count, grown(box_of(sightings[place]), _stray(sightings[place], interval)))

    guessed = count
    for place in range(first, middle if skipped else first):
        if sightings[place].likely and sightings[place].after:
            count = _add(out, count, _on_the_way(sightings, place, place + sightings[place].after, time, interval))
    count = _while_missed(state, sightings, bridges, out, count, first, middle, (since, time, min(interval, BLIND)))
    swerve = _ACCELERATION / 2 * (time - since) * (since + interval - time) if skipped else 0.0
    for i in range(guessed, count):
        _add(out, i, grown((out[i, 0], out[i, 1], out[i, 2], out[i, 3]), swerve))
    return count


@compiled
def _while_missed(
    state: Record,
    sightings: Table,
    bridges: Table,
    out: Table,
    count: int,
    first: int,
    middle: int,
    times: tuple[float, float, float],
) -> int:
    """Objects that the nearest detected frames lack: on a bridge, lately lost, or soon to be found."""
    since, time, interval = times
    for i in range(state.bridges):
        start, end = bridges[i].start, bridges[i].end
        if sightings[start].time < time - SAME_TIME and sightings[end].time > time + SAME_TIME:
            count = _add(out, count, _on_the_way(sightings, start, end, time, interval))

    for place in range(min(middle, state.latest) - 1, -1, -1):
        one = sightings[place]
        if one.time < min(time - HOLD, since):
            break
        if one.ends and one.likely and one.time < time - SAME_TIME:
            count = _add(out, count, _carried(one, (one.velocity_x, one.velocity_y), time, interval))

    next_time = since + interval if time - since > SAME_TIME else time
    for place in range(first, state.sightings):
        one = sightings[place]
        if one.time > max(time + HOLD, next_time + SAME_TIME):
            break
        if one.starts and one.likely and one.time > time + SAME_TIME:
            count = _add(out, count, _carried(one, _velocity_after(sightings, place), time, interval))
    return count


@compiled
def _add(out: Table, count: int, box: Box) -> int:
    out[count, 0], out[count, 1], out[count, 2], out[count, 3] = box
    return count + 1


@compiled
def _velocity_after(sightings: Table, place: int) -> tuple[float, float]:
    last = place
    while sightings[last].after and sightings[last].time - sightings[place].time < SMOOTHING:
        last += sightings[last].after
    return velocity(sightings[place], sightings[last])


@compiled
def _stray(one: Record, seconds: float) -> float:
    """How far it may leave its path while detection looks away."""
    distance: float = (one.speed + PACE * one.side) * seconds
    return distance


@compiled
def _carried(one: Record, heading: tuple[float, float], time: float, interval: float) -> Box:
    """All the way from a sighting to where that velocity has it at another time."""
    seconds = time - one.time
    way = around(box_of(one), moved(box_of(one), heading[0] * seconds, heading[1] * seconds))
    return grown(way, _stray(one, min(abs(seconds), interval)))


@compiled
def _on_the_way(sightings: Table, earlier: int, later: int, time: float, interval: float) -> Box:
    """From the straight way to the way on from the nearer end: one turn leaves the object between those two."""
    start, end = sightings[earlier], sightings[later]
    share = (time - start.time) / (end.time - start.time)
    straight = (
        start.x1 + share * (end.x1 - start.x1),
        start.y1 + share * (end.y1 - start.y1),
        start.x2 + share * (end.x2 - start.x2),
        start.y2 + share * (end.y2 - start.y2),
    )
    near = start if share < 0.5 else end
    x, y = (start.velocity_x, start.velocity_y) if share < 0.5 else _velocity_after(sightings, later)
    seconds = time - near.time
    both = around(straight, moved(box_of(near), x * seconds, y * seconds))
    unseen = max(_stray(start, min(abs(seconds), interval)), _stray(end, min(abs(seconds), interval)))
    return grown(both, unseen + _DOUBT * length(x, y) * abs(seconds))
