"""Converts the ONNX operators that take a shape or bounds, where those hold symbolic sizes."""

from typing import Any

import numpy as np
import tvm
from onnx import numpy_helper
from tvm import relax

from padsched._frontends.onnx.sizes import dtype_of, is_symbolic
from padsched._frontends.scalars import integer, maximum, simplified
from padsched._frontends.views import clamped_bound, emit_reshape, emit_slice
from padsched.relax._graph import as_int, shape_of


def sliced(builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any]) -> Any:
    """TVM takes symbolic bounds to lie within the axis, and in order."""
    x, names = inputs[0], ("starts", "ends", "axes", "steps")
    given = [attributes.get(name, inputs[place]) for place, name in enumerate(names, 1)]
    if shape_of(x) is None or any(isinstance(each, relax.Expr) for each in given):
        return None
    starts, ends, axes, steps = (
        None if each is None else np.array(each).tolist() for each in given
    )
    assert starts is not None and ends is not None
    axes, steps = axes or range(len(starts)), steps or [1] * len(starts)
    for start, end, axis, step in zip(starts, ends, axes, map(as_int, steps), strict=True):
        if not step:
            raise ValueError("its steps must be fixed, and not zero")
        size = x.ty.shape.values[axis := int(axis)]
        if step > 0:
            start, end = clamped_bound(start, size, 0, size), clamped_bound(end, size, 0, size)
        else:
            x, last = builder.emit(relax.op.flip(x, axis)), size - 1
            start, end = (
                last - clamped_bound(start, size, 0, last),
                last - clamped_bound(end, size, -1, last),
            )
        start, end = simplified(start), simplified(maximum(start, end))
        x = emit_slice(builder, x, axis, start, end, abs(step))
    return x


def reshaped(builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any]) -> Any:
    """TVM takes symbolic sizes from a list, and from no tensor."""
    x, shape = inputs[0], inputs[1]
    if not isinstance(shape, np.ndarray):
        return None
    sizes = [*map(integer, shape.tolist())]
    if (result := emit_reshape(builder, x, sizes)) is not None:
        return result
    is_empty = attributes.get("allowzero") and 0 in map(as_int, sizes)
    return None if is_empty else relax.op.reshape(x, sizes)


def expanded(builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any]) -> Any:
    x, shape = inputs[0], inputs[1]
    if (own := shape_of(x)) is None or not isinstance(shape, np.ndarray):
        return None
    sizes = [1] * (len(own) - len(shape)) + shape.tolist()
    for axis in range(-len(own), 0):
        if as_int(sizes[axis]) in (1, -1):
            sizes[axis] = own[axis]
    return relax.op.broadcast_to(x, relax.ShapeExpr(sizes))


def gathered(builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any]) -> Any:
    """TVM turns negative indices around with tensors of sizes, in which no pad would show."""
    x, indices, axis = inputs[0], inputs[1], attributes.get("axis", 0)
    if (shape := shape_of(x)) is None or indices.ty.dtype != "int64":
        return None
    known = as_int(shape[axis])
    if isinstance(indices, tvm.ir.GenericConst) and known:
        table = indices.value.numpy()
        if table.size and not -known <= table.min() <= table.max() < known:
            raise ValueError(f"an index is outside axis {axis}, which has {known} elements")
        return relax.op.take(x, relax.const(table % known, str(table.dtype)), axis)
    return relax.op.take(x, indices, axis, mode="wrap")


def counted(builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any]) -> Any:
    """`Range`. TVM would work out a symbolic length from tensors, and lose its formula."""
    if not all(isinstance(each, np.ndarray) for each in inputs) or not any(
        map(is_symbolic, inputs)
    ):
        return None
    start, stop, step = (each.item() for each in inputs)
    if as_int(step) != 1 or {dtype_of(each) for each in inputs} != {"int64"}:
        return None
    return relax.op.arange(
        integer(start), simplified(maximum(integer(start), stop)), integer(1), "int64"
    )


def filled(builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any]) -> Any:
    if not isinstance(inputs[0], np.ndarray):
        return None
    value = numpy_helper.to_array(attributes["value"]) if "value" in attributes else np.float32(0)
    return relax.op.broadcast_to(relax.const(value.reshape(())), inputs[0].tolist())
