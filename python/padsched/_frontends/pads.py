"""Emits a framework's pad in the form that the passes know best."""

from typing import Any

import tvm
import tvm_ffi
from tvm import relax, tirx

from padsched.relax._graph import as_int
from padsched.relax._pads.lowering import Widths, lower_pad, with_named_sizes
from padsched.relax._pads.pad import CROPS_FIRST, AxisPad, crop


def _int_or_expr(width: Any) -> Any:
    known = as_int(width)
    return tvm.sym.Analyzer().simplify(width.astype("int64")) if known is None else known


def _up_to_whole_strides(size: Any, before: Any, after: Any) -> tuple[Any, Any]:
    """Respells a SAME pad so that its size reads `(n + 1) // 2 * 2 + 1`, with no remainder.

    With the remainder, TVM cannot tell that a branch beside the pad ends at the same size.
    """
    if isinstance(before, int) or isinstance(after, int):
        return before, after
    analyzer = tvm.sym.Analyzer()
    padded = analyzer.canonical_simplify(size + before + after)
    as_quotient = (tirx.FloorMod, lambda rest: rest.a - rest.a // rest.b * rest.b)
    whole = analyzer.canonical_simplify(tvm_ffi.structural_map(padded, as_quotient, order="post"))
    strides = whole.a if isinstance(whole, tirx.Add | tirx.Sub) and as_int(whole.b) else whole
    is_whole = isinstance(strides, tirx.Mul) and isinstance(strides.a, tirx.FloorDiv)
    return before, whole - (size + before) if is_whole else after


def _fits_double(fill: Any) -> bool:
    return isinstance(fill, float) or (isinstance(fill, int) and float(fill) == fill)


def emit_pad(
    builder: relax.BlockBuilder,
    x: Any,
    widths: Widths,
    mode: str = "constant",
    fill: Any = 0,
    crops_first: bool = False,
) -> Any:
    """Pads the last axes, with `relax.nn.pad` if that can hold the widths and the constant."""
    x = with_named_sizes(builder, x if isinstance(x, relax.Var) else builder.emit(x))
    axes = zip(x.ty.shape.values, [(0, 0)] * (x.ty.ndim - len(widths)) + widths, strict=True)
    widths = [_up_to_whole_strides(size, *map(_int_or_expr, pair)) for size, pair in axes]
    sides = [width for pair in widths for width in pair]
    if not all(isinstance(width, int) for width in sides) or not _fits_double(fill):
        return builder.emit(lower_pad(builder, x, widths, mode, fill, crops_first))
    if not any(sides):
        return x
    if crops_first and mode not in CROPS_FIRST:
        x = crop(builder, x, [AxisPad(mode, *pair) for pair in widths])
        sides = [max(width, 0) for width in sides]
    return builder.emit(relax.op.nn.pad(x, sides, mode, float(fill)))
