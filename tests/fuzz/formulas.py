"""Elementwise formulas, as nested tuples, with their meaning in TVM and in numpy.

A leaf is one of these. Nodes are built unfolded, so that only TVM's passes simplify them.

    ("tap", n)                          the value of a stage's n-th load
    ("flag", n)                         a load of bool
    ("literal", value)
    ("phase", axis, divisor, period)    the position along an axis, as `i // divisor % period`
    ("table", axis, divisor, axis, divisor)    `t` at two phases, whose periods are its sizes
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from tvm import tirx

from tests.fuzz.cases import require

LEAVES = ("tap", "flag", "literal", "phase", "table")
_WRAPPING = ("int8", "uint8", "int16", "uint16", "uint32", "uint64")

FUNCTIONS = {
    "exp": (tirx.exp, np.exp),
    "log": (tirx.log, np.log),
    "tanh": (tirx.tanh, np.tanh),
    "sigmoid": (tirx.sigmoid, lambda x: 1 / (1 + np.exp(-x))),
    "erf": (tirx.erf, lambda x: np.vectorize(math.erf)(x).astype(x.dtype)),
    "sin": (tirx.sin, np.sin),
    "cos": (tirx.cos, np.cos),
    "pow": (tirx.pow, np.power),
}
# Each operation in TVM, and in numpy. TVM's `min` and `max` are plain selects, which shows on NaN.
OPERATIONS = {
    "+": (tirx.Add, np.add),
    "-": (tirx.Sub, np.subtract),
    "*": (tirx.Mul, np.multiply),
    "/": (tirx.Div, np.divide),
    "//": (tirx.FloorDiv, np.floor_divide),
    "%": (tirx.FloorMod, np.mod),
    "min": (tirx.Min, lambda a, b: np.where(a < b, a, b)),
    "max": (tirx.Max, lambda a, b: np.where(a > b, a, b)),
    "==": (tirx.EQ, np.equal),
    "!=": (tirx.NE, np.not_equal),
    "<": (tirx.LT, np.less),
    "<=": (tirx.LE, np.less_equal),
    ">": (tirx.GT, np.greater),
    "not": (tirx.Not, np.logical_not),
    "and": (tirx.And, np.logical_and),
    "or": (tirx.Or, np.logical_or),
    "select": (tirx.Select, np.where),
    "if": (tirx.if_then_else, np.where),
    **FUNCTIONS,
}


@dataclass(frozen=True)
class Element:
    """What the leaves of a formula read: expressions for TVM, or whole arrays for numpy."""

    taps: Sequence[Any]
    position: Sequence[Any]
    table: Any

    def leaf(self, name: str, *operands: int) -> Any:
        if name == "phase":
            axis, divisor, period = operands
            return self.position[axis] // divisor % period
        if name == "table":
            rows, columns = map(int, self.table.shape)
            row = self.leaf("phase", *operands[:2], rows)
            return self.table[row, self.leaf("phase", *operands[2:], columns)]
        return self.taps[operands[0]]


def _unrounded(result: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """TVM computes bfloat16 as float32 and rounds at some stores, so nothing may need rounding."""
    require(np.array_equal(result.astype("float64"), exact, equal_nan=True))
    return result


def cast(array: np.ndarray, dtype: str) -> np.ndarray:
    result = array.astype(dtype)
    return _unrounded(result, array.astype("float64")) if dtype == "bfloat16" else result


def apply(name: str, *operands: np.ndarray) -> np.ndarray:
    function = OPERATIONS[name][1]
    result = np.asarray(function(*operands))
    if result.dtype != ml_dtypes.bfloat16:
        return result
    return _unrounded(result, function(*(operand.astype("float64") for operand in operands)))


def as_expression(formula: tuple, element: Element, dtype: str) -> Any:
    name, *operands = formula
    if name == "literal":
        return tirx.const(operands[0], dtype)
    if name in LEAVES:
        return element.leaf(*formula).astype("bool" if name == "flag" else dtype)
    return OPERATIONS[name][0](*(as_expression(operand, element, dtype) for operand in operands))


def as_array(formula: tuple, element: Element, dtype: str) -> np.ndarray:
    name, *operands = formula
    if name == "literal":
        return np.array(operands[0], dtype)
    if name in LEAVES:
        return cast(element.leaf(*formula), "bool" if name == "flag" else dtype)
    return apply(name, *(as_array(operand, element, dtype) for operand in operands))


def leaves(formula: tuple) -> list[tuple]:
    if formula[0] in LEAVES:
        return [formula]
    return [leaf for operand in formula[1:] for leaf in leaves(operand)]


def draw_literal(rng: random.Random, dtype: str, is_wild: bool) -> Any:
    """Factors are powers of two, so that it does not show whether a multiply and an add fuse."""
    if dtype == "bool":
        return rng.choice([False, True])
    if "float" not in dtype:
        return rng.choice([0, 0, 1, 2, 7, 100, 200 if dtype[0] == "u" else -3])
    wild = [-0.0, float("nan"), float("inf"), 2.0**14 if dtype == "float16" else 2.0**26]
    return rng.choice([0.0, 0.0, 1.0, -2.0, 0.5, *(wild if is_wild else [])])


class Drawer:
    """Draws formulas over loads of the types `taps` and of `rank` axes, computed in `dtype`."""

    def __init__(
        self, rng: random.Random, taps: list[str], rank: int, dtype: str, is_wild: bool
    ) -> None:
        self.rng, self.taps, self.rank, self.dtype, self.is_wild = rng, taps, rank, dtype, is_wild

    def periodic(self) -> tuple:
        """Mostly of the last two axes, as for a dither or a colour filter array."""
        rng = self.rng
        axes = [max(self.rank - 2, 0), self.rank - 1]
        if rng.random() < 0.25:
            axes = rng.choices(range(self.rank), k=2)
        first, second = rng.choices([1, 1, 1, 1, 1, 2, 3, 8], k=2)
        if rng.random() < 0.7:
            return ("table", axes[0], first, axes[1], second)
        return ("phase", rng.choice(axes), first, rng.choice([2, 2, 3, 4, 8]))

    def with_period(self, value: tuple) -> tuple:
        rng, periodic = self.rng, self.periodic()
        if rng.random() < 0.25:
            test = (rng.choice(["==", "<"]), periodic, ("literal", 1))
            return (rng.choice(["select", "if"]), test, value, self.value(1))
        return (rng.choice(["+", "+", "-", "max"]), value, periodic)

    def wrapped(self) -> tuple:
        """Arithmetic that wraps around, under an operation that shows whether it did."""
        rng = self.rng
        inner = (rng.choice(["+", "-", "*"]), self.value(0), self.operand(0))
        name = rng.choice(["//", "%", "min", "max", "select"])
        if name == "select":
            return (name, (rng.choice([">", "<="]), inner, self.value(0)), inner, self.operand(0))
        return (name, inner, ("literal", rng.choice([2, 3, 7, 100])))

    def elementary(self, names: Sequence[str]) -> tuple:
        """The limit keeps it finite, and lets a NaN through."""
        name = self.rng.choice(names)
        argument = ("min", ("literal", 6.0), self.value(self.rng.randint(0, 2)))
        if name == "pow":
            return (name, argument, ("literal", self.rng.choice([3.0, 0.75, -2.0])))
        return (name, argument)

    def value(self, depth: int) -> tuple:
        rng = self.rng
        if depth == 0 or rng.random() < 0.15:
            return ("tap", rng.randrange(len(self.taps)))
        if self.dtype[0] == "u" and rng.random() < 0.25:
            return self.wrapped()
        name = rng.choice(["+", "+", "-", "-", "*", "min", "max", "select", "if", "divide"])
        a, b = self.value(depth - 1), self.operand(depth - 1)
        if name in ("select", "if"):
            return (name, self.test(depth - 1), a, b)
        if name == "divide":
            return self.quotient(a)
        if name == "*" and self.dtype not in _WRAPPING:
            b = ("literal", rng.choice([2.0, -0.5] if "float" in self.dtype else [2, -1]))
        return (name, a, b) if rng.random() < 0.7 else (name, b, a)

    def operand(self, depth: int) -> tuple:
        if self.rng.random() < 0.7:
            return self.value(depth)
        literal = draw_literal(self.rng, self.dtype, self.is_wild)
        # TVM itself folds a float zero away.
        return ("literal", literal or (4.0 if "float" in self.dtype else literal))

    def quotient(self, dividend: tuple) -> tuple:
        divisor = ("tap", self.rng.randrange(len(self.taps)))
        if "float" in self.dtype:
            return ("/", dividend, ("literal", 4.0))
        division = (self.rng.choice(["//", "%"]), dividend, divisor)
        return ("if", (">", divisor, ("literal", 0)), division, ("literal", 0))

    def test(self, depth: int) -> tuple:
        rng = self.rng
        flags = [n for n, dtype in enumerate(self.taps) if dtype == "bool"]
        if flags and rng.random() < 0.6:
            flag = ("flag", rng.choice(flags))
            return ("not", flag) if rng.random() < 0.5 else flag
        if depth > 0 and rng.random() < 0.3:
            return (rng.choice(["and", "or"]), self.test(depth - 1), self.test(depth - 1))
        return (rng.choice(["==", "!=", "<", "<=", ">"]), self.value(depth), self.operand(depth))
