"""Spells each ATen call that a region may hold as steps of a program.

A spelling takes the node and its arguments, with a `Value` for each tensor that it asks for. It
raises `UnsupportedError` for a call that it would get wrong, or that Inductor runs better.
"""

import operator
from collections.abc import Callable, Container
from functools import partial
from typing import Any

from padsched_graph.aten.nodes import example_of, is_plain, name_of
from padsched_graph.aten.torch_version import all_arguments
from padsched_graph.inductor.operators import elementwise, pads, views, windows
from padsched_graph.inductor.writer import Value, input_of, require
from padsched_graph.spellings import Boundary

_SPELLINGS = {**elementwise.SPELLINGS, **pads.SPELLINGS, **views.SPELLINGS, **windows.SPELLINGS}


class Speller:
    """For the region of `members`. Any other node is an input."""

    def __init__(self, members: Container[Any], boundary: Callable[[Any], Boundary | None]) -> None:
        self._members, self._boundary = members, boundary
        self._values: dict[Any, Value] = {}

    def __call__(self, node: Any) -> Value:
        if node not in self._values:
            is_inner = node in self._members or elementwise.is_constant(node)
            self._values[node] = self._spelt(node) if is_inner else input_of(node)
        return self._values[node]

    def _spelt(self, node: Any) -> Value:
        require(is_plain(node), "it is empty or sparse, or a size depends on a tensor's values")
        if (found := self._boundary(node)) is not None:
            return pads.boundary(node, self(found.source), found)
        call, spellings = node, _SPELLINGS
        if node.target is operator.getitem and node.args[1] == 0:
            call, spellings = node.args[0], windows.FIRST_RESULTS
        is_known = getattr(call.target, "namespace", "") in ("aten", "prims", "padsched")
        require(is_known and name_of(call) in spellings, f"no region takes `{name_of(call)}`")
        spell = partial(spellings[name_of(call)], self, call)
        value: Value = spell(*all_arguments(call))
        require(len(value.shape) == example_of(node).ndim, "its rank is not the expected one")
        return value
