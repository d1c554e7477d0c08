"""Lowers `relax.nn.pad` through `ops.pad`."""

from typing import Any

import tvm
import tvm_ffi
from tvm import IRModule, relax, te
from tvm.relax.expr_functor import mutator

from padsched import ops
from padsched.relax._graph import op_name, shape_of, structural_key
from padsched.relax._pads import CROPS_FIRST, PAD, AxisPad, Pad, mode_and_widths, naming_errors
from padsched.relax._rewriter import Rewriter

DESCRIPTION = "padsched.pad"
# TVM's `kOpaque`. FuseOps would put the pad in a kernel whether or not it can be folded there.
_NOT_FOR_FUSE_OPS = 8


def _pad_then_crop(x: te.Tensor, widths: list[tuple[int, int]], mode: str, fill: Any) -> te.Tensor:
    padded = ops.pad(x, [(max(a, 0), max(b, 0)) for a, b in widths], mode, fill)
    shape = [size + a + b for size, (a, b) in zip(x.shape, widths, strict=True)]
    for axis, size in enumerate(shape):
        if isinstance(size, tvm.tirx.IntImm) and int(size) < 0:
            raise ValueError(f"axis {axis} has size {x.shape[axis]}, too small for {widths[axis]}")

    def element(*positions: Any) -> Any:
        shifted = {
            axis.var: position + max(-before, 0)
            for axis, position, (before, _) in zip(padded.op.axis, positions, widths, strict=True)
        }
        shift = (tvm.ir.Var, lambda var: shifted.get(var, var))
        return tvm_ffi.structural_map(padded.op.body[0], shift, order="post")

    return te.compute(shape, element, name="pad")


def _with_named_sizes(builder: relax.BlockBuilder, x: Any) -> Any:
    if shape_of(x) is not None:
        return x
    if x.ty.ndim < 0 or not x.ty.dtype:
        raise ValueError("the rank or element type of its input is unknown. Add a `match_cast`")
    sizes = [tvm.tirx.Var(f"size{axis}", "int64") for axis in range(x.ty.ndim)]
    return builder.match_cast(x, relax.TensorType(sizes, x.ty.dtype, x.ty.vdevice))


def _legalize(builder: relax.BlockBuilder, call: relax.Call, x: Any) -> Any:
    mode, widths = mode_and_widths(call)
    pad = Pad(tuple(AxisPad(mode, *pair) for pair in widths))
    crops_last = mode not in CROPS_FIRST and any(axis.crops for axis in pad.axes)
    compute = _pad_then_crop if crops_last else ops.pad
    fill = call.attrs.pad_value if mode == "constant" else 0
    attributes = {"op_pattern": _NOT_FOR_FUSE_OPS, DESCRIPTION: str(pad)} if pad.grows else {}
    return builder.call_te(
        lambda data: compute(data, widths, mode, fill),
        x,
        primfunc_name_hint=f"{mode}_pad",
        primfunc_attrs=attributes,
    )


@mutator
class _Legalizer(Rewriter):
    def __init__(self, mod: IRModule) -> None:
        super().__init__(mod)
        self._calls: dict[Any, relax.Call] = {}

    def visit_var_binding_(self, binding: relax.VarBinding) -> None:
        self.rebind(binding, lambda value: self._rewritten(binding.var, value))

    def _rewritten(self, var: relax.Var, value: Any) -> Any:
        if op_name(value) != PAD:
            return None
        with naming_errors(var, self.function_name):
            x = _with_named_sizes(self.builder_, value.args[0])
            # Most layers of a deep model repeat an earlier one.
            fill = float(value.attrs.pad_value).hex()
            known = str(mode_and_widths(value)), fill, structural_key(x.ty)
            if known not in self._calls:
                self._calls[known] = _legalize(self.builder_, value, x)
        call = self._calls[known]
        callee, args = call.args
        return relax.call_tir(callee, [x, *args.fields[1:]], call.ty_args[0])


def legalize_pads(mod: IRModule) -> IRModule:
    return _Legalizer(mod).run()
