"""The layers of a model, as plain data. Each knows the shape of its result.

A tensor has a batch, channels, and one or two axes of an image. The layers' fields are for those
last axes. The frameworks give them their meaning, in `torch_routes` and `onnx_route`.

A width is a number, "n" for the size of its axis, or an operator and its operands.
"""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tests.fuzz.cases import require

Shape = tuple[int, ...]
Width = int | str | tuple
_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "==": operator.eq,
    "if": lambda test, a, b: a if test else b,
}


def width_at(width: Width, size: Any) -> Any:
    if isinstance(width, tuple):
        return _OPERATORS[width[0]](*(width_at(operand, size) for operand in width[1:]))
    return size if width == "n" else width


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


@dataclass(frozen=True)
class Padding:
    widths: tuple
    mode: str
    fill: float = 0

    def shape(self, shape: Shape) -> Shape:
        for axis, pair in enumerate(self.widths, 2):
            size = shape[axis]
            before, after = (width_at(width, size) for width in pair)
            kept = size + min(before, 0) + min(after, 0)
            # Beyond that, the frameworks raise or differ from each other.
            require(kept > (max(before, after, 0) if self.mode in ("reflect", "circular") else 0))
            shape = _resized(shape, axis, size + before + after)
        return shape


@dataclass(frozen=True)
class Sliding:
    """`padding` is a width for each axis, or "SAME_UPPER" or "SAME_LOWER"."""

    taps: tuple
    stride: int = 1
    padding: tuple | str = (0, 0)
    dilation: int = 1

    def _image(self, shape: Shape, rounds_up: bool = False) -> Shape:
        sizes = []
        for axis, (size, taps) in enumerate(zip(shape[2:], self.taps, strict=True)):
            span = (taps - 1) * self.dilation + 1
            require(size >= span)
            if isinstance(self.padding, str):
                require(span >= self.stride)
                sizes.append(-(-size // self.stride))
                continue
            room = size + 2 * self.padding[axis] - span
            count = (room + (self.stride - 1) * rounds_up) // self.stride + 1
            # The frameworks differ on a window that starts past the image.
            require(not rounds_up or (count - 1) * self.stride < size + self.padding[axis])
            sizes.append(count)
        return tuple(sizes)


@dataclass(frozen=True)
class Convolution(Sliding):
    filters: int = 0
    """Or 0, for one filter on each channel."""

    def shape(self, shape: Shape) -> Shape:
        return (shape[0], self.filters or shape[1], *self._image(shape))

    def weights(self, channels: int, dtype: str) -> np.ndarray:
        """Small whole numbers, so that the order of a sum does not show."""
        shape = (self.filters, channels) if self.filters else (channels, 1)
        rng = np.random.default_rng([*shape, *self.taps])
        return rng.integers(-2, 3, (*shape, *self.taps)).astype(dtype)


@dataclass(frozen=True)
class Pool(Sliding):
    kind: str = "max"
    rounds_up: bool = False
    counts_padding: bool = False

    def shape(self, shape: Shape) -> Shape:
        return (*shape[:2], *self._image(shape, self.rounds_up))


@dataclass(frozen=True)
class Pointwise:
    """`name` is "relu", "abs", "neg", "double" or "exp"."""

    name: str

    def shape(self, shape: Shape) -> Shape:
        return shape


@dataclass(frozen=True)
class Crop:
    axis: int
    before: int
    after: int

    def shape(self, shape: Shape) -> Shape:
        return _resized(shape, self.axis, shape[self.axis] - self.before - self.after)


@dataclass(frozen=True)
class Difference:
    """Of the elements that lie `distance` apart along an axis."""

    axis: int
    distance: int

    def shape(self, shape: Shape) -> Shape:
        return _resized(shape, self.axis, shape[self.axis] - self.distance)


@dataclass(frozen=True)
class WrapByCat:
    """A circular pad, spelt as a concatenation of slices."""

    axis: int
    width: int

    def shape(self, shape: Shape) -> Shape:
        require(shape[self.axis] > self.width)
        return _resized(shape, self.axis, shape[self.axis] + 2 * self.width)


Layer = Padding | Convolution | Pool | Pointwise | Crop | Difference | WrapByCat


def is_exact(layer: Layer) -> bool:
    return layer != Pointwise("exp") and not (isinstance(layer, Pool) and layer.kind == "average")
