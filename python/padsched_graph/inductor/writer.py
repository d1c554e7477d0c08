"""Writes the steps of a region's program, and translates torch's sizes into its formulas.

Each size of an input is a plain variable there, whatever torch's formula for it. So a kernel never
sees those formulas, and layers that differ only in them share a build.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch

from padsched_graph.aten.nodes import constant_of, example_of, is_plain, type_name
from padsched_graph.aten.torch_version import example_size, formula_of
from padsched_graph.inductor.program import Formula, Program, Step

FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
floor_div, mod, least = map(sympy.Function, ("FloorDiv", "Mod", "Min"))
_NAMES = {"CleanDiv": "FloorDiv", "PythonMod": "Mod"}
# A shifted copy reads a few more elements than its source has, and is no second reading.
_REREAD = 1.5


class UnsupportedError(Exception):
    """Says why a call cannot be in a region."""


def require(test: Any, reason: str) -> None:
    if not test:
        raise UnsupportedError(reason)


def positions(rank: int) -> list[Any]:
    return [sympy.Symbol(f"at{axis}", integer=True) for axis in range(rank)]


def elements(shape: Sequence[Any]) -> int:
    """In the call that was traced."""
    return prod(map(example_size, shape))


def wide(dtype: Any) -> Any:
    """The type in which torch computes on `dtype`."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


@dataclass(frozen=True, eq=False)
class Value:
    op: str
    operands: tuple["Value", ...]
    shape: tuple[Any, ...]
    dtype: Any
    details: dict[str, Any]
    """Sizes in it are torch's, and indices are sympy expressions of `positions`."""


def step(op: str, operands: Sequence[Value], shape: Any, dtype: Any, **details: Any) -> Value:
    require(dtype in (*FLOATS, *INTEGERS, torch.bool), f"its type is {type_name(dtype)}")
    return Value(op, tuple(operands), tuple(shape), dtype, details)


def view(x: Value, shape: Sequence[Any], indices: Sequence[Any]) -> Value:
    def known(index: Any, sizes: Sequence[Any]) -> list[Any]:
        ones = {
            p: 0 for p, n in zip(positions(len(sizes)), sizes, strict=True) if constant_of(n) == 1
        }
        return [sympy.sympify(each).xreplace(ones) for each in index]

    indices = known(indices, shape)
    is_same = list(map(formula_of, shape)) == list(map(formula_of, x.shape))
    if is_same and indices == known(positions(len(shape)), shape):
        return x
    if x.op == "constant":
        return step("constant", [], shape, x.dtype, **x.details)
    return step("view", [x], shape, x.dtype, indices=indices)


def broadcast(x: Value, shape: Sequence[Any]) -> Value:
    at = positions(len(shape))[len(shape) - len(x.shape) :]
    return view(
        x, shape, [0 if constant_of(n) == 1 else p for n, p in zip(x.shape, at, strict=True)]
    )


def input_of(node: Any) -> Value:
    require(is_plain(node), "it is empty or sparse, or a size depends on a tensor's values")
    x = example_of(node)
    require(x.device.type == "cpu", f"it is on the device {x.device}")
    return step("input", [], x.shape, x.dtype, node=node)


def in_order(result: Value) -> list[Value]:
    """What it is computed from, each after its operands."""
    order: dict[Value, None] = {}

    def visit(value: Value) -> None:
        if value not in order:
            for operand in value.operands:
                visit(operand)
            order[value] = None

    visit(result)
    return list(order)


def reread(values: list[Value]) -> set[Value]:
    """Those that are read in several places for each element, directly or through views."""
    shifted, direct = dict.fromkeys(values, 0), {values[-1]}
    reads = {}
    for value in reversed(values):
        reads[value] = shifted[value] + (value in direct) * elements(value.shape)
        for operand in value.operands:
            if value.op == "view" or (value.op == "cast" and shifted[value]):
                shifted[operand] += reads[value]
            else:
                direct.add(operand)
    return {value for value in values if reads[value] > _REREAD * elements(value.shape)}


class _Formulas:
    def __init__(self) -> None:
        self.sizes: list[Any] = []
        self.numbers: list[int] = []

    def of_input(self, size: Any) -> Formula:
        if (known := self._known(expr := sympy.sympify(formula_of(size)))) is not None:
            return known
        self.sizes.append(expr)
        return ["n", len(self.sizes) - 1]

    def _known(self, expr: Any) -> Formula | None:
        if expr.is_Integer:
            return int(expr)
        for number, size in enumerate(self.sizes):
            if (gap := expr - size).is_Integer:
                return ["Add", ["n", number], int(gap)] if gap else ["n", number]
        return None

    def of(self, expr: Any) -> Formula:
        if (known := self._known(expr)) is not None:
            return known
        if expr.is_Symbol and expr.name.startswith("at"):
            return ["i", int(expr.name[2:])]
        if expr.is_Symbol:
            self.numbers.append(len(self.sizes))
            self.sizes.append(expr)
            return ["n", self.numbers[-1]]
        name, arguments = type(expr).__name__, expr.args
        if name == "Pow" and arguments[1].is_Integer and arguments[1] > 0:
            name, arguments = "Mul", [arguments[0]] * int(arguments[1])
        name = _NAMES.get(name, name)
        require(name in ("Add", "Mul", "FloorDiv", "Mod", "Min", "Max"), f"it has the size {expr}")
        # Constants go last, as TVM expects.
        terms = (
            sorted(arguments, key=lambda t: t.is_Integer) if name in ("Add", "Mul") else arguments
        )
        return reduce(lambda a, b: [name, a, b], map(self.of, terms))

    def within(self, detail: Any) -> Any:
        if isinstance(detail, torch.SymInt | sympy.Basic):
            return self.of(detail if isinstance(detail, sympy.Basic) else formula_of(detail))
        if isinstance(detail, dict):
            return {key: self.within(each) for key, each in detail.items()}
        return list(map(self.within, detail)) if isinstance(detail, list | tuple) else detail


@dataclass(frozen=True)
class Written:
    program: Program
    inputs: list[Any]
    """Nodes."""
    symbols: list[Any]
    """torch's, for the program's numbers."""
    pads: list[Value]


def write(result: Value, order_of: Callable[[Any], list[int]], order: list[int]) -> Written:
    values, formulas = in_order(result), _Formulas()
    places, shared = {value: place for place, value in enumerate(values)}, reread(values)
    inputs = [value for value in values if value.op == "input"]
    # The largest first, so that the others' sizes are told by its own.
    by_size = sorted(inputs, key=lambda value: -elements(value.shape))
    shapes = {value: list(map(formulas.of_input, value.shape)) for value in by_size}
    steps = []
    for value in values:
        details = {key: each for key, each in value.details.items() if key != "node"}
        if value.op == "input":
            details["order"] = order_of(value.details["node"])
        shape = shapes[value] if value in shapes else formulas.within(value.shape)
        operands = [places[operand] for operand in value.operands]
        details = formulas.within(details)
        steps.append(
            Step(value.op, operands, shape, type_name(value.dtype), details, value in shared)
        )
    return Written(
        Program(steps, order, formulas.numbers),
        [value.details["node"] for value in inputs],
        [formulas.sizes[number] for number in formulas.numbers],
        [value for value in values if value.op in ("boundary", "pad_gradient")],
    )
