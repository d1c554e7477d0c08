"""Imports a torch program with its pads kept as pads."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from math import isfinite
from operator import add, eq, mul, sub
from typing import Any

import tvm
from tvm import IRModule, relax

from padsched._frontends.aten import arithmetic, nonfinite, operators
from padsched._frontends.aten.edges import match_cat
from padsched._frontends.aten.pads import PAD_OPERATORS, emit_torch_pad
from padsched._frontends.pads import emit_pad
from padsched._frontends.scalars import as_tensor
from padsched.relax._graph import as_int, shape_of, static_shape_of

_KEPT_WHOLE = (*PAD_OPERATORS, "im2col.default", "isfinite.default", "unfold.default")


def all_arguments(node: Any) -> list[Any]:
    """Those of an ATen call, in order and with the defaults."""
    rest = node.target._schema.arguments[len(node.args) :]
    return [*node.args, *(node.kwargs.get(each.name, each.default_value) for each in rest)]


def _arguments(node: Any, importer: Any) -> Any:
    return importer._retrieve_args(all_arguments(node))


def _calling(emit: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    return lambda node, importer: emit(importer.block_builder, *_arguments(node, importer))


def _pad(node: Any, importer: Any) -> Any:
    return emit_torch_pad(importer.block_builder, node.target.__name__, *_arguments(node, importer))


def _cat(node: Any, importer: Any) -> Any:
    """`FindPads` sees to static sizes. For dynamic ones only torch knows how short an axis gets."""
    found = match_cat(node) if "val" in node.meta else None
    if found is None or static_shape_of(x := importer.env[found.source]) is not None:
        return importer._cat(node)
    widths = [(0, 0)] * x.ty.ndim
    widths[found.axis] = found.pad.before, found.pad.after
    return emit_pad(importer.block_builder, x, widths, found.pad.mode, 0, crops_first=False)


def _convolution(node: Any, importer: Any) -> Any:
    if importer.env[node.args[0]].ty.dtype == "float32":
        return importer._convolution(node)
    return _calling(operators.convolution)(node, importer)


def _full(node: Any, importer: Any) -> Any:
    """TVM cannot fill with NaN, an infinity or a quotient of sizes, but it can broadcast one."""
    builder, dtype = importer.block_builder, operators.dtype_of(node)
    *like, fill = importer.retrieve_args(node)[:2]
    is_like = node.target.__name__ == "full_like.default"
    if tvm.ir.is_prim_expr(fill):
        value = as_tensor(builder, [fill], (), dtype)
    elif not like or (isinstance(fill, float) and not isfinite(fill)):
        value = relax.const(fill, dtype)
    else:
        return importer._full_like(node) if is_like else importer._full(node)
    if not like:
        return builder.emit(value)
    return builder.emit(
        relax.op.broadcast_to(value, shape_of(like[0]) if is_like else list(like[0]))
    )


def _slice(node: Any, importer: Any) -> Any:
    """TVM clamps a symbolic bound, and then cannot tell that two slices are as long."""
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    x, axis, start, stop, step = _arguments(node, importer)
    shape, example = shape_of(x), node.args[0].meta.get("val")
    if shape is None or example is None or as_int(shape[axis]) is not None or step != 1:
        return importer._slice(node)
    bounds, positions, size = [], [], example.shape[axis]
    for given, theirs, default in zip((start, stop), all_arguments(node)[2:4], (0, 1), strict=True):
        theirs = theirs.meta["val"] if hasattr(theirs, "meta") else theirs
        if given is None or (as_int(given) or 0) >= 2**62:
            given, theirs = (shape[axis], size) if given is not None or default else (0, 0)
        elif statically_known_true(theirs < 0):
            given, theirs = shape[axis] + given, size + theirs
        bounds.append(given)
        positions.append(theirs)
    if not all(statically_known_true(a <= b) for a, b in pairwise([0, *positions, size])):
        return importer._slice(node)
    if as_int(bounds[0]) == 0 and as_int(bounds[1] - shape[axis]) == 0:
        return x
    sliced = relax.op.strided_slice(x, [axis], bounds[:1], bounds[1:], assume_inbound=True)
    return importer.block_builder.emit(sliced)


def _view(node: Any, importer: Any) -> Any:
    x, sizes = _arguments(node, importer)
    is_dynamic = shape_of(x) is not None and static_shape_of(x) is None
    if is_dynamic and -1 in map(as_int, sizes) and 0 not in map(as_int, sizes):
        shape = operators.worked_out(sizes, shape_of(x))
        return importer.block_builder.emit(relax.op.reshape(x, shape))
    return importer._reshape(node)


def _unequal(node: Any, importer: Any) -> Any:
    """TVM's `!=` is false for a NaN, and it takes `x == x` to be true."""
    builder, (a, b) = importer.block_builder, importer.retrieve_args(node)
    if a is b:
        return nonfinite.is_nan(builder, a)
    return builder.emit(relax.op.logical_not(importer._binary_op(relax.op.equal, eq)(node)))


