"""The calls that only say where to read."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch

from padsched_graph.aten.moves import COPIES, GATHERS, move_of, start_of
from padsched_graph.aten.nodes import constant_of, example_of, name_of
from padsched_graph.aten.torch_version import all_arguments, example_size, formula_of, holds
from padsched_graph.inductor.operators.elementwise import Spell
from padsched_graph.inductor.writer import (
    Value,
    broadcast,
    floor_div,
    mod,
    positions,
    require,
    view,
)
from padsched_graph.spellings import Pick

_RESHAPES = (
    *("view.default", "_unsafe_view.default", "reshape.default", "unsqueeze.default"),
    *("squeeze.default", "squeeze.dim", "squeeze.dims"),
)


def _start(given: Any, size: Any) -> Any:
    require((start := start_of(given, size)) is not None, "its start is known only in the call")
    return formula_of(start)


def _slice(spell: Spell, node: Any, x: Any, axis: int, start: Any, _: Any, stride: Any) -> Value:
    at, source = positions(example_of(node).ndim), spell(x)
    at[axis] = at[axis] * int(example_of(stride)) + _start(start, source.shape[axis])
    return view(source, example_of(node).shape, at)


def _select(spell: Spell, node: Any, x: Any, axis: int, index: Any) -> Value:
    at, source = positions(example_of(node).ndim), spell(x)
    at.insert(axis % len(source.shape), _start(index, source.shape[axis]))
    return view(source, example_of(node).shape, at)


def permuted(x: Value, axes: Sequence[int]) -> Value:
    at, axes = positions(len(axes)), [axis % len(axes) for axis in axes]
    return view(x, [x.shape[a] for a in axes], [at[axes.index(a)] for a in range(len(axes))])


def _flip(spell: Spell, node: Any, x: Any, axes: list[int]) -> Value:
    at, source = positions(example_of(node).ndim), spell(x)
    for axis in axes:
        at[axis] = formula_of(source.shape[axis]) - 1 - at[axis]
    return view(source, source.shape, at)


def _unfold(spell: Spell, node: Any, x: Any, axis: int, size: Any, stride: Any) -> Value:
    (*at, tap), source = positions(example_of(node).ndim), spell(x)
    require(at, "it unfolds a number")
    at[axis] = at[axis] * int(example_of(stride)) + tap
    return view(source, example_of(node).shape, at)


def _groups(old: Sequence[Any], new: Sequence[Any]) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest lists of axes of both that hold the same elements."""
    sides = [[axis for axis, n in enumerate(shape) if constant_of(n) != 1] for shape in (old, new)]
    while sides[0] or sides[1]:
        group: tuple[list[int], list[int]] = [], []
        counts = [1, 1]
        while not all(group) or counts[0] != counts[1]:
            side = int(bool(group[0]) and (not group[1] or counts[1] < counts[0]))
            require(sides[side], "its sizes cannot be matched")
            group[side].append(sides[side].pop(0))
            counts[side] *= example_size((old, new)[side][group[side][-1]])
        is_equal = prod(old[a] for a in group[0]) == prod(new[a] for a in group[1])
        require(holds(is_equal), "its sizes cannot be matched")
        yield group


def _reshape(spell: Spell, node: Any, x: Any, *_: Any) -> Value:
    source, shape = spell(x), example_of(node).shape
    while source.op == "view" and source.details.get("is_reshape"):
        source = source.operands[0]
    at, indices = positions(len(shape)), [0] * len(source.shape)
    for olds, news in _groups(source.shape, shape):
        flat = sympy.Integer(0)
        for axis in news:
            flat = flat * formula_of(shape[axis]) + at[axis]
        for axis in reversed(olds[1:]):
            size = formula_of(source.shape[axis])
            flat, indices[axis] = floor_div(flat, size), mod(flat, size)
        indices[olds[0]] = flat
    reshaped = view(source, shape, indices)
    if reshaped is not source and reshaped.op == "view":
        reshaped.details["is_reshape"] = True
    return reshaped


def _affine(node: Any, at: list[Any]) -> tuple[Any, Any]:
    """An index tensor that is a sum of aranges, at a position, and its largest element."""
    require(getattr(node, "op", "") == "call_function", "its indices are known only in the call")
    name, shape = name_of(node), example_of(node).shape
    at = [0 if constant_of(n) == 1 else p for n, p in zip(shape, at[-len(shape) :], strict=True)]
    if name == "iota.default":
        start, stride = map(example_of, all_arguments(node)[1:3])
        require(holds(start >= 0) and holds(stride >= 0), "its indices may be negative")
        return formula_of(start) + formula_of(stride) * at[0], start + stride * (shape[0] - 1)
    if name == "unsqueeze.default":
        del at[node.args[1]]
        return _affine(node.args[0], at)
    is_sum = name == "add.Tensor" and all_arguments(node)[2] == 1
    tensors = (isinstance(x := example_of(each), torch.Tensor) and x.ndim for each in node.args)
    require(is_sum and all(tensors), "its indices are known only in the call")
    first, second = (_affine(each, at) for each in node.args)
    return first[0] + second[0], first[1] + second[1]


def _gather(spell: Spell, node: Any, x: Any, indices: list[Any]) -> Value:
    """By one run, as a pad of no width does, or by such sums, as `F.unfold` does."""
    shape, source = example_of(node).shape, spell(x)
    if isinstance(move := move_of(node), Pick) and len(*move.maps.values()) == 1:
        ((axis, [run]),), at = move.maps.items(), positions(len(shape))
        at[axis] = at[axis] * run.step + formula_of(run.start)
        return view(source, shape, at)
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    is_run = axes == list(range(axes[0], axes[-1] + 1))
    require(is_run and all(example_of(indices[a]).ndim for a in axes), "it moves its axes")
    at, end = positions(len(shape)), len(shape) - (len(source.shape) - axes[-1] - 1)
    found = {axis: _affine(indices[axis], at[axes[0] : end]) for axis in axes}
    require(all(holds(found[a][1] < source.shape[a]) for a in axes), "it may read out of bounds")
    return view(source, shape, [*at[: axes[0]], *(found[a][0] for a in axes), *at[end:]])


SPELLINGS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(COPIES, lambda spell, node, x, *_: spell(x)),
    **dict.fromkeys(_RESHAPES, _reshape),
    **dict.fromkeys(GATHERS, _gather),
    **dict.fromkeys(("rev.default", "flip.default"), _flip),
    "expand.default": lambda spell, node, x, *_: broadcast(spell(x), example_of(node).shape),
    "permute.default": lambda spell, node, x, axes: permuted(spell(x), axes),
    "select.int": _select,
    "slice.Tensor": _slice,
    "unfold.default": _unfold,
}
