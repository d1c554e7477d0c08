"""Conversions that TVM's torch importer lacks, or gets wrong, in models that pad."""

from typing import Any

from tvm import relax, te, tirx

from padsched._frontends.pads import emit_pad
from padsched.relax._graph import as_int


def dtype_of(node: Any) -> str:
    return str(node.meta["val"].dtype).removeprefix("torch.")


def per_axis(values: Any, rank: int) -> list[Any]:
    return list(values) * (rank // len(values))


def convolution(
    builder: relax.BlockBuilder,
    x: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    is_transposed: bool,
    output_padding: Any,
    groups: int,
) -> Any:
    """TVM's sums and returns float32, whatever it is given."""
    rank, dtype = x.ty.ndim - 2, str(x.ty.dtype)
    total = "float32" if dtype in ("float16", "bfloat16") else dtype
    extra = {"output_padding": per_axis(output_padding, rank)} if is_transposed else {}
    operator = getattr(relax.op.nn, f"conv{rank}d" + "_transpose" * is_transposed)
    steps = (per_axis(values, rank) for values in (stride, padding, dilation))
    named = dict(zip(("strides", "padding", "dilation"), steps, strict=True))
    y = builder.emit(operator(x, weight, groups=groups, out_dtype=total, **named, **extra))
    if bias is not None:
        wide = bias if total == dtype else builder.emit(relax.op.astype(bias, total))
        y = builder.emit(relax.op.add(y, relax.op.reshape(wide, [1, -1, *[1] * rank])))
    return y if total == dtype else builder.emit(relax.op.astype(y, dtype))


def unfold(builder: relax.BlockBuilder, x: Any, axis: int, size: Any, step: Any) -> Any:
    def windows(data: te.Tensor, size: Any, step: Any) -> te.Tensor:
        along, shape = axis % len(data.shape), list(data.shape)
        shape[along] = (shape[along] - size) // step + 1

        def element(*at: Any) -> Any:
            return data[(*at[:along], at[along] * step + at[-1], *at[along + 1 : -1])]

        return te.compute([*shape, size], element, name="unfold")

    return builder.emit_te(windows, x, size, step, primfunc_name_hint="unfold")


def patches(
    builder: relax.BlockBuilder, x: Any, window: Any, dilation: Any, padding: Any, stride: Any
) -> Any:
    """`im2col`, which is `F.unfold`."""
    window, dilation, padding, stride = (
        per_axis(v, 2) for v in (window, dilation, padding, stride)
    )
    widths = [(0, 0)] * (x.ty.ndim - 2) + [(width, width) for width in padding]

    def windows(data: te.Tensor) -> te.Tensor:
        sizes = zip(data.shape[-2:], window, dilation, stride, strict=True)
        counts = [(size - (taps - 1) * gap - 1) // step + 1 for size, taps, gap, step in sizes]

        def element(*at: Any) -> Any:
            axes = zip(at[-4:-2], dilation, at[-2:], stride, strict=True)
            return data[(*at[:-4], *(tap * gap + i * step for tap, gap, i, step in axes))]

        return te.compute([*data.shape[:-2], *window, *counts], element, name="unfold")

    padded = emit_pad(builder, x, widths, "constant", 0, crops_first=False)
    found = builder.emit_te(windows, padded, primfunc_name_hint="unfold")
    *batch, channels, _, _, rows, columns = found.ty.shape.values
    shape = [*batch, channels * window[0] * window[1], rows * columns]
    return builder.emit(relax.op.reshape(found, shape))


def worked_out(sizes: Any, old_sizes: Any) -> list[Any]:
    """The sizes of a view, without their -1. TVM cannot divide one symbolic product by another."""
    wanted, given = list(sizes), list(old_sizes)
    (place,) = (number for number, size in enumerate(wanted) if as_int(size) == -1)
    divisor, dividend = tirx.const(1, "int64"), tirx.const(1, "int64")
    for size in wanted[:place] + wanted[place + 1 :]:
        same = next((i for i, other in enumerate(given) if as_int(other - size) == 0), None)
        if same is None:
            divisor *= size
        else:
            del given[same]
    for size in given:
        dividend *= size
    wanted[place] = dividend // divisor
    return wanted
