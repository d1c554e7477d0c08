"""Turns every form in which an importer leaves a pad into `relax.nn.pad`."""

from typing import Any

import tvm
import tvm_ffi
from tvm import IRModule, relax, tirx
from tvm.relax.expr_functor import mutator

from padsched._base import ffi_api
from padsched._base.lookup import prim_funcs, refuse_stray_reads
from padsched.relax._graph import as_int, op_name, shape_of
from padsched.relax._kernels import is_schedulable
from padsched.relax._pads.joins import lower_boundary, match_join
from padsched.relax._pads.pad import AxisPad, Pad, build_pad, crop, match_pad
from padsched.relax._pads.scatters import ScatterChains
from padsched.relax._pads.takes import match_take
from padsched.relax._rewriter import ValueRewriter

_WRAP = "CircularPadInput"
# The TOPI pads that stand for ONNX's `reflect` and `wrap`, and for torch's `circular`. All three
# crop before they pad, which TOPI fails to do.
_MEANT_TO_CROP_FIRST = ("MirrorPadInput", _WRAP)


def _axis_of_lost_widths(sizes: list[Any], pad: Pad) -> int | None:
    """TVM reduces a wrap's offset by a fixed size: on 5 elements, (3, -2) is also (-2, 3)."""
    pairs = enumerate(zip(sizes, pad.axes, strict=True))
    return next(
        (n for n, (size, axis) in pairs if as_int(size) and axis.grows and axis.crops), None
    )


@mutator
class _Finder(ValueRewriter):
    def __init__(self, mod: IRModule, lowers_others: bool) -> None:
        super().__init__(mod)
        self._lowers_others = lowers_others
        self._scatters = ScatterChains()
        self._functions: dict[str, Pad | None] = {}
        for name, function in prim_funcs(mod):
            if is_schedulable(function):
                refuse_stray_reads(name, function)
                self._functions[name] = match_pad(function)
        # Takes that are pads, and those that only crop, each with the tensor that it starts from.
        self._takes: dict[Any, tuple[Any, Pad]] = {}

    def rewritten(self, var: relax.Var, value: Any) -> Any:
        if op_name(value) == "relax.call_tir":
            return self._from_function(value)
        # These forms are followed back to a tensor, which must still hold what it held.
        if self.memory.is_overwritten(var):
            return None
        if op_name(value) == "relax.take":
            return self._from_take(var, value)
        if not self.builder_.current_block_is_dataflow():
            return None
        if op_name(value) == "relax.concat":
            return self._from_join(value)
        found = self._scatters.follow(var, value)
        if found is None:
            return None
        cropped = crop(self.builder_, found.source, found.crops)
        return build_pad(self.builder_, cropped, Pad(found.axes))

    def _from_join(self, call: relax.Call) -> Any:
        found = match_join(call, self.definition)
        if found is None or self.memory.is_overwritten(found.source):
            return None
        widths = [as_int(width) for width in found.pad[1:]] if found.pad else [None]
        if found.pad is None or widths[0] is None or widths[1] is None:
            shape = list(call.ty.shape.values)
            return lower_boundary(self.builder_, found, shape) if self._lowers_others else None
        axes, fill = [AxisPad()] * call.ty.ndim, float(0 if found.fill is None else found.fill)
        axes[found.axis] = AxisPad(found.pad.mode, widths[0], widths[1])
        return build_pad(self.builder_, found.source, Pad(tuple(axes), fill))

    def _from_function(self, call: relax.Call) -> Any:
        callee, arguments = call.args[:2]
        is_global = isinstance(callee, tvm.ir.GlobalVar) and isinstance(arguments, relax.Tuple)
        pad = self._functions.get(callee.name_hint) if is_global else None
        if pad is None or not pad.grows or not arguments.fields:
            return None
        x = arguments.fields[0]
        sizes, padded = shape_of(x), shape_of(call)
        if sizes is None or padded is None or not len(sizes) == len(padded) == len(pad.axes):
            return None
        growths = [as_int(after - before) for before, after in zip(sizes, padded, strict=True)]
        if growths != [axis.before + axis.after for axis in pad.axes]:
            return None
        block = ffi_api.blocks(self.mod[callee])[1].name_hint
        if block == _WRAP and (axis := _axis_of_lost_widths(sizes, pad)) is not None:
            if self._is_from_onnx(callee):
                raise ValueError(
                    f"`{callee.name_hint}` is an ONNX wrap that crops one side of axis {axis}, and"
                    " TVM's importer has lost which side. Import the model with"
                    " `padsched.relax.from_onnx`"
                )
        elif block in _MEANT_TO_CROP_FIRST:
            return self._cropped_first(x, pad)
        return build_pad(self.builder_, x, pad)

    def _is_from_onnx(self, callee: tvm.ir.GlobalVar) -> bool:
        """By the marks that TVM's importer leaves. Any other caller gets what it wrote."""
        is_imported = "num_input" in self.mod[self.function_name].attrs
        return is_imported and bool(callee.name_hint.startswith("circular_pad"))

    def _cropped_first(self, x: Any, pad: Pad) -> Any:
        uncropped = Pad(tuple(axis.uncropped() for axis in pad.axes), pad.fill)
        return build_pad(self.builder_, crop(self.builder_, x, pad.axes), uncropped)

    def _value(self, expr: Any) -> Any:
        """Its definition, but the formula of a size that an importer has put in a tensor."""
        call = self.definition(expr)
        if op_name(call) != "relax.call_tir" or shape_of(call) != []:
            return call
        callee, arguments = call.args[:2]
        if not isinstance(callee, tvm.ir.GlobalVar) or not isinstance(arguments, relax.Tuple):
            return call
        function, sizes = self.mod[callee], list(arguments.fields)
        if not all(map(tvm.ir.is_prim_expr, sizes)) or len(blocks := ffi_api.blocks(function)) > 2:
            return call
        if not blocks or blocks[-1].reads or not isinstance(blocks[-1].body, tirx.BufferStore):
            return call
        given = dict(zip(function.params, sizes, strict=False))
        named = (tvm.ir.Var, lambda var: given.get(var, var))
        return tvm_ffi.structural_map(blocks[-1].body.value, named, order="post")

    def _from_take(self, var: relax.Var, call: relax.Call) -> Any:
        """torch takes along every axis that it is given widths for, even if they are zero."""
        found = match_take(call, self._value)
        if found is None:
            return None
        x, number = call.args[0], int(call.attrs.axis)
        axes = [AxisPad()] * x.ty.ndim
        if isinstance(x, relax.DataflowVar) and x in self._takes:
            source, earlier = self._takes[x]
            if not earlier.axes[number].changes:
                x, axes = source, list(earlier.axes)
        axes[number] = found
        pad = Pad(tuple(axes))
        self._takes[var] = x, pad
        return build_pad(self.builder_, x, pad) if pad.grows else None


def find_pads(mod: IRModule, lowers_others: bool = False) -> IRModule:
    """`lowers_others` makes a function of a boundary that `relax.nn.pad` cannot hold."""
    return _Finder(mod, lowers_others).run()
