"""Gives `relax.nn.pad` a gradient, for `relax.transform.Gradient`."""

from typing import Any

from tvm import relax, te

from padsched import ops
from padsched.relax._graph import shape_of
from padsched.relax._pads.pad import CROPS_FIRST, mode_and_widths, offer_rule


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


offer_rule("FPrimalGradient", _pad_gradient)
