"""Reads the nodes of an ATen graph."""

from collections.abc import Callable
from typing import Any

import torch

from padsched_graph.aten.torch_version import (
    example_size,
    formula_of,
    free_unbacked_symbols,
    is_known,
)

# By operator, a function of a builder, the node, and the values of all its arguments. It returns
# the result, or None to leave the node to TVM's own conversion.
Conversions = dict[str, Callable[..., Any]]

# The types of symbolic numbers, each with that of its values.
SYMBOLIC = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
RELIED_ON = "padsched.relied_on"


def name_of(node: Any) -> str:
    """Of the operator that it calls, such as "add.Tensor"."""
    return str(getattr(node.target, "__name__", ""))


def call_of(node: Any) -> Any:
    """The call whose result it is, or one of whose results."""
    return node.args[0] if name_of(node) == "getitem" else node


def example_of(argument: Any) -> Any:
    """torch's stand-in for a node's result, which has its type and sizes. A number is its own."""
    if not isinstance(argument, torch.fx.Node):
        return argument
    # The second name is Dynamo's, before the graph is traced down to ATen.
    return argument.meta.get("val", argument.meta.get("example_value"))


def relies_on(node: Any, *tests: Any) -> bool:
    """Whether they hold at all sizes that were traced. The importer then asserts them in a call."""
    if holds := all(map(is_known, tests)):
        node.meta.setdefault(RELIED_ON, []).extend(tests)
    return holds


def type_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def dtype_of(node: Any) -> str:
    return type_name(example_of(node).dtype)


def calls_in(graph: Any) -> list[Any]:
    return [node for node in graph.nodes if node.op == "call_function"]


def constant_of(size: Any) -> int | None:
    """Its value, if that is the same at every size that the graph was traced for."""
    if isinstance(size, int):
        return size
    return int(formula) if (formula := formula_of(size)).is_Integer else None


def is_plain(node: Any) -> bool:
    """Whether it is a strided tensor with elements, whose sizes depend on no tensor's values."""
    x = example_of(node)
    if not isinstance(x, torch.Tensor) or x.layout != torch.strided or free_unbacked_symbols(x):
        return False
    return not (x.is_neg() or x.is_conj()) and all(example_size(size) > 0 for size in x.shape)


def by_axis(flat: list[Any], rank: int) -> list[tuple[Any, Any]]:
    """torch lists widths from the last axis back."""
    pairs = list(zip(flat[::2], flat[1::2], strict=True))
    return [(0, 0)] * (rank - len(pairs)) + pairs[::-1]


def per_axis(rank: int, *lists: Any) -> list[list[Any]]:
    """In torch, one value stands for all axes."""
    return [list(values) * (rank // len(values)) for values in lists]
