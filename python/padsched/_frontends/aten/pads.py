"""Converts each way in which an ATen graph spells a pad."""

from functools import partial
from typing import Any

from padsched_graph.aten.nodes import Conversions, by_axis
from tvm import relax

from padsched._frontends.pads import emit_pad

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


def convert_pad(
    mode: Any, builder: relax.BlockBuilder, node: Any, x: Any, flat: Any, *rest: Any
) -> Any:
    mode = mode or rest[0]
    mode = _MODES[mode] if isinstance(mode, int) else mode
    fill = rest[-1] if mode == "constant" and rest[-1] is not None else 0
    widths = by_axis(list(flat), x.ty.ndim)
    return emit_pad(builder, x, widths, mode, fill, crops_first=mode == "circular")


CONVERSIONS: Conversions = {
    **{name: partial(convert_pad, mode) for name, mode in PAD_MODES.items()},
}
