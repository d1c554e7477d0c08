"""Converts the elementwise operators of which TVM drops an argument, a promotion or a NaN.

Those that have a gradient stay TVM's operators, and `relax/_layers/nan` lowers the bounds.
"""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import torch
import tvm
from padsched_graph.aten import nodes
from tvm import relax, tirx
from tvm.relax import op

from padsched._frontends.scalars import typed
from padsched.relax._graph import is_tensor
from padsched.relax._layers.extremes import elementwise, is_nan

_ARITHMETIC = ("add", "sub", "rsub", "mul", "div", "floor_divide", "remainder", "fmod")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def _compared_type(node: Any) -> str:
    examples = map(nodes.example_of, node.args[:2])
    operands = (nodes.SYMBOLIC[type(x)](1) if type(x) in nodes.SYMBOLIC else x for x in examples)
    return nodes.type_name(torch.result_type(*operands))


def promoted(builder: relax.BlockBuilder, node: Any, x: Any) -> Any:
    """An operand of `node`, in the type in which torch computes.

    TVM keeps a tensor's own type, and its elementwise operators take no size.
    """
    name, is_size = nodes.name_of(node).partition(".")[0], tvm.ir.is_prim_expr(x)
    if not (is_size or is_tensor(x)) or nodes.example_of(node) is None:
        return x
    if name in _COMPARISONS:
        return typed(builder, x, _compared_type(node))
    return typed(builder, x, nodes.dtype_of(node)) if is_size or name in _ARITHMETIC else x


def _is_number(x: Any, value: float) -> bool:
    return isinstance(x, int | float) and x == value


def _sum(
    combine: Callable[[Any, Any], Any],
    builder: relax.BlockBuilder,
    node: Any,
    a: Any,
    b: Any,
    alpha: Any,
) -> Any:
    """`combine(a, alpha * b)`."""
    is_scaled, dtype = not _is_number(alpha, 1), nodes.dtype_of(node)
    a, b, alpha = (typed(builder, x, dtype) for x in (a, b, alpha))
    if is_scaled and all(isinstance(x, tvm.ir.GenericConst) for x in (b, alpha)):
        b = relax.const(b.value.numpy() * alpha.value.numpy(), dtype)
    elif is_scaled:
        b = op.multiply(b, alpha)
    return builder.emit(combine(a, b))


def _reversed_difference(builder: relax.BlockBuilder, node: Any, a: Any, b: Any, alpha: Any) -> Any:
    return _sum(op.subtract, builder, node, b, a, alpha)


def _scaled(combine: Any, builder: relax.BlockBuilder, node: Any, x: Any, factor: Any) -> Any:
    """torch rounds no number to 16 bits. TVM takes `x * 0` to be zero, unless 0 has an axis."""
    if not isinstance(factor, int | float) or not is_tensor(x):
        return None
    dtype = "float32" if "float16" in (own := str(x.ty.dtype)) else own
    number = relax.const([0] if factor == 0 and x.ty.ndim > 0 else factor, dtype)
    return typed(builder, builder.emit(combine(typed(builder, x, dtype), number)), own)


def _leaky_relu(builder: relax.BlockBuilder, node: Any, x: Any, slope: Any) -> Any:
    if slope != 0 and "float16" not in str(x.ty.dtype):
        return None
    below = _scaled(op.multiply, builder, node, x, slope)
    return builder.emit(op.where(op.greater(x, relax.const(0, x.ty.dtype)), x, below))


def _power(builder: relax.BlockBuilder, node: Any, x: Any, exponent: Any) -> Any:
    is_square = _is_number(exponent, 2) and x.ty.dtype == nodes.dtype_of(node)
    return builder.emit(op.multiply(x, x)) if is_square else None


def _lerp(builder: relax.BlockBuilder, node: Any, start: Any, end: Any, weight: Any) -> Any:
    """From the nearer end, as in torch."""
    share = relax.const(weight, nodes.dtype_of(node))
    origin = start if abs(weight) < 0.5 else end
    if abs(weight) >= 0.5:
        share = relax.const(share.value.numpy() - 1, nodes.dtype_of(node))
    return builder.emit(op.add(origin, op.multiply(op.subtract(end, start), share)))


