"""Converts each way in which an ATen graph spells a pad."""

from typing import Any

from tvm import relax

from padsched._frontends.pads import emit_pad
from padsched.relax._pads.lowering import Widths

# In the order of `_pad_enum`'s numbers.
_MODES = ("reflect", "replicate", "circular", "constant")
# None stands for a mode that is an argument.
PAD_OPERATORS: dict[str, str | None] = {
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


def emit_torch_pad(builder: relax.BlockBuilder, name: str, x: Any, flat: Any, *rest: Any) -> Any:
    """The arguments after `name` are all those of that operator."""
    mode = PAD_OPERATORS[name] or rest[0]
    mode = _MODES[mode] if isinstance(mode, int) else mode
    fill = rest[-1] if mode == "constant" and rest[-1] is not None else 0
    widths = by_axis(list(flat), x.ty.ndim)
    return emit_pad(builder, x, widths, mode, fill, crops_first=mode == "circular")
