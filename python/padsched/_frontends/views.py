"""Slices and reshapes whose bounds and sizes may be symbolic."""

from math import prod
from typing import Any

from tvm import relax, tirx

from padsched._frontends.scalars import integer, maximum, minimum, simplified
from padsched.relax._graph import are_equal, as_int, shape_of

# Frameworks write the largest integer of a type for "to the end".
BEYOND_ANY_SIZE = 2**62


def from_the_start(position: Any, size: Any) -> Any:
    """A negative position counts from the end."""
    position = integer(position)
    return simplified(tirx.Select(position < 0, position + size, position))


def clamped_bound(bound: Any, size: Any, low: int, high: Any) -> Any:
    """Where a slice starts or stops, counted from the start and kept between two limits."""
    if abs(known := as_int(bound) or 0) >= BEYOND_ANY_SIZE:
        return high if known > 0 else integer(low)
    return simplified(minimum(maximum(from_the_start(bound, size), low), high))


def emit_slice(
    builder: relax.BlockBuilder, x: Any, axis: int, start: Any, stop: Any, step: int = 1
) -> Any:
    """The bounds must lie within the axis, and in order.

    TVM would clamp them again, and could then not tell that two slices are as long.
    """
    if (as_int(start), as_int(stop - x.ty.shape.values[axis]), step) == (0, 0, 1):
        return x
    bounds = [axis % x.ty.ndim], [start], [stop], [step]
    return builder.emit(relax.op.strided_slice(x, *bounds, assume_inbound=True))


def _missing_size(others: list[Any], old: list[Any]) -> Any:
    """What a -1 stands for. TVM cannot divide one symbolic product by another."""
    left, divisor = list(old), integer(1)
    for size in others:
        same = next((i for i, other in enumerate(left) if as_int(other - size) == 0), None)
        if same is None:
            divisor *= size
        else:
            del left[same]
    return prod(left, start=integer(1)) // divisor


def emit_reshape(builder: relax.BlockBuilder, x: Any, sizes: list[Any]) -> Any:
    """One size may be -1. None if a size is 0, whose meaning depends on the framework."""
    if (old := shape_of(x)) is None or 0 in map(as_int, [*old, *sizes]):
        return None
    others = [size for size in sizes if as_int(size) != -1]
    if len(sizes) - len(others) > 1:
        raise ValueError("more than one of its sizes is -1")
    sizes = [_missing_size(others, old) if as_int(size) == -1 else size for size in sizes]
    return x if are_equal(sizes, old) else builder.emit(relax.op.reshape(x, sizes))
