"""Converts the ATen operators of which TVM's importer drops an argument or a promotion."""

from collections.abc import Callable
from typing import Any

from tvm import relax, te, tirx

from padsched._frontends.aten.operators import dtype_of
from padsched._frontends.scalars import integer
from padsched.relax._graph import as_int, shape_of

_ARITHMETIC = ("add", "sub", "rsub", "mul", "div", "floor_divide", "remainder", "fmod")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def promoted(builder: relax.BlockBuilder, node: Any, x: Any) -> Any:
    """An operand of `node`, in the type in which torch computes. TVM keeps a tensor's own."""
    import torch

    name = node.target.__name__.partition(".")[0]
    examples = [each.meta.get("val") if hasattr(each, "meta") else each for each in node.args[:2]]
    if name in _ARITHMETIC and "val" in node.meta:
        dtype = dtype_of(node)
    elif name in _COMPARISONS and all(isinstance(e, torch.Tensor | int | float) for e in examples):
        dtype = str(torch.result_type(*examples)).removeprefix("torch.")
    else:
        return x
    is_tensor = isinstance(getattr(x, "ty", None), relax.TensorType)
    return builder.emit(relax.op.astype(x, dtype)) if is_tensor and x.ty.dtype != dtype else x


def with_alpha(combine: Callable[[Any, Any], Any], node: Any, importer: Any, alpha: Any) -> Any:
    """`combine(a, alpha * b)`."""
    dtype = dtype_of(node)
    a, b, alpha = (
        x if isinstance(getattr(x, "ty", None), relax.TensorType) else relax.const(x, dtype)
        for x in (*importer.retrieve_args(node)[:2], alpha)
    )
    return importer.block_builder.emit(combine(a, relax.op.multiply(b, alpha)))


def _nearest(data: te.Tensor, sizes: list[Any]) -> te.Tensor:
    """torch rounds down, in float32. TVM takes the nearest centre."""

    def source(at: Any, old: Any, new: Any) -> Any:
        step = tirx.Cast("float32", old) / tirx.Cast("float32", new)
        return tirx.min((at.astype("float32") * step).astype("int64"), old - 1)

    def element(*at: Any) -> Any:
        return data[(*at[:2], *map(source, at[2:], list(data.shape)[2:], sizes))]

    return te.compute([*list(data.shape)[:2], *sizes], element, name="resize")


def resize(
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
