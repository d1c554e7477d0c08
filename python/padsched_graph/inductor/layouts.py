"""Tells how Inductor will lay out a tensor, and what it would fuse with it."""

from collections.abc import Callable, Iterable
from math import prod
from typing import Any

import torch

from padsched_graph.aten.nodes import constant_of, example_of, name_of
from padsched_graph.aten.torch_version import example_size, is_view
from padsched_graph.inductor import speed

CHANNELS_LAST = [0, 2, 3, 1]
# The search for a convolution ends after this many calls.
_FARTHEST = 64


def order_of(tensor: Any) -> list[int]:
    """Its axes from the outermost in memory. Those that do not move keep their places."""
    strides = list(map(example_size, tensor.stride()))
    moving = [a for a, n in enumerate(tensor.shape) if constant_of(n) != 1 and strides[a]]
    ordered = iter(sorted(moving, key=lambda axis: -strides[axis]))
    order = [next(ordered) if axis in moving else axis for axis in range(tensor.ndim)]
    # A last axis of one element would be taken for the rows.
    ones = [axis for axis in order if constant_of(tensor.shape[axis]) == 1]
    return ones + [axis for axis in order if axis not in ones]


def is_dense(tensor: Any) -> bool:
    expected = 1
    for axis in reversed(order_of(tensor)):
        size = example_size(tensor.shape[axis])
        if size != 1 and example_size(tensor.stride()[axis]) != expected:
            return False
        expected *= size
    return True


def has_stale_strides(tensor: Any) -> bool:
    """Whether an axis has a fixed stride, although one inside it has a dynamic size."""
    if tensor.layout != torch.strided or not all(isinstance(n, int) for n in tensor.stride()):
        return False
    moving = [a for a in order_of(tensor) if tensor.stride(a) and constant_of(tensor.shape[a]) != 1]
    return any(constant_of(tensor.shape[axis]) is None for axis in moving[1:])


def is_alias(node: Any) -> bool:
    return getattr(node.target, "namespace", "") == "aten" and is_view(node.target)


def is_fusable(node: Any) -> bool:
    """Whether Inductor writes its loops itself, and may join them with a neighbour's."""
    if getattr(node.target, "namespace", "") not in ("aten", "prims"):
        return False
    name = name_of(node).partition(".")[0]
    return not any(word in name for word in ("convolution", "mm", "fft", "attention", "rnn"))


def is_stored(node: Any) -> bool:
    """Whether it is in memory, whatever reads it."""
    while is_alias(node):
        node = node.args[0]
    return not is_fusable(node) or name_of(node) == "lift_fresh_copy.default"


def _reaches(
    node: Any, neighbours: Callable[[Any], Iterable[Any]], goal: Callable[[Any], bool]
) -> bool:
    seen = list(neighbours(node))
    for other in seen:
        if goal(other):
            return True
        is_passed = is_fusable(other) or name_of(other) in ("getitem", "pad_backward.default")
        if is_passed and len(seen) < _FARTHEST:
            seen += [each for each in neighbours(other) if each not in seen]
    return False


class Layouts:
    """On a CPU, Inductor runs the library's 2-D convolutions with channels last, and keeps to
    that in the calls between them, whatever the traced strides say."""

    def __init__(self, stays_in_library: Callable[[Any], bool]) -> None:
        self._stays = stays_in_library

    def _is_library(self, node: Any) -> bool:
        if "convolution" not in name_of(node) or example_of(node.args[0]).ndim != 4:
            return False
        return self._stays(node)

    @staticmethod
    def _images(nodes: Iterable[Any]) -> list[Any]:
        return [n for n in nodes if getattr(example_of(n), "ndim", 4) >= 4 or "mean" in name_of(n)]

    def follows_library(self, node: Any) -> bool:
        def sources(each: Any) -> list[Any]:
            tensors = (
                n for n in each.all_input_nodes if not isinstance(example_of(n), torch.SymInt)
            )
            return self._images(tensors)

        return self._is_library(node) or _reaches(node, sources, self._is_library)

    def feeds_library(self, node: Any) -> bool:
        return _reaches(node, lambda each: self._images(each.users), self._is_library)


def _is_wide(convolution: Any) -> bool:
    is_forward = name_of(convolution) == "convolution.default"
    if not is_forward and name_of(convolution) != "convolution_backward.default":
        return True
    weight, groups = (convolution.args[i] for i in ((1, 8) if is_forward else (2, 9)))
    filters, channels, *taps = map(example_size, example_of(weight).shape)
    return speed.is_dense(filters // example_size(example_of(groups)), channels, prod(taps))


def has_deep_pixels(node: Any) -> bool:
    """Whether it will have channels last, and many of them."""
    x = example_of(node)
    if x.ndim < 4 or example_size(x.shape[1]) < speed.MANY_CHANNELS:
        return False
    return order_of(x)[-1] == 1 or (x.ndim == 4 and Layouts(_is_wide).follows_library(node))
