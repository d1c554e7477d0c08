"""Finds the region that ends in a node: the calls that it needs, back to and through a boundary.

A region has one result. So no path leaves it and comes back, and it can run where that result
stood. A pad and a view cost nothing to repeat, so each region that reads one has its own copy.
"""

import heapq
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

from padsched_graph.aten.moves import COPIES, new_reader
from padsched_graph.aten.nodes import call_of, example_of, name_of
from padsched_graph.inductor import speed
from padsched_graph.inductor.layouts import is_alias, is_dense
from padsched_graph.inductor.operators.elementwise import FUNCTIONS
from padsched_graph.inductor.speller import Speller
from padsched_graph.inductor.writer import UnsupportedError, Value, elements, in_order, require

_OWN_PADS = ("constant_pad_nd.default", "pad_backward.default")
_MAY_PAD = ("convolution", "pool", "slice_scatter")
MOVES = {"input", "view", "boundary", "cast"}


@dataclass(frozen=True)
class Call:
    """What one node comes to."""

    operands: list[Any]
    ops: set[str]
    is_dense: bool

    @property
    def pads(self) -> bool:
        return bool(self.ops & {"boundary", "pad_gradient"})

    @property
    def only_moves(self) -> bool:
        return self.ops <= MOVES


@dataclass(frozen=True)
class Region:
    members: list[Any]
    """Nodes, in the graph's order."""
    result: Value

    @property
    def name(self) -> str:
        return ", ".join(dict.fromkeys(name_of(call_of(n)).partition(".")[0] for n in self.members))


def has_dense_sum(values: list[Value]) -> bool:
    sums = (value for value in values if "filters" in value.details)
    terms = ((v.details["filters"], v.operands[0].shape[len(v.shape) :]) for v in sums)
    return any(speed.is_dense(filters, each[0], prod(each[1:])) for filters, each in terms)


def _is_ready(node: Any) -> bool:
    """Whether it is a view that Inductor makes for nothing, or a copy into another layout."""
    return (is_alias(node) or name_of(node) in COPIES) and is_dense(example_of(node))


class Regions:
    def __init__(self, graph: Any) -> None:
        self._reader = new_reader()
        self._places = {node: place for place, node in enumerate(graph.nodes)}
        self.boundary = cache(self._reader.boundary)
        self.refusals: dict[Any, str] = {}
        self.call = cache(self._call)
        self.pads = {n: None for n in graph.nodes if name_of(n) in _OWN_PADS or self.boundary(n)}
        self.after_pads: dict[Any, None] = {}
        for node in graph.nodes:
            own = call_of(node)
            follows = any(each in self.after_pads for each in own.all_input_nodes)
            may_pad = node in self.pads or any(word in name_of(own) for word in _MAY_PAD)
            call = self.call(node) if follows or may_pad else None
            if call and (call.pads or any(each in self.after_pads for each in call.operands)):
                self.after_pads[node] = None

    def _call(self, node: Any) -> Call | None:
        try:
            values = in_order(Speller({node}, self.boundary)(node))
        except UnsupportedError as error:
            self.refusals[node] = str(error)
            return None
        inputs = [value.details["node"] for value in values if value.op == "input"]
        return Call(inputs, {value.op for value in values}, has_dense_sum(values))

    def _is_needed_outside(self, node: Any, members: dict[Any, int], root: Any) -> bool:
        for user in node.users:
            if user is root or name_of(user) == "sym_size.int":
                continue
            call = self.call(user) if user in members else None
            is_copy = call.only_moves if call else self._reader.move(user) is not None
            has_results = isinstance(example_of(user), tuple | list)
            if is_copy or has_results:
                if self._is_needed_outside(user, members, root):
                    return True
            elif user not in members:
                return True
        return False

    def _joins(self, node: Any, crossed: int, members: dict[Any, int], root: Any) -> bool:
        """`crossed` counts the boundaries between it and the root."""
        call, follows = self.call(node) if node in self._places else None, node in self.after_pads
        if call is None:
            return False
        if call.only_moves:
            return follows or not _is_ready(node)
        if self._is_needed_outside(node, members, root):
            return False
        if follows:
            # Two filters in a row run in strips. Longer chains share more builds if they are cut.
            has_dense = any(other and other.is_dense for other in map(self.call, (node, *members)))
            return crossed == 0 or (crossed == 1 and "reduce" in call.ops and not has_dense)
        size = elements(example_of(node).shape)
        is_large = 2 * size >= min(elements(example_of(n).shape) for n in members)
        return is_large and not call.ops & {"reduce", "pow", *FUNCTIONS}

    def _members(self, root: Any) -> list[Any]:
        members: dict[Any, int] = {}
        waiting, crossings = [(-self._places[root], root)], {root: 0}
        while waiting:
            _, node = heapq.heappop(waiting)
            if node is not root and not self._joins(node, crossings[node], members, root):
                continue
            members[node], call = crossings[node], self.call(node)
            assert call is not None
            require(len(members) <= speed.MOST_CALLS, "its region would take too long to build")
            for operand in call.operands:
                inner = self.call(operand) if operand in self.after_pads else None
                crosses = call.pads and not (inner and inner.pads and inner.only_moves)
                if operand not in crossings:
                    heapq.heappush(waiting, (-self._places.get(operand, 0), operand))
                crossings[operand] = max(crossings.get(operand, 0), members[node] + crosses)
        kept: list[Any] = []
        for node in reversed(members):
            call = self.call(node)
            assert call is not None
            if node is root or not _is_ready(node) or any(each in kept for each in call.operands):
                kept.append(node)
        return kept

    def ending_in(self, root: Any) -> Region | None:
        """Raises `UnsupportedError` if it would be too large."""
        members = self._members(root)
        calls = [call for node in members if (call := self.call(node))]
        windows = sum("reduce" in call.ops for call in calls)
        pads = sum(call.pads for call in calls)
        is_small = windows <= speed.MOST_WINDOWS and pads <= speed.MOST_PADS
        require(is_small, "its region would take too long to build")
        return Region(members, Speller(set(members), self.boundary)(root)) if pads else None
