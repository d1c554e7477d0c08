"""Stencil programs of several stages, each written once for TE and for torch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from bench.suites.pads import Pad


class Operations(Protocol):
    """Those of one library. Its tensors have `+`, `-`, `*` and `/`."""

    def pad(self, x: Any) -> Any: ...

    def filter(self, x: Any, weights: Sequence[float], axis: int) -> Any:
        """Without a boundary, so the axis gets shorter."""

    def tap(self, padded: Any, down: int, right: int) -> Any:
        """The image, moved by so much within its pad."""

    def mean(self, x: Any, kept_axes: int) -> Any:
        """Over all but the first axes. With none of those, the result has one element."""

    def cast(self, x: Any, dtype: str) -> Any: ...

    def shift_right(self, x: Any, bits: int) -> Any: ...

    def by_phase(self, even: Any, odd: Any) -> Any:
        """Like the squares of a chessboard."""


def _gaussian(a: Operations, pad: Pad, padded: Any) -> Any:
    radius = pad.widths[pad.axes[0]][0]
    bell = [math.exp(-2 * (k / radius) ** 2) for k in range(-radius, radius + 1)]
    weights = [height / sum(bell) for height in bell]
    return a.filter(a.filter(padded, weights, pad.axes[1]), weights, pad.axes[0])


def blur(a: Operations, pad: Pad, x: Any) -> Any:
    return _gaussian(a, pad, a.pad(x))


def unsharp(a: Operations, pad: Pad, x: Any) -> Any:
    return x + (x - blur(a, pad, x)) * 1.5


def sobel(a: Operations, pad: Pad, x: Any) -> Any:
    padded = a.pad(x)

    def derivative(tap: Callable[[int, int], Any]) -> Any:
        first, middle, last = (tap(side, 1) - tap(side, -1) for side in (-1, 0, 1))
        return first + middle * 2 + last

    along_rows = derivative(lambda down, right: a.tap(padded, down, right))
    return along_rows, derivative(lambda right, down: a.tap(padded, down, right))


def ssim(a: Operations, pad: Pad, x: Any, y: Any) -> Any:
    x, y = a.pad(x), a.pad(y)
    mx, my, xx, yy, xy = (_gaussian(a, pad, each) for each in (x, y, x * x, y * y, x * y))
    both, squares = mx * my, mx * mx + my * my
    above = (both * 2 + 1e-2) * ((xy - both) * 2 + 9e-2)
    return above / ((squares + 1e-2) * (xx + yy - squares + 9e-2))


def _neighbours(a: Operations, x: Any) -> Any:
    padded = a.pad(x)
    return a.tap(padded, -1, 0) + a.tap(padded, 0, -1) + a.tap(padded, 0, 1) + a.tap(padded, 1, 0)


def _energy(a: Operations, x: Any) -> Any:
    change = _neighbours(a, x) * 0.25 - x
    return change * change


def byte_blur(a: Operations, pad: Pad, x: Any) -> Any:
    padded, sides = a.cast(a.pad(x), "int32"), (-1, 0, 1)
    first, *rest = (a.tap(padded, i, j) * (4 >> (i * i + j * j)) for i in sides for j in sides)
    return a.cast(a.shift_right(sum(rest, first), 4), "uint8")


@dataclass(frozen=True)
class Program:
    """Its inputs and outputs have the shape of the pad's input, but for what it reduces."""

    compute: Callable[..., Any]
    inputs: int = 1
    outputs: int = 1
    kept_axes: int | None = None


PROGRAMS = {
    "blur": Program(blur),
    "unsharp mask": Program(unsharp),
    "Sobel": Program(sobel, outputs=2),
    "SSIM": Program(ssim, inputs=2),
    "byte blur": Program(byte_blur),
    "demosaic": Program(lambda a, pad, x: a.by_phase(x, _neighbours(a, x) * 0.25)),
    "residual norm": Program(lambda a, pad, x: a.mean(_energy(a, x), 0), kept_axes=0),
    "row energy": Program(lambda a, pad, x: a.mean(_energy(a, x), 3), kept_axes=3),
    "mean SSIM": Program(lambda a, pad, *xy: a.mean(ssim(a, pad, *xy), 1), 2, kept_axes=1),
}
