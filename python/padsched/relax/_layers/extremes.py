"""Maxima and minima that keep NaN, and their positions. TVM's own lose NaN and infinity."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from tvm import relax, te, tirx

from padsched import ops
from padsched.relax._graph import as_int, shape_of

# A larger window is taken an axis at a time, and a longer axis stays a loop.
_MOST_UNROLLED_TAPS = 27


class Window(NamedTuple):
    """One axis of a pool or a convolution."""

    taps: Any
    stride: int
    dilation: int

    @property
    def span(self) -> Any:
        return (self.taps - 1) * self.dilation + 1

    def outputs(self, size: Any) -> Any:
        return (size - self.span) // self.stride + 1

    def position(self, output: Any, tap: Any) -> Any:
        return output * self.stride + tap * self.dilation

    def rounding_up(self, after: int) -> int:
        """The pad that makes room for a last, partial window, unless that would start in it."""
        return int(max(after, min(after + self.stride - 1, self.span - 1)))


def elementwise(
    builder: relax.BlockBuilder,
    name: str,
    function: Callable[..., Any],
    *tensors: Any,
    like: Any = None,
) -> Any:
    """A call of `function` on each element. The tensors are broadcast to `like`, or the first."""

    def compute(sources: list[te.Tensor], shape: list[Any]) -> te.Tensor:
        def read(x: te.Tensor, at: Any) -> Any:
            places = zip(x.shape, shape[len(at) - x.ndim :], at[len(at) - x.ndim :], strict=True)
            return x[tuple(i if as_int(a) != 1 or as_int(b) == 1 else 0 for a, b, i in places)]

        def element(*at: Any) -> Any:
            return function(*(read(x, at).asobject() for x in sources))

        return te.compute(shape, element, name)

    shape = shape_of(tensors[0] if like is None else like)
    return builder.call_te(compute, list(tensors), shape, primfunc_name_hint=name)


def is_nan(value: Any) -> Any:
    dtype = str(value.ty.dtype)
    if "float" not in dtype:
        return tirx.const(False, "bool")
    return tirx.isnan(value if dtype == "float64" else value.astype("float32"))


def extreme(a: Any, b: Any, is_max: bool) -> Any:
    if a.ty.dtype == "bool":
        return (tirx.any if is_max else tirx.all)(a, b)
    if "float" not in str(a.ty.dtype):
        return (tirx.max if is_max else tirx.min)(a, b)
    return tirx.Select(tirx.any(b > a if is_max else b < a, is_nan(b)), b, a)


def extreme_of(values: Sequence[Any], is_max: bool) -> Any:
    found = reduce(tirx.max if is_max else tirx.min, values)
    if "float" not in str(found.ty.dtype):
        return found
    # It is NaN only if a value is, and costs less than a test of each.
    total = reduce(tirx.Add, map(tirx.abs, values))
    return tirx.Select(total >= 0, found, total)


def identity(dtype: str, is_max: bool) -> Any:
    if "float" in dtype:
        return -inf if is_max else inf
    if dtype == "bool":
        return not is_max
    return int(np.iinfo(dtype).min if is_max else np.iinfo(dtype).max)


def _reducer(is_max: bool) -> Any:
    return te.comm_reducer(
        lambda a, b: extreme(a, b, is_max),
        lambda dtype: tirx.const(identity(str(dtype), is_max), dtype),
    )


def _first(value: Any, found: Any, place: Any, axes: Sequence[Any], *tests: Any) -> Any:
    is_it = tirx.all(*tests, tirx.any(value == found, is_nan(value)))
    return te.min(tirx.Select(is_it, place, tirx.max_value("int64")), axis=axes)


def _over_axes(
    data: te.Tensor, axes: Sequence[int], keeps: bool, total: Callable[..., Any]
) -> te.Tensor:
    """`total` takes an element, the iterators of `axes`, and the result's position."""
    iterators = {axis: te.reduce_axis((0, data.shape[axis])) for axis in sorted(axes)}
    kept = [axis for axis in range(len(data.shape)) if keeps or axis not in axes]

    def element(*at: Any) -> Any:
        index = dict(zip(kept, at, strict=True)) | iterators
        value = data[tuple(index[axis] for axis in sorted(index))].asobject()
        return total(value, list(iterators.values()), at)

    return te.compute(
        [1 if axis in axes else data.shape[axis] for axis in kept], element, "extreme"
    )


