"""Convolutions, pools and short reductions. Each is a reduction of a view's last axes."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf, prod
from typing import Any

import torch

from padsched_graph.aten.moves import GATHERS
from padsched_graph.aten.nodes import call_of, example_of, name_of, per_axis
from padsched_graph.aten.torch_version import example_size
from padsched_graph.inductor import speed
from padsched_graph.inductor.layouts import has_deep_pixels
from padsched_graph.inductor.operators.elementwise import Spell, apply, cast, constant
from padsched_graph.inductor.operators.pads import padded
from padsched_graph.inductor.operators.views import permuted
from padsched_graph.inductor.writer import (
    FLOATS,
    Value,
    floor_div,
    least,
    mod,
    positions,
    require,
    step,
    view,
    wide,
)

# The search for an `unfold` ends after this many calls.
_FARTHEST_WINDOW = 40


def _fixed(numbers: Any) -> list[int]:
    """`dynamic=True` makes a window's sizes symbolic. Another window then compiles anew."""
    return [int(example_of(number)) for number in numbers]


def _reduced(kind: str, x: Value, axes: int, **details: Any) -> Value:
    require(x.dtype != torch.bool, "its type is bool")
    return step("reduce", [x], x.shape[:-axes], x.dtype, kind=kind, axes=axes, **details)


def _divided(x: Value, count: int) -> Value:
    return apply("div", x, constant(count, x.shape, x.dtype))


def _check_size(x: Any, filters: int, channels: int, taps: int) -> None:
    dtype = example_of(x).dtype
    require(dtype in FLOATS, "it is not of floats")
    facts = dtype != wide(dtype), has_deep_pixels(x)
    if reason := speed.reason_for_library(filters, channels, taps, *facts):
        require(False, reason)


