"""Reads the nodes of an ATen graph."""

from collections.abc import Callable
from typing import Any

import torch

from padsched._base.torch_version import is_known

# By operator, a function of a builder, the node, and the values of all its arguments. It returns
# the result, or None to leave the node to TVM's own conversion.
Conversions = dict[str, Callable[..., Any]]

# The types of symbolic numbers, each with that of its values.
SYMBOLIC = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
RELIED_ON = "padsched.relied_on"


def name_of(node: Any) -> str:
    """Of the operator that it calls, such as "add.Tensor"."""
    return str(getattr(node.target, "__name__", ""))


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
