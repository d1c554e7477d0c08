"""Lowers a group norm without TOPI's two reshapes.

Those cost a copy, and with symbolic sizes several divisions for each element.
The arithmetic is the same.
"""

from functools import partial
from math import prod
from typing import Any

from tvm import relax, te, tirx

from padsched.relax._graph import as_int, op_name, shape_of

_SUM_OF_PAIRS = te.comm_reducer(
    lambda a, b: (a[0] + b[0], a[1] + b[1]),
    lambda *dtypes: tuple(tirx.const(0, dtype) for dtype in dtypes),
)


def _normalized(x: te.Tensor, gamma: te.Tensor, beta: te.Tensor, attrs: Any) -> te.Tensor:
    width = x.shape[1] // int(attrs.num_groups)
    extents = [width, *x.shape[2:]]
    over = [te.reduce_axis((0, extent), f"k{axis}") for axis, extent in enumerate(extents)]

    def moments(image: Any, group: Any) -> Any:
        value = x(image, group * width + over[0], *over[1:])
        return _SUM_OF_PAIRS((value, value * value), axis=over)

    sums, squares = te.compute([x.shape[0], x.shape[1] // width], moments, "moments")
    count = prod((extent.astype(x.dtype) for extent in extents[1:]), start=width.astype(x.dtype))

    def element(*at: Any) -> Any:
        group = at[0], at[1] // width
        mean = sums(*group) / count
        variance = squares(*group) / count - mean * mean
        scale = te.rsqrt(variance + tirx.const(attrs.epsilon, x.dtype))
        return (x(*at) - mean) * scale * gamma(at[1]) + beta(at[1])

    return te.compute(x.shape, element, "group_norm")


def without_reshapes(builder: relax.BlockBuilder, call: Any) -> Any:
    """None for any other call."""
    if op_name(call) != "relax.nn.group_norm" or (shape := shape_of(call.args[0])) is None:
        return None
    attrs, rank = call.attrs, len(shape)
    is_usual = (
        int(attrs.channel_axis) % rank == 1
        and as_int(shape[1])
        and (sorted(int(axis) % rank for axis in attrs.axes) == list(range(2, rank)))
    )
    if not is_usual or str(call.ty.dtype) != "float32":
        return None
    return builder.call_te(
        partial(_normalized, attrs=attrs), *call.args, primfunc_name_hint="group_norm"
    )