def _sum_of_products(node: Any, x: Value, weight: Value, filters: int, inside: Any = None) -> Value:
    total = wide(x.dtype)
    term = apply("mul", cast(x, total), cast(weight, total))
    if inside is not None:
        term = apply("where", inside, term, constant(0, term.shape, total))
    return _reduced("sum", term, (len(term.shape) - 1) // 2, node=node, filters=filters)


def _with_bias(spell: Spell, y: Value, bias: Any, dtype: Any) -> Value:
    if bias is not None:
        y = apply("add", y, cast(view(spell(bias), y.shape, positions(2)[1:]), y.dtype))
    return cast(y, dtype)


def _convolution(spell: Spell, node: Any, x: Any, weight: Any, bias: Any, *options: Any) -> Value:
    *steps, is_transposed, _, groups = options
    result = example_of(node)
    if is_transposed:
        y = _transposed(spell, node, x, weight, result.shape, steps, groups)
        return _with_bias(spell, y, bias, result.dtype)
    filters, channels, *taps = map(example_size, example_of(weight).shape)
    _check_size(x, filters // example_size(example_of(groups)), channels, prod(taps))
    (filters, channels, *taps), rank = _fixed(example_of(weight).shape), len(taps)
    strides, widths, dilations = per_axis(rank, *map(_fixed, steps))
    source = padded(node, cast(spell(x), result.dtype), [(n, n) for n in widths], 0)
    shape, (count,) = (
        [result.shape[0], filters, *result.shape[2:], channels, *taps],
        _fixed([groups]),
    )
    n, f, *rest = positions(len(shape))
    at, c, tap = rest[:rank], rest[rank], rest[rank + 1 :]
    group = 0 if count == 1 else f if count == filters else floor_div(f, filters // count)
    places = (p * s + t * d for p, s, t, d in zip(at, strides, tap, dilations, strict=True))
    windows = view(source, shape, [n, group * channels + c, *places])
    weights = view(cast(spell(weight), result.dtype), shape, [f, c, *tap])
    y = _sum_of_products(node, windows, weights, filters // count)
    return _with_bias(spell, y, bias, result.dtype)


def _transposed(
    spell: Spell, node: Any, x: Any, weight: Any, sizes: Any, steps: Any, groups: Any
) -> Value:
    """With stride `s`, place `s * q + r` of the uncropped result takes the taps `r`, `r + s`, ...
    from the inputs `q`, `q - 1`, ... So no zeros are put between the inputs."""
    dtype, (inputs, filters, *taps) = (
        example_of(x).dtype,
        map(example_size, example_of(weight).shape),
    )
    channels = inputs // example_size(example_of(groups))
    is_filter = not speed.is_dense(filters, channels, prod(taps))
    require(is_filter, "a dense transposed convolution is faster in torch's library")
    _check_size(x, filters, channels, prod(taps))
    (inputs, filters, *taps), rank = _fixed(example_of(weight).shape), len(taps)
    strides, crops, dilations = per_axis(rank, *map(_fixed, steps))
    require(all(1 in pair for pair in zip(strides, dilations, strict=True)), "it is also dilated")
    counts = [-(-size // stride) for size, stride in zip(taps, strides, strict=True)]
    shape = [sizes[0], filters * _fixed([groups])[0], *sizes[2:], channels, *counts]
    n, f, *rest = positions(len(shape))
    widths, places, own_taps, inside = [], [], [], None
    axes = zip(rest[:rank], rest[rank + 1 :], taps, counts, strides, crops, dilations, strict=True)
    for at, turn, size, count, stride, crop, dilation in axes:
        before = max((count - 1) * dilation - crop // stride, 0)
        beyond = (size - 1) * dilation + max(stride, dilation) - 1 - crop
        widths.append((before, max((beyond - (stride == 1) * (dilation - 1)) // stride, 0)))
        quotient = at + crop if stride == 1 else floor_div(at + crop, stride)
        places.append(quotient - turn * dilation + before)
        tap = turn if stride == 1 else mod(at + crop, stride) + stride * turn
        own_taps.append(least(tap, size - 1) if size % stride else tap)
        if size % stride:
            number = step("position", [], shape, torch.int64, formula=tap)
            test = apply("lt", number, constant(size, shape, torch.int64))
            inside = test if inside is None else apply("and", inside, test)
    group, own = (f, 0) if filters == 1 else (floor_div(f, filters), mod(f, filters))
    channel = group * channels + rest[rank]
    windows = view(padded(node, cast(spell(x), dtype), widths, 0), shape, [n, channel, *places])
    weights = view(cast(spell(weight), dtype), shape, [channel, own, *own_taps])
    return _sum_of_products(node, windows, weights, filters, inside)


def _input_gradient(
    spell: Spell, node: Any, dy: Any, x: Any, weight: Any, _: Any, *options: Any
) -> Value:
    *steps, is_transposed, _, groups, _ = options
    require(not is_transposed, "it is the gradient of a transposed convolution")
    y = _transposed(spell, node, dy, weight, example_of(x).shape, steps, groups)
    return cast(y, example_of(x).dtype)


def _windows(x: Value, shape: Sequence[Any], axes: dict[int, tuple[int, int, int]]) -> Value:
    """Each axis has its taps, its stride and its dilation."""
    at = positions(len(shape) + len(axes))
    for (axis, (_, stride, dilation)), tap in zip(axes.items(), at[len(shape) :], strict=True):
        at[axis] = at[axis] * stride + tap * dilation
    return view(x, [*shape, *(taps for taps, _, _ in axes.values())], at[: len(shape)])


def _average_pool(rank: int, spell: Spell, node: Any, x: Any, *options: Any) -> Value:
    taps, strides, widths, rounds_up, counts_pads, divisor = options
    taps, strides, widths = per_axis(rank, *map(_fixed, (taps, strides or taps, widths or [0])))
    result = example_of(node)
    require(not rounds_up and (counts_pads or not any(widths)), "its windows differ in size")
    require(result.dtype in FLOATS, "it is not of floats")
    source = padded(node, spell(x), [(n, n) for n in widths], 0)
    axes = dict(enumerate(zip(taps, strides, [1] * rank, strict=True), result.ndim - rank))
    windows = cast(_windows(source, result.shape, axes), wide(result.dtype))
    return _divided(_reduced("sum", windows, rank, node=node), divisor or prod(taps))


def _average_gradient(rank: int, spell: Spell, node: Any, dy: Any, _: Any, *options: Any) -> Value:
    taps, strides, widths, rounds_up, counts_pads, divisor = options
    taps, strides, widths = per_axis(rank, *map(_fixed, (taps, strides or taps, widths or [0])))
    require(not rounds_up and (counts_pads or not any(widths)), "its windows differ in size")
    require(set(strides) == {1}, "its pool has a stride")
    result = example_of(node)
    source = padded(
        node, spell(dy), [(k - 1 - n,) * 2 for k, n in zip(taps, widths, strict=True)], 0
    )
    axes = dict(enumerate(((k, 1, 1) for k in taps), result.ndim - rank))
    windows = cast(_windows(source, result.shape, axes), wide(result.dtype))
    return _divided(_reduced("sum", windows, rank, node=node), divisor or prod(taps))


def _max_pool(rank: int | None, spell: Spell, node: Any, x: Any, *options: Any) -> Value:
    require(all(user.args[1:] == (0,) for user in node.users), "its positions are used")
    taps, strides, widths, dilations, rounds_up = options
    require(not rounds_up, "its windows differ in size")
    rank, result = rank or len(taps), example_of(node)[0]
    lists = taps, strides or taps, widths or [0], dilations or [1]
    taps, strides, widths, dilations = per_axis(rank, *map(_fixed, lists))
    lowest = -inf if result.dtype in FLOATS else torch.iinfo(result.dtype).min
    y = padded(node, spell(x), [(n, n) for n in widths], lowest)
    axes = dict(enumerate(zip(taps, strides, dilations, strict=True), result.ndim - rank))
    return _reduced("max", _windows(y, result.shape, axes), rank, node=node)


def _is_unfolded(node: Any) -> bool:
    """Whether it holds a window for each element."""
    sources = [node]
    for each in sources:
        is_patches = name_of(each) in GATHERS and sum(i is not None for i in each.args[1]) > 1
        if is_patches or name_of(each) == "unfold.default":
            return True
        if len(sources) < _FARTHEST_WINDOW:
            sources += [n for n in call_of(each).all_input_nodes if n not in sources]
    return False


def _reduction(
    kind: str, spell: Spell, node: Any, x: Any, dims: Any, keeps: bool, *_: Any
) -> Value:
    result, source = example_of(node), spell(x)
    if isinstance(dims, int):
        require(all(user.args[1:] == (0,) for user in node.users), "its positions are used")
        result, dims = result[0], [dims]
    rank = len(source.shape)
    axes = sorted(axis % rank for axis in dims or range(rank)) if rank else []
    count = prod(example_size(source.shape[axis]) for axis in axes)
    most = speed.MOST_WINDOW_TERMS if _is_unfolded(x) else speed.MOST_OTHER_TERMS
    require(0 < len(axes) < rank and count <= most, "it is a long reduction")
    _fixed(source.shape[axis] for axis in axes)
    kept = [axis for axis in range(rank) if axis not in axes]
    terms = permuted(source, kept + axes)
    if kind in ("sum", "mean"):
        terms = cast(terms, wide(result.dtype))
    y = _reduced("sum" if kind == "mean" else kind, terms, len(axes), node=node)
    y = _divided(y, count) if kind == "mean" else y
    return view(y, result.shape, [positions(rank)[axis] for axis in kept]) if keeps else y


SPELLINGS: dict[str, Callable[..., Value]] = {
    "amax.default": partial(_reduction, "max"),
    "amin.default": partial(_reduction, "min"),
    "avg_pool2d.default": partial(_average_pool, 2),
    "avg_pool2d_backward.default": partial(_average_gradient, 2),
    "avg_pool3d_backward.default": partial(_average_gradient, 3),
    "avg_pool3d.default": partial(_average_pool, 3),
    "convolution.default": _convolution,
    "mean.dim": partial(_reduction, "mean"),
    "sum.dim_IntList": partial(_reduction, "sum"),
}
# For the first of several results.
FIRST_RESULTS: dict[str, Callable[..., Value]] = {
    "_low_memory_max_pool_with_offsets.default": partial(_max_pool, None),
    "convolution_backward.default": _input_gradient,
    "max.dim": partial(_reduction, "max"),
    "max_pool2d_with_indices.default": partial(_max_pool, 2),
    "max_pool3d_with_indices.default": partial(_max_pool, 3),
    "min.dim": partial(_reduction, "min"),
}
