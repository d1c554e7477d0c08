"""Converts ONNX's convolutions and pools, by restating each with explicit pads for TVM.

TVM's operators hold only fixed pads, and its importer miscounts some of those.
"""

from collections.abc import Callable
from math import prod
from typing import Any

from tvm import relax, te, tirx

from padsched._frontends.pads import emit_pad
from padsched._frontends.scalars import integer, simplified
from padsched.relax._graph import as_int, shape_of
from padsched.relax._layers.extremes import Window, identity, pool_positions
from padsched.relax._pads.lowering import Widths, with_named_sizes

# TVM's conversion of the same operator, from inputs and attributes.
Stock = Callable[[list[Any], dict[str, Any]], Any]

_SAME = ("SAME_UPPER", "SAME_LOWER")


def _auto_pad(attributes: dict[str, Any]) -> str:
    mode = str(attributes.get("auto_pad", b"NOTSET").decode())
    if mode not in (*_SAME, "NOTSET", "VALID"):
        raise ValueError(f"unknown auto_pad {mode!r}")
    return mode


def _windows(attributes: dict[str, Any], taps: Any) -> list[Window]:
    ones = [1] * len(taps)
    steps = attributes.get("strides", ones), attributes.get("dilations", ones)
    return [Window(*each) for each in zip(taps, *steps, strict=True)]


def _given_widths(attributes: dict[str, Any], rank: int) -> Widths:
    pads = attributes.get("pads") if _auto_pad(attributes) == "NOTSET" else None
    return list(zip(pads[:rank], pads[rank:], strict=True)) if pads else [(0, 0)] * rank


def _same_widths(size: Any, window: Window, mode: str) -> tuple[Any, Any]:
    total = simplified(tirx.max(window.span - 1 - (size - 1) % window.stride, 0))
    before = simplified((total + int(mode == "SAME_LOWER")) // 2)
    # No window reaches the excess, which keeps the padded size a plain sum.
    return before, (window.span - 1 if as_int(total) is None else total) - before


def _widths(x: Any, windows: list[Window], attributes: dict[str, Any]) -> Widths:
    if (mode := _auto_pad(attributes)) not in _SAME:
        return _given_widths(attributes, len(windows))
    pairs = zip(list(x.ty.shape.values)[2:], windows, strict=True)
    return [_same_widths(size, window, mode) for size, window in pairs]


def _fixed_pads(widths: Widths) -> list[Any] | None:
    pads = [as_int(pair[side]) for side in (0, 1) for pair in widths]
    return pads if all(width is not None and width >= 0 for width in pads) else None


def _explicit(attributes: dict[str, Any], pads: Any, **changes: Any) -> dict[str, Any]:
    kept = {k: v for k, v in attributes.items() if k not in ("auto_pad", "ceil_mode", "pads")}
    return kept | changes | ({"pads": pads} if pads else {})


def _with_sizes(builder: relax.BlockBuilder, x: Any, fixed: dict[int, Any]) -> Any:
    sizes = list(x.ty.shape.values)
    news = {axis: n for axis, n in fixed.items() if as_int(n) and as_int(sizes[axis]) is None}
    shape = [news.get(axis, size) for axis, size in enumerate(sizes)]
    return builder.match_cast(x, relax.TensorType(shape, x.ty.dtype)) if news else x


def _operands(
    builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any], is_transposed: bool
) -> tuple[Any, Any]:
    """The input and the weight, with the symbolic sizes that the node fixes made numbers."""
    x, weight = (with_named_sizes(builder, each) for each in inputs[:2])
    weight = _with_sizes(builder, weight, dict(enumerate(attributes.get("kernel_shape", ()), 2)))
    sizes = weight.ty.shape.values
    channels = sizes[0] if is_transposed else sizes[1] * attributes.get("group", 1)
    return _with_sizes(builder, x, {1: channels}), weight


def convolution(
    builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any], stock: Stock
) -> Any:
    x, weight = _operands(builder, inputs, attributes, is_transposed=False)
    widths = _widths(x, _windows(attributes, list(weight.ty.shape.values)[2:]), attributes)
    if (pads := _fixed_pads(widths)) is None:
        x = emit_pad(builder, x, widths)
    return stock([x, weight, inputs[2]], _explicit(attributes, pads))


