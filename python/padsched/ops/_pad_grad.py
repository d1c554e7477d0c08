"""`ops.pad_grad`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import tvm
from tvm import s_tir, te, tirx

from padsched._base import ffi_api
from padsched._base.tvm_version import DETECT_REGIONS
from padsched.ops._arguments import Size, parse_widths
from padsched.ops._axis import Axis, as_size, choose_index_type, typed
from padsched.ops._gather import Gather
from padsched.ops._modes import is_odd, parse_modes
from padsched.ops._preimage import Preimage

# The C++ library knows a gradient by this annotation, and by the suffix of its block's name.
_GRADIENT_MARK = {"padsched.pad_grad": 1}
_INNER_SUFFIX = "_element"


def _input_axis(position: int, padded_size: Size, widths: tuple[Size, Size], mode: str) -> Axis:
    pads = [width for width in widths if isinstance(width, int) and width > 0]
    least = sum(pads) + (1 if pads and mode != "constant" else 0)
    if isinstance(padded_size, int) and padded_size < least:
        raise ValueError(
            f"axis {position} of dy has size {padded_size}, too small for a {mode} pad of "
            f"({widths[0]}, {widths[1]}), which leaves at least {least}"
        )
    size = padded_size - widths[0] - widths[1]
    if not isinstance(size, int):
        size = as_size(tvm.sym.Analyzer().simplify(size))
    return Axis(size, *widths, mode)


def _span(start: Any, extent: Size) -> Any:
    return tvm.ir.Range.from_min_extent(start, typed(extent, start.ty.dtype))


def _with_loops(
    dy: te.Tensor, shape: Sequence[Any], gather: Callable[..., Gather], name: str
) -> te.Tensor:
    """The block that `te.compute` would make, if its body could hold loops."""
    source = tirx.decl_buffer(dy.shape, dy.dtype, dy.op.name, layout=None)
    result = tirx.decl_buffer(shape, dy.dtype, name, layout=None)
    loops = [tirx.Var(f"i{axis}", size.ty) for axis, size in enumerate(shape)]
    indices = [tirx.Var(f"v_{loop.name}", loop.ty) for loop in loops]
    domains = [_span(tirx.const(0, size.ty.dtype), size) for size in shape]
    block = s_tir.SBlock(
        [tirx.IterVar(*pair, tirx.IterVar.DataPar) for pair in zip(domains, indices, strict=True)],
        [tirx.BufferRegion(source, [tvm.ir.Range(size) for size in dy.shape])],
        [tirx.BufferRegion(result, [_span(index, 1) for index in indices])],
        name + _INNER_SUFFIX,
        ffi_api.expand_sums(tirx.BufferStore(result, gather(source, indices).value, indices)),
        annotations=_GRADIENT_MARK,
    )
    nest = s_tir.SBlockRealize(loops, True, block)
    for loop, domain in reversed(list(zip(loops, domains, strict=True))):
        nest = tirx.For(loop, domain.min, domain.extent, tirx.ForKind.SERIAL, nest)
    return te.extern(
        [shape],
        [dy],
        lambda inputs, outputs: nest,
        name,
        in_buffers=[source],
        out_buffers=[result],
        attrs=DETECT_REGIONS,
    )


def pad_grad(
    dy: te.Tensor,
    pad_width: Any,
    mode: str | Sequence[str] = "constant",
    name: str = "pad_grad",
    *,
    reflect_type: str = "even",
) -> te.Tensor:
    """The gradient of `pad(x, pad_width, mode)` with respect to `x`, given that of its output.

    `pad_width`, `mode` and `reflect_type` are as for `pad`. Each element of the result is the sum
    of `dy` over the positions that it was copied to, or zero if it was cropped. It is written once,
    and the order of its terms is fixed, so no schedule or thread count changes a bit. Floats of
    fewer than 32 bits are added as float32.

    Raises `ValueError` for an unknown mode, and for a `dy` that no such pad can have produced.
    """
    if not isinstance(dy, te.Tensor):
        raise TypeError(f"expected a te.Tensor, got {type(dy).__name__}")
    dtype, rank = str(dy.dtype), len(dy.shape)
    if "int" not in dtype and "float" not in dtype:
        raise TypeError(f"dy must hold floats or integers, not {dtype}")
    arguments = zip(dy.shape, parse_widths(pad_width, rank), parse_modes(mode, rank), strict=True)
    axes = [_input_axis(i, as_size(n), pair, m) for i, (n, pair, m) in enumerate(arguments)]
    odd = is_odd(reflect_type, [axis.mode for axis in axes])
    if odd and dtype.startswith("uint"):
        raise TypeError(
            f"the gradient of an odd reflection has negative terms, which {dtype} lacks"
        )
    axes = [replace(axis, is_odd=odd) for axis in axes]
    index_type = choose_index_type(dy.shape, axes)
    shape = [typed(axis.size, index_type) for axis in axes]

    def gather(source: Any, indices: Sequence[Any]) -> Gather:
        preimages = [Preimage(*pair) for pair in zip(axes, indices, strict=True)]
        return Gather(source, dtype, preimages, index_type)

    if gather(dy, [tirx.Var("i", index_type) for _ in axes]).has_loops:
        return _with_loops(dy, shape, gather, name)
    return te.compute(shape, lambda *i: gather(dy, i).value, name=name, attrs=_GRADIENT_MARK)
