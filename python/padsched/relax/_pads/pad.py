"""A pad as the passes see it, to and from `relax.nn.pad`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from tvm import relax
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.records import mirrors, received
from padsched.ops._modes import parse_modes
from padsched.relax._graph import shape_of

PAD = "relax.nn.pad"
# With a negative width, `relax.nn.pad` crops first in these modes, and last in the others.
CROPS_FIRST = ("circular", "symmetric")


@mirrors("AxisPad")
@dataclass(frozen=True)
class AxisPad:
    """A negative width crops after the other side is padded."""

    mode: str = "replicate"
    before: int = 0
    after: int = 0

    @property
    def grows(self) -> bool:
        return self.before > 0 or self.after > 0

    @property
    def crops(self) -> bool:
        return self.before < 0 or self.after < 0

    @property
    def changes(self) -> bool:
        return self.grows or self.crops

    def uncropped(self) -> "AxisPad":
        return replace(self, before=max(self.before, 0), after=max(self.after, 0))


@dataclass(frozen=True)
class Pad:
    axes: tuple[AxisPad, ...]
    fill: float = 0.0

    @property
    def grows(self) -> bool:
        return any(axis.grows for axis in self.axes)

    def __str__(self) -> str:
        return ", ".join(
            f"axis {number} {axis.mode} ({axis.before}, {axis.after})"
            for number, axis in enumerate(self.axes)
            if axis.changes
        )


@contextmanager
def naming_errors(var: relax.Var, function: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"pad `{var.name}` in `{function}`: {error}") from error


def mode_and_widths(call: relax.Call) -> tuple[str, list[tuple[int, int]]]:
    """Of a `relax.nn.pad`. Raises `ValueError` for an unknown mode."""
    (mode,) = parse_modes(str(call.attrs.pad_mode), 1)
    widths = [int(width) for width in call.attrs.pad_width]
    return mode, list(zip(widths[::2], widths[1::2], strict=True))


def read_pad(call: relax.Call) -> Pad | None:
    """What a `relax.nn.pad` does, unless it crops an axis before it pads that axis."""
    mode, widths = mode_and_widths(call)
    axes = tuple(AxisPad(mode, *pair) for pair in widths)
    if mode in CROPS_FIRST and any(axis.grows and axis.crops for axis in axes):
        return None
    return Pad(axes, float(call.attrs.pad_value))


@mirrors("PadMatch")
@dataclass(frozen=True)
class _PadMatch:
    axes: tuple[AxisPad, ...]
    fill: Any


def match_pad(function: PrimFunc) -> Pad | None:
    """The pad that `function` is proved to be, if `relax.nn.pad` can hold its fill exactly."""
    match: _PadMatch | None = received(ffi_api.match_pad(function))
    if match is None:
        return None
    axes = match.axes
    fill = 0 if match.fill is None else getattr(match.fill, "value", None)
    if not isinstance(fill, int | float) or (isinstance(fill, int) and float(fill) != fill):
        return None
    return Pad(axes, float(fill))


def crop(builder: relax.BlockBuilder, x: Any, axes: Sequence[AxisPad]) -> Any:
    """`x` without what the negative widths remove."""
    numbers = [number for number, axis in enumerate(axes) if axis.crops]
    if not numbers:
        return x
    x = builder.normalize(x)
    shape = shape_of(x)
    assert shape is not None
    begins = [-min(axes[number].before, 0) for number in numbers]
    ends = [shape[number] + min(axes[number].after, 0) for number in numbers]
    return relax.op.strided_slice(x, numbers, begins, ends, assume_inbound=True)


def build_pad(builder: relax.BlockBuilder, x: Any, pad: Pad) -> Any:
    """One `relax.nn.pad` for each mode, and a slice for the crops that those cannot hold."""
    remaining = list(pad.axes)
    for mode in dict.fromkeys(axis.mode for axis in pad.axes if axis.grows):
        widths = []
        for number, axis in enumerate(remaining):
            done = AxisPad()
            if axis.mode == mode or not axis.grows:
                done = axis.uncropped() if mode in CROPS_FIRST and axis.grows else axis
            widths += [done.before, done.after]
            remaining[number] = replace(
                axis, before=axis.before - done.before, after=axis.after - done.after
            )
        x = relax.op.nn.pad(x, widths, mode, pad.fill)
    return crop(builder, x, remaining)
