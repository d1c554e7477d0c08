"""Converts the convolutions, pools, patches and resizes that TVM lacks or gets wrong."""

from functools import partial
from typing import Any

from padsched_graph.aten.nodes import Conversions, example_of, name_of, per_axis
from tvm import relax, te, tirx

from padsched._frontends.pads import emit_pad
from padsched._frontends.scalars import integer, typed
from padsched.relax._graph import as_int, shape_of
from padsched.relax._layers import extremes
from padsched.relax._layers.extremes import Window


def _convolution(
    builder: relax.BlockBuilder, node: Any, x: Any, weight: Any, bias: Any, *options: Any
) -> Any:
    """TVM's sums and returns float32, whatever it is given."""
    *steps, is_transposed, output_padding, groups = options
    rank, dtype = x.ty.ndim - 2, str(x.ty.dtype)
    total = "float32" if dtype in ("float16", "bfloat16") else dtype
    named = dict(zip(("strides", "padding", "dilation"), per_axis(rank, *steps), strict=True))
    if is_transposed:
        (named["output_padding"],) = per_axis(rank, output_padding)
    operator = getattr(relax.op.nn, f"conv{rank}d" + "_transpose" * is_transposed)
    y = builder.emit(operator(x, weight, groups=groups, out_dtype=total, **named))
    if bias is not None:
        y = builder.emit(y + relax.op.reshape(typed(builder, bias, total), [1, -1, *[1] * rank]))
    return typed(builder, y, dtype)


def _average_pool(
    rank: int, builder: relax.BlockBuilder, node: Any, x: Any, taps: Any, stride: Any, *rest: Any
) -> Any:
    padding, rounds_up, counts_pads, divisor = rest
    if divisor is not None:
        raise NotImplementedError("TVM has no `divisor_override`")
    if x.ty.ndim != rank + 2:
        return None
    taps, stride, padding = per_axis(rank, taps, stride or taps, padding)
    pool = getattr(relax.op.nn, f"avg_pool{rank}d")
    options = {"ceil_mode": rounds_up, "count_include_pad": counts_pads}
    return builder.emit(pool(x, taps, stride, padding, **options))


def _max_pool(
    rank: int, builder: relax.BlockBuilder, node: Any, x: Any, taps: Any, stride: Any, *rest: Any
) -> Any:
    """With a batch it stays TVM's operator, which has a gradient, for `relax/_layers/nan`."""
    taps, stride, padding, dilation = per_axis(rank, taps, stride or taps, *rest[:2])
    windows = list(map(Window, taps, stride, dilation))
    widths = [
        (n, w.rounding_up(n) if rest[2] else n) for n, w in zip(padding, windows, strict=True)
    ]
    if x.ty.ndim == rank + 2:
        pool = getattr(relax.op.nn, f"max_pool{rank}d")
        sides = [width[side] for side in (0, 1) for width in widths]
        found = builder.emit(pool(x, taps, stride, sides, dilation))
    else:
        found = builder.emit(extremes.max_pool(builder, x, dict(enumerate(windows, -rank)), widths))
    if "indices" not in name_of(node):
        return found
    if all(user.args[1:] == (0,) for user in node.users):
        return [found]
    return [found, extremes.pool_positions(builder, x, found, windows, padding)]


def _unfold(builder: relax.BlockBuilder, node: Any, x: Any, axis: int, size: Any, step: Any) -> Any:
    def compute(data: te.Tensor, size: Any, step: Any) -> te.Tensor:
        along, shape, window = axis % len(data.shape), list(data.shape), Window(size, step, 1)
        shape[along] = window.outputs(shape[along])

        def element(*at: Any) -> Any:
            return data[(*at[:along], window.position(at[along], at[-1]), *at[along + 1 : -1])]

        return te.compute([*shape, size], element, name="unfold")

    return builder.emit_te(compute, x, size, step, primfunc_name_hint="unfold")


