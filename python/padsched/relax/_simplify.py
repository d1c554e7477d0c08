"""Cancels pads against slices, merges them, and carries them through transposes."""

from dataclasses import dataclass, replace
from typing import Any

from tvm import IRModule, relax
from tvm.relax.expr_functor import mutator

from padsched.relax._graph import as_int, op_name, shape_of, slice_starts, users_in
from padsched.relax._outcomes import Outcomes, bytes_of
from padsched.relax._pads import PAD, AxisPad, Pad, build_pad, naming_errors, read_pad
from padsched.relax._rewriter import Rewriter


@dataclass(frozen=True, eq=False)
class _View:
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
    if len(modes) != 1 or any((a.grows or a.crops) and (b.grows or b.crops) for a, b in pairs):
        return None
    if modes == {"constant"} and first.fill.hex() != second.fill.hex():
        return None
    return Pad(tuple(a if a.grows or a.crops else b for a, b in pairs), second.fill)


@mutator
class _Simplifier(Rewriter):
    def __init__(self, mod: IRModule, outcomes: Outcomes) -> None:
        super().__init__(mod)
        self._outcomes = outcomes
        self._views: dict[Any, _View] = {}
        self._shared: set[Any] = set()

    def visit_dataflow_block_(self, block: relax.DataflowBlock) -> Any:
        self._shared |= {var for var, users in users_in(block).items() if len(users) > 1}
        self.builder_._begin_dataflow_block()
        for binding in block.bindings:
            self.visit_binding(binding)
        return self.builder_._end_block()

    def visit_var_binding_(self, binding: relax.VarBinding) -> None:
        self.rebind(binding, lambda value: self._rewritten(binding.var, value))

    def _rewritten(self, var: relax.Var, value: Any) -> Any:
        rules = {
            PAD: self._pad,
            "relax.strided_slice": self._slice,
            "relax.permute_dims": self._permute,
        }
        rule = rules.get(op_name(value) or "")
        # Each rule reads an earlier tensor, or lets it stand for the result.
        if rule is None or shape_of(value) is None or self.memory.is_overwritten(var):
            return None
        with naming_errors(var, self.function_name):
            return rule(var, value)

    def _remember(self, var: relax.Var, view: _View) -> None:
        if isinstance(var, relax.DataflowVar):
            self._views[var] = replace(view, is_shared=view.is_shared or var in self._shared)

    def _cancelled(self, var: relax.Var, pad: Pad, reason: str, saved: Any) -> None:
        self._outcomes.add(self.function_name, var.name, str(pad), "cancelled", reason, saved)

    def _pad(self, var: relax.Var, call: relax.Call) -> Any:
        x, pad = call.args[0], read_pad(call)
        if pad is None:
            return None
        if not any(axis.grows or axis.crops for axis in pad.axes):
            self._cancelled(var, pad, "its widths are zero", bytes_of(var))
            return x
        earlier = self._views.get(x)
        merged = _merged(earlier.pad, pad) if earlier and not earlier.is_shared else None
        if earlier is None or merged is None:
            self._remember(var, _View(x, pad, var, pad, is_shared=False))
            return None
        self._cancelled(x, earlier.pad, f"it is merged into `{var.name}`", bytes_of(x))
        self._remember(var, _View(earlier.source, merged, var, merged, is_shared=False))
        return build_pad(self.builder_, earlier.source, merged)

    def _slice(self, var: relax.Var, call: relax.Call) -> Any:
        x = call.args[0]
        view, starts = self._views.get(x), slice_starts(call)
        if view is None or starts is None:
            return None
        axes = []
        sizes = zip(x.ty.shape.values, call.ty.shape.values, strict=True)
        for axis, start, (size, kept) in zip(view.pad.axes, starts, sizes, strict=True):
            removed = as_int(size - kept)
            if removed is None or not 0 <= start <= removed:
                return None
            axes.append(AxisPad(axis.mode, axis.before - start, axis.after - removed + start))
        pad = Pad(tuple(axes), view.pad.fill)
        if pad.grows:
            self._remember(var, replace(view, pad=pad))
            # A pad that others use is stored anyway, and a slice of it is then the cheaper copy.
            if view.is_shared or any(axis.grows and axis.crops for axis in axes):
                return None
        elif not view.is_shared:
            reason = f"the slice `{var.name}` removes it"
            self._cancelled(view.origin, view.original, reason, bytes_of(view.origin))
        return build_pad(self.builder_, view.source, pad)

    def _permute(self, var: relax.Var, call: relax.Call) -> Any:
        """Transposes around a pad meet, and leave one transpose or none."""
        view = self._views.get(call.args[0])
        inner = self.definition(view.source) if view and not view.is_shared else None
        if view is None or inner is None or op_name(inner) != "relax.permute_dims":
            return None
        outer_axes, x = _axes_of(call), inner.args[0]
        axes = [_axes_of(inner)[axis] for axis in outer_axes]
        if axes != sorted(axes):
            x = self.builder_.emit(relax.op.permute_dims(x, axes))
        pad = Pad(tuple(view.pad.axes[axis] for axis in outer_axes), view.pad.fill)
        self._remember(var, replace(view, source=x, pad=pad))
        return build_pad(self.builder_, x, pad)


def simplify_pads(mod: IRModule, outcomes: Outcomes) -> IRModule:
    return _Simplifier(mod, outcomes).run()
