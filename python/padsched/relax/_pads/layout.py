"""Teaches `ConvertLayout` about `relax.nn.pad`, for which TVM registers no layout rule."""

from typing import Any

import tvm
from tvm import relax

from padsched.relax._pads.pad import offer_rule


def _plain_layout(rank: int) -> Any:
    layout = tvm.s_tir.slayout("".join(chr(ord("A") + axis) for axis in range(rank)))
    return tvm.ir.make_node("relax.transform.LayoutDecision", layout=layout, is_unknown_dim=False)


def _infer_layout(call: relax.Call, _desired: Any, layouts: Any) -> Any:
    """A pad works in the layout that its input has, unless that splits an axis into blocks."""
    x = call.args[0]
    decision = layouts.get(x) if isinstance(x, relax.Var) else None
    if decision is None or len(decision.layout.name) != x.ty.ndim:
        decision = _plain_layout(x.ty.ndim)
    widths = list(call.attrs.pad_width)
    order = [ord(letter) - ord("A") for letter in decision.layout.name]
    moved = [widths[2 * axis + side] for axis in order for side in (0, 1)]
    return tvm.ir.make_node(
        "relax.transform.InferLayoutOutput",
        input_layouts=[decision],
        output_layouts=[decision],
        new_attrs=relax.op.nn.pad(x, moved, call.attrs.pad_mode, call.attrs.pad_value).attrs,
        new_args={},
    )


offer_rule("FRelaxInferLayout", _infer_layout)
