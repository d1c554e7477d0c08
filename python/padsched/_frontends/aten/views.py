"""Converts the operators that take bounds or a shape, which may hold symbolic sizes."""

from math import isfinite
from typing import Any

import tvm
from padsched_graph.aten.nodes import RELIED_ON, Conversions, dtype_of, example_of, relies_on
from padsched_graph.aten.torch_version import all_arguments, is_known
from tvm import relax

from padsched._frontends import views
from padsched._frontends.scalars import integer, maximum, simplified, typed
from padsched.relax._graph import are_equal, as_int, is_tensor, shape_of


def _bound(node: Any, given: Any, size: Any, theirs: Any, their_size: Any) -> tuple[Any, Any]:
    """Counted from the start, in TVM's sizes and, unless it needs a clamp, in torch's."""
    if (as_int(given) or 0) >= views.BEYOND_ANY_SIZE:
        return size, their_size
    if relies_on(node, theirs >= 0, theirs <= their_size):
        return given, theirs
    if relies_on(node, theirs < 0, -theirs <= their_size):
        return size + given, their_size + theirs
    return views.clamped_bound(given, size, 0, size), None


def _slice(builder: relax.BlockBuilder, node: Any, x: Any, axis: int, *rest: Any) -> Any:
    """Only torch knows how short an axis gets, and so which bounds need no clamp."""
    (*ours, step), (example, _, *theirs, _) = rest, map(example_of, all_arguments(node))
    if shape_of(x) is None or example is None or not isinstance(step, int):
        return None
    size, their_size = x.ty.shape.values[axis], example.shape[axis]
    (start, first), (stop, last) = (
        whole if a is None else _bound(node, a, size, b, their_size)
        for a, b, whole in zip(ours, theirs, [(0, 0), (size, their_size)], strict=True)
    )
    if first is None or last is None or not relies_on(node, first <= last):
        stop = simplified(maximum(integer(start), stop))
    return views.emit_slice(builder, x, axis, start, stop, step)


def _select(builder: relax.BlockBuilder, node: Any, x: Any, axis: int, index: Any) -> Any:
    """TVM would read before the tensor at a negative index."""
    if shape_of(x) is None:
        return None
    position = views.from_the_start(index, x.ty.shape.values[axis])
    # Only a `take` by a tensor has a gradient.
    known = as_int(position)
    index = position if known is None else relax.const(known, "int64")
    return builder.emit(relax.op.take(x, index, axis))


def _roll(builder: relax.BlockBuilder, node: Any, x: Any, shifts: Any, axes: Any) -> Any:
    """As two slices, in which a pad across a globe's poles is found."""
    shape = shape_of(x)
    if not axes:
        flat = _roll(builder, node, builder.emit(relax.op.flatten(x)), shifts, [0])
        return builder.emit(relax.op.reshape(flat, shape))
    for shift, axis in zip(shifts, axes, strict=True):
        size = x.ty.shape.values[axis]
        cut = simplified(size - integer(shift) % maximum(size, 1))
        parts = [views.emit_slice(builder, x, axis, *ends) for ends in ((cut, size), (0, cut))]
        joined = builder.emit(relax.op.concat(parts, axis))
        x = (
            joined
            if are_equal(shape_of(joined) or [], shape or [])
            else builder.match_cast(joined, x.ty)
        )
    return x


def _squeeze(builder: relax.BlockBuilder, node: Any, x: Any, axes: Any = None) -> Any:
    """TVM would take a symbolic size to be 1."""
    if (example := example_of(node.args[0])) is None or not example.ndim:
        return None
    axes = range(example.ndim) if axes is None else [axes] if isinstance(axes, int) else axes
    ones = [axis for axis in axes if is_known(example.shape[axis] == 1)]
    node.meta[RELIED_ON] = [example.shape[axis] != 1 for axis in axes if axis not in ones]
    return builder.emit(relax.op.squeeze(x, ones)) if ones else x


def _scalar(builder: relax.BlockBuilder, node: Any, value: Any, *_: Any) -> Any:
    return builder.emit(typed(builder, value, dtype_of(node)))


def _full(builder: relax.BlockBuilder, node: Any, like: Any, fill: Any, *_: Any) -> Any:
    """TVM cannot fill with NaN, an infinity or a quotient of sizes, but it can broadcast one."""
    if not tvm.ir.is_prim_expr(fill) and (not isinstance(fill, float) or isfinite(fill)):
        return None
    shape = shape_of(like) if is_tensor(like) else list(like)
    return builder.emit(relax.op.broadcast_to(typed(builder, fill, dtype_of(node)), shape))


CONVERSIONS: Conversions = {
    "full.default": _full,
    "full_like.default": _full,
    "roll.default": _roll,
    "scalar_tensor.default": _scalar,
    "select.int": _select,
    "slice.Tensor": _slice,
    **dict.fromkeys(["squeeze.default", "squeeze.dim", "squeeze.dims"], _squeeze),
    "view.default": lambda builder, node, x, sizes: views.emit_reshape(builder, x, list(sizes)),
}
