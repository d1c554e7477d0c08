"""A pad as a `call_tir` of `ops.pad`."""

from typing import Any

import tvm
import tvm_ffi
from tvm import relax, te, tirx

from padsched import ops
from padsched._base.tvm_version import OP_PATTERN, OPAQUE_PATTERN
from padsched.ops._axis import at_least_zero, may_be_positive
from padsched.relax._graph import shape_of
from padsched.relax._outcomes import plain_size

DESCRIPTION = "padsched.pad"
# The width before each axis, if those are constant and others depend on sizes.
STARTS = "padsched.pad_starts"

Widths = list[tuple[Any, Any]]


def _may_crop(width: Any) -> bool:
    return width < 0 if isinstance(width, int) else not tvm.sym.Analyzer().can_prove(width >= 0)


def _pad_then_crop(x: te.Tensor, widths: Widths, mode: str, fill: Any) -> te.Tensor:
    padded = ops.pad(x, [(at_least_zero(a), at_least_zero(b)) for a, b in widths], mode, fill)
    shape = [size + a + b for size, (a, b) in zip(x.shape, widths, strict=True)]
    for axis, size in enumerate(shape):
        if isinstance(size, tirx.IntImm) and int(size) < 0:
            raise ValueError(f"axis {axis} has size {x.shape[axis]}, too small for {widths[axis]}")

    def element(*positions: Any) -> Any:
        shifted = {
            axis.var: position + at_least_zero(-before)
            for axis, position, (before, _) in zip(padded.op.axis, positions, widths, strict=True)
        }
        shift = (tvm.ir.Var, lambda var: shifted.get(var, var))
        return tvm_ffi.structural_map(padded.op.body[0], shift, order="post")

    return te.compute(shape, element, name="pad")


def with_named_sizes(builder: relax.BlockBuilder, x: Any) -> Any:
    if shape_of(x) is not None:
        return x
    if x.ty.ndim < 0 or not x.ty.dtype:
        raise ValueError("the rank or element type of its input is unknown. Add a `match_cast`")
    sizes = [tirx.Var(f"size{axis}", "int64") for axis in range(x.ty.ndim)]
    return builder.match_cast(x, relax.TensorType(sizes, x.ty.dtype, x.ty.vdevice))


def _attributes(widths: Widths, mode: str) -> dict[str, Any]:
    sides = [width for pair in widths for width in pair]
    if not any(map(may_be_positive, sides)):
        return {}
    description = ", ".join(
        f"axis {axis} {mode} ({plain_size(before)}, {plain_size(after)})"
        for axis, (before, after) in enumerate(widths)
        if not all(isinstance(width, int) and width == 0 for width in (before, after))
    )
    # FuseOps would put the pad in a kernel whether or not it can be folded there.
    attributes: dict[str, Any] = {OP_PATTERN: OPAQUE_PATTERN, DESCRIPTION: description}
    is_sized = not all(isinstance(width, int) for width in sides)
    if is_sized and all(isinstance(width, int) and width >= 0 for width in sides[::2]):
        attributes[STARTS] = sides[::2]
    return attributes


def lower_pad(
    builder: relax.BlockBuilder, x: Any, widths: Widths, mode: str, fill: Any, crops_first: bool
) -> Any:
    """A width may be an expression of sizes, and `fill` a tensor of one element."""
    crops_last = not crops_first and any(_may_crop(width) for pair in widths for width in pair)

    def compute(data: te.Tensor, sides: Any, value: Any) -> te.Tensor:
        if isinstance(value, te.Tensor):
            value = value[(0,) * len(value.shape)].asobject()
        return (_pad_then_crop if crops_last else ops.pad)(data, sides, mode, value)

    return builder.call_te(
        compute,
        x,
        widths,
        fill if mode == "constant" else 0,
        primfunc_name_hint=f"{mode}_pad",
        primfunc_attrs=_attributes(widths, mode),
    )
