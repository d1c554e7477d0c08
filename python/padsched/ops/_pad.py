"""`ops.pad`."""

from collections.abc import Sequence
from typing import Any

from tvm import te, tirx

from padsched.ops._arguments import parse_fill, parse_modes, parse_widths
from padsched.ops._axis import Axis, as_size, choose_index_type, typed


def pad(
    x: te.Tensor,
    pad_width: Any,
    mode: str | Sequence[str] = "constant",
    constant_value: Any = 0,
    name: str = "pad",
) -> te.Tensor:
    """Pad `x` as `numpy.pad` does, at any width and on axes of any size.

    `pad_width` is one width, one `(before, after)` pair, or a pair for each axis. A width may be
    an integer expression, such as a parameter of the function. A negative one crops first, and
    what remains is padded.

    `mode` is `constant` (or `zeros`), `replicate` (`edge`), `reflect`, `symmetric` or `circular`
    (`wrap`), or a sequence with one of these for each axis. `constant_value` is a number or a
    scalar expression.

    Raises `ValueError` for an unknown mode, a crop larger than its axis, and a pad of an empty
    axis that is not constant. For symbolic sizes that last one is a precondition, which
    `padsched.optimize` checks at run time.
    """
    if not isinstance(x, te.Tensor):
        raise TypeError(f"expected a te.Tensor, got {type(x).__name__}")
    rank = len(x.shape)
    arguments = zip(x.shape, parse_widths(pad_width, rank), parse_modes(mode, rank), strict=True)
    axes = [Axis(as_size(size), *widths, axis_mode) for size, widths, axis_mode in arguments]
    for position, axis in enumerate(axes):
        axis.check(position)
    fill = parse_fill(constant_value, str(x.dtype))
    index_type = choose_index_type(x.shape, axes)

    def element(*positions: Any) -> Any:
        pairs = list(zip(axes, positions, strict=True))
        value = x(*[typed(axis.source(position), index_type) for axis, position in pairs])
        guards = [a.is_inside(p) for a, p in pairs if a.mode == "constant" and a.is_padded]
        return tirx.if_then_else(tirx.all(*guards), value, fill) if guards else value

    return te.compute([typed(axis.padded_size, index_type) for axis in axes], element, name=name)
