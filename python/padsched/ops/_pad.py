"""`ops.pad`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import tvm
import tvm_ffi
from tvm import te, tirx

from padsched.ops._arguments import parse_fill, parse_fills, parse_widths
from padsched.ops._axis import Axis, as_size, choose_index_type, typed, weighted
from padsched.ops._modes import is_odd, parse_modes
from padsched.ops._preimage import all_of


def _is_float(expr: Any, value: float) -> bool:
    return isinstance(expr, tirx.FloatImm) and expr.value.hex() == value.hex()


def _fills(x: te.Tensor, value: Any, values: Any) -> list[tuple[Any, Any]]:
    rank, dtype = len(x.shape), str(x.dtype)
    if values is None:
        fill = parse_fill(value, dtype)
        return [(fill, fill)] * rank
    if not isinstance(value, int) or value != 0:
        raise TypeError("give constant_value or constant_values, not both")
    pairs = parse_fills(values, rank, dtype)
    if not any(_is_float(fill, 0.0) for pair in pairs for fill in pair):
        return pairs
    # TVM would take -0.0 for the 0.0 beside it.
    bits = tvm.DataType(dtype).bits
    hidden = tirx.reinterpret(dtype, tirx.const(1 << (bits - 1), f"uint{bits}"))
    return [tuple(hidden if _is_float(fill, -0.0) else fill for fill in pair) for pair in pairs]


def _is_same(first: Any, second: Any) -> bool:
    if isinstance(first, tirx.FloatImm):
        return _is_float(second, first.value)
    return tvm_ffi.structural_equal(first, second)


def _filled(value: Any, sides: list[tuple[Any, Any]]) -> Any:
    """Each side is a test for being within it, and its constant. Later ones take the corners."""
    tests = []
    for place, (test, fill) in enumerate(sides):
        tests.append(test)
        if place + 1 == len(sides) or not _is_same(fill, sides[place + 1][1]):
            value, tests = tirx.if_then_else(tirx.all(*tests), value, fill), []
    return value


def _turned_over(axis: Axis, position: Any, at: Callable[[Any], Any]) -> Any:
    """An odd reflection along one axis, of the values that `at` gives for an index."""
    shifted = position - axis.before
    end, mirrored = at(axis.nearest(shifted)), at(axis.source(position))
    outside = end + end - mirrored
    if (fits := all_of(*axis.fits)) is not True:
        dtype = str(end.ty.dtype)
        signed = "int64" if dtype.startswith("uint") else dtype
        first, last = (at(axis.start + index).astype(signed) for index in (0, axis.kept - 1))
        of_first, of_last, sign = axis.odd_weights(position)
        ends = weighted(first, of_first) + weighted(last, of_last)
        wide = (ends + mirrored.astype(signed) * sign.astype(signed)).astype(dtype)
        outside = wide if fits is False else tirx.if_then_else(fits, outside, wide)
    return tirx.if_then_else(axis.is_inside(position), at(shifted), outside)


def pad(
    x: te.Tensor,
    pad_width: Any,
    mode: str | Sequence[str] = "constant",
    constant_value: Any = 0,
    name: str = "pad",
    *,
    constant_values: Any = None,
    reflect_type: str = "even",
) -> te.Tensor:
    """Pad `x` as `numpy.pad` does, at any width and on axes of any size.

    `pad_width` is one width, one `(before, after)` pair, or a pair for each axis. A width may be
    an integer expression, such as a parameter of the function. A negative one crops first, and
    what remains is padded.

    `mode` is `constant` (or `zeros`), `replicate` (`edge`), `reflect`, `symmetric` or `circular`
    (`wrap`), or a sequence with one of these for each axis. `constant_value` is a number or a
    scalar expression. `constant_values` takes its place with numpy's forms, which may have a
    value for each side of each axis. With `reflect_type="odd"`, a `reflect` or `symmetric` pad
    holds twice the element at the end less the mirrored one, which keeps a slope.

    Raises `ValueError` for an unknown mode, a crop larger than its axis, and a pad of an empty
    axis that is not constant. For symbolic sizes that last one is a precondition, which
    `padsched.optimize` checks at run time.
    """
    if not isinstance(x, te.Tensor):
        raise TypeError(f"expected a te.Tensor, got {type(x).__name__}")
    rank = len(x.shape)
    widths, modes = parse_widths(pad_width, rank), parse_modes(mode, rank)
    odd = is_odd(reflect_type, modes)
    if odd and str(x.dtype) == "bool":
        raise TypeError("an odd reflection needs numbers, not bool")
    arguments = zip(x.shape, widths, modes, strict=True)
    axes = [Axis(as_size(size), *pair, axis_mode, odd) for size, pair, axis_mode in arguments]
    for position, axis in enumerate(axes):
        axis.check(position)
    fills = _fills(x, constant_value, constant_values)
    index_type = choose_index_type(x.shape, axes)
    turning = [position for position, axis in enumerate(axes) if axis.turns_over]
    if not all(isinstance(axes[position].padded_size, int) for position in turning):
        # In one block, the corners would take TVM minutes to simplify.
        for position in turning[:-1]:
            own, stage = {position: widths[position]}, f"{name}_axis{position}"
            x = pad(x, own, modes[position], name=stage, reflect_type="odd")
            axes[position] = Axis(as_size(x.shape[position]), 0, 0, modes[position])

    def read(positions: Sequence[Any], *indices: Any) -> Any:
        """At `positions` along the first axes, which numpy pads first, and at `indices` of `x`."""
        if not positions:
            return x(*[typed(index, index_type) for index in indices])
        axis, at = axes[len(positions) - 1], partial(read, positions[:-1])
        if axis.turns_over:
            return _turned_over(axis, positions[-1], lambda index: at(index, *indices))
        return at(axis.source(positions[-1]), *indices)

    def element(*positions: Any) -> Any:
        pairs = zip(axes, positions, strict=True)
        sides = [
            (test, fill[side])
            for (axis, position), fill in zip(pairs, fills, strict=True)
            if axis.mode == "constant"
            for side, test in axis.side_tests(position).items()
        ]
        return _filled(read(positions), sides)

    return te.compute([typed(axis.padded_size, index_type) for axis in axes], element, name=name)
