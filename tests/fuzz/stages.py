"""The stages of a program. Each is plain data, with its meaning in TE and in numpy.

A stage names its sources by their place among the program's tensors, which all have one rank.
`extras` holds the weights `w`, the table `t`, and the scalar parameters `width` and `fill`.
In TE it also holds `ops`, which is `padsched.ops` or its stand-in for a baseline.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

import ml_dtypes
import numpy as np
import tvm
from tvm import te, tirx, topi

from tests.fuzz import formulas
from tests.fuzz.cases import require

WEIGHTS_SHAPE = (8, 320)
_NUMPY_MODES = {"replicate": "edge", "circular": "wrap"}


def _simplified(size):
    return size if isinstance(size, int) else tvm.sym.Analyzer().simplify(size)


def _clamped(i, least, most):
    return tirx.max(tirx.min(i, most), least)


def _sums_exactly(x):
    return x.dtype.kind != "f" or ((np.abs(x) < 2**12) & (x * 128 % 1 == 0)).all()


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

    def tensor(self, tensors: Any, extras: dict[str, Any], name: str) -> te.Tensor:
        x, widths = tensors[self.source], _resolved(self.widths, extras)
        fill = extras["fill"] if self.fill == "fill" else self.fill
        if self.spelling == "ops":
            return extras["ops"].pad(x, widths, self.mode, fill, name)
        before, after = map(list, zip(*widths, strict=True))
        if self.mode == "constant":
            fill = fill if self.fill == "fill" else tirx.const(fill, x.dtype)
            return topi.nn.pad(x, before, after, fill, name)
        if self.mode == "symmetric" or (self.mode, self.spelling) == ("reflect", "nested"):
            return topi.nn.mirror_pad(x, before, after, self.mode.upper(), name)
        return getattr(topi.nn, f"{self.mode}_pad")(x, before, after, name=name)

    def array(self, arrays: list[np.ndarray], extras: dict[str, Any]) -> np.ndarray:
        x, widths = arrays[self.source], _resolved(self.widths, extras)
        sizes = list(zip(x.shape, widths, strict=True))
        require(all(n + min(a, 0) + min(b, 0) > 0 for n, (a, b) in sizes))
        require(self.spelling == "ops" or all(max(pair) < n for n, pair in sizes))
        x = x[tuple(slice(max(-a, 0), n - max(-b, 0)) for n, (a, b) in sizes)]
        fill = extras["fill"] if self.fill == "fill" else self.fill
        options = {"constant_values": np.array(fill, x.dtype)} if self.mode == "constant" else {}
        widths = [(max(a, 0), max(b, 0)) for a, b in widths]
        return np.pad(x, widths, _NUMPY_MODES.get(self.mode, self.mode), **options)


@dataclass(frozen=True)
class OddPad:
    source: int
    widths: tuple
    mode: str

    def tensor(self, tensors: Any, extras: dict[str, Any], name: str) -> te.Tensor:
        x = tensors[self.source]
        return extras["ops"].pad(x, self.widths, self.mode, 0, name, reflect_type="odd")

    def array(self, arrays: list[np.ndarray], extras: dict[str, Any]) -> np.ndarray:
        x = arrays[self.source]
        require(all(max(pair) < n for n, pair in zip(x.shape, self.widths, strict=True)))
        require(_sums_exactly(x))
        return np.pad(x, self.widths, self.mode, reflect_type="odd")


@dataclass(frozen=True)
class Gradient:
    source: int
    widths: tuple
    mode: str

    def tensor(self, tensors: Any, extras: dict[str, Any], name: str) -> te.Tensor:
        return extras["ops"].pad_grad(tensors[self.source], self.widths, self.mode, name=name)

    def array(self, arrays: list[np.ndarray], extras: dict[str, Any]) -> np.ndarray:
        dy = arrays[self.source]
        shape = [n - sum(pair) for n, pair in zip(dy.shape, self.widths, strict=True)]
        require(min(shape) > 0)
        # The order of the sum is padsched's own, so no term may round.
        require(_sums_exactly(dy))
        places = np.arange(np.prod(shape)).reshape(shape)
        total = np.full(places.size + 1, -0.0).astype(dy.dtype)
        np.add.at(total, Pad(0, self.widths, self.mode, -1).array([places], extras), dy)
        return total[:-1].reshape(shape)


@dataclass(frozen=True)
class Window:
    """Reduces `(taps, stride, dilation)` on each axis, or all of an axis for None.

    With `filters`, it is a dense convolution: the first axis is summed, and becomes that long.
    With `dtype`, each element and weight is cast to that type first.
    """

    source: int
    spans: tuple
    reducer: str = "sum"
    is_weighted: bool = False
    filters: int = 0
    dtype: str = ""

    def tap_count(self, shape: tuple[int, ...]) -> int:
        return int(np.prod([axis[1] for axis in self._geometry(shape)]))

    def is_over_whole_axes(self, shape: tuple[int, ...]) -> bool:
        return all(1 in axis[:2] or axis[2] == 0 for axis in self._geometry(shape))

    def _geometry(self, shape):
        """For each axis: the output's size, the taps, the stride and the dilation."""
        axes = []
        for size, span in zip(shape, self.spans, strict=True):
            taps, stride, dilation = span or (size, 0, 1)
            count = (size - (taps - 1) * dilation - 1) // stride + 1 if span else 1
            axes.append((_simplified(count), taps, stride, dilation))
        return [(self.filters, shape[0], 0, 1), *axes[1:]] if self.filters else axes

    @staticmethod
    def _read_by(tap: int, axis: tuple[int, int, int, int]) -> slice:
        count, _, stride, dilation = axis
        return slice(tap * dilation, tap * dilation + (count - 1) * stride + 1, stride or 1)

    @staticmethod
    def _weight_number(axes, taps):
        return reduce(lambda n, pair: n * pair[0][1] + pair[1], zip(axes, taps, strict=True), 0)

    def tensor(self, tensors: Any, extras: dict[str, Any], name: str) -> te.Tensor:
        x = tensors[self.source]
        axes, dtype = self._geometry(x.shape), self.dtype or str(x.dtype)
        taps = [
            te.reduce_axis((0, count), "k") if not isinstance(count, int) or count > 1 else 0
            for _, count, _, _ in axes
        ]
        window = [k for k in taps if not isinstance(k, int)]

        def element(*at):
            value = x(*(i * a[2] + k * a[3] for i, k, a in zip(at, taps, axes, strict=True)))
            value = value.astype(dtype)
            if self.is_weighted:
                row = at[0] if self.filters else 0
                value *= extras["w"][row, self._weight_number(axes, taps)].astype(dtype)
            return getattr(te, self.reducer)(value, window or te.reduce_axis((0, 1)))

        return te.compute([axis[0] for axis in axes], element, name)

    def array(self, arrays: list[np.ndarray], extras: dict[str, Any]) -> np.ndarray:
        x = arrays[self.source]
        x, axes = x.astype(self.dtype or x.dtype), self._geometry(x.shape)
        require(all(axis[0] > 0 for axis in axes))
        require(not self.is_weighted or self.tap_count(x.shape) <= WEIGHTS_SHAPE[1])
        limits = (ml_dtypes.finfo if "float" in x.dtype.name else np.iinfo)(x.dtype)
        start = {"sum": 0, "min": limits.max, "max": limits.min}[self.reducer]
        total = np.full([axis[0] for axis in axes], start, x.dtype)
        for taps in product(*(range(axis[1]) for axis in axes)):
            value = x[tuple(map(self._read_by, taps, axes))]
            if self.is_weighted:
                weights = extras["w"][: self.filters or 1, self._weight_number(axes, taps)]
                value = value * weights.astype(x.dtype).reshape(-1, *[1] * (x.ndim - 1))
            total = formulas.apply("+" if self.reducer == "sum" else self.reducer, total, value)
        # In bfloat16, TVM's start is finite or not, as it is kept in float32 or stored.
        require(x.dtype != ml_dtypes.bfloat16 or start == 0 or (total != start).all())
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

    def tensor(self, tensors: Any, extras: dict[str, Any], name: str) -> te.Tensor:
        def element(*at):
            taps = [
                tensors[s](*(0 if o is None else i + o for i, o in zip(at, offsets, strict=True)))
                for s, offsets in self.taps
            ]
            element = formulas.Element(taps, at, extras.get("t"))
            return formulas.as_expression(self.formula, element, self.dtype)

        return te.compute(self._shape(tensors, tirx.min), element, name)

    def array(self, arrays: list[np.ndarray], extras: dict[str, Any]) -> np.ndarray:
        shape = self._shape(arrays, min)
        require(min(shape) > 0)

        def part(offsets):
            pairs = zip(offsets, shape, strict=True)
            return tuple(slice(1) if o is None else slice(o, o + n) for o, n in pairs)

        taps = [arrays[source][part(offsets)] for source, offsets in self.taps]
        element = formulas.Element(taps, np.indices(shape, sparse=True), extras["t"])
        return np.broadcast_to(formulas.as_array(self.formula, element, self.dtype), shape).copy()


