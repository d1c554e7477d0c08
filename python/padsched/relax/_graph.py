"""Reads Relax functions."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import tvm
import tvm_ffi
from tvm import IRModule, relax, tirx


def op_name(expr: Any) -> str | None:
    """Such as "relax.take", if `expr` calls an operator."""
    is_op_call = isinstance(expr, relax.Call) and isinstance(expr.op, tvm.ir.Op)
    return str(expr.op.name) if is_op_call else None


def is_tensor(value: Any) -> bool:
    return isinstance(getattr(value, "ty", None), relax.TensorType)


def shape_of(expr: Any) -> list[Any] | None:
    """The sizes of a tensor, if they and its element type are known."""
    ty = expr.ty
    if isinstance(ty, relax.TensorType) and isinstance(ty.shape, relax.ShapeExpr) and ty.dtype:
        return list(ty.shape.values)
    return None


def static_shape_of(expr: Any) -> list[int] | None:
    shape = shape_of(expr)
    if shape is None or not all(isinstance(size, tirx.IntImm) for size in shape):
        return None
    return [int(size) for size in shape]


def as_int(expr: Any) -> int | None:
    """The value of a scalar expression, if it is the same for all sizes."""
    if not isinstance(expr, int | tirx.IntImm) and tvm.ir.is_prim_expr(expr):
        expr = tvm.sym.Analyzer().simplify(expr)
    return int(expr) if isinstance(expr, int | tirx.IntImm) else None


def is_reshape(function: tirx.PrimFunc) -> bool:
    """TVM's test fails a check of its own on some slices of a symbolic axis, which are none."""
    try:
        return bool(relax.analysis.has_reshape_pattern(function))
    except tvm.error.InternalError:
        return False


def structural_key(value: Any) -> Any:
    """Hashes and compares by structure, with each variable equal only to itself."""
    return tvm_ffi.StructuralKey(tvm_ffi.convert(value))  # type: ignore[call-arg]


def slice_starts(call: relax.Call) -> list[int] | None:
    """Where a `strided_slice` starts on each axis, if that is constant and it skips nothing."""
    shape = shape_of(call.args[0])
    if shape is None or not all(isinstance(arg, relax.Tuple) for arg in call.args[1:]):
        return None
    axes, begins, _, *strides = ([as_int(field) for field in arg.fields] for arg in call.args[1:])
    if any(stride != 1 for given in strides for stride in given):
        return None
    starts = [0] * len(shape)
    for axis, begin in zip(axes, begins, strict=True):
        if axis is None or begin is None:
            return None
        start = begin if begin >= 0 else as_int(shape[axis] + begin)
        if start is None:
            return None
        starts[axis] = max(start, 0)
    return starts


def relax_functions(mod: IRModule) -> Iterator[tuple[tvm.ir.GlobalVar, relax.Function]]:
    """Without those that are set aside for an external code generator."""
    for global_var, function in mod.functions_items():
        if isinstance(function, relax.Function) and not any(
            key in function.attrs for key in ("Codegen", "Composite")
        ):
            yield global_var, function


def calls_in(expr: Any) -> list[relax.Call]:
    nodes: list[Any] = []
    relax.analysis.post_order_visit(expr, nodes.append)
    return [node for node in nodes if isinstance(node, relax.Call)]


def users_in(block: relax.BindingBlock) -> dict[relax.Var, list[relax.Binding]]:
    """For each variable, the bindings of `block` that use it, each once."""
    users = defaultdict(list)
    for binding in block.bindings:
        for var in relax.analysis.free_vars(binding.value):
            users[var].append(binding)
    return users


def are_equal(first: list[Any], second: list[Any]) -> bool:
    """Of two lists of sizes."""
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(as_int(a - b) == 0 for a, b in pairs)