def _equal(node: Any, importer: Any) -> Any:
    if node.args[0] is node.args[1]:
        return importer.block_builder.emit(relax.op.logical_not(_unequal(node, importer)))
    return importer._binary_op(relax.op.equal, eq)(node)


def _product(node: Any, importer: Any) -> Any:
    """TVM takes `x * 0` to be zero, unless the zero has an axis."""
    x, factor = importer.retrieve_args(node)
    if isinstance(factor, int | float) and factor == 0 and x.ty.ndim > 0:
        zero = relax.const([0], x.ty.dtype)
        return importer.block_builder.emit(relax.op.multiply(x, zero))
    return importer._binary_op(relax.op.multiply, mul)(node)


def _sum(operator: Any, of_numbers: Any, node: Any, importer: Any) -> Any:
    alpha = _arguments(node, importer)[2]
    if isinstance(alpha, int | float) and alpha == 1:
        return importer._binary_op(operator, of_numbers)(node)
    return arithmetic.with_alpha(operator, node, importer, alpha)


def _smoothed(node: Any, importer: Any) -> Any:
    before, after = node.args[0].meta["val"].shape, node.meta["val"].shape
    if any(new < old for old, new in zip(before, after, strict=True)):
        raise NotImplementedError("TVM has no `antialias`")
    return importer._upsample_bilinear2d_aa(node)


def _norm(node: Any, importer: Any) -> Any:
    x, order, axes, keeps, dtype = _arguments(node, importer)
    if isfinite(order) or dtype is not None:
        return importer._norm(node)
    builder = importer.block_builder
    sizes = builder.emit(relax.op.abs(x))
    return nonfinite.extreme_values(order > 0, builder, node, sizes, axes, keeps)


def _average_pool(node: Any, importer: Any) -> Any:
    if all_arguments(node)[6] is not None:
        raise NotImplementedError("TVM has no `divisor_override`")
    is_flat = node.target.__name__ == "avg_pool2d.default"
    return importer._avg_pool2d(node) if is_flat else importer._avg_pool3d(node)


def _with_node(emit: Callable[..., Any], node: Any, importer: Any) -> Any:
    return emit(importer.block_builder, node, *_arguments(node, importer))


_CONVERSIONS: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(PAD_OPERATORS, _pad),
    **{name: partial(_with_node, emit) for name, emit in nonfinite.CONVERSIONS.items()},
    **dict.fromkeys(("add.Scalar", "add.Tensor"), partial(_sum, relax.op.add, add)),
    **dict.fromkeys(("sub.Scalar", "sub.Tensor"), partial(_sum, relax.op.subtract, sub)),
    **{
        f"upsample_{name}2d.vec": partial(_with_node, partial(arithmetic.resize, method))
        for name, method in (
            ("nearest", "nearest_neighbor"),
            ("bilinear", "linear"),
            ("bicubic", "cubic"),
        )
    },
    "_upsample_bilinear2d_aa.default": _smoothed,
    "avg_pool2d.default": _average_pool,
    "avg_pool3d.default": _average_pool,
    "cat.default": _cat,
    "convolution.default": _convolution,
    "eq.Tensor": _equal,
    "full.default": _full,
    "full_like.default": _full,
    "im2col.default": _calling(operators.patches),
    "linalg_vector_norm.default": _norm,
    "mul.Tensor": _product,
    "ne.Scalar": _unequal,
    "ne.Tensor": _unequal,
    "scalar_tensor.default": _full,
    "slice.Tensor": _slice,
    "unfold.default": _calling(operators.unfold),
    "view.default": _view,
}


def from_exported_program(
    exported_program: Any, *, run_ep_decomposition: bool = True, **options: Any
) -> IRModule:
    """TVM's `from_exported_program`, with the same options, but each pad is one call.

    TVM's own importer lets torch break pads into gathers and scatters first, and then cannot
    import a replicate or circular pad of a dynamic size. Here the widths may depend on sizes too.

    Raises `NotImplementedError`, with their names, for operators that have no conversion, and
    `ValueError`, naming the node, if TVM gives a value another shape than torch does.
    """
    import torch

    from padsched._frontends.aten.graph import Importer

    tensors = [*exported_program.state_dict.values(), *exported_program.constants.values()]
    # torch cannot decompose a program with sparse tensors.
    is_dense = all(getattr(t, "layout", torch.strided) == torch.strided for t in tensors)
    if run_ep_decomposition and is_dense:
        table: Any = torch.export.default_decompositions()
        for operator in [each for each in table if each.__name__ in _KEPT_WHOLE]:
            table.pop(operator)
        exported_program = exported_program.run_decompositions(table)
    conversions = _CONVERSIONS | (options.pop("custom_convert_map", None) or {})
    return Importer(conversions).run(exported_program, **options)
