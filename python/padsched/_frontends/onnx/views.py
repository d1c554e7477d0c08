"""Converts the ONNX operators that take a shape or bounds, where those hold symbolic sizes."""

from typing import Any

import numpy as np
from onnx import numpy_helper
from tvm import relax, tirx

from padsched._frontends.scalars import integer, maximum, minimum, simplified
from padsched.relax._graph import as_int, shape_of

# Exporters write the largest integer of a type for "to the end".
_BEYOND_ANY_SIZE = 2**62


def _position(given: Any, size: Any, low: int, high: Any) -> Any:
    if abs(known := as_int(given) or 0) >= _BEYOND_ANY_SIZE:
        return high if known > 0 else integer(low)
    given = integer(given)
    position = simplified(tirx.Select(given < 0, given + size, given))
    return simplified(minimum(maximum(position, low), high))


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
            start, end = _position(start, size, 0, size), _position(end, size, 0, size)
        else:
            x, last = builder.emit(relax.op.flip(x, axis)), size - 1
            start, end = (
                last - _position(start, size, 0, last),
                last - _position(end, size, -1, last),
            )
        start, end = simplified(start), simplified(maximum(start, end))
        if (as_int(start), as_int(end - size), abs(step)) != (0, 0, 1):
            bounds = [axis % x.ty.ndim], [start], [end], [abs(step)]
            x = builder.emit(relax.op.strided_slice(x, *bounds, assume_inbound=True))
    return x


def reshaped(builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any]) -> Any:
    """TVM takes symbolic sizes from a list, and from no tensor."""
    x, shape = inputs[0], inputs[1]
    if not isinstance(shape, np.ndarray):
        return None
    sizes = [*map(integer, shape.tolist())]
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


def filled(builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any]) -> Any:
    if not isinstance(inputs[0], np.ndarray):
        return None
    value = numpy_helper.to_array(attributes["value"]) if "value" in attributes else np.float32(0)
    return relax.op.broadcast_to(relax.const(value.reshape(())), inputs[0].tolist())
