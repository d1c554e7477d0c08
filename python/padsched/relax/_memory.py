"""Which tensors of a function may share memory, and which calls overwrite it.

A pass that moves a read, or lets one tensor stand for another, asks here first.
"""

from typing import Any

import tvm
from tvm import IRModule, relax

from padsched.relax._graph import calls_in, is_reshape, op_name, relax_functions

_IN_PLACE = ("relax.call_tir_inplace", "relax.call_inplace_packed")
# Stands for all memory that comes from outside, as a caller may pass one tensor twice.
_OUTSIDE = "outside"
# The importer's test of sizes, which is given no tensor.
SIZE_CHECKER = "padsched_check_sizes"


class Memory:
    def __init__(self, function: relax.Function, mod: IRModule) -> None:
        self._mod = mod
        self._bindings = [b for block in function.body.blocks for b in block.bindings]
        self._positions = {b.var: position for position, b in enumerate(self._bindings)}
        self._owners: dict[relax.Var, set[Any]] = {}
        is_lent = self._has_writing_caller(function)
        writers = [i for i, b in enumerate(self._bindings) if self._may_write(b.value, set())]
        for binding in self._bindings if writers or is_lent else []:
            shared = [] if self._is_fresh(binding.value) else [binding.value]
            self._owners[binding.var] = {binding.var} | self._owners_of(shared)
        self.writers = [self._bindings[i].var for i in writers]
        """The variables of the calls that may overwrite something, in order."""
        self._writes = {i: self._written_by(self._bindings[i].value) for i in writers}
        if is_lent:
            self._writes[len(self._bindings)] = {_OUTSIDE, *self._positions}

    def _has_writing_caller(self, function: relax.Function) -> bool:
        """Then its arguments and results may be overwritten once it returns."""
        functions = [f for _, f in relax_functions(self._mod)]
        used = (var for f in functions for var in relax.analysis.all_global_vars(f))
        is_called = any(self._mod[var].same_as(function) for var in used)
        return is_called and any(self._may_write(f, set()) for f in functions)

    def _may_write(self, expr: Any, seen: set[Any]) -> bool:
        """Whether it holds an in-place call, or a call of a packed function, which may be one."""
        for call in calls_in(expr):
            callee = self._mod[call.op] if isinstance(call.op, tvm.ir.GlobalVar) else None
            if not isinstance(callee, relax.Function):
                is_check = getattr(call.op, "global_symbol", None) == SIZE_CHECKER
                if op_name(call) in (None, *_IN_PLACE) and not is_check:
                    return True
            elif call.op not in seen and self._may_write(callee, seen | {call.op}):
                return True
        return False

    def _written_by(self, value: Any) -> set[Any]:
        name = op_name(value)
        if name == "relax.call_inplace_packed":
            operands = value.args[1:]
        elif name == "relax.call_tir_inplace" and isinstance(value.args[1], relax.Tuple):
            operands = value.args[1].fields
        else:
            # The variables that a branch or a closure binds count as from outside.
            return self._owners_of([value]) | {_OUTSIDE}
        indices = map(int, value.attrs.inplace_indices)
        return self._owners_of([operands[index] for index in indices if index >= 0])

    def _is_fresh(self, value: Any) -> bool:
        """Most other calls may come to return a view of an operand, or the operand itself."""
        if op_name(value) != "relax.call_tir" or not isinstance(value.args[0], tvm.ir.GlobalVar):
            return False
        return not is_reshape(self._mod[value.args[0]])

    def _owners_of(self, exprs: list[Any]) -> set[Any]:
        tensors = (var for expr in exprs for var in relax.analysis.free_vars(expr))
        return {owner for var in tensors for owner in self._owners.get(var, {_OUTSIDE})}

    def is_overwritten(self, tensor: Any, after: Any = None, before: Any = None) -> bool:
        """Whether a call may write to `tensor` between the bindings of two variables.

        A variable that is left out, or is bound elsewhere, stands for that end of the function.
        """
        first, last = (
            self._positions.get(after, -1),
            self._positions.get(before, len(self._bindings) + 1),
        )
        writes = [owners for position, owners in self._writes.items() if first < position < last]
        return bool(writes) and not self._owners_of([tensor]).isdisjoint(set().union(*writes))
