"""The gradient of a lone pad in torch."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from bench.contenders import torch_ops
from bench.spec import Call, Kernel, NotApplicableError, python_call
from bench.suites.pads import Pad


def backward(pad: Pad, threads: int) -> dict[str, Kernel]:
    """What autograd runs for `functional.pad`, without an allocation where torch allows that.

    Reflect and replicate have an aten op with an out= form, and a constant pad's gradient is a copy
    of a view. Circular has no op of its own, so it goes through autograd on a retained graph.
    """
    if pad.mode == "symmetric":
        raise NotApplicableError("torch has no symmetric pad")
    torch.set_num_threads(threads)
    widths, nchw = torch_ops.flat_widths(pad), partial(torch_ops.nchw, pad=pad)

    def view(dy: np.ndarray, out: np.ndarray) -> Call:
        return python_call(partial(nchw(out).copy_, nchw(dy[pad.interior])))

    def aten(dy: np.ndarray, out: np.ndarray) -> Call:
        name = "reflection" if pad.mode == "reflect" else "replication"
        op = getattr(torch.ops.aten, f"{name}_pad{len(pad.axes)}d_backward").grad_input
        x = torch.empty_like(nchw(out))
        return python_call(partial(op, nchw(dy), x, widths, grad_input=nchw(out)))

    def autograd(dy: np.ndarray, out: np.ndarray) -> Call:
        with torch.enable_grad():
            x = torch.zeros_like(nchw(out), requires_grad=True)
            y = functional.pad(x, widths, pad.mode)
        run = partial(torch.autograd.grad, y, x, nchw(dy), retain_graph=True)
        return replace(python_call(run), collect=lambda: nchw(out).copy_(run()[0]))

    bind = {"constant": view, "circular": autograd}.get(pad.mode, aten)
    return {bind.__name__: Kernel(bind)}
