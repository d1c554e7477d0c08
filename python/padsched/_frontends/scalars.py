"""Arithmetic on sizes, as TVM's scalar expressions.

Models work out widths in floating point, as in `ceil(size / stride)`. No pass can reason about
that, so it is restated in integers wherever the floats would be exact.
"""

import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial, reduce
from math import isfinite
from typing import Any, NamedTuple

import tvm
from tvm import relax, te, tirx

from padsched.relax._graph import is_tensor, op_name

_LARGEST_SIZE = 2**48
# A factor with more digits leaves too few of a float32's for the size.
_MOST_DIGITS = 2**10


class _Ratio(NamedTuple):
    """A float that no operation has rounded. The denominator is a power of two."""

    numerator: Any
    denominator: int


def integer(value: Any) -> Any:
    return tirx.const(value, "int64") if isinstance(value, int) else value


def _analyzer(expr: Any) -> Any:
    """Each variable is a size, and so is not negative."""
    analyzer = tvm.sym.Analyzer()
    for size in tirx.analysis.undefined_vars(expr):
        analyzer.update(size, tvm.sym.ConstIntBound(0, _LARGEST_SIZE))
    return analyzer


def simplified(expr: Any) -> Any:
    return _analyzer(expr).simplify(expr)


def always_holds(test: Any) -> bool:
    return bool(_analyzer(test).can_prove(test, tvm.sym.ProofStrength.SYMBOLIC_BOUND))


def _chosen(choose: Callable[[Any, Any], Any], wins: Callable[[Any, Any], Any], *terms: Any) -> Any:
    """The `max` in a SAME pad is seldom needed. Left in, it triples the sizes of each layer."""

    def of_two(a: Any, b: Any) -> Any:
        either = choose(a, b)
        if not isinstance(either, tirx.Min | tirx.Max) or "int" not in str(either.ty.dtype):
            return either
        a, b = either.a, either.b
        return a if always_holds(wins(a, b)) else b if always_holds(wins(b, a)) else either

    return reduce(of_two, terms)


maximum = partial(_chosen, tirx.max, operator.ge)
minimum = partial(_chosen, tirx.min, operator.le)


def truncated_quotient(a: Any, b: Any) -> Any:
    """TVM simplifies a quotient that is rounded down far better."""
    return tirx.floordiv(a, b) if always_holds(tirx.all(a >= 0, b > 0)) else tirx.truncdiv(a, b)


def _literal(value: Fraction) -> _Ratio | None:
    is_short = value.denominator <= _MOST_DIGITS and value.denominator.bit_count() == 1
    is_short &= abs(value.numerator) <= _MOST_DIGITS**2
    return _Ratio(integer(value.numerator), value.denominator) if is_short else None


def _aligned(first: Any, second: Any) -> tuple[Any, Any, int] | None:
    """Both numerators over one denominator."""
    a, b = _exact(first), _exact(second)
    if a is None or b is None:
        return None
    common = max(a.denominator, b.denominator)
    return a.numerator * (common // a.denominator), b.numerator * (common // b.denominator), common


_SUMS: dict[Any, Callable[[Any, Any], Any]] = {
    tirx.Add: operator.add,
    tirx.Sub: operator.sub,
    tirx.Min: minimum,
    tirx.Max: maximum,
}
_ROUNDED_QUOTIENTS: dict[str, Callable[[Any, Any], Any]] = {
    "floor": tirx.floordiv,
    "ceil": lambda a, b: tirx.floordiv(a + b - 1 if _is_positive(b) else a + -a % b, b),
    "trunc": truncated_quotient,
}


def _is_positive(expr: Any) -> bool:
    return isinstance(expr, tirx.IntImm) and int(expr) > 0


def _exact(expr: Any) -> _Ratio | None:
    if expr.ty.dtype not in ("float32", "float64"):
        return None if "float" in str(expr.ty.dtype) else _Ratio(expr.astype("int64"), 1)
    if isinstance(expr, tirx.FloatImm):
        return _literal(Fraction(expr.value)) if isfinite(expr.value) else None
    if isinstance(expr, tirx.Cast):
        return _exact(expr.value)
    if type(expr) in _SUMS and (sides := _aligned(expr.a, expr.b)):
        return _Ratio(_SUMS[type(expr)](*sides[:2]), sides[2])
    if isinstance(expr, tirx.Select) and (sides := _aligned(expr.true_value, expr.false_value)):
        return _Ratio(tirx.Select(expr.condition, *sides[:2]), sides[2])
    if isinstance(expr, tirx.Mul | tirx.Div):
        a, b = _exact(expr.a), _exact(expr.b)
        if b and isinstance(expr, tirx.Div):
            is_number = isinstance(b.numerator, tirx.IntImm) and int(b.numerator) != 0
            b = _literal(Fraction(b.denominator, int(b.numerator))) if is_number else None
        return a and b and _Ratio(a.numerator * b.numerator, a.denominator * b.denominator)
    rounding = (op_name(expr) or "").rpartition(".")[2]
    whole = _rounded(rounding, expr.args[0]) if rounding in _ROUNDED_QUOTIENTS else None
    return None if whole is None else _Ratio(whole, 1)


def _rounded(rounding: str, expr: Any) -> Any:
    """A quotient of exact floats is not rounded across a whole number, so it may be inexact."""
    if ratio := _exact(expr):
        return _ROUNDED_QUOTIENTS[rounding](ratio.numerator, integer(ratio.denominator))
    sides = _aligned(expr.a, expr.b) if isinstance(expr, tirx.Div) else None
    return _ROUNDED_QUOTIENTS[rounding](*sides[:2]) if sides else None


def cast(expr: Any, dtype: str) -> Any:
    """As `astype`, but what becomes an integer is worked out in integers if it can be."""
    whole = _rounded("trunc", expr) if "int" in dtype and "float" in str(expr.ty.dtype) else None
    return (expr if whole is None else whole).astype(dtype)


def as_tensor(
    builder: relax.BlockBuilder, elements: Sequence[Any], shape: Sequence[int], dtype: str
) -> Any:
    """For an operator that takes sizes as data."""

    def compute(values: list[Any]) -> te.Tensor:
        def element(*at: Any) -> Any:
            place, found = integer(0), cast(values[0], dtype)
            for size, position in zip(shape, at, strict=True):
                place = place * size + position
            for number, value in enumerate(values[1:], 1):
                found = tirx.Select(place == number, cast(value, dtype), found)
            return found

        return te.compute([*map(integer, shape)], element, name="sizes")

    return builder.emit_te(compute, list(elements), primfunc_name_hint="sizes")


def typed(builder: relax.BlockBuilder, x: Any, dtype: str) -> Any:
    """A tensor of that type, from a tensor, a size or a number."""
    if is_tensor(x):
        return x if x.ty.dtype == dtype else builder.emit(relax.op.astype(x, dtype))
    return as_tensor(builder, [x], (), dtype) if tvm.ir.is_prim_expr(x) else relax.const(x, dtype)
