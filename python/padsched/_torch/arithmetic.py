"""The elementwise functions of a region, in forms that TVM does not fold as they are built."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from padsched.relax._layers.extremes import extreme

_HIDDEN = "padsched.hidden"
_SLOW = ("exp", "log", "tanh", "erf", "sin", "cos", "pow")
# Of a function's formula, roughly.
_SLOW_OPERATIONS = 20


def constant(value: Any, dtype: str) -> Any:
    return tirx.const(value, dtype)


def cast(value: Any, dtype: str) -> Any:
    own = str(value.ty.dtype)
    is_widened = isinstance(value, tirx.Cast) and own == "float32"
    if is_widened and str(value.value.ty.dtype) == dtype and "float16" in dtype:
        return value.value
    if "float16" in own + dtype and "float32" not in (own, dtype) and own != dtype:
        return cast(tirx.Cast("float32", value), dtype)
    return value if own == dtype else tirx.Cast(dtype, value)


def widened(value: Any) -> Any:
    return cast(value, "float32") if "float16" in str(value.ty.dtype) else value


def _negative(x: Any) -> Any:
    return tirx.Mul(x, tirx.const(-1, x.ty.dtype))


def _unequal(a: Any, b: Any) -> Any:
    """TVM's `!=` is false for a NaN."""
    return tirx.Select(tirx.EQ(a, b), tirx.const(False, "bool"), tirx.const(True, "bool"))


def _extreme(is_max: bool, a: Any, b: Any) -> Any:
    if isinstance(b, tirx.FloatImm) and b.value == b.value:
        return tirx.Select(a < b if is_max else a > b, b, a)
    return extreme(a, b, is_max)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(tirx, name) for name in (*_SLOW, "abs", "sqrt")},
    **{
        name: getattr(tirx, name.title())
        for name in ("add", "sub", "mul", "div", "and", "or", "not")
    },
    **{name: getattr(tirx, name.upper()) for name in ("eq", "lt", "le", "gt", "ge")},
    "max": partial(_extreme, True),
    "min": partial(_extreme, False),
    "ne": _unequal,
    "neg": _negative,
    "where": tirx.Select,
}


def applied(name: str, operands: Sequence[Any]) -> Any:
    """Each operand is hidden from the simplifier, which would take `(x + 1) - x` to be 1."""

    def hidden(place: int, value: Any) -> Any:
        is_bound = name in ("max", "min") and isinstance(value, tirx.FloatImm) and place == 1
        return value if is_bound else tirx.call_pure_extern(value.ty.dtype, _HIDDEN, value, place)

    return _FUNCTIONS[name](*(hidden(place, widened(x)) for place, x in enumerate(operands)))


def revealed(function: tirx.PrimFunc) -> tirx.PrimFunc:
    """For the plan, whose build keeps such values exact in its own way."""

    def reveal(call: Any) -> Any:
        is_hidden = call.args and getattr(call.args[0], "value", None) == _HIDDEN
        return call.args[1] if is_hidden else call

    return tvm_ffi.structural_map(function, (tvm.ir.Call, reveal), order="post")


def operations_of(name: str, of_operands: Sequence[int]) -> int:
    """The size of its formula, as a tree. A cast counts for nothing, as it is part of a load."""
    own = _SLOW_OPERATIONS if name in _SLOW else int(name != "cast")
    return own + sum(of_operands) * (2 if name in ("max", "min") else 1)
