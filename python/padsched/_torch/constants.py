"""Computes once what depends on no input, such as the weights that a filter makes in each call."""

import operator
from functools import cache
from typing import Any

import torch

from padsched._base.torch_version import is_view
from padsched._frontends.aten.nodes import example_of
from padsched._torch.partition import extracted, has_effect

_MOST_ELEMENTS = 65536


def _is_aten(node: Any) -> bool:
    return getattr(node.target, "namespace", None) == "aten"


def _is_literal(node: Any, module: Any) -> bool:
    """As in `torch.tensor([1, 2])`. Any other tensor of the graph may change between calls."""
    copy = torch.ops.aten.lift_fresh_copy.default
    if node.op != "get_attr" or any(user.target is not copy for user in node.users):
        return False
    # One from `torch.from_numpy` is copied in the same way, but its memory is the array's.
    return bool(operator.attrgetter(node.target)(module).untyped_storage().resizable())


def _may_reach_the_caller(node: Any) -> bool:
    """Itself or as a view, which the caller could then overwrite."""
    for user in node.users:
        if not _is_aten(user) or has_effect(user):
            return True
        if is_view(user.target) and _may_reach_the_caller(user):
            return True
    return False


def _is_small(value: Any) -> bool:
    size = value.numel() if isinstance(value, torch.Tensor) else None
    return isinstance(size, int) and size <= _MOST_ELEMENTS


def _once(module: Any) -> Any:
    @cache
    def compute() -> Any:
        with torch.inference_mode(False):
            return module()[0]

    return lambda: compute()


def fold_constants(module: Any) -> None:
    graph = module.graph
    constants: dict[Any, None] = {}
    for node in graph.nodes:
        is_pure = (_is_aten(node) or node.target is operator.getitem) and not has_effect(node)
        is_computed = is_pure and all(source in constants for source in node.all_input_nodes)
        if is_computed or _is_literal(node, module):
            constants[node] = None
    for node in [node for node in constants if any(user not in constants for user in node.users)]:
        if (
            node.op != "get_attr"
            and _is_small(example_of(node))
            and not _may_reach_the_caller(node)
        ):
            with graph.inserting_before(node):
                folded = graph.call_function(_once(extracted([*constants], [node], module)[0]))
            folded.meta["val"] = example_of(node)
            node.replace_all_uses_with(folded, lambda user: user not in constants)
    for node in reversed(constants):
        if not node.users:
            graph.erase_node(node)
