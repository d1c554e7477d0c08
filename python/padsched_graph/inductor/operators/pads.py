"""Boundaries and their gradients."""

from collections.abc import Callable, Sequence
from math import isfinite
from typing import Any

import torch

from padsched_graph.aten.moves import start_of
from padsched_graph.aten.nodes import by_axis, constant_of, example_of
from padsched_graph.aten.torch_version import formula_of, holds
from padsched_graph.inductor.operators.elementwise import Spell, cast, constant, is_constant
from padsched_graph.inductor.writer import FLOATS, Value, positions, require, step, view
from padsched_graph.runs import Run, Widths
from padsched_graph.spellings import Boundary, Piece


def _fill(value: Any, dtype: Any) -> Any:
    require(isinstance(value, int | float), "its constant is known only in the call")
    held = constant(value, (), dtype).details["value"]
    require(isfinite(held) or not isfinite(value), f"its type cannot hold {value}")
    return held


def _pieces(node: Any, x: Value, axis: int, pieces: Sequence[Piece], pad: Widths | None) -> Value:
    require(x.dtype != torch.bool, "its type is bool")
    shape, dtype = list(x.shape), x.dtype
    shape[axis] = sum(piece.run.length for piece in pieces)
    written = [
        (run, sorted(across.items()), None if fill is None else _fill(fill, dtype))
        for run, across, fill in pieces
    ]
    return step("boundary", [x], shape, dtype, node=node, axis=axis, pieces=written, pad=pad)


def boundary(node: Any, x: Value, found: Boundary) -> Value:
    value = _pieces(node, cast(x, example_of(node).dtype), found.axis, found.pieces, found.pad)
    return Value(
        value.op, value.operands, tuple(example_of(node).shape), value.dtype, value.details
    )


def padded(node: Any, x: Value, widths: Sequence[tuple[Any, Any]], fill: Any) -> Value:
    """With a constant, along the last axes. A negative width crops."""
    for axis, sides in enumerate(widths, len(x.shape) - len(widths)):
        grows = [holds(width >= 0) for width in sides]
        is_clear = all(grown or holds(w <= 0) for grown, w in zip(grows, sides, strict=True))
        require(is_clear, "the sign of a width is known only in the call")
        before, after = (width if grown else 0 for width, grown in zip(sides, grows, strict=True))
        at, shape = positions(len(x.shape)), list(x.shape)
        at[axis] += formula_of(before - sides[0])
        shape[axis] += sum(sides) - before - after
        require(holds(shape[axis] > 0), "it crops all of an axis")
        x = view(x, shape, at)
        ends = [[Piece(Run(0, 0, n), {}, fill)] * (constant_of(n) != 0) for n in (before, after)]
        if any(ends):
            pieces = [*ends[0], Piece(Run(0, 1, shape[axis]), {}), *ends[1]]
            x = _pieces(node, x, axis, pieces, Widths("constant", before, after))
    return x


def _constant_pad(spell: Spell, node: Any, x: Any, flat: list[Any], fill: Any) -> Value:
    widths = by_axis(list(map(example_of, flat)), example_of(node).ndim)
    return padded(node, cast(spell(x), example_of(node).dtype), widths, example_of(fill))


def _slice_gradient(
    spell: Spell, node: Any, base: Any, x: Any, axis: int, start: Any, _: Any, stride: Any
) -> Value:
    """It is scattered into zeros."""
    require(is_constant(base) and stride == 1, "it overwrites part of a tensor")
    result, source = example_of(node), spell(x)
    require((before := start_of(start, result.shape[axis])) is not None, "its start is not known")
    widths = [(0, 0)] * result.ndim
    widths[axis] = before, result.shape[axis] - source.shape[axis] - before
    return padded(node, cast(source, result.dtype), widths, base.args[1])


def _gradient(spell: Spell, node: Any, dy: Any, flat: list[Any], mode: str) -> Value:
    result, widths = example_of(node), list(map(example_of, flat))
    require(result.dtype in FLOATS, "it is not of floats")
    require(all(holds(width >= 0) for width in widths), "its pad also crops")
    details = {"node": node, "widths": by_axis(widths, result.ndim), "mode": mode}
    return step(
        "pad_gradient", [cast(spell(dy), result.dtype)], result.shape, result.dtype, **details
    )


SPELLINGS: dict[str, Callable[..., Value]] = {
    "constant_pad_nd.default": _constant_pad,
    "pad_backward.default": _gradient,
    "slice_scatter.default": _slice_gradient,
}
