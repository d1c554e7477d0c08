"""Restates the layers around a padded convolution that TVM's own lowering would make slow."""

from typing import Any

from tvm import IRModule, relax
from tvm.relax.expr_functor import mutator

from padsched.relax._layers.group_norm import without_reshapes
from padsched.relax._layers.transposed import as_phases
from padsched.relax._layers.views import as_view
from padsched.relax._rewriter import ValueRewriter
from padsched.relax._weights import with_weights_in_order


@mutator
class _Restater(ValueRewriter):
    def rewritten(self, var: relax.Var, value: Any) -> Any:
        if isinstance(var, relax.DataflowVar) and (view := as_view(value)) is not None:
            return None if self.memory.is_overwritten(var) else view
        rewrites = (as_phases, without_reshapes, with_weights_in_order)
        restated = (rewrite(self.builder_, value) for rewrite in rewrites)
        return next((call for call in restated if call is not None), None)


def restate_layers(mod: IRModule) -> IRModule:
    return _Restater(mod).run()
