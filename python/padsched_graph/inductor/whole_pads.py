"""Keeps whole the pads that torch would trace into forms that hide them.

Those are a circular pad, which becomes a chain of scatters, and the gradients of all modes.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from padsched_graph.aten.nodes import by_axis, constant_of, example_of
from padsched_graph.inductor import inductor_version
from padsched_graph.inductor.speed import may_rewrite

_aten = torch.ops.aten
_NAMES = {"reflect": "reflection", "replicate": "replication"}
_GRADIENTS = {
    (mode, rank): getattr(_aten, f"{name}_pad{rank}d_backward").default
    for mode, name in _NAMES.items()
    for rank in (1, 2, 3)
}


def _is_nothing(*widths: Any) -> bool:
    return all(constant_of(width) == 0 for width in widths)


def _sources(size: Any, before: Any, after: Any, device: Any) -> Any:
    """What each place of a circular pad reads. It crops first."""
    start = -before if before < 0 else 0
    kept, first = size - start + (after if after < 0 else 0), -before - start
    return torch.arange(first, first + size + before + after, device=device) % kept + start


def _wrapped(x: Any, widths: Sequence[Any]) -> Any:
    for axis, sides in enumerate(by_axis(list(widths), x.ndim)):
        if not _is_nothing(*sides):
            indices = _sources(x.shape[axis], *sides, x.device)
            x = inductor_version.unchecked_index(x, [None] * axis + [indices])
    return x.clone(memory_format=torch.contiguous_format)


def _empty_gradient(dy: Any, widths: Sequence[Any], mode: str = "") -> Any:
    pairs = zip(dy.shape, by_axis(list(widths), dy.ndim), strict=True)
    order = sorted(range(dy.ndim), key=lambda axis: dy.dim_order().index(axis))
    shape = [size - before - after for size, (before, after) in pairs]
    return torch.empty_permuted(shape, order, dtype=dy.dtype, device=dy.device)


def as_torch_would(dy: Any, widths: Sequence[Any], mode: str) -> Any:
    """The gradient of a pad, in torch's own operators."""
    if mode != "circular":
        return _GRADIENTS[mode, len(widths) // 2](dy, _empty_gradient(dy, widths), widths)
    dtype, dy = dy.dtype, dy.to(torch.promote_types(dy.dtype, torch.float32))
    for axis, (before, after) in enumerate(by_axis(list(widths), dy.ndim)):
        size, shape = dy.shape[axis] - before - after, list(dy.shape)
        if before < 0 or after < 0:
            shape[axis] = size
            dy = dy.new_zeros(shape).index_add(axis, _sources(size, before, after, dy.device), dy)
        elif not _is_nothing(before, after):
            inner = [0, 0] * (dy.ndim - 1 - axis)
            head = _aten.constant_pad_nd(dy.narrow(axis, 0, before), [*inner, size - before, 0])
            tail = dy.narrow(axis, before + size, after)
            tail = _aten.constant_pad_nd(tail, [*inner, 0, size - after])
            dy = dy.narrow(axis, before, size) + head + tail
    return dy.to(dtype, copy=True)


def _define(name: str, arguments: str, run: Any, fake: Any) -> Any:
    torch.library.define(f"padsched::{name}", f"({arguments}) -> Tensor")
    torch.library.impl(f"padsched::{name}", "default", run)
    torch.library.register_fake(f"padsched::{name}", fake)
    return getattr(torch.ops.padsched, name).default


CIRCULAR_PAD = _define("circular_pad", "Tensor x, SymInt[] widths", _wrapped, _wrapped)
PAD_BACKWARD = _define(
    "pad_backward", "Tensor dy, SymInt[] widths, str mode", as_torch_would, _empty_gradient
)
torch.library.register_autograd(
    CIRCULAR_PAD,
    lambda ctx, dy: (PAD_BACKWARD(dy, ctx.widths, "circular"), None),
    setup_context=lambda ctx, inputs, output: setattr(ctx, "widths", inputs[1]),
)


def _whole_gradient(
    measures: bool, mode: str, usual: Any, dy: Any, x: Any, widths: Sequence[Any]
) -> Any:
    if may_rewrite(dy, measures) and dy.is_floating_point():
        return PAD_BACKWARD(dy, widths, mode)
    return usual(dy, x, widths) if usual else NotImplemented


def decompositions(measures: bool) -> dict[Any, Callable[..., Any]]:
    """A copy of Inductor's table, with ours."""
    table = inductor_version.decompositions()
    own = {
        op: partial(_whole_gradient, measures, mode, table.get(op))
        for (mode, _), op in _GRADIENTS.items()
    }
    return {**table, **own, CIRCULAR_PAD: _wrapped}


def spellings_of_pads() -> dict[Any, Callable[..., Any]]:
    """Decompositions that give an exported graph's pads and casts the forms of Inductor's."""
    usual = inductor_version.decompositions()

    def pad(x: Any, widths: Sequence[Any], mode: str = "constant", value: Any = None) -> Any:
        if mode == "circular":
            return _wrapped(x, widths)
        if mode == "constant":
            return _aten.constant_pad_nd(x, widths, value or 0)
        return getattr(_aten, f"{_NAMES[mode]}_pad{len(widths) // 2}d")(x, widths)

    words = ("reflection_pad", "replication_pad", "to_copy", "roll", "arange")
    own = {op: usual[op] for op in usual if any(word in str(op) for word in words)}
    return {**own, _aten.pad.default: pad}


def _are_sizes(widths: Any) -> bool:
    is_list = isinstance(widths, list | tuple)
    return is_list and all(isinstance(example_of(n), int | torch.SymInt) for n in widths)


def keep_circular_pads_whole(module: Any, measures: bool) -> None:
    """In a graph from Dynamo."""
    # Under `vmap` or a forward derivative, an operator needs rules that this one lacks.
    origins = (str(getattr(node.target, "__module__", "")) for node in module.graph.nodes)
    if any("functorch" in origin or "forward_ad" in origin for origin in origins):
        return
    for node in module.graph.nodes:
        if node.target in inductor_version.PAD_FUNCTIONS:
            given = dict(zip(("input", "pad", "mode"), node.args, strict=False)) | node.kwargs
            x = example_of(given["input"])
            is_plain = type(x) is inductor_version.FakeTensor and may_rewrite(x, measures)
            if given.get("mode") == "circular" and is_plain and _are_sizes(given["pad"]):
                node.target, node.kwargs = CIRCULAR_PAD, {}
                node.args = given["input"], given["pad"]
    module.recompile()


def give_back_gradients(module: Any) -> None:
    """Those that no region has taken, also in the branches of a `cond`."""
    for each in module.modules():
        if isinstance(each, torch.fx.GraphModule):
            for node in each.graph.find_nodes(op="call_function", target=PAD_BACKWARD):
                dy, widths, mode = node.args
                inductor_version.replace_by_trace(
                    node, partial(as_torch_would, mode=mode), [dy, widths]
                )
            each.recompile()
