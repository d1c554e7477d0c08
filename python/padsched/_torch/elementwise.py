"""ATen's elementwise operators, on one element of each tensor. Numbers come as constants."""

from collections.abc import Callable
from typing import Any

from tvm import tirx


def _scaled(value: Any, alpha: Any) -> Any:
    return value if alpha.value == 1 else value * alpha


def _clamped(x: Any, low: Any = None, high: Any = None) -> Any:
    """`max` and `min` would lose a NaN."""
    x = x if low is None else tirx.Select(x < low, low, x)
    return x if high is None else tirx.Select(x > high, high, x)


def _between(start: Any, end: Any, weight: Any) -> Any:
    """From the nearer end, as in torch."""
    if abs(weight.value) < 0.5:
        return start + (end - start) * weight
    return end + (end - start) * (weight - 1)


ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "abs.default": tirx.abs,
    "add.Tensor": lambda a, b, alpha: a + _scaled(b, alpha),
    "clamp.default": _clamped,
    "clamp_min.default": _clamped,
    "clone.default": lambda x, _: x,
    "div.Tensor": lambda a, b: a / b,
    "hardtanh.default": _clamped,
    "leaky_relu.default": lambda x, slope: tirx.Select(x > 0, x, x * slope),
    "lerp.Scalar": _between,
    "mul.Tensor": lambda a, b: a * b,
    "neg.default": lambda x: -x,
    "pow.Tensor_Scalar": lambda x, _: x * x,
    "relu.default": lambda x: _clamped(x, tirx.const(0, x.ty.dtype)),
    "rsub.Scalar": lambda a, b, alpha: b - _scaled(a, alpha),
    "sqrt.default": tirx.sqrt,
    "sub.Tensor": lambda a, b, alpha: a - _scaled(b, alpha),
}
