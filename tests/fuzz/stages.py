"""The stages of a program. Each is plain data, with its meaning in TE and in numpy.

A stage names its sources by their place among the program's tensors, which all have one rank.
`extras` holds the weights `w`, and the scalar parameters `width` and `fill`.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
import padsched
import tvm
from tvm import te, tirx, topi

from tests.fuzz import formulas

WEIGHTS_SHAPE = (8, 320)
_NUMPY_MODES = {"replicate": "edge", "circular": "wrap"}


class UnfitError(Exception):
    """The program is not defined at these sizes."""


def _require(condition):
    if not condition:
        raise UnfitError


def _simplified(size):
    return size if isinstance(size, int) else tvm.sym.Analyzer().simplify(size)


def _resolved(widths, extras):
    return [tuple(extras["width"] if w == "width" else w for w in pair) for pair in widths]


@dataclass(frozen=True)
class Pad:
    """`spelling` is "ops", or "topi" or "nested" for the forms that reach across an axis once."""

    source: int
    widths: tuple
    mode: str
    fill: object = 0
    spelling: str = "ops"

    def tensor(self, tensors, extras, name):
        x, widths = tensors[self.source], _resolved(self.widths, extras)
        fill = extras["fill"] if self.fill == "fill" else self.fill
        if self.spelling == "ops":
            return padsched.ops.pad(x, widths, self.mode, fill, name)
        before, after = map(list, zip(*widths, strict=True))
        if self.mode == "constant":
            fill = fill if self.fill == "fill" else tirx.const(fill, x.dtype)
            return topi.nn.pad(x, before, after, fill, name)
        if self.mode == "symmetric" or (self.mode, self.spelling) == ("reflect", "nested"):
            return topi.nn.mirror_pad(x, before, after, self.mode.upper(), name)
        return getattr(topi.nn, f"{self.mode}_pad")(x, before, after, name=name)

    def array(self, arrays, extras):
        x, widths = arrays[self.source], _resolved(self.widths, extras)
        sizes = list(zip(x.shape, widths, strict=True))
        _require(all(n + min(a, 0) + min(b, 0) > 0 for n, (a, b) in sizes))
        _require(self.spelling == "ops" or all(max(pair) < n for n, pair in sizes))
        x = x[tuple(slice(max(-a, 0), n - max(-b, 0)) for n, (a, b) in sizes)]
        fill = extras["fill"] if self.fill == "fill" else self.fill
        options = {"constant_values": np.array(fill, x.dtype)} if self.mode == "constant" else {}
        widths = [(max(a, 0), max(b, 0)) for a, b in widths]
        return np.pad(x, widths, _NUMPY_MODES.get(self.mode, self.mode), **options)


@dataclass(frozen=True)
class Gradient:
    source: int
    widths: tuple
    mode: str

    def tensor(self, tensors, extras, name):
        return padsched.ops.pad_grad(tensors[self.source], self.widths, self.mode, name=name)

    def array(self, arrays, extras):
        dy = arrays[self.source]
        shape = [n - sum(pair) for n, pair in zip(dy.shape, self.widths, strict=True)]
        _require(min(shape) > 0)
        places = np.arange(np.prod(shape)).reshape(shape)
        total = np.full(places.size + 1, -0.0).astype(dy.dtype)
        np.add.at(total, Pad(0, self.widths, self.mode, -1).array([places], extras), dy)
        return total[:-1].reshape(shape)


@dataclass(frozen=True)
class Window:
    """Reduces `(taps, stride, dilation)` on each axis, or all of an axis for None.

    With `filters`, it is a dense convolution: the first axis is summed, and becomes that long.
    """

    source: int
    spans: tuple
    reducer: str = "sum"
    is_weighted: bool = False
    filters: int = 0

    def _geometry(self, shape):
        """For each axis: the output's size, the taps, the stride and the dilation."""
        axes = []
        for size, span in zip(shape, self.spans, strict=True):
            taps, stride, dilation = span or (size, 0, 1)
            count = (size - (taps - 1) * dilation - 1) // stride + 1 if span else 1
            axes.append((_simplified(count), taps, stride, dilation))
        return [(self.filters, shape[0], 0, 1), *axes[1:]] if self.filters else axes

    @staticmethod
    def _weight_number(axes, taps):
        return reduce(lambda n, pair: n * pair[0][1] + pair[1], zip(axes, taps, strict=True), 0)

    def tensor(self, tensors, extras, name):
        x = tensors[self.source]
        axes = self._geometry(x.shape)
        taps = [
            te.reduce_axis((0, count), "k") if not isinstance(count, int) or count > 1 else 0
            for _, count, _, _ in axes
        ]
        window = [k for k in taps if not isinstance(k, int)]

        def element(*at):
            value = x(*(i * a[2] + k * a[3] for i, k, a in zip(at, taps, axes, strict=True)))
            if self.is_weighted:
                value *= extras["w"][at[0] if self.filters else 0, self._weight_number(axes, taps)]
            return getattr(te, self.reducer)(value, window or te.reduce_axis((0, 1)))

        return te.compute([axis[0] for axis in axes], element, name)

    def array(self, arrays, extras):
        x = arrays[self.source]
        axes = self._geometry(x.shape)
        _require(all(axis[0] > 0 for axis in axes))
        _require(not self.is_weighted or np.prod([a[1] for a in axes]) <= WEIGHTS_SHAPE[1])
        limits = (np.finfo if x.dtype.kind == "f" else np.iinfo)(x.dtype)
        start = {"sum": 0, "min": limits.max, "max": limits.min}[self.reducer]
        total = np.full([axis[0] for axis in axes], start, x.dtype)
        combine = formulas.OPERATIONS["+" if self.reducer == "sum" else self.reducer][1]
        for taps in product(*(range(axis[1]) for axis in axes)):
            at = [np.arange(a[0]) * a[2] + k * a[3] for k, a in zip(taps, axes, strict=True)]
            value = x[np.ix_(*at)]
            if self.is_weighted:
                weights = extras["w"][: self.filters or 1, self._weight_number(axes, taps)]
                value = value * weights.reshape(-1, *[1] * (x.ndim - 1))
            total = combine(total, value)
        return total


