"""Each operation in torch, twice: as the reference, and as a user of torch would write it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bench.cuda.cases import TO_NHWC, stencil
from bench.cuda.programs import PROGRAMS, Program
from bench.suites.pads import Pad


@dataclass(frozen=True)
class TorchOperation:
    """`reference(pad, *inputs)` is the right output, found without the contenders' operators.

    `eager(pad)` is the function of the inputs that competes, eagerly and under `torch.compile`.
    """

    reference: Callable[..., Tensor]
    eager: Callable[[Pad], Callable[..., Tensor]] | None = None


def _gather(pad: Pad, x: Tensor) -> Tensor:
    """numpy pads each axis's indices, and the device only looks them up."""
    if pad.mode == "constant":
        out = x.new_zeros(pad.out_shape)
        out[pad.interior] = x
        return out
    for axis in pad.axes:
        x = x.index_select(axis, torch.from_numpy(pad.sources(axis)).to(x.device))
    return x


def _scatter_add(pad: Pad, dy: Tensor) -> Tensor:
    """Along the indices that `_gather` looks up, in float32."""
    total = dy.float()
    for axis in pad.axes:
        zeros = total.new_zeros((*total.shape[:axis], pad.shape[axis], *total.shape[axis + 1 :]))
        total = zeros.index_add_(axis, torch.from_numpy(pad.sources(axis)).to(dy.device), total)
    return total


def _sum_taps(pad: Pad, padded: Tensor, weights: Tensor) -> Tensor:
    window = stencil(pad)
    padded, weights = padded.double(), weights.double()
    taps = np.ndindex(window.window)
    return sum(padded[window.shifted(tap)] * window.tap_weights(weights, tap) for tap in taps)


def _widths(pad: Pad) -> list[int]:
    """Channels last are one more axis, padded by nothing, so that the result keeps the layout."""
    return [n for width in reversed(pad.widths[pad.axes[0] :]) for n in width]


def _eager_pad(pad: Pad) -> Callable[[Tensor], Tensor]:
    widths = _widths(pad)
    mode, edges = pad.mode, [(axis, *pad.widths[axis]) for axis in pad.axes]

    def by_operator(x: Tensor) -> Tensor:
        return functional.pad(x, widths, mode)

    def symmetric(x: Tensor) -> Tensor:
        for axis, before, after in edges:
            head, tail = x.narrow(axis, 0, before), x.narrow(axis, x.shape[axis] - after, after)
            x = torch.cat([head.flip(axis), x, tail.flip(axis)], axis)
        return x

    return symmetric if mode == "symmetric" else by_operator


def _eager_transpose(pad: Pad) -> Callable[[Tensor], Tensor]:
    padded = _eager_pad(pad)
    return lambda x: padded(x).permute(TO_NHWC).contiguous()


def _eager_gradient(pad: Pad) -> Callable[[Tensor], Tensor]:
    """The op that autograd calls. It takes the forward input for its shape alone."""
    widths, name = _widths(pad), {"reflect": "reflection", "replicate": "replication"}[pad.mode]
    backward = getattr(torch.ops.aten, f"{name}_pad{len(widths) // 2}d_backward")
    size = math.prod(pad.shape)
    return lambda dy: backward(dy, dy.view(-1)[:size].view(pad.shape), widths)


def _eager_filter(pad: Pad) -> Callable[[Tensor, Tensor], Tensor]:
    padded, groups = _eager_pad(pad), stencil(pad).channels

    def channels_first(x: Tensor, weights: Tensor) -> Tensor:
        return functional.conv2d(padded(x), weights, groups=groups)

    def channels_last(x: Tensor, weights: Tensor) -> Tensor:
        x, weights = padded(x).permute(0, 3, 1, 2), weights.permute(2, 3, 0, 1)
        return functional.conv2d(x, weights, groups=groups).permute(0, 2, 3, 1)

    return channels_last if pad.channels_last else channels_first


@dataclass(frozen=True)
class _InTorch:
    """The `Operations` of a program. A filter is a sum of slices, which Inductor can fuse."""

    padding: Pad
    pad: Callable[[Tensor], Tensor]

    def filter(self, x: Tensor, weights: Sequence[float], axis: int) -> Tensor:
        length = x.shape[axis] - len(weights) + 1
        first, *rest = (x.narrow(axis, k, length) * weight for k, weight in enumerate(weights))
        return sum(rest, first)

    def tap(self, padded: Tensor, down: int, right: int) -> Tensor:
        for axis, by in zip(self.padding.axes, (down, right), strict=True):
            padded = padded.narrow(axis, by + 1, self.padding.shape[axis])
        return padded

    def mean(self, x: Tensor, kept_axes: int) -> Tensor:
        return torch.atleast_1d(x.mean(tuple(range(kept_axes, x.ndim))))

    def cast(self, x: Tensor, dtype: str) -> Tensor:
        return x.to(getattr(torch, dtype))

    def shift_right(self, x: Tensor, bits: int) -> Tensor:
        return x >> bits

    def by_phase(self, even: Tensor, odd: Tensor) -> Tensor:
        down, right = (torch.arange(n, device=even.device) for n in even.shape[-2:])
        return torch.where((down[:, None] + right) % 2 == 0, even, odd)


def _of_program(program: Program) -> TorchOperation:
    def reference(pad: Pad, *inputs: Tensor) -> Tensor:
        wide = (x.double() if x.is_floating_point() else x for x in inputs)
        result = program.compute(_InTorch(pad, partial(_gather, pad)), pad, *wide)
        return torch.stack(result) if program.outputs > 1 else result

    def eager(pad: Pad) -> Callable[..., Tensor]:
        operations = _InTorch(pad, _eager_pad(pad))
        return lambda *inputs: program.compute(operations, pad, *inputs)

    return TorchOperation(reference, eager)


OPERATIONS = {
    **{name: _of_program(program) for name, program in PROGRAMS.items()},
    "copy": TorchOperation(lambda pad, x: x.clone()),
    "pad": TorchOperation(_gather, _eager_pad),
    "transpose": TorchOperation(
        lambda pad, x: _gather(pad, x).permute(TO_NHWC).contiguous(), _eager_transpose
    ),
    "gradient": TorchOperation(_scatter_add, _eager_gradient),
    "filter": TorchOperation(lambda pad, x, w: _sum_taps(pad, _gather(pad, x), w), _eager_filter),
    "padded filter": TorchOperation(_sum_taps),
}
