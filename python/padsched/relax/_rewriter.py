"""The base of the Relax passes."""

from typing import Any

import tvm
from tvm import IRModule, relax
from tvm.relax.expr_functor import PyExprMutator

from padsched.relax._graph import relax_functions
from padsched.relax._memory import Memory


class Rewriter(PyExprMutator):  # type: ignore[misc]
    """The base of a pass. A subclass sets `has_changed` when it rewrites something."""

    memory: Memory
    """Of the function being rewritten."""

    def __init__(self, mod: IRModule) -> None:
        super().__init__(mod)
        self.mod = mod
        self.function_name = ""
        self.has_changed = False

    def visit_function_(self, function: relax.Function) -> Any:
        is_external = "Composite" in function.attrs or "Codegen" in function.attrs
        return function if is_external else self.visit_expr_post_order(function)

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
            self.memory = Memory(function, self.mod)
            function = self.visit_expr(function)
            if self.has_changed:
                self.builder_.update_func(global_var, relax.analysis.remove_all_unused(function))
                rewritten = True
        return _without_orphans(self.mod, self.builder_.get()) if rewritten else self.mod


class ValueRewriter(Rewriter):
    """The base of a pass that replaces the values of bindings, one by one."""

    def rewritten(self, var: relax.Var, value: Any) -> Any:
        """The new value of `var`, or None to keep `value`."""
        raise NotImplementedError

    def visit_var_binding_(self, binding: relax.VarBinding) -> None:
        """The variable keeps its type, so that nothing after it needs to be inferred again."""
        value = self.visit_expr(binding.value)
        replacement = self.rewritten(binding.var, value)
        if replacement is not None:
            value, self.has_changed = replacement, True
        if not value.same_as(binding.value):
            binding = relax.VarBinding(binding.var, self.builder_.normalize(value))
        self.builder_.emit_normalized(binding)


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
