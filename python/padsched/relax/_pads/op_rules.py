"""The rules that TVM lacks for `relax.nn.pad`: a gradient, and a layout for `ConvertLayout`."""

from typing import Any

import tvm
from tvm import relax, te

from padsched import ops
from padsched.relax._graph import shape_of
from padsched.relax._pads.pad import CROPS_FIRST, PAD, mode_and_widths


def _backward(dy: te.Tensor, widths: list[tuple[int, int]], mode: str) -> te.Tensor:
    if mode in CROPS_FIRST or not any(before * after < 0 for before, after in widths):
        return ops.pad_grad(dy, widths, mode)
    # The crop came last, so the pad may have copied elements that were then cropped.
    uncropped = ops.pad(dy, [(max(-a, 0), max(-b, 0)) for a, b in widths], name="uncrop")
    return ops.pad_grad(uncropped, [(max(a, 0), max(b, 0)) for a, b in widths], mode)


def _pad_gradient(
    result: relax.Var, call: relax.Call, dy: relax.Var, builder: relax.BlockBuilder
) -> list[Any]:
    try:
        mode, widths = mode_and_widths(call)
        if shape_of(dy) is None:
            raise ValueError("its shape or element type is unknown. Add a `match_cast` before it")
        name = f"{mode}_pad_grad"
        return [builder.call_te(lambda d: _backward(d, widths, mode), dy, primfunc_name_hint=name)]
    except ValueError as error:
        raise ValueError(f"cannot differentiate pad `{result.name}`: {error}") from error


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


# At the lowest level, so that a user's own prevails.
for _key, _rule in {"FPrimalGradient": _pad_gradient, "FRelaxInferLayout": _infer_layout}.items():
    if tvm.ir.Op.get(PAD).get_attr(_key) is None:
        tvm.ir.register_op_attr(PAD, _key, _rule, level=1)
