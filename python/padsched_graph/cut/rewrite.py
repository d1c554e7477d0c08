"""Puts the library's convolution and a correction in the place of a padded one."""

import operator
from typing import Any

import torch

from padsched_graph.aten.nodes import constant_of, example_of
from padsched_graph.aten.torch_version import is_known
from padsched_graph.cut.finder import Padded
from padsched_graph.cut.geometry import Layer
from padsched_graph.cut.gradient import Fold
from padsched_graph.cut.operators import GRADIENTS, RIM

_aten = torch.ops.aten
# Checkpointing marks calls by these.
_INHERITED = ("stack_trace", "nn_module_stack", "recompute", "ac_graph_id", "partitioner_tag")


class _Builder:
    """Adds calls before a node."""

    def __init__(self, place: Any, example: Any = None) -> None:
        self._place = place
        self._mode = (example_of(place) if example is None else example).fake_mode

    def __call__(self, target: Any, *args: Any, **kwargs: Any) -> Any:
        graph, meta = self._place.graph, self._place.meta
        with graph.inserting_before(self._place):
            node = graph.call_function(target, args, kwargs)
        node.meta.update({key: meta[key] for key in _INHERITED if key in meta})
        with self._mode:
            node.meta["val"] = target(*torch.fx.node.map_arg(args, example_of), **kwargs)
        return node

    def size(self, x: Any, axis: int) -> Any:
        known = constant_of(example_of(x).shape[axis])
        return self(_aten.sym_size.int, x, axis) if known is None else known

    def number(self, function: Any, a: Any, b: int) -> Any:
        return function(a, b) if isinstance(a, int) else self(function, a, b)

    def typed(self, x: Any, dtype: Any) -> Any:
        """Undoing a cast that widens is exact."""
        cast = torch.ops.prims.convert_element_type.default
        if x.target is cast and example_of(x.args[0]).dtype == dtype:
            return x.args[0] if example_of(x).itemsize > dtype.itemsize else self(cast, x, dtype)
        return x if example_of(x).dtype == dtype else self(cast, x, dtype)

    def like(self, x: Any, old: Any) -> Any:
        """The views that follow rely on the old strides. Inductor joins the copy with them."""
        x, wanted = self.typed(x, example_of(old).dtype), example_of(old)
        strides = zip(wanted.shape, wanted.stride(), example_of(x).stride(), strict=True)
        if all(is_known(size == 1) or is_known(a == b) for size, a, b in strides):
            return x
        order = list(wanted.dim_order())
        x = self(_aten.permute.default, x, order)
        x = self(_aten.clone.default, x, memory_format=torch.contiguous_format)
        return self(_aten.permute.default, x, [order.index(axis) for axis in range(len(order))])


def cut_convolution(node: Any, padded: Padded, layer: Layer) -> None:
    call, axes, (given, weight, bias, *options) = _Builder(node), layer.in_order(), node.args
    x = call.typed(padded.source, example_of(given).dtype)
    y = call(
        node.target, x, weight, bias, options[0], [a.library_width for a in axes], *options[2:]
    )
    y = call(RIM, y, x, weight, bias, layer.text())
    for axis in (axis for axis in axes if axis.is_uneven):
        # `Axis.outputs`, in calls of the graph.
        last = call.number(operator.add, call.size(x, axis.number), sum(axis.widths) - axis.reach)
        last = call.number(operator.floordiv, last, axis.stride)
        end = call.number(operator.add, last, axis.skipped + 1)
        y = call(_aten.slice.Tensor, y, axis.number, axis.skipped, end)
    node.replace_all_uses_with(call.like(y, node))
    node.graph.erase_node(node)


def cut_gradients(gradient: Any, padded: Padded, layer: Layer, fold: Fold) -> None:
    """The input's. If the weight's is wanted, that and the bias's too."""
    node, call = gradient.args[0], _Builder(gradient.args[0], example_of(gradient))
    dy, given, weight, *_, wanted = node.args
    reads_x = wanted[1]
    x = call.typed(padded.source, example_of(given).dtype) if reads_x else None
    shape = [call.size(padded.source, axis) for axis in range(example_of(given).ndim)]
    is_last = example_of(gradient).dim_order()[-1] == 1
    results = call(GRADIENTS, dy, weight, x, shape, wanted[2], layer.text(), is_last)
    for old in [user for user in node.users if reads_x and user.args[1] and wanted[user.args[1]]]:
        old.replace_all_uses_with(call.like(call(operator.getitem, results, old.args[1]), old))
    node.update_arg(10, [False, *wanted[1:]])
    dx = call(operator.getitem, results, 0)
    for axis in (axis for axis in layer.axes if axis.is_uneven):
        start = axis.widths[0] - axis.even_width
        end = call.number(operator.add, shape[axis.number], start)
        dx = call(_aten.slice.Tensor, dx, axis.number, start, end)
    call = _Builder(fold.end)
    if fold.rest:
        dx = call.typed(dx, example_of(fold.end).dtype)
        dx = call(fold.end.target, dx, fold.rest, fold.end.args[2])
    fold.end.replace_all_uses_with(call.like(dx, fold.end))
    for addition, place in fold.sums:
        addition.replace_all_uses_with(_Builder(addition).like(addition.args[place], addition))
