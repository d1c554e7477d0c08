"""Cancels pads against slices, merges them, and carries them through transposes and reshapes."""

from dataclasses import dataclass, replace
from typing import Any

import tvm
from tvm import IRModule, relax
from tvm.relax.expr_functor import mutator

from padsched._base.tvm_version import begin_block, end_block
from padsched.relax._graph import are_equal, as_int, op_name, shape_of, slice_starts, users_in
from padsched.relax._outcomes import Outcomes, bytes_of
from padsched.relax._pads.lowering import DESCRIPTION, STARTS
from padsched.relax._pads.pad import PAD, AxisPad, Pad, build_pad, naming_errors, read_pad
from padsched.relax._rewriter import ValueRewriter

_RESHAPES = ("relax.reshape", "relax.expand_dims", "relax.squeeze", "relax.flatten")


@dataclass(frozen=True, eq=False)
class _PaddedTensor:
    """A tensor that is `pad` of `source`. It was first bound to `origin`, as `original`."""

    source: Any
    pad: Pad
    origin: relax.Var
    original: Pad
    is_shared: bool
    """Whether something else uses it, or a tensor between it and `source`."""


def _axes_of(permute: relax.Call) -> list[int]:
    rank, axes = permute.args[0].ty.ndim, permute.attrs.axes
    return list(reversed(range(rank))) if axes is None else [int(axis) % rank for axis in axes]


def _merged(first: Pad, second: Pad) -> Pad | None:
    """Two pads as one, if they have one mode and work on different axes."""
    pairs = list(zip(first.axes, second.axes, strict=True))
    modes = {axis.mode for axis in first.axes + second.axes if axis.grows}
    if len(modes) != 1 or any(a.changes and b.changes for a, b in pairs):
        return None
    if modes == {"constant"} and first.fill.hex() != second.fill.hex():
        return None
    return Pad(tuple(a if a.changes else b for a, b in pairs), second.fill)


def _shift_of_padded_axes(pad: Pad, old: list[Any], new: list[Any]) -> int | None:
    """How far a reshape moves them, if it regroups only axes before them or only axes after."""
    padded = [number for number, axis in enumerate(pad.axes) if axis.changes]
    if not padded:
        return None
    shift = len(new) - len(old)
    if padded[0] + shift >= 0 and are_equal(old[padded[0] :], new[padded[0] + shift :]):
        return shift
    return 0 if are_equal(old[: padded[-1] + 1], new[: padded[-1] + 1]) else None


