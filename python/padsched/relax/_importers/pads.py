"""Emits a framework's pad in the form that the passes know best."""

from typing import Any

import tvm
from tvm import relax

from padsched.relax._graph import as_int
from padsched.relax._lowering import Widths, lower_pad, with_named_sizes
from padsched.relax._pads import CROPS_FIRST, AxisPad, crop


def _settled(width: Any) -> Any:
    known = as_int(width)
    return tvm.sym.Analyzer().simplify(width.astype("int64")) if known is None else known


def _fits_double(fill: Any) -> bool:
    return isinstance(fill, float) or (isinstance(fill, int) and float(fill) == fill)


def emit_pad(
    builder: relax.BlockBuilder, x: Any, widths: Widths, mode: str, fill: Any, crops_first: bool
) -> Any:
    """`relax.nn.pad`, or a `call_tir` if a width or the constant is more than that can hold."""
    x = with_named_sizes(builder, x if isinstance(x, relax.Var) else builder.emit(x))
    widths = [(_settled(before), _settled(after)) for before, after in widths]
    sides = [width for pair in widths for width in pair]
    if not all(isinstance(width, int) for width in sides) or not _fits_double(fill):
        return builder.emit(lower_pad(builder, x, widths, mode, fill, crops_first))
    if not any(sides):
        return x
    if crops_first and mode not in CROPS_FIRST:
        x = crop(builder, x, [AxisPad(mode, *pair) for pair in widths])
        sides = [max(width, 0) for width in sides]
    return builder.emit(relax.op.nn.pad(x, sides, mode, float(fill)))
