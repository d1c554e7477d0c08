"""Converts each way in which an ATen graph spells a pad."""

from functools import partial
from typing import Any

from tvm import relax

from padsched._frontends.aten.edges import match_cat
from padsched._frontends.aten.nodes import Conversions, example_of
from padsched._frontends.pads import emit_pad
from padsched.relax._graph import static_shape_of
from padsched.relax._pads.lowering import Widths

# In the order of `_pad_enum`'s numbers.
_MODES = ("reflect", "replicate", "circular", "constant")
# By operator. None stands for a mode that is an argument.
PAD_MODES: dict[str, str | None] = {
    "pad.default": None,
    "_pad_enum.default": None,
    "_pad_circular.default": "circular",
    "constant_pad_nd.default": "constant",
    **{f"reflection_pad{rank}d.default": "reflect" for rank in (1, 2, 3)},
    **{f"replication_pad{rank}d.default": "replicate" for rank in (1, 2, 3)},
}


def by_axis(flat: list[Any], rank: int) -> Widths:
    """torch lists widths from the last axis back."""
    pairs = list(zip(flat[::2], flat[1::2], strict=True))
    return [(0, 0)] * (rank - len(pairs)) + pairs[::-1]


def convert_pad(
    mode: Any, builder: relax.BlockBuilder, node: Any, x: Any, flat: Any, *rest: Any
) -> Any:
    mode = mode or rest[0]
    mode = _MODES[mode] if isinstance(mode, int) else mode
    fill = rest[-1] if mode == "constant" and rest[-1] is not None else 0
    widths = by_axis(list(flat), x.ty.ndim)
    return emit_pad(builder, x, widths, mode, fill, crops_first=mode == "circular")


def _cat(builder: relax.BlockBuilder, node: Any, parts: Any, axis: int) -> Any:
    """`FindPads` sees to static sizes. For dynamic ones only torch knows how short an axis gets."""
    found = None if example_of(node) is None else match_cat(node.args[0], axis)
    if found is None or static_shape_of(x := parts[found.place]) is not None:
        return None
    widths = [(0, 0)] * x.ty.ndim
    widths[axis] = found.pad.before, found.pad.after
    return emit_pad(builder, x, widths, found.pad.mode)


CONVERSIONS: Conversions = {
    "cat.default": _cat,
    **{name: partial(convert_pad, mode) for name, mode in PAD_MODES.items()},
}