@dataclass(frozen=True)
class Compute:
    """A formula over `taps`: sources, with an offset on each axis or None to broadcast along it."""

    taps: tuple
    formula: tuple
    dtype: str

    def _shape(self, sources, smallest):
        sizes = [
            [None if o is None else n - o for n, o in zip(sources[s].shape, offsets, strict=True)]
            for s, offsets in self.taps
        ]
        known = ([n for n in axis if n is not None] or [3] for axis in zip(*sizes, strict=True))
        return [_simplified(reduce(smallest, axis)) for axis in known]

    def tensor(self, tensors, extras, name):
        def element(*at):
            taps = [
                tensors[s](*(0 if o is None else i + o for i, o in zip(at, offsets, strict=True)))
                for s, offsets in self.taps
            ]
            return formulas.as_expression(self.formula, taps, self.dtype)

        return te.compute(self._shape(tensors, tirx.min), element, name)

    def array(self, arrays, extras):
        shape = self._shape(arrays, min)
        _require(min(shape) > 0)

        def part(offsets):
            pairs = zip(offsets, shape, strict=True)
            return tuple(slice(1) if o is None else slice(o, o + n) for o, n in pairs)

        taps = [arrays[source][part(offsets)] for source, offsets in self.taps]
        return np.broadcast_to(formulas.as_array(self.formula, taps, self.dtype), shape).copy()


@dataclass(frozen=True)
class Resample:
    """Position `i` of `axis` reads `(scale * i + shift) // divisor`, clamped or wrapped around."""

    source: int
    axis: int
    scale: int
    shift: int
    divisor: int
    wraps: bool

    def _index(self, i, size, clamp):
        index = (self.scale * i + self.shift) // self.divisor
        return index % size if self.wraps else clamp(index, 0, size - 1)

    def tensor(self, tensors, extras, name):
        x, axis = tensors[self.source], self.axis

        def element(*at):
            i = self._index(at[axis], x.shape[axis], lambda i, a, b: tirx.max(tirx.min(i, b), a))
            return x(*at[:axis], i, *at[axis + 1 :])

        return te.compute(x.shape, element, name)

    def array(self, arrays, extras):
        x = arrays[self.source]
        size = x.shape[self.axis]
        return x.take(self._index(np.arange(size), size, np.clip), self.axis)


@dataclass(frozen=True)
class Transpose:
    source: int
    order: tuple

    def tensor(self, tensors, extras, name):
        x, back = tensors[self.source], np.argsort(self.order)
        shape = [x.shape[axis] for axis in self.order]
        return te.compute(shape, lambda *at: x(*(at[axis] for axis in back)), name)

    def array(self, arrays, extras):
        return arrays[self.source].transpose(self.order)


@dataclass(frozen=True)
class Join:
    """A tensor, followed along `axis` by its own reversal."""

    source: int
    axis: int

    def tensor(self, tensors, extras, name):
        x, axis = tensors[self.source], self.axis
        size = x.shape[axis]

        def element(*at):
            mirrored = x(*at[:axis], 2 * size - 1 - at[axis], *at[axis + 1 :])
            return tirx.if_then_else(at[axis] < size, x(*at), mirrored)

        return te.compute([*x.shape[:axis], 2 * size, *x.shape[axis + 1 :]], element, name)

    def array(self, arrays, extras):
        x = arrays[self.source]
        return np.concatenate([x, np.flip(x, self.axis)], self.axis)


@dataclass(frozen=True)
class Patch:
    """A tensor in which each `(start, length, value)` along `axis` is overwritten.

    `spelling` is "plain", "likely" or "unsigned".
    """

    source: int
    axis: int
    bands: tuple
    spelling: str = "plain"

    def _is_in(self, i, start, length):
        if self.spelling == "unsigned":
            return (i - start).astype("uint32") < tirx.const(length, "uint32")
        inside = tirx.EQ(i, start) if length == 1 else tirx.all(i >= start, i < start + length)
        return tirx.likely(inside) if self.spelling == "likely" else inside

    def tensor(self, tensors, extras, name):
        x = tensors[self.source]

        def element(*at):
            result = x(*at)
            for start, length, value in self.bands:
                inside = self._is_in(at[self.axis], start, length)
                result = tirx.if_then_else(inside, tirx.const(value, x.dtype), result)
            return result

        return te.compute(x.shape, element, name)

    def array(self, arrays, extras):
        x = arrays[self.source].copy()
        for start, length, value in self.bands:
            np.moveaxis(x, self.axis, 0)[start : start + length] = value
        return x


def sources_of(stage):
    return [source for source, _ in stage.taps] if isinstance(stage, Compute) else [stage.source]