@dataclass(frozen=True)
class Resample:
    """Position `i` of `axis` reads `(scale * i + shift) // divisor`, clamped or wrapped around.

    With a `period`, that index is first taken modulo it.
    """

    source: int
    axis: int
    scale: int
    shift: int
    divisor: int
    wraps: bool
    period: int = 0

    def _index(self, i, size, clamp):
        index = (self.scale * i + self.shift) // self.divisor
        index = index % self.period if self.period else index
        return index % size if self.wraps else clamp(index, 0, size - 1)

    def tensor(self, tensors: Any, extras: dict[str, Any], name: str) -> te.Tensor:
        x, axis = tensors[self.source], self.axis

        def element(*at):
            i = self._index(at[axis], x.shape[axis], _clamped)
            return x(*at[:axis], i, *at[axis + 1 :])

        return te.compute(x.shape, element, name)

    def array(self, arrays: list[np.ndarray], extras: dict[str, Any]) -> np.ndarray:
        x = arrays[self.source]
        size = x.shape[self.axis]
        return x.take(self._index(np.arange(size), size, np.clip), self.axis)


@dataclass(frozen=True)
class Roll:
    """Along `axis`, by a shift from the table. With `by`, that axis picks the shift."""

    source: int
    axis: int
    scale: int
    by: int | None = None

    def _indices(self, at, shape, table):
        row = 0 if self.by is None else at[self.by] % int(table.shape[0])
        moved = (at[self.axis] + table[row, 1].astype("int32") * self.scale) % shape[self.axis]
        return (*at[: self.axis], moved, *at[self.axis + 1 :])

    def tensor(self, tensors: Any, extras: dict[str, Any], name: str) -> te.Tensor:
        x = tensors[self.source]
        return te.compute(x.shape, lambda *at: x[self._indices(at, x.shape, extras["t"])], name)

    def array(self, arrays: list[np.ndarray], extras: dict[str, Any]) -> np.ndarray:
        x = arrays[self.source]
        return x[self._indices(np.indices(x.shape, sparse=True), x.shape, extras["t"])]


