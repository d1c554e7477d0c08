"""Lays out a convolution's constant weights as its kernel reads them: no call packs them."""

from math import prod
from typing import Any

import tvm
from tvm import relax

from padsched._base.ffi_api import is_dense_convolution
from padsched.relax._graph import op_name

_CONVOLUTIONS = {
    "relax.nn.conv1d": relax.op.nn.conv1d,
    "relax.nn.conv2d": relax.op.nn.conv2d,
    "relax.nn.conv3d": relax.op.nn.conv3d,
}


def with_weights_in_order(builder: relax.BlockBuilder, call: Any) -> Any:
    """Each filter's weights follow its sum, which follows the input. None for any other call."""
    if (name := op_name(call)) not in _CONVOLUTIONS:
        return None
    attrs, (x, weight) = call.attrs, call.args
    given, data = str(attrs.kernel_layout), str(attrs.data_layout)
    wanted = "O" + data.replace("N", "").replace("C", "I")
    if (
        not isinstance(weight, tvm.ir.GenericConst)
        or given == wanted
        or sorted(given) != sorted(wanted)
    ):
        return None
    sizes = dict(zip(given, weight.value.shape, strict=True))
    filters, channels = sizes.pop("O") // int(attrs.groups), sizes.pop("I")
    is_dense = is_dense_convolution(filters, channels, prod(sizes.values()))
    if not is_dense or str(weight.ty.dtype) not in ("float32", "float64"):
        return None
    ordered = weight.value.numpy().transpose([given.index(axis) for axis in wanted]).copy()
    options = {
        key: list(map(int, getattr(attrs, key))) for key in ("strides", "padding", "dilation")
    }
    return _CONVOLUTIONS[name](
        x,
        relax.const(ordered, str(ordered.dtype)),
        groups=int(attrs.groups),
        data_layout=data,
        kernel_layout=wanted,
        out_layout=attrs.out_layout,
        out_dtype=str(call.ty.dtype),
        **options,
    )
