"""The value of an integer expression in host code, as the machine would compute it.

TVM's simplifier cannot stand in: it takes nothing to wrap around, and folds no `clz`.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import tvm
from tvm import tirx


def _truncated_quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_BINARY: dict[type, Callable[[int, int], int]] = {
    tirx.Add: operator.add,
    tirx.Sub: operator.sub,
    tirx.Mul: operator.mul,
    tirx.Div: _truncated_quotient,
    tirx.Mod: lambda a, b: a - b * _truncated_quotient(a, b),
    tirx.FloorDiv: operator.floordiv,
    tirx.FloorMod: operator.mod,
    tirx.Min: min,
    tirx.Max: max,
    tirx.EQ: operator.eq,
    tirx.NE: operator.ne,
    tirx.LT: operator.lt,
    tirx.LE: operator.le,
    tirx.GT: operator.gt,
    tirx.GE: operator.ge,
    tirx.And: operator.and_,
    tirx.Or: operator.or_,
    tirx.BitwiseAnd: operator.and_,
    tirx.BitwiseOr: operator.or_,
    tirx.BitwiseXor: operator.xor,
    tirx.LShift: operator.lshift,
    tirx.RShift: operator.rshift,
}


def _bits(expression: Any) -> int:
    return tvm.DataType(str(expression.ty)).bits


def _call(call: tvm.ir.Call, value: Callable[[Any], int]) -> int:
    match call.op.name.rpartition(".")[2], *call.args:
        case "if_then_else", condition, if_true, if_false:
            return value(if_true if value(condition) else if_false)
        case (("likely" | "reinterpret"), operand):
            return value(operand)
        case "clz", operand:
            return _bits(operand) - (value(operand) % 2 ** _bits(operand)).bit_length()
        case "popcount", operand:
            return (value(operand) % 2 ** _bits(operand)).bit_count()
        case "large_uint_imm", low, high:
            return value(high) << 32 | value(low)
    raise ValueError(f"a bundle cannot hold this host code: {call}")


def _unwrapped(expression: Any, known: Mapping[tvm.ir.Var, int]) -> int:
    def value(operand: Any) -> int:
        return evaluate(operand, known)

    match expression:
        case tirx.IntImm():
            return int(expression.value)
        case tvm.ir.Var() if expression in known:
            return known[expression]
        case tirx.Cast():
            return value(expression.value)
        case tirx.Not():
            return not value(expression.a)
        case tirx.BitwiseNot():
            return ~value(expression.a)
        case tirx.Select():
            taken = value(expression.condition)
            return value(expression.true_value if taken else expression.false_value)
        case tirx.Let():
            return evaluate(expression.body, {**known, expression.var: value(expression.value)})
        case tirx.Shuffle() if len(expression.vectors) == 1:
            return value(expression.vectors[0])
        case tvm.ir.Call():
            return _call(expression, value)
        case _ if type(expression) in _BINARY:
            return _BINARY[type(expression)](value(expression.a), value(expression.b))
    raise ValueError(f"`{expression}` does not follow from the buffers' shapes")


def evaluate(expression: Any, known: Mapping[tvm.ir.Var, int]) -> int:
    """`known` has the variables' values. The result wraps around to the expression's type."""
    dtype = str(expression.ty)
    if not dtype.startswith(("int", "uint", "bool")):
        raise ValueError(f"a bundle holds only integer scalars, and `{expression}` is {dtype}")
    value = _unwrapped(expression, known)
    if dtype == "bool":
        return int(bool(value))
    span = 2 ** _bits(expression)
    lowest = 0 if dtype.startswith("u") else -span // 2
    return (value - lowest) % span + lowest