@mutator
class _Simplifier(ValueRewriter):
    def __init__(self, mod: IRModule, outcomes: Outcomes) -> None:
        super().__init__(mod)
        self._outcomes = outcomes
        self._padded: dict[Any, _PaddedTensor] = {}
        self._shared: set[Any] = set()
        # For a slice of a lowered pad: the pad, its function, its source, and where that starts.
        self._sized: dict[Any, tuple[Any, Any, Any, list[int]]] = {}

    def visit_dataflow_block_(self, block: relax.DataflowBlock) -> Any:
        self._shared |= {var for var, users in users_in(block).items() if len(users) > 1}
        begin_block(self.builder_, is_dataflow=True)
        for binding in block.bindings:
            self.visit_binding(binding)
        return end_block(self.builder_)

    def rewritten(self, var: relax.Var, value: Any) -> Any:
        rules = {
            PAD: self._pad,
            "relax.strided_slice": self._slice,
            "relax.permute_dims": self._permute,
            **dict.fromkeys(_RESHAPES, self._reshape),
        }
        rule = rules.get(op_name(value) or "")
        # Each rule reads an earlier tensor, or lets it stand for the result.
        if rule is None or shape_of(value) is None or self.memory.is_overwritten(var):
            return None
        with naming_errors(var, self.function_name):
            return rule(var, value)

    def _remember(self, var: relax.Var, padded: _PaddedTensor) -> None:
        if isinstance(var, relax.DataflowVar):
            self._padded[var] = replace(padded, is_shared=padded.is_shared or var in self._shared)

    def _cancelled(self, var: relax.Var, pad: Pad | str, reason: str) -> None:
        saved = bytes_of(var)
        self._outcomes.add(self.function_name, var.name, str(pad), "cancelled", reason, saved)

    def _pad(self, var: relax.Var, call: relax.Call) -> Any:
        x, pad = call.args[0], read_pad(call)
        if pad is None:
            return None
        if not any(axis.changes for axis in pad.axes):
            self._cancelled(var, pad, "its widths are zero")
            return x
        earlier = self._padded.get(x)
        merged = _merged(earlier.pad, pad) if earlier and not earlier.is_shared else None
        if earlier is None or merged is None:
            self._remember(var, _PaddedTensor(x, pad, var, pad, is_shared=False))
            return None
        self._cancelled(x, earlier.pad, f"it is merged into `{var.name}`")
        self._remember(var, _PaddedTensor(earlier.source, merged, var, merged, is_shared=False))
        return build_pad(self.builder_, earlier.source, merged)

    def _slice(self, var: relax.Var, call: relax.Call) -> Any:
        x = call.args[0]
        padded, starts = self._padded.get(x), slice_starts(call)
        if starts is None:
            return None
        if padded is None:
            return self._slice_of_sized_pad(var, call, starts)
        axes = []
        sizes = zip(x.ty.shape.values, call.ty.shape.values, strict=True)
        for axis, start, (size, kept) in zip(padded.pad.axes, starts, sizes, strict=True):
            removed = as_int(size - kept)
            if removed is None or not 0 <= start <= removed:
                return None
            axes.append(AxisPad(axis.mode, axis.before - start, axis.after - removed + start))
        pad = Pad(tuple(axes), padded.pad.fill)
        if pad.grows:
            self._remember(var, replace(padded, pad=pad))
            # A pad that others use is stored anyway, and a slice of it is then the cheaper copy.
            if padded.is_shared or any(axis.grows and axis.crops for axis in axes):
                return None
        elif not padded.is_shared:
            reason = f"the slice `{var.name}` removes it"
            self._cancelled(padded.origin, padded.original, reason)
        return build_pad(self.builder_, padded.source, pad)

    def _slice_of_sized_pad(self, var: relax.Var, call: relax.Call, starts: list[int]) -> Any:
        """Of a pad whose widths depend on sizes, which its importer has lowered."""
        x = call.args[0]
        inner = self.definition(x)
        if x in self._sized:
            origin, function, source, offsets = self._sized[x]
        elif op_name(inner) == "relax.call_tir" and isinstance(inner.args[0], tvm.ir.GlobalVar):
            origin, function, source = x, self.mod[inner.args[0]], inner.args[1][0]
            offsets = [int(start) for start in function.attrs.get(STARTS, ())]
        else:
            return None
        if not offsets or x in self._shared or self.memory.is_overwritten(source):
            return None
        offsets = [offset - start for offset, start in zip(offsets, starts, strict=True)]
        if any(offsets) or not are_equal(shape_of(call) or [], shape_of(source) or []):
            if isinstance(var, relax.DataflowVar):
                self._sized[var] = origin, function, source, offsets
            return None
        self._cancelled(origin, function.attrs[DESCRIPTION], f"the slice `{var.name}` removes it")
        return source

    def _reshape(self, var: relax.Var, call: relax.Call) -> Any:
        """The reshape goes first, where it is free, and the pad then meets its consumer."""
        x, old, new = call.args[0], shape_of(call.args[0]), shape_of(call)
        padded = self._padded.get(x)
        if old is None or new is None or padded is None or padded.is_shared:
            return None
        shift = _shift_of_padded_axes(padded.pad, old, new)
        if shift is None:
            return None
        source, axes, sizes = padded.source, [AxisPad()] * len(new), list(new)
        for number, axis in enumerate(padded.pad.axes):
            if axis.changes:
                axes[number + shift], sizes[number + shift] = axis, source.ty.shape.values[number]
        if not are_equal(old, new):
            source = self.builder_.emit(relax.op.reshape(source, relax.ShapeExpr(sizes)))
        pad = Pad(tuple(axes), padded.pad.fill)
        self._remember(var, replace(padded, source=source, pad=pad))
        return build_pad(self.builder_, source, pad)

    def _permute(self, var: relax.Var, call: relax.Call) -> Any:
        """Transposes around a pad meet, and leave one transpose or none."""
        padded = self._padded.get(call.args[0])
        inner = self.definition(padded.source) if padded and not padded.is_shared else None
        if padded is None or inner is None or op_name(inner) != "relax.permute_dims":
            return None
        outer_axes, x = _axes_of(call), inner.args[0]
        axes = [_axes_of(inner)[axis] for axis in outer_axes]
        if axes != sorted(axes):
            x = self.builder_.emit(relax.op.permute_dims(x, axes))
        pad = Pad(tuple(padded.pad.axes[axis] for axis in outer_axes), padded.pad.fill)
        self._remember(var, replace(padded, source=x, pad=pad))
        return build_pad(self.builder_, x, pad)


def simplify_pads(mod: IRModule, outcomes: Outcomes) -> IRModule:
    return _Simplifier(mod, outcomes).run()
