"""Reads and rewrites Relax functions."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import tvm
import tvm_ffi
from tvm import IRModule, relax, tirx
from tvm.relax.expr_functor import PyExprMutator


def op_name(expr: Any) -> str | None:
    """Such as "relax.take", if `expr` calls an operator."""
    is_op_call = isinstance(expr, relax.Call) and isinstance(expr.op, tvm.ir.Op)
    return str(expr.op.name) if is_op_call else None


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


def calls_in(function: relax.Function) -> list[relax.Call]:
    nodes: list[Any] = []
    relax.analysis.post_order_visit(function, nodes.append)
    return [node for node in nodes if isinstance(node, relax.Call)]


def users_in(block: relax.BindingBlock) -> dict[relax.Var, list[relax.Binding]]:
    """For each variable, the bindings of `block` that use it, each once."""
    users = defaultdict(list)
    for binding in block.bindings:
        for var in relax.analysis.free_vars(binding.value):
            users[var].append(binding)
    return users


class Rewriter(PyExprMutator):  # type: ignore[misc]
    """The base of a pass. A subclass sets `has_changed` when it rewrites something."""

    def __init__(self, mod: IRModule) -> None:
        super().__init__(mod)
        self.mod = mod
        self.function_name = ""
        self.has_changed = False

    def visit_function_(self, function: relax.Function) -> Any:
        is_external = "Composite" in function.attrs or "Codegen" in function.attrs
        return function if is_external else self.visit_expr_post_order(function)

    def rebind(self, binding: relax.VarBinding, rewrite: Callable[[Any], Any]) -> None:
        """Bind the same variable to `rewrite(value)`, or to its value if that gives None.

        The variable keeps its type, so that nothing after it needs to be inferred again.
        """
        value = self.visit_expr(binding.value)
        replacement = rewrite(value)
        if replacement is not None:
            value, self.has_changed = replacement, True
        if not value.same_as(binding.value):
            binding = relax.VarBinding(binding.var, self.builder_.normalize(value))
        self.builder_.emit_normalized(binding)

    def definition(self, expr: Any) -> Any:
        """The value of a dataflow variable. Any other's tensor may have been written to since."""
        while isinstance(expr, relax.DataflowVar):
            value = self.lookup_binding(expr)
            if value is None:
                break
            expr = value
        return expr

    def run(self) -> IRModule:
        """The new module, without what the rewrites left unused. If none applied, the old one."""
        rewritten = False
        for global_var, function in relax_functions(self.mod):
            self.function_name, self.has_changed = global_var.name_hint, False
            function = self.visit_expr(function)
            if self.has_changed:
                self.builder_.update_func(global_var, relax.analysis.remove_all_unused(function))
                rewritten = True
        return _without_orphans(self.mod, self.builder_.get()) if rewritten else self.mod


def _callees(mod: IRModule) -> set[tvm.ir.GlobalVar]:
    functions = [f for _, f in mod.functions_items() if isinstance(f, relax.Function)]
    return {callee for f in functions for callee in relax.analysis.all_global_vars(f)}


def _without_orphans(old: IRModule, new: IRModule) -> IRModule:
    """Drops the private functions that have lost their last caller, or never got one."""
    kept = _callees(new) | (set(old.get_global_vars()) - _callees(old))
    functions = {
        global_var: function
        for global_var, function in new.functions_items()
        if global_var in kept or "global_symbol" in function.attrs
    }
    return IRModule(functions, attrs=old.attrs, global_infos=old.global_infos)
