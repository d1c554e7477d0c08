"""Pads, their gradients and stencils in eager torch."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from bench.contenders.numpy_ops import edges
from bench.spec import Call, NotApplicableError, Program, python_call
from bench.suites.pads import Pad
from bench.suites.stencils import SHIFT, Stencil

torch.set_grad_enabled(False)


def nchw(array: np.ndarray, pad: Pad) -> torch.Tensor:
    """torch takes NHWC data as an NCHW view with channels-last strides."""
    tensor = torch.from_numpy(array)
    return tensor.permute(0, 3, 1, 2) if pad.channels_last else tensor


def flat_widths(pad: Pad) -> list[int]:
    return [width for axis in reversed(pad.axes) for width in pad.widths[axis]]


def _pad_by_slices(pad: Pad, x: torch.Tensor, out: torch.Tensor) -> Callable[[], object]:
    def mirror(edge: torch.Tensor, source: torch.Tensor, axis: int) -> None:
        edge.copy_(source.flip(axis))

    steps: list[Callable[[], object]] = [partial(out[pad.interior].copy_, x)]
    for axis, edge, source in edges(pad):
        if pad.mode == "constant":
            steps.append(out[edge].zero_)
        elif pad.mode in ("reflect", "symmetric") and out[edge].shape[axis] > 1:
            steps.append(partial(mirror, out[edge], out[source], axis))
        else:
            steps.append(partial(out[edge].copy_, out[source]))
    return lambda: [step() for step in steps]


def pad(pad: Pad, threads: int) -> dict[str, Program]:
    """The aten op's out= form, and copies between views that are made beforehand.

    `constant_pad_nd.out` pads into a temporary and copies that, and circular has no out= form.
    Both are such copies inside, so for them the views are torch's own method less the allocation.
    """
    torch.set_num_threads(threads)

    def slices(x: np.ndarray, out: np.ndarray) -> Call:
        return python_call(_pad_by_slices(pad, torch.from_numpy(x), torch.from_numpy(out)))

    def aten(x: np.ndarray, out: np.ndarray) -> Call:
        name = "reflection" if pad.mode == "reflect" else "replication"
        # The direct binding costs a few microseconds less per call than torch.ops.aten.
        op = getattr(torch._C._nn, f"{name}_pad{len(pad.axes)}d")
        return python_call(partial(op, nchw(x, pad), flat_widths(pad), out=nchw(out, pad)))

    programs = {"slices": Program(slices)}
    if pad.mode in ("reflect", "replicate"):
        programs["aten out="] = Program(aten)
    return programs


def gradient(pad: Pad, threads: int) -> dict[str, Program]:
    """What autograd runs for `functional.pad`, without an allocation where torch allows that.

    Reflect and replicate have an aten op with an out= form, and a constant pad's gradient is a copy
    of a view. Circular has no op of its own, so it goes through autograd on a retained graph.
    """
    if pad.mode == "symmetric":
        raise NotApplicableError("torch has no symmetric pad")
    torch.set_num_threads(threads)
    widths, tensor = flat_widths(pad), partial(nchw, pad=pad)

    def view(dy: np.ndarray, out: np.ndarray) -> Call:
        return python_call(partial(tensor(out).copy_, tensor(dy[pad.interior])))

    def aten(dy: np.ndarray, out: np.ndarray) -> Call:
        name = "reflection" if pad.mode == "reflect" else "replication"
        op = getattr(torch.ops.aten, f"{name}_pad{len(pad.axes)}d_backward").grad_input
        x = torch.empty_like(tensor(out))
        return python_call(partial(op, tensor(dy), x, widths, grad_input=tensor(out)))

    def autograd(dy: np.ndarray, out: np.ndarray) -> Call:
        with torch.enable_grad():
            x = torch.zeros_like(tensor(out), requires_grad=True)
            y = functional.pad(x, widths, pad.mode)
        run = partial(torch.autograd.grad, y, x, tensor(dy), retain_graph=True)
        return replace(python_call(run), collect=lambda: tensor(out).copy_(run()[0]))

    bind = {"constant": view, "circular": autograd}.get(pad.mode, aten)
    return {bind.__name__: Program(bind)}


def _window_op(stencil: Stencil, weights: torch.Tensor | None) -> Callable[..., torch.Tensor]:
    if weights is None:
        pool = functional.max_pool2d if stencil.op == "max" else functional.avg_pool2d
        return partial(pool, kernel_size=stencil.window, stride=stencil.stride)
    if stencil.pad.channels_last:
        weights = weights.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)
    conv = functional.conv1d if len(stencil.window) == 1 else functional.conv2d
    conv = partial(conv, stride=stencil.stride, groups=stencil.channels)
    if not stencil.integer:
        return partial(conv, weight=weights)
    # torch has no widening integer convolution, and float32 holds these sums exactly.
    scaled = weights.float() / 2**SHIFT
    return lambda x: conv(x.float(), scaled).to(torch.uint8)


def _by_taps(stencil: Stencil, x: np.ndarray, *rest: np.ndarray) -> Call:
    """One elementwise op per tap. On NCHW this can beat torch's pools and its convolution."""
    pad = stencil.pad
    *weights, out = map(torch.from_numpy, rest)
    padded = torch.from_numpy(np.empty(pad.out_shape, pad.dtype))
    steps = [_pad_by_slices(pad, torch.from_numpy(x), padded)]
    for tap in np.ndindex(stencil.window):
        view, first = padded[stencil.shifted(tap)], not any(tap)
        if weights:
            w = stencil.tap_weights(weights[0], tap).contiguous()
            op = partial(torch.mul, out=out) if first else out.addcmul_
            steps.append(partial(op, view, w))
        else:
            op = partial(torch.maximum, out, out=out) if stencil.op == "max" else out.add_
            steps.append(partial(out.copy_ if first else op, view))
    if stencil.op == "avg":
        steps.append(partial(out.div_, math.prod(stencil.window)))
    return python_call(lambda: [step() for step in steps])


def stencil(stencil: Stencil, threads: int) -> dict[str, Program]:
    """A pad, then a convolution or pool. torch allocates the result; it is copied off the clock."""
    torch.set_num_threads(threads)
    pad = stencil.pad

    def bind(how: str, x: np.ndarray, *rest: np.ndarray) -> Call:
        *weights, out = rest
        op = _window_op(stencil, torch.from_numpy(weights[0]) if weights else None)
        source, padded = nchw(x, pad), np.empty(pad.out_shape, pad.dtype)
        fill = _pad_by_slices(pad, torch.from_numpy(x), torch.from_numpy(padded))
        filled, widths = nchw(padded, pad), flat_widths(pad)
        run = {
            "slices": lambda: (fill(), op(filled))[1],
            "F.pad": lambda: op(functional.pad(source, widths, pad.mode)),
            "padding=": lambda: op(source, padding=widths[::-2]),
        }[how]
        return Call(python_call(run).time, lambda: nchw(out, pad).copy_(run()))

    ways = ["slices"] if pad.mode == "symmetric" else ["slices", "F.pad"]
    # Here the op's own padding gives the same result.
    if (stencil.op, pad.mode) in (("filter", "constant"), ("max", "replicate")):
        ways.append("padding=")
    programs = {how: Program(partial(bind, how)) for how in ways}
    if not stencil.integer:
        programs["taps"] = Program(partial(_by_taps, stencil))
    return programs
