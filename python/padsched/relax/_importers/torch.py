"""Imports a torch program with its pads kept as pads."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from math import isnan
from typing import Any

from tvm import IRModule, relax, tirx

from padsched.relax._graph import as_int, shape_of, static_shape_of
from padsched.relax._importers import torch_operators
from padsched.relax._importers.pads import emit_pad
from padsched.relax._importers.torch_edges import match_cat
from padsched.relax._importers.torch_pads import PAD_OPERATORS, emit_torch_pad

_KEPT_WHOLE = (*PAD_OPERATORS, "im2col.default", "unfold.default")


class _MissingOperatorError(NotImplementedError, AssertionError):
    """TVM's importer raises the second."""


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
    return _calling(torch_operators.convolution)(node, importer)


def _full(node: Any, importer: Any) -> Any:
    """TVM cannot lower a fill with NaN, though it can broadcast one."""
    is_like = node.target.__name__ == "full_like.default"
    like, fill = importer.retrieve_args(node)[:2]
    if not (isinstance(fill, float) and isnan(fill)):
        return importer._full_like(node) if is_like else importer._full(node)
    shape = shape_of(like) if is_like else list(like)
    dtype = str(node.meta["val"].dtype).removeprefix("torch.")
    return importer.block_builder.emit(relax.op.broadcast_to(relax.const(fill, dtype), shape))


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
        shape = torch_operators.worked_out(sizes, shape_of(x))
        return importer.block_builder.emit(relax.op.reshape(x, shape))
    return importer._reshape(node)


def _on_sizes(combine: Callable[..., Any], node: Any, importer: Any) -> Any:
    return combine(*importer.retrieve_args(node))


def _conversions() -> dict[str, Callable[[Any, Any], Any]]:
    # A quotient of sizes stays a pair until it is rounded.
    on_sizes: dict[str, Callable[..., Any]] = {
        "sym_max": tirx.max,
        "sym_min": tirx.min,
        "sym_sum": lambda *terms: sum(terms[0] if isinstance(terms[0], list | tuple) else terms),
        "truediv": lambda a, b: (a, b),
        "ceil": lambda quotient: -(-quotient[0] // quotient[1]),
        "floor": lambda quotient: quotient[0] // quotient[1],
    }
    return {
        **dict.fromkeys(PAD_OPERATORS, _pad),
        **{name: partial(_on_sizes, combine) for name, combine in on_sizes.items()},
        "cat.default": _cat,
        "convolution.default": _convolution,
        "full.default": _full,
        "full_like.default": _full,
        "im2col.default": _calling(torch_operators.patches),
        "min.dim": _calling(torch_operators.least),
        "slice.Tensor": _slice,
        "unfold.default": _calling(torch_operators.unfold),
        "view.default": _view,
    }


def _refuse_missing(program: Any, conversions: dict[str, Any]) -> None:
    from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

    used = {node.target.__name__ for node in program.graph.nodes if node.op == "call_function"}
    if missing := sorted(used - {*conversions, *ExportedProgramImporter().convert_map}):
        raise _MissingOperatorError(
            f"TVM cannot import these operators: {', '.join(missing)}."
            ' `torch.compile(model, backend="padsched")` leaves them to torch, and runs any model'
        )


def from_exported_program(
    exported_program: Any, *, run_ep_decomposition: bool = True, **options: Any
) -> IRModule:
    """TVM's `from_exported_program`, with the same options, but each pad is one call.

    TVM's own importer lets torch break pads into gathers and scatters first, and then cannot
    import a replicate or circular pad of a dynamic size. Here the widths may depend on sizes too.

    Raises `NotImplementedError`, with their names, for operators that have no conversion.
    """
    import torch
    from tvm.relax.frontend.torch import from_exported_program as import_program

    tensors = [*exported_program.state_dict.values(), *exported_program.constants.values()]
    # torch cannot decompose a program with sparse tensors.
    is_dense = all(getattr(t, "layout", torch.strided) == torch.strided for t in tensors)
    if run_ep_decomposition and is_dense:
        table: Any = torch.export.default_decompositions()
        for operator in [each for each in table if each.__name__ in _KEPT_WHOLE]:
            table.pop(operator)
        exported_program = exported_program.run_decompositions(table)
    conversions = _conversions() | (options.pop("custom_convert_map", None) or {})
    _refuse_missing(exported_program, conversions)
    return import_program(
        exported_program, run_ep_decomposition=False, custom_convert_map=conversions, **options
    )