def reduced(builder: relax.BlockBuilder, x: Any, axes: list[int], keeps: bool, is_max: bool) -> Any:
    def values(data: te.Tensor) -> te.Tensor:
        return _over_axes(data, axes, keeps, lambda value, k, _: _reducer(is_max)(value, axis=k))

    return builder.emit_te(values, x, primfunc_name_hint="max" if is_max else "min")


def positions(builder: relax.BlockBuilder, x: Any, found: Any, axes: list[int], keeps: bool) -> Any:
    """Where each element of `found` first is, counted through all of `axes`."""

    def places(data: te.Tensor, wanted: te.Tensor) -> te.Tensor:
        def first(value: Any, iterators: list[Any], at: Any) -> Any:
            place = tirx.const(0, "int64")
            for iterator in iterators:
                place = place * iterator.dom.extent + iterator.var
            return _first(value, wanted[at].asobject(), place, iterators)

        return _over_axes(data, axes, keeps, first)

    return builder.emit_te(places, x, found, primfunc_name_hint="positions")


def _pooled(data: te.Tensor, windows: dict[int, Window], sizes: list[Any]) -> te.Tensor:
    counts = [window.taps for window in windows.values()]
    if len(counts) > 1 and prod(counts) > _MOST_UNROLLED_TAPS:
        for axis, window in windows.items():
            data = _pooled(data, {axis: window}, sizes)
        return data
    shape = list(data.shape)
    for axis, window in windows.items():
        shape[axis] = sizes[axis] if sizes else window.outputs(shape[axis])

    def tap(at: Any, taps: Any) -> Any:
        index = list(at)
        for (axis, window), each in zip(windows.items(), taps, strict=True):
            index[axis] = window.position(at[axis], each)
        return data[tuple(index)].asobject()

    def element(*at: Any) -> Any:
        if prod(counts) > _MOST_UNROLLED_TAPS:
            taps = [te.reduce_axis((0, count)) for count in counts]
            return _reducer(is_max=True)(tap(at, taps), axis=taps)
        return extreme_of([tap(at, taps) for taps in product(*map(range, counts))], is_max=True)

    return te.compute(shape, element, name="pool_max")


def max_pool(
    builder: relax.BlockBuilder,
    x: Any,
    windows: dict[int, Window],
    widths: list[tuple[int, int]],
    like: Any = None,
) -> Any:
    """A call, which pools along each axis of `windows`.

    Its sizes are spelt as those of `like`, if any, since FuseTIR refuses two spellings of one.
    """

    def pool(data: te.Tensor, sizes: list[Any]) -> te.Tensor:
        if any(map(any, widths)):
            sides = dict(zip(windows, widths, strict=True))
            data = ops.pad(data, sides, "constant", identity(str(data.dtype), True), "pad_temp")
        return _pooled(data, windows, sizes)

    sizes = [] if like is None else shape_of(like)
    return builder.call_te(pool, x, sizes, primfunc_name_hint=f"max_pool{len(windows)}d")


def pool_positions(
    builder: relax.BlockBuilder, x: Any, found: Any, windows: list[Window], befores: list[Any]
) -> Any:
    """Where in its plane of `x` each window has its first maximum, or as in torch its last NaN."""
    rank = len(windows)

    def places(data: te.Tensor, wanted: te.Tensor, starts: list[Any]) -> te.Tensor:
        taps = [te.reduce_axis((0, window.taps)) for window in windows]

        def element(*at: Any) -> Any:
            place, index, tests = tirx.const(0, "int64"), list(at[:-rank]), []
            for axis, window in enumerate(windows, -rank):
                size = data.shape[axis]
                position = window.position(at[axis], taps[axis]) - starts[axis]
                place = place * size + position
                index.append(tirx.max(tirx.min(position, size - 1), 0))
                tests += [position >= 0, position < size]
            value = data[tuple(index)].asobject()
            signed = tirx.Select(is_nan(value), -place, place)
            return _first(value, wanted[at].asobject(), signed, taps, *tests)

        least = te.compute(wanted.shape, element, name="signed_positions")
        return te.compute(wanted.shape, lambda *at: tirx.abs(least[at]), name="positions")

    return builder.emit_te(places, x, found, befores, primfunc_name_hint="positions")