@dataclass(frozen=True)
class Resize:
    """Linear, as TOPI spells it. Each `(axis, times, over)` scales a size, rounding up."""

    source: int
    scales: tuple

    def _shape(self, shape):
        sizes = list(shape)
        for axis, times, over in self.scales:
            sizes[axis] = _simplified((sizes[axis] * times + over - 1) // over)
        return sizes

    def _value(self, x, at, axes, real, floor, clamp):
        if not axes:
            return x[tuple(at)]
        axis, *rest = axes
        old, new = x.shape[axis], self._shape(x.shape)[axis]
        place = (real(at[axis]) + 0.5) * (real(old) / real(new)) - 0.5
        first = floor(place).astype("int32")
        taps = ([*at[:axis], clamp(first + k, 0, old - 1), *at[axis + 1 :]] for k in (0, 1))
        low, high = (self._value(x, tap, rest, real, floor, clamp) for tap in taps)
        return low * (1.0 - (place - real(first))) + high * (place - real(first))

    def tensor(self, tensors: Any, extras: dict[str, Any], name: str) -> te.Tensor:
        x, axes = tensors[self.source], [scale[0] for scale in self.scales]
        steps = (lambda n: tirx.Cast("float32", n), tirx.floor, _clamped)
        return te.compute(self._shape(x.shape), lambda *at: self._value(x, at, axes, *steps), name)

    def array(self, arrays: list[np.ndarray], extras: dict[str, Any]) -> np.ndarray:
        x, axes = arrays[self.source], [scale[0] for scale in self.scales]
        require(np.isfinite(x).all())
        at = np.indices(self._shape(x.shape), sparse=True)
        return self._value(x, at, axes, np.float64, np.floor, np.clip).astype(x.dtype)


@dataclass(frozen=True)
class Transpose:
    source: int
    order: tuple

    def tensor(self, tensors: Any, extras: dict[str, Any], name: str) -> te.Tensor:
        x, back = tensors[self.source], np.argsort(self.order)
        shape = [x.shape[axis] for axis in self.order]
        return te.compute(shape, lambda *at: x(*(at[axis] for axis in back)), name)

    def array(self, arrays: list[np.ndarray], extras: dict[str, Any]) -> np.ndarray:
        return arrays[self.source].transpose(self.order)


@dataclass(frozen=True)
class Join:
    """A tensor, followed along `axis` by its own reversal."""

    source: int
    axis: int

    def tensor(self, tensors: Any, extras: dict[str, Any], name: str) -> te.Tensor:
        x, axis = tensors[self.source], self.axis
        size = x.shape[axis]

        def element(*at):
            mirrored = x(*at[:axis], 2 * size - 1 - at[axis], *at[axis + 1 :])
            return tirx.if_then_else(at[axis] < size, x(*at), mirrored)

        return te.compute([*x.shape[:axis], 2 * size, *x.shape[axis + 1 :]], element, name)

    def array(self, arrays: list[np.ndarray], extras: dict[str, Any]) -> np.ndarray:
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
        first = tirx.const(start, i.ty.dtype)
        inside = tirx.EQ(i, first) if length == 1 else tirx.all(i >= start, i < start + length)
        return tirx.likely(inside) if self.spelling == "likely" else inside

    def tensor(self, tensors: Any, extras: dict[str, Any], name: str) -> te.Tensor:
        x = tensors[self.source]

        def element(*at):
            result = x(*at)
            for start, length, value in self.bands:
                inside = self._is_in(at[self.axis], start, length)
                result = tirx.if_then_else(inside, tirx.const(value, x.dtype), result)
            return result

        return te.compute(x.shape, element, name)

    def array(self, arrays: list[np.ndarray], extras: dict[str, Any]) -> np.ndarray:
        x = arrays[self.source].copy()
        for start, length, value in self.bands:
            np.moveaxis(x, self.axis, 0)[start : start + length] = value
        return x


Stage = (
    Pad | OddPad | Gradient | Window | Compute | Resample | Roll | Resize | Transpose | Join | Patch
)


def sources_of(stage: Stage) -> list[int]:
    return [source for source, _ in stage.taps] if isinstance(stage, Compute) else [stage.source]
