"""Elementwise formulas, as nested tuples, with their meaning in TVM and in numpy.

A leaf is `("tap", n)`, the value of a stage's n-th load, `("flag", n)`, a load of bool, or
`("literal", value)`. Nodes are built unfolded, so that only TVM's passes simplify them.
"""

import numpy as np
from tvm import tirx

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
}


def as_expression(formula, taps, dtype):
    name, *operands = formula
    if name == "literal":
        return tirx.const(operands[0], dtype)
    if name in ("tap", "flag"):
        return taps[operands[0]].astype(dtype if name == "tap" else "bool")
    return OPERATIONS[name][0](*(as_expression(operand, taps, dtype) for operand in operands))


def as_array(formula, taps, dtype):
    name, *operands = formula
    if name == "literal":
        return np.array(operands[0], dtype)
    if name in ("tap", "flag"):
        return taps[operands[0]].astype(dtype if name == "tap" else "bool")
    return OPERATIONS[name][1](*(as_array(operand, taps, dtype) for operand in operands))


def draw_literal(rng, dtype, is_wild):
    """Factors are powers of two, so that it does not show whether a multiply and an add fuse."""
    if dtype == "bool":
        return rng.choice([False, True])
    if "float" not in dtype:
        return rng.choice([0, 0, 1, 2, 7, 100, 200 if dtype[0] == "u" else -3])
    wild = [-0.0, float("nan"), float("inf"), 2.0**14 if dtype == "float16" else 2.0**26]
    return rng.choice([0.0, 0.0, 1.0, -2.0, 0.5, *(wild if is_wild else [])])


class Drawer:
    """Draws formulas over loads of the types `taps`, computed in `dtype`."""

    def __init__(self, rng, taps, dtype, is_wild):
        self.rng, self.taps, self.dtype, self.is_wild = rng, taps, dtype, is_wild

    def value(self, depth):
        rng = self.rng
        if depth == 0 or rng.random() < 0.15:
            return ("tap", rng.randrange(len(self.taps)))
        name = rng.choice(["+", "+", "-", "-", "*", "min", "max", "select", "if", "divide"])
        a, b = self.value(depth - 1), self.operand(depth - 1)
        if name in ("select", "if"):
            return (name, self.test(depth - 1), a, b)
        if name == "divide":
            return self.quotient(a)
        if name == "*" and self.dtype not in ("int8", "uint8", "int16", "uint16", "uint32"):
            b = ("literal", rng.choice([2.0, -0.5] if "float" in self.dtype else [2, -1]))
        return (name, a, b) if rng.random() < 0.7 else (name, b, a)

    def operand(self, depth):
        if self.rng.random() < 0.7:
            return self.value(depth)
        literal = draw_literal(self.rng, self.dtype, self.is_wild)
        # TVM itself folds a float zero away.
        return ("literal", literal or (4.0 if "float" in self.dtype else literal))

    def quotient(self, dividend):
        divisor = ("tap", self.rng.randrange(len(self.taps)))
        if "float" in self.dtype:
            return ("/", dividend, ("literal", 4.0))
        division = (self.rng.choice(["//", "%"]), dividend, divisor)
        return ("if", (">", divisor, ("literal", 0)), division, ("literal", 0))

    def test(self, depth):
        rng = self.rng
        flags = [n for n, dtype in enumerate(self.taps) if dtype == "bool"]
        if flags and rng.random() < 0.6:
            flag = ("flag", rng.choice(flags))
            return ("not", flag) if rng.random() < 0.5 else flag
        if depth > 0 and rng.random() < 0.3:
            return (rng.choice(["and", "or"]), self.test(depth - 1), self.test(depth - 1))
        return (rng.choice(["==", "!=", "<", "<=", ">"]), self.value(depth), self.operand(depth))