def _crops(x: Any, windows: list[Window], attributes: dict[str, Any]) -> Widths:
    """What a transposed convolution takes off its full result. It may add to the end instead."""
    mode, rank = _auto_pad(attributes), len(windows)
    if mode not in _SAME and "output_shape" not in attributes:
        return _given_widths(attributes, rank)
    crops, extras = [], attributes.get("output_padding", [0] * rank)
    for axis, window in enumerate(windows, -rank):
        size = x.ty.shape.values[axis]
        full = (size - 1) * window.stride + window.span + extras[axis]
        if "output_shape" in attributes:
            total = full - attributes["output_shape"][axis]
        else:
            total = tirx.max(full - size * window.stride, 0)
        before = simplified((tirx.max(total, 0) + int(mode != "SAME_UPPER")) // 2)
        crops.append((before, simplified(total - before)))
    return crops


def transposed_convolution(
    builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any], stock: Stock
) -> Any:
    x, weight = _operands(builder, inputs, attributes, is_transposed=True)
    taps = list(weight.ty.shape.values)[2:]
    attributes = attributes | {"kernel_shape": taps}
    crops = _crops(x, _windows(attributes, taps), attributes)
    if (pads := _fixed_pads(crops)) is not None:
        return stock([x, weight, inputs[2]], _explicit(attributes, pads))
    full = stock([x, weight], _explicit(attributes, None))
    y = emit_pad(builder, full, [(-before, -after) for before, after in crops])
    if inputs[2] is None:
        return y
    return relax.op.add(y, relax.op.reshape(inputs[2], [-1, *[1] * len(taps)]))


def _pooling(
    builder: relax.BlockBuilder, x: Any, attributes: dict[str, Any]
) -> tuple[Any, list[Window], Widths]:
    """The widths have room for the last window of `ceil_mode`."""
    x, windows = with_named_sizes(builder, x), _windows(attributes, attributes["kernel_shape"])
    if len(windows) > 3:
        raise NotImplementedError("TVM has no pool of more than three axes")
    widths = _widths(x, windows, attributes)
    if attributes.get("ceil_mode") and _auto_pad(attributes) not in _SAME:
        widths = [(a, w.rounding_up(b)) for (a, b), w in zip(widths, windows, strict=True)]
    return x, windows, widths


def max_pool(
    builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any], stock: Stock
) -> Any:
    x, windows, widths = _pooling(builder, inputs[0], attributes)
    source = x
    if (pads := _fixed_pads(widths)) is None:
        source = emit_pad(builder, x, widths, fill=identity(str(x.ty.dtype), is_max=True))
    largest = builder.emit(stock([source], _explicit(attributes, pads)))
    if attributes["tvm_custom"]["num_outputs"] == 1:
        return largest

    def in_whole_tensor(data: te.Tensor, places: te.Tensor) -> te.Tensor:
        sizes = list(data.shape)[2:]

        def element(*at: Any) -> Any:
            place = places[at].asobject()
            if attributes.get("storage_order"):
                rest, place = place, integer(0)
                for size in reversed(sizes):
                    rest, place = rest // size, place * size + rest % size
            return (at[0] * data.shape[1] + at[1]) * prod(sizes) + place

        return te.compute(places.shape, element, name="indices")

    places = pool_positions(builder, x, largest, windows, [before for before, _ in widths])
    return relax.Tuple([largest, builder.emit_te(in_whole_tensor, x, places)])


def average_pool(
    builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any], stock: Stock
) -> Any:
    x, windows, widths = _pooling(builder, inputs[0], attributes)
    pads, counts_pads = _fixed_pads(widths), attributes.get("count_include_pad")
    if pads is not None and counts_pads and attributes.get("ceil_mode"):
        # The pads count, and what `ceil_mode` adds to them does not.
        own = _widths(x, windows, attributes)
        rest = _fixed_pads([(0, a[1] - b[1]) for a, b in zip(widths, own, strict=True)])
        return stock([emit_pad(builder, x, own)], _explicit(attributes, rest, count_include_pad=0))
    if pads is not None:
        return stock([x], _explicit(attributes, pads))

    def without_pads(mean: te.Tensor, sizes: list[Any], befores: list[Any]) -> te.Tensor:
        def element(*at: Any) -> Any:
            count = integer(1)
            for window, i, size, before in zip(windows, at[2:], sizes, befores, strict=True):
                taps = (window.position(i, tap) - before for tap in range(window.taps))
                count *= sum(tirx.all(tap >= 0, tap < size).astype("int64") for tap in taps)
            every = tirx.const(prod(window.taps for window in windows), mean.dtype)
            return mean[at] * (every / count.astype(mean.dtype))

        return te.compute(mean.shape, element, name="without_pads")

    mean = stock([emit_pad(builder, x, widths)], _explicit(attributes, None, count_include_pad=1))
    if counts_pads:
        return mean
    sizes, befores = (shape_of(x) or [])[2:], [before for before, _ in widths]
    return builder.emit_te(without_pads, builder.emit(mean), sizes, befores)


def norm_pool(
    builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any], stock: Stock
) -> Any:
    x, _, widths = _pooling(builder, inputs[0], attributes)
    if (pads := _fixed_pads(widths)) is None:
        x = emit_pad(builder, x, widths)
    return stock([x], _explicit(attributes, pads))
