"""Translates the sympy expression that torch keeps for each size, and checks shapes by them."""

import operator
from collections.abc import Callable
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch
from tvm import relax, tirx

from padsched._frontends.scalars import (
    always_holds,
    cast,
    integer,
    maximum,
    minimum,
    simplified,
)
from padsched._frontends.shapes import check_shape
from padsched.relax._graph import shape_of

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
# How far from the example's sizes shapes are also compared.
_DISTANCES = (1, 2, 3, 8)


def _real(expr: Any) -> Any:
    return expr.astype("float64")


def _folding(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *terms: reduce(combine, terms)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, tirx.IntImm) and int(exponent) > 0:
        return reduce(operator.mul, [base] * int(exponent))
    return cast(tirx.power(_real(base), _real(exponent)), str(base.ty.dtype))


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
    "Max": maximum,
    "Min": minimum,
    "Mul": _folding(operator.mul),
    "Not": tirx.Not,
    "OpaqueUnaryFn_log2": lambda x: tirx.log2(_real(x)),
    "OpaqueUnaryFn_sqrt": lambda x: tirx.sqrt(_real(x)),
    "Or": tirx.any,
    "Piecewise": _first_that_holds,
    "RoundToInt": lambda x: cast(tirx.nearbyint(_real(x)), "int64"),
    "StrictGreaterThan": operator.gt,
    "StrictLessThan": operator.lt,
    "ToFloat": _real,
    "TruncToFloat": tirx.trunc,
    "TruncToInt": partial(cast, dtype="int64"),
    "Unequality": lambda a, b: tirx.any(a < b, a > b),
    "Where": tirx.Select,
    **dict.fromkeys(("CeilToInt", "ceiling"), lambda x: cast(tirx.ceil(_real(x)), "int64")),
    **dict.fromkeys(("FloorToInt", "floor"), lambda x: cast(tirx.floor(_real(x)), "int64")),
    **dict.fromkeys(("CleanDiv", "FloorDiv"), tirx.floordiv),
    **dict.fromkeys(("FloatPow", "Pow", "PowByNatural"), _power),
    **dict.fromkeys(("FloatTrueDiv", "IntTrueDiv"), lambda a, b: _real(a) / _real(b)),
    **dict.fromkeys(("Mod", "PythonMod"), tirx.floormod),
}


def _is_from_the_model(guard: Any) -> bool:
    """torch's operators also leave guards, about cases that they handle apart and TVM does not."""
    file = Path(getattr(guard.sloc.framework_loc, "filename", torch.__file__))
    if not file.is_relative_to(root := Path(torch.__file__).parent):
        return True
    # These two make numbers of sizes on the model's behalf.
    return file.is_relative_to(root / "_dynamo") or file == root / "nn" / "functional.py"


class Sizes:
    """Those of one graph."""

    def __init__(self) -> None:
        self._variables: dict[Any, Any] = {}
        self._translations: dict[Any, Any] = {}
        self._inputs: list[Any] = []

    def bind(self, example: Any, value: Any, is_input: bool = False) -> None:
        """Learns TVM's names for the symbols that are new in torch's `example` of `value`."""
        is_tensor = isinstance(getattr(value, "ty", None), relax.TensorType)
        if isinstance(example, torch.Tensor) and is_tensor:
            pairs = list(zip(example.shape, shape_of(value) or (), strict=False))
        else:
            pairs = [] if is_tensor else [(example, value)]
        for theirs, ours in ((a, b) for a, b in pairs if isinstance(a, torch.SymInt)):
            if theirs.node.expr.is_Symbol:
                self._variables.setdefault(theirs.node.expr, ours)
            elif is_input:  # Such as `2 * s0`.
                named = {var.name: var for var in tirx.analysis.undefined_vars(ours)}
                for symbol in (s for s in theirs.node.expr.free_symbols if s.name in named):
                    self._variables.setdefault(symbol, named[symbol.name])
            self._inputs += [theirs] * is_input

    def knows(self, example: Any) -> bool:
        """False if it depends on a tensor's values in a way that is not yet bound."""
        return bool(example.node.expr.free_symbols <= self._variables.keys())

    def value(self, example: Any) -> Any:
        """A Python number, or an expression of TVM's."""
        found = self._translated(example.node.expr)
        if isinstance(example, torch.SymFloat):
            found = _real(found)
        elif isinstance(example, torch.SymInt):
            found = simplified(cast(found, "int64"))
        is_number = isinstance(found, tirx.IntImm | tirx.FloatImm)
        return example.node.pytype(found.value) if is_number else found

    def _translated(self, expr: Any) -> Any:
        if expr not in self._translations:
            self._translations[expr] = self._translation(expr)
        return self._translations[expr]

    def _translation(self, expr: Any) -> Any:
        if expr.is_Symbol:
            return self._variables[expr]
        if expr.is_Number:
            return integer(int(expr)) if expr.is_Integer else tirx.const(float(expr), "float64")
        if expr in (sympy.true, sympy.false):
            return tirx.const(bool(expr), "bool")
        if (function := _FUNCTIONS.get(type(expr).__name__)) is None:
            raise NotImplementedError(f"TVM has no expression for the size `{expr}`")
        return function(*map(self._translated, expr.args))

    def assumptions(self) -> dict[str, Any]:
        """The tests of sizes that the export replaced by their outcome, as `if` and `int` do."""
        if not self._inputs:
            return {}
        facts = self._inputs[0].node.shape_env
        guards = (facts.replace(each.expr) for each in facts.guards if _is_from_the_model(each))
        known = (guard for guard in guards if guard.free_symbols <= self._variables.keys())
        tests = {str(guard): self._translated(guard) for guard in known}
        return {text: test for text, test in tests.items() if not always_holds(test)}

    @cached_property
    def _samples(self) -> list[dict[Any, Any]]:
        """The example's sizes, and those nearby that the program was also exported for."""
        if not self._inputs:
            return [{}]
        facts = self._inputs[0].node.shape_env
        hints = getattr(facts, "backed_var_to_val", None) or facts.var_to_val
        example = {symbol: hints[symbol] for symbol in self._variables if symbol in hints}
        asserted = (each for group in facts.deferred_runtime_asserts.values() for each in group)
        guards = [facts.replace(each.expr) for each in (*facts.guards, *asserted)]
        guards = [guard for guard in guards if guard.free_symbols <= example.keys()]

        def is_allowed(sample: dict[Any, Any]) -> bool:
            in_range = all(size in facts.var_to_range[n] for n, size in sample.items())
            return in_range and all(guard.xreplace(sample) == sympy.true for guard in guards)

        nearby = (
            {symbol: size + distance for symbol, size in example.items()} for distance in _DISTANCES
        )
        return [example, *filter(is_allowed, nearby)]

    def check(self, example: torch.Tensor, value: Any) -> None:
        for sample in self._samples:
            sizes = (
                size if isinstance(size, int) else size.node.expr.xreplace(sample)
                for size in example.shape
            )
            expected = [int(n) if isinstance(n, int | sympy.Integer) else None for n in sizes]
            ours = {self._variables[symbol]: int(size) for symbol, size in sample.items()}
            check_shape(value, expected, ours, "torch")
