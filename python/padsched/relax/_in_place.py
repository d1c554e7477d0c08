"""Keeps TVM's `FuseOps` from moving a call across one that overwrites a tensor.

`FuseOps` orders its kernels by the values that they pass on, and knows nothing of writes. But it
never fuses an output of a dataflow block into its consumer. So each value that lives across a write
becomes an output, which leaves every kernel on its own side of the write.
"""

from typing import Any

import tvm
from tvm import IRModule, relax
from tvm.relax.expr_functor import mutator

from padsched._base.tvm_version import OP_PATTERN, OPAQUE_PATTERN, begin_block, end_block
from padsched.relax._graph import op_name, users_in
from padsched.relax._rewriter import Rewriter


@mutator
class _Fencer(Rewriter):
    def _is_never_fused(self, value: Any) -> bool:
        """Such as a pad, which stays a dataflow variable so that `FusePads` can place it."""
        callee = value.args[0] if op_name(value) == "relax.call_tir" else None
        if not isinstance(callee, tvm.ir.GlobalVar):
            return False
        return bool(self.mod[callee].attrs.get(OP_PATTERN) == OPAQUE_PATTERN)

    def visit_dataflow_block_(self, block: relax.DataflowBlock) -> Any:
        place = {binding.var: position for position, binding in enumerate(block.bindings)}
        writes = [place[var] for var in self.memory.writers if var in place]
        users = users_in(block)
        begin_block(self.builder_, is_dataflow=True)
        for position, binding in enumerate(block.bindings):
            var = binding.var
            last_use = max((place[user.var] for user in users[var]), default=position)
            is_across = any(position <= write <= last_use for write in writes)
            is_fusible = type(binding) is relax.VarBinding and isinstance(var, relax.DataflowVar)
            if is_across and is_fusible and not self._is_never_fused(binding.value):
                output = relax.Var(var.name, var.ty)
                value = self.builder_.normalize(self.visit_expr(binding.value))
                self.builder_.emit_normalized(relax.VarBinding(output, value))
                self.set_var_remap(var, output)
                self.has_changed = True
            else:
                self.visit_binding(binding)
        return end_block(self.builder_)


def fence_writes(mod: IRModule) -> IRModule:
    return _Fencer(mod).run()
