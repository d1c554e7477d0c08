"""Converts the ATen operators in which TVM's importer would lose a NaN, or fail on an infinity.

TVM's `max` and `min` return either operand of a NaN. What has a gradient stays TVM's operator, for
`relax/_layers/nan` to lower.
"""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

from tvm import relax, te, tirx

from padsched._frontends.aten.operators import dtype_of, per_axis
from padsched.relax._layers import extremes
from padsched.relax._layers.extremes import Window


def _typed(builder: relax.BlockBuilder, x: Any, dtype: str) -> Any:
    if not isinstance(x, relax.Expr):
        return relax.const(x, dtype)
    return x if x.ty.dtype == dtype else builder.emit(relax.op.astype(x, dtype))


def _each(builder: relax.BlockBuilder, x: Any, function: Callable[[Any], Any], name: str) -> Any:
    def compute(data: te.Tensor) -> te.Tensor:
        return te.compute(data.shape, lambda *at: function(data[at].asobject()), name=name)

    return builder.emit_te(compute, x, primfunc_name_hint=name)


def is_nan(builder: relax.BlockBuilder, x: Any) -> Any:
    return _each(builder, x, extremes.is_nan, "isnan")


def _bounded(builder: relax.BlockBuilder, x: Any, bound: Any, is_max: bool) -> Any:
    """The larger or the smaller of a tensor and a tensor or number."""
    if isinstance(bound, int | float) and bound == (-inf if is_max else inf):
        return x
    other = _typed(builder, bound, str(x.ty.dtype))
    return builder.emit((relax.op.maximum if is_max else relax.op.minimum)(x, other))


def _clamp(
    builder: relax.BlockBuilder, node: Any, x: Any, low: Any = None, high: Any = None
) -> Any:
    x = _typed(builder, x, dtype_of(node))
    x = x if low is None else _bounded(builder, x, low, is_max=True)
    return x if high is None else _bounded(builder, x, high, is_max=False)


def _at_most(builder: relax.BlockBuilder, node: Any, x: Any, high: Any) -> Any:
    return _clamp(builder, node, x, None, high)


def _elu(
    builder: relax.BlockBuilder, node: Any, x: Any, alpha: float, scale: float, inner: float
) -> Any:
    zero, one, *factors = (relax.const(n, x.ty.dtype) for n in (0, 1, alpha * scale, scale, inner))
    below = relax.op.multiply(
        relax.op.subtract(relax.op.exp(relax.op.multiply(x, factors[2])), one), factors[0]
    )
    return builder.emit(
        relax.op.where(relax.op.greater(x, zero), relax.op.multiply(x, factors[1]), below)
    )


def _axes(x: Any, given: Any) -> list[int]:
    """None and an empty list stand for all."""
    axes = [given] if isinstance(given, int) else given or range(x.ty.ndim)
    return [axis % x.ty.ndim for axis in axes]


def extreme_values(
    is_max: bool,
    builder: relax.BlockBuilder,
    node: Any,
    x: Any,
    dim: Any = None,
    keeps: bool = False,
) -> Any:
    return extremes.reduced(builder, x, _axes(x, dim), keeps, is_max) if x.ty.ndim else x


def _values_and_positions(
    is_max: bool, builder: relax.BlockBuilder, node: Any, x: Any, dim: Any, keeps: bool
) -> Any:
    if x.ty.ndim == 0:
        return relax.Tuple([x, relax.const(0, "int64")])
    found = extreme_values(is_max, builder, node, x, dim, keeps)
    return relax.Tuple([found, extremes.positions(builder, x, found, _axes(x, dim), keeps)])


def _positions(*arguments: Any) -> Any:
    return _values_and_positions(*arguments)[1]


def _max_pool(
    rank: int, builder: relax.BlockBuilder, node: Any, x: Any, taps: Any, stride: Any, *rest: Any
) -> Any:
    taps, stride, padding, dilation = (per_axis(v, rank) for v in (taps, stride or taps, *rest[:2]))
    windows = [Window(*each) for each in zip(taps, stride, dilation, strict=True)]
    widths = [
        (n, w.rounding_up(n) if rest[2] else n) for n, w in zip(padding, windows, strict=True)
    ]
    if x.ty.ndim == rank + 2:
        pool = getattr(relax.op.nn, f"max_pool{rank}d")
        sides = [width[side] for side in (0, 1) for width in widths]
        found = builder.emit(pool(x, taps, stride, sides, dilation))
    else:
        found = builder.emit(extremes.max_pool(builder, x, dict(enumerate(windows, -rank)), widths))
    if "indices" not in node.target.__name__:
        return found
    if all(user.args[1:] == (0,) for user in node.users):
        return [found]
    return [found, extremes.pool_positions(builder, x, found, windows, padding)]


def _testing(test: Callable[[Any], Any], builder: relax.BlockBuilder, node: Any, x: Any) -> Any:
    dtype = "float64" if x.ty.dtype == "float64" else "float32"
    name = node.target.__name__.partition(".")[0]
    return _each(builder, x, lambda value: test(value.astype(dtype)), name)


def _infinity(value: Any) -> Any:
    return tirx.const(inf, value.ty.dtype)


# Each takes a builder, the node, and all of its arguments.
CONVERSIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("clamp.default", "clamp.Tensor", "hardtanh.default"), _clamp),
    **dict.fromkeys(
        ("clamp_min.default", "clamp_min.Tensor", "maximum.default", "max.other"), _clamp
    ),
    **dict.fromkeys(
        ("clamp_max.default", "clamp_max.Tensor", "minimum.default", "min.other"), _at_most
    ),
    "elu.default": _elu,
    "isfinite.default": partial(_testing, lambda value: tirx.abs(value) < _infinity(value)),
    "isinf.default": partial(_testing, lambda value: tirx.abs(value) >= _infinity(value)),
    "isnan.default": partial(_testing, extremes.is_nan),
    "relu6.default": partial(_clamp, low=0, high=6),
    **{
        name.format(kind): partial(convert, kind == "max")
        for kind in ("max", "min")
        for name, convert in (
            ("{}.default", extreme_values),
            ("a{}.default", extreme_values),
            ("{}.dim", _values_and_positions),
            ("arg{}.default", _positions),
        )
    },
    **{
        f"max_pool{rank}d{suffix}.default": partial(_max_pool, rank)
        for rank in (1, 2, 3)
        for suffix in ("", "_with_indices")
    },
}
