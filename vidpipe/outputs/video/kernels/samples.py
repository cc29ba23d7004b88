"""Reads and writes one plane. Coordinates are in its own samples."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from vidpipe.system.native.jit import compiled


def _pointer_to(kind: Any) -> Any:
    """A compiled function that turns an address into such a pointer."""
    pointer = types.CPointer(kind)  # type: ignore[no-untyped-call]

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return intrinsic(lambda _typing, address: (pointer(address), generate))


bytes_at, _words_at = _pointer_to(types.uint8), _pointer_to(types.uint16)


@compiled
def row_of(plane: Any, y: int) -> Any:
    """Its sample `x` is at `x * plane.step`."""
    return bytes_at(plane.address + y * plane.pitch)


@compiled
def _words_of(plane: Any, y: int, left: int, right: int) -> tuple[Any, int]:
    """Interleaved chroma samples are the low bytes of words, and so can be worked on many at a time.

    Gives those words, and the sample up to which they go. The last is left out, since its word may end outside.
    """
    return _words_at(plane.address + y * plane.pitch), max(left, right - 1) if plane.step == 2 else left


@compiled
def fill(plane: Any, left: int, top: int, right: int, bottom: int, value: int) -> None:
    """The area must lie inside the plane."""
    step = plane.step
    for y in range(top, bottom):
        words, rest = _words_of(plane, y, left, right)
        for x in range(left, rest):
            words[x] = words[x] & 0xFF00 | value
        row = row_of(plane, y)
        for x in range(rest, right):
            row[x * step] = value


@compiled
def mean(plane: Any, left: int, top: int, right: int, bottom: int) -> int:
    """Of a few of the area's rows. It must lie inside the plane, and not be empty."""
    total, count, step = 0, 0, plane.step
    y, every = top, (bottom - top) // 4 | 1  # odd, so that both fields of an interlaced picture count
    while y < bottom:
        row = row_of(plane, y)
        for x in range(left, right):
            total += row[x * step]
        count += right - left
        y += every
    return (total + count // 2) // count
