"""Corrects the library's result at the rim, and its gradient.

The rim's outputs are computed again. Adding the halo's terms to them would cost half as much, but
would round a 16-bit float three times, and would turn an infinite weight into NaN.
"""

from typing import Any

import torch

from padsched_graph.cut.geometry import Copy, Layer, Strip, halos_of, strips_of

_aten = torch.ops.aten


def _order(strip: Strip) -> list[int]:
    """The library works along the last axis, so the thin one goes first."""
    return [0, 1, strip.axis, *(a for a in range(2, len(strip.shape)) if a != strip.axis)]


def _back(x: Any, order: list[int]) -> Any:
    return x.permute([order.index(axis) for axis in range(len(order))])


def _empty(shape: list[int], order: list[int], like: Any) -> Any:
    """With channels last, once its axes are in that order."""
    return torch.empty_permuted(shape, [0, *order[2:], 1], dtype=like.dtype, device=like.device)


def _options(layer: Layer, order: list[int]) -> tuple[Any, ...]:
    axes = [layer.in_order()[number - 2] for number in order[2:]]
    strides, dilations, none = [a.stride for a in axes], [a.dilation for a in axes], [0] * len(axes)
    return strides, none, dilations, False, none, layer.groups


def _flipped(x: Any, copy: Copy) -> Any:
    return x.flip(copy.flips) if copy.flips else x


def redo_rim(y: Any, x: Any, weight: Any, bias: Any, text: str) -> None:
    """`y` is the convolution of `x` with a pad of zeros, and becomes that with the real pad."""
    layer = Layer.parse(text)
    for axis in layer.axes:
        y = y.narrow(axis.number, axis.skipped, axis.outputs(x.shape[axis.number]))
    for strip in strips_of(text, tuple(x.shape)):
        order = _order(strip)
        padded = _empty(strip.shape, order, x).zero_()
        for source, copies in ((x, strip.from_input), (padded, strip.from_itself)):
            for copy in copies:
                padded[copy.target] = _flipped(source[copy.source], copy)
        tensors = padded.permute(order), weight.permute(order), bias
        result = _back(torch.convolution(*tensors, *_options(layer, order)), order)
        for part, box in strip.outputs:
            y[box] = result[part]


def add_halo(dx: Any, dy: Any, weight: Any, text: str) -> None:
    """`dx` is the gradient with a pad of zeros, and gets the terms that pass through the halo."""
    layer = Layer.parse(text)
    for strip in strips_of(text, tuple(dx.shape)):
        order, ends = _order(strip), [(part, dy[box]) for part, box in strip.outputs]
        rim = _empty([strip.shape[0], *ends[0][1].shape[1:]], order, dy)
        for part, end in ends:
            rim[part] = end
        tensors = (each.permute(order) for each in (rim, _empty(strip.shape, order, dx), weight))
        wanted = [True, False, False]
        found = _aten.convolution_backward(*tensors, None, *_options(layer, order), wanted)[0]
        padded = _back(found, order).to(torch.promote_types(dx.dtype, torch.float32))
        for copy in strip.from_input:
            if not copy.is_halo:
                padded[copy.target].zero_()
        for target, copies in ((padded, strip.from_itself[::-1]), (dx, strip.from_input)):
            for copy in copies:
                terms = target[copy.source]
                terms += _flipped(padded[copy.target], copy).sum_to_size(terms.shape)


def padded_copy(x: Any, text: str, layout: Any) -> Any:
    axes, shape = Layer.parse(text).in_order(), list(x.shape)
    shape[2:] = (x.shape[axis.number] + sum(axis.widths) for axis in axes)
    middle = padded = torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=layout)
    for axis in axes:
        before, middle, after = middle.split(
            [axis.widths[0], x.shape[axis.number], axis.widths[1]], axis.number
        )
        before.zero_()
        after.zero_()
    middle.copy_(x)
    for copy in halos_of(text, tuple(x.shape)):
        padded[copy.target] = _flipped(padded[copy.source], copy)
    return padded
