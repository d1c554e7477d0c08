"""Rewrites a strided transposed convolution as plain ones, which skip the zeros that TVM inserts.

With stride `s`, output `s * q + r` of the uncropped result takes the taps `r`, `r + s`, ... from
the inputs `q`, `q - 1`, ... So each phase `r` is a convolution of stride 1. Phases with the same
number of taps become the filters of one convolution, and a last step interleaves their outputs.
Each sum keeps its order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import prod
from typing import Any

from tvm import relax, te, tirx

from padsched.relax._graph import op_name, shape_of, static_shape_of

_PLAIN = {
    "relax.nn.conv1d_transpose": (relax.op.nn.conv1d, "W"),
    "relax.nn.conv2d_transpose": (relax.op.nn.conv2d, "HW"),
    "relax.nn.conv3d_transpose": (relax.op.nn.conv3d, "DHW"),
}


@dataclass(frozen=True)
class _Phases:
    """Those of one axis that have the same number of taps, and the pad of their convolution."""

    stride: int
    crop: int
    numbers: range
    taps: int
    before: int
    after: int


def _phases(size: int, stride: int, crops: tuple[int, int], extra: int) -> list[_Phases]:
    found = []
    for numbers in filter(None, (range(size % stride), range(size % stride, stride))):
        taps = len(range(numbers[0], size, stride))
        first = -((numbers[-1] - crops[0]) // stride)
        beyond = (size - crops[1] + extra - 1 - numbers[0]) // stride
        before, after = max(taps - 1 - first, 0), max(beyond, 0)
        # So that even one input has an output.
        after = max(after, taps - 1 - before)
        found.append(_Phases(stride, crops[0], numbers, taps, before, after))
    return found


def _filters(weight: te.Tensor, axes: Sequence[_Phases], groups: int) -> te.Tensor:
    channels, filters = int(weight.shape[0]) // groups, int(weight.shape[1])
    count = prod(len(axis.numbers) for axis in axes)

    def element(*at: Any) -> Any:
        own, rest = at[0] // count, at[0] % count
        places: list[Any] = []
        for axis, tap in reversed(list(zip(axes, at[2:], strict=True))):
            phase, rest = axis.numbers[0] + rest % len(axis.numbers), rest // len(axis.numbers)
            places.insert(0, phase + axis.stride * (axis.taps - 1 - tap))
        return weight(own // filters * channels + at[1], own % filters, *places)

    shape = [groups * filters * count, channels, *(axis.taps for axis in axes)]
    return te.compute([tirx.const(size, "int64") for size in shape], element, "phase_filters")


def _interleaved(
    parts: Sequence[te.Tensor], kinds: Sequence[Sequence[_Phases]], shape: Sequence[Any]
) -> te.Tensor:
    def element(*at: Any) -> Any:
        value = None
        for part, axes in zip(parts, kinds, strict=True):
            channel, places, tests = at[1], [], []
            for axis, place in zip(axes, at[2:], strict=True):
                phase = (place + axis.crop) % axis.stride
                channel = channel * len(axis.numbers) + phase - axis.numbers[0]
                places.append((place + axis.crop) // axis.stride + axis.before - axis.taps + 1)
                tests += [phase >= axis.numbers.start, phase < axis.numbers.stop]
            load = part(at[0], channel, *places)
            value = load if value is None else tirx.if_then_else(tirx.all(*tests), load, value)
        return value

    return te.compute(shape, element, "interleave")


def as_phases(builder: relax.BlockBuilder, call: Any) -> Any:
    """None for any other call, and where a phase would have no tap."""
    if (name := op_name(call)) not in _PLAIN:
        return None
    (convolve, letters), attrs, (x, weight) = _PLAIN[name], call.attrs, call.args
    sizes, shape, strides = static_shape_of(weight), shape_of(call), list(map(int, attrs.strides))
    layouts = attrs.data_layout, attrs.out_layout, attrs.kernel_layout
    if (
        not (sizes and shape and shape_of(x))
        or layouts != (f"NC{letters}", f"NC{letters}", f"IO{letters}")
        or {str(ty.dtype) for ty in (x.ty, weight.ty, call.ty)} not in ({"float32"}, {"float64"})
        or any(int(step) != 1 for step in attrs.dilation)
        or max(strides) == 1
        or any(size < stride for size, stride in zip(sizes[2:], strides, strict=True))
    ):
        return None
    crops = list(map(int, attrs.padding))
    if any(crop > size for crop, size in zip(crops, 2 * sizes[2:], strict=True)):
        return None  # The phases would compute all that is cropped.
    each_axis = (
        _phases(size, stride, (crops[i], crops[i + len(letters)]), int(attrs.output_padding[i]))
        for i, (size, stride) in enumerate(zip(sizes[2:], strides, strict=True))
    )
    kinds, parts, groups = list(product(*each_axis)), [], int(attrs.groups)
    for axes in kinds:
        gather = partial(_filters, axes=axes, groups=groups)
        filters = builder.emit_te(gather, weight, primfunc_name_hint="phases")
        padding = [axis.before for axis in axes] + [axis.after for axis in axes]
        parts.append(builder.emit(convolve(x, filters, padding=padding, groups=groups)))
    return builder.call_te(
        lambda own, out: _interleaved(own, kinds, out),
        parts,
        relax.ShapeExpr(shape),
        primfunc_name_hint="interleave",
    )
