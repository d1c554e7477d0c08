"""Reads the ATen calls that only copy, in the forms that Inductor's decompositions leave."""

import operator
from functools import cache
from typing import Any

from padsched_graph.aten.indices import runs_of_indices
from padsched_graph.aten.nodes import constant_of, example_of, is_plain, name_of
from padsched_graph.aten.torch_version import all_arguments, holds
from padsched_graph.runs import Run, repeated
from padsched_graph.spellings import Fill, Join, Move, Pick, Reader

COPIES = ("alias.default", "clone.default", "lift_fresh_copy.default")
GATHERS = ("index.Tensor", "_unsafe_index.Tensor")


def start_of(given: Any, size: Any) -> Any:
    """Of a slice that is not empty, or of a `select`. None if that depends on the call."""
    start = example_of(given or 0)
    if holds(start >= 0):
        return start
    if not holds(start < 0):
        return None
    return start + size if holds(start + size >= 0) else 0 if holds(start + size < 0) else None


def _along(x: Any, axis: int, start: Any, length: Any) -> Pick | None:
    axis %= example_of(x).ndim
    first = start_of(start, example_of(x).shape[axis])
    return None if first is None else Pick(x, {axis: [Run(first, 1, length)]})


def _repeat(node: Any, x: Any, counts: list[Any]) -> Pick | None:
    maps = {}
    for axis, (size, count) in enumerate(zip(example_of(x).shape, counts, strict=True)):
        if constant_of(count) != 1:
            if not (runs := repeated(size, count, constant_of)):
                return None
            maps[axis] = runs
    return Pick(x, maps)


def _gather(x: Any, indices: list[Any]) -> Pick | None:
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    if len(axes) != 1:
        return None
    runs = runs_of_indices(indices[axes[0]], example_of(x).shape[axes[0]])
    return Pick(x, {axes[0]: runs}) if runs else None


def move_of(node: Any) -> Move | None:
    if getattr(node.target, "namespace", "") not in ("aten", "prims") or not is_plain(node):
        return None
    name, result, (x, *rest) = name_of(node), example_of(node), all_arguments(node)
    if name == "full.default":
        return Fill(rest[0]) if isinstance(rest[0], int | float) else None
    if name == "cat.default":
        is_even = all(is_plain(p) and example_of(p).dtype == result.dtype for p in x)
        return Join(x, rest[0] % result.ndim) if is_even else None
    if name == "unsqueeze.default" and name_of(x) == "select.int":
        is_back = rest[0] % result.ndim == x.args[1] % result.ndim
        source, axis, place = x.args
        return _along(source, axis, place, 1) if is_back and is_plain(source) else None
    if not is_plain(x) or example_of(x).ndim != result.ndim:
        return None
    sizes = example_of(x).shape
    if name in COPIES:
        return Pick(x, {})
    if name == "slice.Tensor" and rest[3] == 1:
        picked = _along(x, rest[0], rest[1], result.shape[rest[0]])
        return Pick(x, {}) if constant_of(result.shape[rest[0]] - sizes[rest[0]]) == 0 else picked
    if name in ("rev.default", "flip.default"):
        return Pick(x, {a % len(sizes): [Run(sizes[a] - 1, -1, sizes[a])] for a in rest[0]})
    if name == "expand.default":
        pairs = zip(sizes, result.shape, strict=True)
        return _repeat(node, x, [new if constant_of(old) == 1 else 1 for old, new in pairs])
    if name == "repeat.default":
        return _repeat(node, x, list(map(example_of, rest[0])))
    return _gather(x, rest[0]) if name in GATHERS else None


def new_reader() -> Reader:
    """For a graph whose nodes do not change while it is in use."""
    return Reader(cache(move_of), lambda node: example_of(node).shape, constant_of, operator.is_)
