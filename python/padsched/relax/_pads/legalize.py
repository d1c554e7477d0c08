"""Lowers `relax.nn.pad` through `ops.pad`."""

from typing import Any

from tvm import IRModule, relax
from tvm.relax.expr_functor import mutator

from padsched.relax._graph import op_name, structural_key
from padsched.relax._pads.lowering import lower_pad, with_named_sizes
from padsched.relax._pads.pad import CROPS_FIRST, PAD, mode_and_widths, naming_errors
from padsched.relax._rewriter import ValueRewriter


@mutator
class _Legalizer(ValueRewriter):
    def __init__(self, mod: IRModule) -> None:
        super().__init__(mod)
        self._calls: dict[Any, relax.Call] = {}

    def rewritten(self, var: relax.Var, value: Any) -> Any:
        if op_name(value) != PAD:
            return None
        with naming_errors(var, self.function_name):
            x = with_named_sizes(self.builder_, value.args[0])
            # Most layers of a deep model repeat an earlier one.
            (mode, widths), fill = mode_and_widths(value), float(value.attrs.pad_value)
            known = mode, str(widths), fill.hex(), structural_key(x.ty)
            if known not in self._calls:
                crops_first = mode in CROPS_FIRST
                self._calls[known] = lower_pad(self.builder_, x, widths, mode, fill, crops_first)
        call = self._calls[known]
        callee, args = call.args
        return relax.call_tir(callee, [x, *args.fields[1:]], call.ty_args[0])


def legalize_pads(mod: IRModule) -> IRModule:
    return _Legalizer(mod).run()
