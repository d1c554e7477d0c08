"""The operators that stand for a cut in a graph."""

from collections.abc import Sequence
from typing import Any

import torch

from padsched_graph.cut.edges import add_halo, padded_copy, redo_rim
from padsched_graph.cut.geometry import Layer


def _with_rim(y: Any, *rest: Any) -> Any:
    redo_rim(result := y.clone(), *rest)
    return result


def _layout(rank: int, is_last: bool) -> Any:
    formats = {4: torch.channels_last, 5: torch.channels_last_3d} if is_last else {}
    return formats.get(rank, torch.contiguous_format)


def _grown(shape: Sequence[Any], layer: Layer) -> list[Any]:
    """By the part of each pad that the library cannot add, as the other end lacks it."""
    sizes = (shape[a.number] + sum(a.widths) - 2 * a.even_width for a in layer.in_order())
    return [*shape[:2], *sizes]


def _gradients(
    dy: Any, weight: Any, x: Any, shape: Sequence[int], has_bias: bool, text: str, is_last: bool
) -> list[Any]:
    """That of an input of `shape`, but `_grown`. Given `x`, the weight's and the bias's follow.

    The weight's is of a padded copy, which is freed before the input's is allocated. A correction
    would save that one pass, but would round each of its elements twice.
    """
    layer, layout, others = Layer.parse(text), _layout(dy.ndim, is_last), []
    axes, grown = layer.in_order(), _grown(shape, layer)
    strides, dilations, none = [a.stride for a in axes], [a.dilation for a in axes], [0] * len(axes)

    def library(given: Any, widths: list[int], *wanted: bool) -> Any:
        options = strides, widths, dilations, False, none, layer.groups, wanted
        return torch.ops.aten.convolution_backward(dy, given, weight, weight.shape[:1], *options)

    if x is not None:
        _, dw, db = library(padded_copy(x, text, layout), none, False, True, has_bias)
        others = [dw.contiguous(memory_format=layout), *[db] * has_bias]
    # The library wants a tensor for its shape alone.
    if x is None or list(x.shape) != grown or not x.is_contiguous(memory_format=layout):
        x = torch.empty(grown, dtype=dy.dtype, device=dy.device, memory_format=layout)
    dx = library(x, [axis.even_width for axis in axes], True, False, False)[0]
    own = dx = dx.contiguous(memory_format=layout)
    for axis in axes:
        own = own.narrow(axis.number, axis.widths[0] - axis.even_width, shape[axis.number])
    add_halo(own, dy, weight, text)
    return [dx, *others]


def _empty_gradients(
    dy: Any, weight: Any, x: Any, shape: Sequence[Any], has_bias: bool, text: str, is_last: bool
) -> list[Any]:
    like = {"dtype": dy.dtype, "device": dy.device, "memory_format": _layout(dy.ndim, is_last)}
    dx, dw = (
        torch.empty(each, **like) for each in (_grown(shape, Layer.parse(text)), weight.shape)
    )
    return [dx] if x is None else [dx, dw, *[dy.new_empty(weight.shape[0])] * has_bias]


def _define(name: str, schema: str, run: Any, fake: Any) -> Any:
    torch.library.define(f"padsched::{name}", schema, tags=(torch.Tag.flexible_layout,))
    torch.library.impl(f"padsched::{name}", "default", run)
    torch.library.register_fake(f"padsched::{name}", fake)
    return getattr(torch.ops.padsched, name).default


_OF_RIM = "Tensor x, Tensor weight, Tensor? bias, str layer"
# A graph must be pure. The back end lowers the first of these to the second.
RIM = _define(
    "convolution_rim",
    f"(Tensor y, {_OF_RIM}) -> Tensor",
    _with_rim,
    lambda y, *_: torch.empty_like(y),
)
RIM_IN_PLACE = _define(
    "convolution_rim_", f"(Tensor(a!) y, {_OF_RIM}) -> ()", redo_rim, lambda *_: None
)
# One operator for all, since Inductor lays out `dy` anew for each call that reads it.
GRADIENTS = _define(
    "convolution_gradients",
    "(Tensor dy, Tensor weight, Tensor? x, SymInt[] shape, bool has_bias, str layer, bool is_last)"
    " -> Tensor[]",
    _gradients,
    _empty_gradients,
)
