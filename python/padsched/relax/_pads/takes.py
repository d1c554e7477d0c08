"""Tells whether the indices of a `take` are those of a pad."""

import operator
from collections.abc import Callable
from typing import Any

import tvm
from padsched_graph.runs import match_table
from tvm import relax, te, tirx

from padsched.relax._graph import as_int, op_name, shape_of
from padsched.relax._pads.pad import AxisPad, match_pad

# Looks up what a variable is bound to.
Lookup = Callable[[Any], Any]

_ELEMENTWISE: dict[str | None, Callable[..., Any]] = {
    "relax.abs": lambda x: tirx.max(x, -x),
    "relax.add": operator.add,
    "relax.clip": lambda x, low, high: tirx.max(tirx.min(x, high), low),
    "relax.floor_mod": tirx.floormod,
    "relax.maximum": tirx.max,
    "relax.minimum": tirx.min,
    "relax.negative": operator.neg,
    "relax.subtract": operator.sub,
}
_MOST_OPERATIONS = 24


class _NoFormulaError(Exception):
    pass


def _formula(indices: Any, position: Any, length: Any, lookup: Lookup) -> Any:
    """Element `position` of an int64 tensor that is computed from an `arange` alone."""
    budget = iter(range(_MOST_OPERATIONS))

    def element(expr: Any) -> Any:
        if next(budget, None) is None:
            raise _NoFormulaError
        expr = lookup(expr)
        if tvm.ir.is_prim_expr(expr) and op_name(expr) is None and expr.ty.dtype == "int64":
            return expr
        shape = shape_of(expr)
        if shape is None or expr.ty.dtype != "int64":
            raise _NoFormulaError
        if isinstance(expr, tvm.ir.GenericConst) and not shape:
            return tirx.const(int(expr.value.numpy()), "int64")
        if op_name(expr) == "relax.arange" and as_int(shape[0] - length) == 0:
            return element(expr.args[0]) + element(expr.args[2]) * position
        if op_name(expr) not in _ELEMENTWISE:
            raise _NoFormulaError
        return _ELEMENTWISE[op_name(expr)](*map(element, expr.args))

    return element(indices)


def match_take(call: relax.Call, lookup: Lookup) -> AxisPad | None:
    """What a `take` does to its axis, if that is to pad it or to crop it."""
    shape, index_shape = map(shape_of, call.args)
    if shape is None or index_shape is None or len(index_shape) != 1 or call.attrs.axis is None:
        return None
    size, (length,), mode = shape[int(call.attrs.axis)], index_shape, str(call.attrs.mode)
    indices = lookup(call.args[1])
    if isinstance(indices, tvm.ir.GenericConst):
        known = as_int(size)
        pad = None if known is None else match_table(indices.value.numpy(), known)
        return AxisPad(*pad) if pad else None
    if mode not in ("fast", "clip", "wrap") or as_int(length - size) is None:
        return None

    def element(position: Any) -> Any:
        index = _formula(indices, position, length, lookup)
        if mode == "clip":
            index = tirx.max(tirx.min(index, size - 1), 0)
        return x(index % size if mode == "wrap" else index)

    x = te.placeholder([size], "float32")
    try:
        found = match_pad(te.create_prim_func([x, te.compute([length], element)]))
    except _NoFormulaError:
        return None
    return found.axes[0] if found else None