def _unequal(builder: relax.BlockBuilder, node: Any, a: Any, b: Any) -> Any:
    """TVM's `!=` is false for a NaN, and it takes `x == x` to be true."""
    if a is b:
        return builder.emit(elementwise(builder, "isnan", is_nan, a))
    equal = builder.emit(op.equal(a, typed(builder, b, str(a.ty.dtype))))
    return builder.emit(op.logical_not(equal))


def _equal(builder: relax.BlockBuilder, node: Any, a: Any, b: Any) -> Any:
    return builder.emit(op.logical_not(_unequal(builder, node, a, b))) if a is b else None


def _clamp(
    builder: relax.BlockBuilder, node: Any, x: Any, low: Any = None, high: Any = None
) -> Any:
    x = typed(builder, x, dtype := nodes.dtype_of(node))
    for choose, bound, no_bound in ((op.maximum, low, -inf), (op.minimum, high, inf)):
        if bound is not None and not _is_number(bound, no_bound):
            x = builder.emit(choose(x, typed(builder, bound, dtype)))
    return x


def _at_most(builder: relax.BlockBuilder, node: Any, x: Any, high: Any) -> Any:
    return _clamp(builder, node, x, None, high)


def _elu(
    builder: relax.BlockBuilder, node: Any, x: Any, alpha: float, scale: float, inner: float
) -> Any:
    zero, one, *factors = (relax.const(n, x.ty.dtype) for n in (0, 1, alpha * scale, scale, inner))
    below = op.multiply(op.subtract(op.exp(op.multiply(x, factors[2])), one), factors[0])
    return builder.emit(op.where(op.greater(x, zero), op.multiply(x, factors[1]), below))


def _testing(test: Callable[[Any], Any], builder: relax.BlockBuilder, node: Any, x: Any) -> Any:
    dtype = "float64" if x.ty.dtype == "float64" else "float32"
    name = nodes.name_of(node).partition(".")[0]
    return builder.emit(elementwise(builder, name, lambda value: test(value.astype(dtype)), x))


def _infinity(value: Any) -> Any:
    return tirx.const(inf, value.ty.dtype)


CONVERSIONS: nodes.Conversions = {
    **dict.fromkeys(("add.Scalar", "add.Tensor"), partial(_sum, op.add)),
    **dict.fromkeys(("sub.Scalar", "sub.Tensor"), partial(_sum, op.subtract)),
    **dict.fromkeys(("rsub.Scalar", "rsub.Tensor"), _reversed_difference),
    **dict.fromkeys(("mul.Scalar", "mul.Tensor"), partial(_scaled, op.multiply)),
    **dict.fromkeys(("div.Scalar", "div.Tensor"), partial(_scaled, op.divide)),
    **dict.fromkeys(("ne.Scalar", "ne.Tensor"), _unequal),
    **dict.fromkeys(("clamp.default", "clamp.Tensor", "hardtanh.default"), _clamp),
    **dict.fromkeys(("clamp_min.default", "clamp_min.Tensor"), _clamp),
    **dict.fromkeys(("clamp_max.default", "clamp_max.Tensor"), _at_most),
    **dict.fromkeys(("maximum.default", "max.other"), _clamp),
    **dict.fromkeys(("minimum.default", "min.other"), _at_most),
    "elu.default": _elu,
    "eq.Tensor": _equal,
    "isfinite.default": partial(_testing, lambda value: tirx.abs(value) < _infinity(value)),
    "isinf.default": partial(_testing, lambda value: tirx.abs(value) >= _infinity(value)),
    "isnan.default": partial(_testing, is_nan),
    "leaky_relu.default": _leaky_relu,
    "lerp.Scalar": _lerp,
    "pow.Tensor_Scalar": _power,
    "relu6.default": partial(_clamp, low=0, high=6),
}
