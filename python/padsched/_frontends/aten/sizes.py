"""Translates the sympy expression that torch keeps for each size, and checks shapes by them."""

import operator
from collections.abc import Callable, Iterable
from functools import cached_property, partial, reduce
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch
from padsched_graph.aten.nodes import SYMBOLIC
from padsched_graph.aten.torch_version import Guards, formula_of
from tvm import tirx

from padsched._frontends import scalars
from padsched._frontends.shapes import check_shape
from padsched.relax._graph import is_tensor, shape_of

# How far from the example's sizes shapes are also compared.
_DISTANCES = (1, 2, 3, 8)


def _real(expr: Any) -> Any:
    return expr.astype("float64")


def _folding(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *terms: reduce(combine, terms)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, tirx.IntImm) and int(exponent) > 0:
        return reduce(operator.mul, [base] * int(exponent))
    return scalars.cast(tirx.power(_real(base), _real(exponent)), str(base.ty.dtype))


def _first_that_holds(*cases: Any) -> Any:
    *others, (last, _) = cases
    return reduce(lambda rest, case: tirx.Select(case[1], case[0], rest), others[::-1], last)


# By the name of sympy's class, or of torch's.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Abs": lambda x: tirx.max(x, -x),
    "Add": _folding(operator.add),
    "And": tirx.all,
    "BitwiseFn_bitwise_and": operator.and_,
    "BitwiseFn_bitwise_or": operator.or_,
    "Equality": lambda a, b: tirx.all(a <= b, a >= b),
    "ExprCondPair": lambda *pair: pair,
    "GreaterThan": operator.ge,
    "Identity": lambda x: x,
    "LessThan": operator.le,
    "Max": scalars.maximum,
    "Min": scalars.minimum,
    "Mul": _folding(operator.mul),
    "Not": tirx.Not,
    "OpaqueUnaryFn_log2": lambda x: tirx.log2(_real(x)),
    "OpaqueUnaryFn_sqrt": lambda x: tirx.sqrt(_real(x)),
    "Or": tirx.any,
    "Piecewise": _first_that_holds,
    "RoundToInt": lambda x: scalars.cast(tirx.nearbyint(_real(x)), "int64"),
    "StrictGreaterThan": operator.gt,
    "StrictLessThan": operator.lt,
    "ToFloat": _real,
    "TruncToFloat": tirx.trunc,
    "TruncToInt": partial(scalars.cast, dtype="int64"),
    "Unequality": lambda a, b: tirx.any(a < b, a > b),
    "Where": tirx.Select,
    **dict.fromkeys(("CeilToInt", "ceiling"), lambda x: scalars.cast(tirx.ceil(_real(x)), "int64")),
    **dict.fromkeys(("FloorToInt", "floor"), lambda x: scalars.cast(tirx.floor(_real(x)), "int64")),
    **dict.fromkeys(("CleanDiv", "FloorDiv"), tirx.floordiv),
    **dict.fromkeys(("FloatPow", "Pow", "PowByNatural"), _power),
    **dict.fromkeys(("FloatTrueDiv", "IntTrueDiv"), lambda a, b: _real(a) / _real(b)),
    **dict.fromkeys(("Mod", "PythonMod"), tirx.floormod),
}


class Sizes:
    """Those of one graph."""

    def __init__(self) -> None:
        self._variables: dict[Any, Any] = {}
        self._translations: dict[Any, Any] = {}
        self._guards: Guards | None = None

    def bind(self, example: Any, value: Any, is_input: bool = False) -> None:
        """Learns TVM's names for the symbols that are new in torch's `example` of `value`."""
        if isinstance(example, torch.Tensor) and is_tensor(value):
            pairs = list(zip(example.shape, shape_of(value) or (), strict=False))
        else:
            pairs = [] if is_tensor(value) else [(example, value)]
        for theirs, ours in ((a, b) for a, b in pairs if isinstance(a, torch.SymInt)):
            if formula_of(theirs).is_Symbol:
                self._variables.setdefault(formula_of(theirs), ours)
            elif is_input:  # Such as `2 * s0`.
                named = {var.name: var for var in tirx.analysis.undefined_vars(ours)}
                for symbol in (s for s in formula_of(theirs).free_symbols if s.name in named):
                    self._variables.setdefault(symbol, named[symbol.name])
            if is_input and self._guards is None:
                self._guards = Guards(theirs)

    def knows(self, example: Any) -> bool:
        """False if it depends on a tensor's values in a way that is not yet bound."""
        return bool(formula_of(example).free_symbols <= self._variables.keys())

    def value(self, example: Any) -> Any:
        """A Python number, or an expression of TVM's."""
        found = self._translated(formula_of(example))
        if isinstance(example, torch.SymFloat):
            found = _real(found)
        elif isinstance(example, torch.SymInt):
            found = scalars.simplified(scalars.cast(found, "int64"))
        is_number = isinstance(found, tirx.IntImm | tirx.FloatImm)
        return SYMBOLIC[type(example)](found.value) if is_number else found

    def _translated(self, expr: Any) -> Any:
        if expr not in self._translations:
            self._translations[expr] = self._translation(expr)
        return self._translations[expr]

    def _translation(self, expr: Any) -> Any:
        if expr.is_Symbol:
            return self._variables[expr]
        if expr.is_Integer:
            return scalars.integer(int(expr))
        if expr.is_Number:
            return tirx.const(float(expr), "float64")
        if expr in (sympy.true, sympy.false):
            return tirx.const(bool(expr), "bool")
        if (function := _FUNCTIONS.get(type(expr).__name__)) is None:
            raise NotImplementedError(f"TVM has no expression for the size `{expr}`")
        return function(*map(self._translated, expr.args))

    def assumptions(self, relied_on: Iterable[Any]) -> dict[str, Any]:
        """Those, and the tests that the export replaced by their outcome, as `if` and `int` do."""
        guards = [formula_of(test) for test in relied_on if not isinstance(test, bool)]
        guards += self._guards.of_the_model() if self._guards else []
        known = (guard for guard in guards if guard.free_symbols <= self._variables.keys())
        tests = {str(guard): self._translated(guard) for guard in known}
        return {text: test for text, test in tests.items() if not scalars.always_holds(test)}

    @cached_property
    def _samples(self) -> list[dict[Any, Any]]:
        """The example's sizes, and those nearby that the program was also exported for."""
        if self._guards is None:
            return [{}]
        traced, ranges = self._guards.example_sizes, self._guards.ranges
        example = {symbol: traced[symbol] for symbol in self._variables if symbol in traced}
        guards = [guard for guard in self._guards.all() if guard.free_symbols <= example.keys()]

        def is_allowed(sample: dict[Any, Any]) -> bool:
            in_range = all(size in ranges[n] for n, size in sample.items())
            return in_range and all(guard.xreplace(sample) == sympy.true for guard in guards)

        nearby = (
            {symbol: size + distance for symbol, size in example.items()} for distance in _DISTANCES
        )
        return [example, *filter(is_allowed, nearby)]

    def check(self, example: torch.Tensor, value: Any) -> None:
        for sample in self._samples:
            sizes = (
                size if isinstance(size, int) else formula_of(size).xreplace(sample)
                for size in example.shape
            )
            expected = [int(n) if isinstance(n, int | sympy.Integer) else None for n in sizes]
            ours = {self._variables[symbol]: int(size) for symbol, size in sample.items()}
            check_shape(value, expected, ours, "torch")
