"""Each operation in TE, and the schedules that turn it into a contender's kernel."""

from collections.abc import Callable

import numpy as np
import padsched
import tvm
from tvm import te, tirx, topi
from tvm.s_tir import Schedule, ScheduleError, dlight

from bench.contenders.tvm_common import padsched_pad, placeholder, topi_pad
from bench.cuda.cases import TO_NHWC, GpuProblem, stencil
from bench.schedules import optimize_as, schedule_kernels
from bench.spec import NotApplicableError
from bench.suites.pads import Pad

TARGET = tvm.target.Target({"kind": "cuda", "arch": "sm_90"}, host="llvm")

Form = Callable[[te.Tensor, Pad], te.Tensor]


def nested_form(x: te.Tensor, pad: Pad) -> te.Tensor:
    """TOPI's `mirror_pad`, and for replicate the same nest, which TOPI no longer has."""
    if pad.mode in ("reflect", "symmetric"):
        before, after = map(list, zip(*pad.widths, strict=True))
        return topi.nn.mirror_pad(x, before, after, pad.mode.upper(), name="pad")
    if pad.mode != "replicate":
        raise NotApplicableError(f"TOPI has no nested {pad.mode} pad")

    def clamp(i: tirx.Expr, size: tirx.Expr) -> tirx.Expr:
        return tirx.if_then_else(i < 0, 0, tirx.if_then_else(i >= size, size - 1, i))

    axes = list(zip(x.shape, pad.widths, strict=True))
    return te.compute(
        [size + sum(width) for size, width in axes],
        lambda *at: x(*(clamp(i - w[0], n) for i, (n, w) in zip(at, axes, strict=True))),
        name="pad",
    )


def branchless_form(x: te.Tensor, pad: Pad) -> te.Tensor:
    if pad.mode in ("constant", "symmetric"):
        raise NotApplicableError(f"TOPI has no branchless {pad.mode} pad")
    return topi_pad(x, pad)


def _window_sum(pad: Pad, padded: te.Tensor) -> list[te.Tensor]:
    """Weights, and the depthwise filter. TOPI's would add a pad of its own."""
    weights = te.placeholder(stencil(pad).weight_shape, pad.dtype, "weights")
    taps = {axis: te.reduce_axis((0, sum(pad.widths[axis]) + 1), f"k{axis}") for axis in pad.axes}
    window = list(taps.values())

    def element(*at: tirx.Expr) -> tirx.Expr:
        value = padded(*(i + taps[axis] if axis in taps else i for axis, i in enumerate(at)))
        weight = weights(*window, at[-1], 0) if pad.channels_last else weights(at[1], 0, *window)
        return te.sum(value * weight, axis=window)

    simplify = tvm.sym.Analyzer().simplify
    shape = [simplify(n - sum(width)) for n, width in zip(padded.shape, pad.widths, strict=True)]
    return [weights, te.compute(shape, element, name="filter")]


def _function(problem: GpuProblem, form: Form) -> tirx.PrimFunc:
    """With any pad spelled in the given form."""
    pad = problem.pad
    x = placeholder(pad, problem.shapes[0], problem.fully_symbolic)
    if problem.op == "gradient":
        return te.create_prim_func([x, padsched.ops.pad_grad(x, pad.widths, pad.mode)])
    padded = x if problem.op == "padded filter" else form(x, pad)
    if problem.taps:
        return te.create_prim_func([x, *_window_sum(pad, padded)])
    out = topi.transpose(padded, TO_NHWC) if problem.op == "transpose" else padded
    return te.create_prim_func([x, out])


def copy(problem: GpuProblem) -> tvm.IRModule:
    """16 bytes for each thread."""
    x = te.placeholder(problem.pad.shape, problem.pad.dtype, "x")
    sch = Schedule(te.create_prim_func([x, te.compute(x.shape, lambda i: x[i], name="copy")]))
    lanes = 16 // np.dtype(problem.pad.dtype).itemsize
    vectors, lane = sch.split(sch.get_loops("copy")[0], [None, lanes])
    block, thread = sch.split(vectors, [None, 256])
    sch.bind(block, "blockIdx.x")
    sch.bind(thread, "threadIdx.x")
    sch.vectorize(lane)
    return sch.mod


def stock(problem: GpuProblem, form: Form = topi_pad) -> tvm.IRModule:
    """dlight's fallback: the pad inlined into any consumer, and a thread for each element."""
    with TARGET:
        schedule = dlight.ApplyDefaultSchedule(dlight.gpu.Fallback())
        return schedule(tvm.IRModule({"main": _function(problem, form)}))


def optimized(problem: GpuProblem) -> tvm.IRModule:
    return padsched.optimize(_function(problem, padsched_pad), TARGET)


def candidate(problem: GpuProblem, name: str, policy: str) -> tvm.IRModule:
    """One of padsched's schedules, with `policy` on the output's loops over the padded axes."""
    sch = Schedule(_function(problem, padsched_pad))
    if policy != "auto":
        loops = sch.get_loops(sch.get_child_blocks(sch.get_sblock("root"))[-1])
        for axis in problem.pad.axes:
            position = TO_NHWC.index(axis) if problem.op == "transpose" else axis
            padsched.partition(sch, loops[position], policy)
    try:
        function = optimize_as(name, sch.mod["main"], TARGET)
    except ScheduleError as refusal:
        if policy == "always":
            raise NotApplicableError(str(refusal)) from refusal
        raise
    return tvm.IRModule({"main": function})


def floor(problem: GpuProblem) -> tvm.IRModule:
    """padsched's own schedule, with no boundary to handle."""
    return tvm.IRModule({"main": schedule_kernels(_function(problem, padsched_pad), TARGET)})
