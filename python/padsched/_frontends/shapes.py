"""Holds the shapes of imported values to those that their framework gives them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, tirx

from padsched._frontends.scalars import integer, simplified
from padsched.relax._graph import as_int, is_tensor, shape_of

# A value for each symbolic size. Two formulas for a size are compared at a few of these, since
# TVM can seldom prove them equal or unequal.
Sample = Mapping[Any, int]


@contextmanager
def naming_node(label: str) -> Iterator[None]:
    """TVM's converters fail on what they lack with any kind of error, and do not say where."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{label}: {error}") from error
    except Exception as error:
        cause = error if isinstance(error, NotImplementedError) else repr(error)
        raise NotImplementedError(f"{label} cannot be imported: {cause}") from error


def value_at(expr: Any, sample: Sample) -> Any:
    """None if `sample` does not settle it."""
    if not isinstance(expr, tirx.IntImm | tirx.FloatImm):
        given = (tvm.ir.Var, lambda size: integer(sample.get(size, size)))
        try:
            expr = simplified(tvm_ffi.structural_map(expr, given, order="post"))
        except tvm.error.InternalError:  # It divides by zero.
            return None
    return expr.value if isinstance(expr, tirx.IntImm | tirx.FloatImm) else None


def check_shape(value: Any, expected: Sequence[int | None], sample: Sample, framework: str) -> None:
    """Raises `ValueError` if they differ. `expected` has None where the framework has no size."""
    if not is_tensor(value) or value.ty.ndim < 0:
        return
    sizes = shape_of(value)
    found = [None] * value.ty.ndim if sizes is None else [value_at(n, sample) for n in sizes]
    pairs = zip(found, expected, strict=False)
    if len(found) != len(expected) or any(None not in (a, b) and a != b for a, b in pairs):
        where = ", ".join(f"{size.name} = {number}" for size, number in sample.items())
        raise ValueError(
            f"TVM gives it the shape {tuple(found)}, but {framework} gives {tuple(expected)}"
            + (f", where {where}" if where else "")
        )


def with_common_sizes(
    builder: relax.BlockBuilder, operands: Sequence[Any], joined_axis: int | None
) -> list[Any]:
    """The operands of a broadcast or a concatenation, with one formula for each common size.

    TVM gives no shape to the result of sizes that it cannot prove equal. Those are compared at run
    time.
    """
    shapes = [shape_of(x) if isinstance(x, relax.Expr) else None for x in operands]
    common: dict[int, Any] = {}
    for shape in filter(None, shapes):
        for axis, size in enumerate(shape, -len(shape)):
            is_joined = joined_axis in (axis, axis + len(shape))
            if not is_joined and as_int(size) != 1 and (axis not in common or as_int(size)):
                common[axis] = size
    results = list(operands)
    for place, own in enumerate(shapes):
        wanted = list(own or ())
        for axis in range(-len(wanted), 0):
            is_open = axis in common and as_int(wanted[axis]) is None
            if is_open and as_int(wanted[axis] - common[axis]) is None:
                wanted[axis], x = common[axis], results[place]
                results[place] = builder.match_cast(x, relax.TensorType(wanted, x.ty.dtype))
    return results