def _patches(builder: relax.BlockBuilder, node: Any, x: Any, *options: Any) -> Any:
    """`im2col`, which is `F.unfold`."""
    taps, dilation, padding, stride = per_axis(2, *options)
    windows = list(map(Window, taps, stride, dilation))

    def compute(data: te.Tensor) -> te.Tensor:
        def element(*at: Any) -> Any:
            return data[(*at[:-4], *map(Window.position, windows, at[-2:], at[-4:-2]))]

        counts = map(Window.outputs, windows, data.shape[-2:])
        return te.compute([*data.shape[:-2], *taps, *counts], element, name="unfold")

    padded = emit_pad(builder, x, [(width, width) for width in padding])
    found = builder.emit_te(compute, padded, primfunc_name_hint="unfold")
    *batch, channels, _, _, rows, columns = found.ty.shape.values
    shape = [*batch, channels * taps[0] * taps[1], rows * columns]
    return builder.emit(relax.op.reshape(found, shape))


def _nearest(data: te.Tensor, sizes: list[Any]) -> te.Tensor:
    """torch rounds down, in float32. TVM takes the nearest centre."""

    def source(at: Any, old: Any, new: Any) -> Any:
        step = tirx.Cast("float32", old) / tirx.Cast("float32", new)
        return tirx.min((at.astype("float32") * step).astype("int64"), old - 1)

    def element(*at: Any) -> Any:
        return data[(*at[:2], *map(source, at[2:], list(data.shape)[2:], sizes))]

    return te.compute([*list(data.shape)[:2], *sizes], element, name="resize")


def _resize(
    method: str, builder: relax.BlockBuilder, node: Any, x: Any, sizes: Any, *rest: Any
) -> Any:
    """torch steps through the input by a given scale, and TVM by the ratio of the sizes."""
    scales, aligns_corners = rest[-1], len(rest) > 1 and rest[0]
    olds, sizes = (shape_of(x) or [])[2:], list(map(integer, sizes or ()))
    for old, scale in zip(olds, scales or (), strict=False):
        known = as_int(old)
        if (known or 1) * scale % 1 and not (known and aligns_corners):
            raise NotImplementedError(
                f"a size times the scale {scale} is no whole number. Give the size instead"
            )
        sizes.append(integer(int(known * scale)) if known else old * int(scale))
    are_multiples = all(as_int(new % old) == 0 for old, new in zip(olds, sizes, strict=True))
    if method == "nearest_neighbor" and not are_multiples:
        return builder.emit_te(_nearest, x, sizes, primfunc_name_hint="resize")
    mode = "align_corners" if aligns_corners else "half_pixel"
    return builder.emit(
        relax.op.image.resize2d(x, tuple(sizes), method=method, coordinate_transformation_mode=mode)
    )


def _smoothed_resize(builder: relax.BlockBuilder, node: Any, *_: Any) -> None:
    """TVM's conversion does not smooth, which is right only if no axis shrinks."""
    before, after = example_of(node.args[0]).shape, example_of(node).shape
    if any(new < old for old, new in zip(before, after, strict=True)):
        raise NotImplementedError("TVM has no `antialias`")


CONVERSIONS: Conversions = {
    "_upsample_bilinear2d_aa.default": _smoothed_resize,
    "avg_pool2d.default": partial(_average_pool, 2),
    "avg_pool3d.default": partial(_average_pool, 3),
    "convolution.default": _convolution,
    "im2col.default": _patches,
    "unfold.default": _unfold,
    "upsample_bicubic2d.vec": partial(_resize, "cubic"),
    "upsample_bilinear2d.vec": partial(_resize, "linear"),
    "upsample_nearest2d.vec": partial(_resize, "nearest_neighbor"),
    **{
        f"max_pool{rank}d{suffix}.default": partial(_max_pool, rank)
        for rank in (1, 2, 3)
        for suffix in ("", "_with_indices")
    },
}
