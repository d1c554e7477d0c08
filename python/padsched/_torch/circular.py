"""An operator for the circular pad, which torch would trace as slices and scatters."""

from collections.abc import Sequence
from typing import Any

import torch

from padsched._base.torch_version import PAD_FUNCTIONS, FakeTensor
from padsched._frontends.aten.nodes import example_of
from padsched._frontends.aten.pads import by_axis


def _pad(x: Any, widths: Sequence[int]) -> Any:
    return torch.nn.functional.pad(x, widths, "circular")


def _pad_backward(dy: Any, widths: Sequence[int]) -> Any:
    for axis, (before, after) in enumerate(by_axis(list(widths), dy.ndim)):
        if before or after:
            shape = list(dy.shape)
            kept = shape[axis] - max(before, 0) - max(after, 0)
            sources = (torch.arange(shape[axis]) - max(before, 0)) % kept + max(-before, 0)
            shape[axis] -= before + after
            dy = dy.new_zeros(shape).index_add_(axis, sources, dy)
    return dy if any(widths) else dy.clone(memory_format=torch.contiguous_format)


def _empty_gradient(dy: Any, widths: Sequence[int]) -> Any:
    pairs = zip(dy.shape, by_axis(list(widths), dy.ndim), strict=True)
    return dy.new_empty([size - before - after for size, (before, after) in pairs])


def _define(name: str, run: Any, fake: Any) -> Any:
    torch.library.define(f"padsched::{name}", "(Tensor x, SymInt[] widths) -> Tensor")
    torch.library.impl(f"padsched::{name}", "cpu", run)
    torch.library.register_fake(f"padsched::{name}", fake)
    return getattr(torch.ops.padsched, name).default


CIRCULAR_PAD = _define("circular_pad", _pad, _pad)
CIRCULAR_PAD_BACKWARD = _define("circular_pad_backward", _pad_backward, _empty_gradient)
torch.library.register_autograd(
    CIRCULAR_PAD,
    lambda ctx, dy: (CIRCULAR_PAD_BACKWARD(dy, ctx.widths), None),
    setup_context=lambda ctx, inputs, output: setattr(ctx, "widths", inputs[1]),
)


def _are_sizes(widths: Any) -> bool:
    is_list = isinstance(widths, list | tuple)
    return is_list and all(isinstance(example_of(n), int | torch.SymInt) for n in widths)


def keep_circular_pads_whole(module: Any) -> None:
    # Under `vmap` or a forward derivative, an operator needs rules that this one lacks.
    origins = (str(getattr(node.target, "__module__", "")) for node in module.graph.nodes)
    if any("functorch" in origin or "forward_ad" in origin for origin in origins):
        return
    for node in module.graph.nodes:
        if node.target in PAD_FUNCTIONS:
            given = dict(zip(("input", "pad", "mode"), node.args, strict=False)) | node.kwargs
            x = example_of(given["input"])
            is_plain = type(x) is FakeTensor and x.device.type == "cpu"
            if given.get("mode") == "circular" and is_plain and _are_sizes(given["pad"]):
                node.target, node.kwargs = CIRCULAR_PAD, {}
                node.args = given["input"], given["pad"]
    module.recompile()
