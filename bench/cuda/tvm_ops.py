"""Each operation in TE, and the schedules that turn it into a contender's kernel."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import prod

import padsched
import tvm
from tvm import te, tirx, topi
from tvm.s_tir import Schedule, ScheduleError, dlight

from bench.contenders.tvm_common import padsched_pad, placeholder, topi_pad
from bench.cuda.cases import TO_NHWC, GpuProblem, stencil
from bench.cuda.programs import PROGRAMS
from bench.schedules import optimize_as, schedule_kernels
from bench.spec import NotApplicableError
from bench.suites.pads import Pad

_MOST_INLINED_TAPS = 5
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


@dataclass(frozen=True)
class _InTe:
    """The `Operations` of a program."""

    padding: Pad
    form: Form

    def pad(self, x: te.Tensor) -> te.Tensor:
        return self.form(x, self.padding)

    def _moved(self, x: te.Tensor, shrunk: dict[int, int], element: Callable) -> te.Tensor:
        """`element` is given a function from offsets by axis to the element of `x` there."""
        simplify = tvm.sym.Analyzer().simplify
        shape = [simplify(n - shrunk.get(axis, 0)) for axis, n in enumerate(x.shape)]
        return te.compute(
            shape, lambda *at: element(lambda by: x(*(i + by.get(a, 0) for a, i in enumerate(at))))
        )

    def filter(self, x: te.Tensor, weights: Sequence[float], axis: int) -> te.Tensor:
        """Stock TVM gets a long filter as a reduction, as dlight never ends inlining its taps."""

        def reduction(read: Callable) -> tirx.Expr:
            k = te.reduce_axis((0, len(weights)))
            weight = tirx.const(weights[0], x.dtype)
            for tap, each in enumerate(weights[1:], 1):
                weight = tirx.Select(k.var == tap, tirx.const(each, x.dtype), weight)
            return te.sum(read({axis: k}) * weight, k)

        def element(read: Callable) -> tirx.Expr:
            if self.form is not padsched_pad and len(weights) > _MOST_INLINED_TAPS:
                return reduction(read)
            first, *rest = (read({axis: k}) * tirx.const(w, x.dtype) for k, w in enumerate(weights))
            return sum(rest, first)

        return self._moved(x, {axis: len(weights) - 1}, element)

    def tap(self, padded: te.Tensor, down: int, right: int) -> te.Tensor:
        by = dict(zip(self.padding.axes, (down + 1, right + 1), strict=True))
        return self._moved(padded, dict.fromkeys(by, 2), lambda read: read(by))

    def mean(self, x: te.Tensor, kept_axes: int) -> te.Tensor:
        """Stock TVM gets the rows' sums first, since it would give a whole image to one thread."""
        count = prod(x.shape[kept_axes:]).astype(x.dtype)
        if self.form is not padsched_pad and kept_axes < x.ndim - 1:
            x = topi.sum(x, -1)
        total = topi.sum(x, tuple(range(kept_axes, x.ndim)))
        return te.compute(total.shape or (1,), lambda *at: total(*at[:kept_axes]) / count)

    def cast(self, x: te.Tensor, dtype: str) -> te.Tensor:
        return topi.cast(x, dtype)

    def shift_right(self, x: te.Tensor, bits: int) -> te.Tensor:
        return topi.right_shift(x, bits)

    def by_phase(self, even: te.Tensor, odd: te.Tensor) -> te.Tensor:
        down, right = self.padding.axes
        return te.compute(
            even.shape, lambda *at: tirx.Select((at[down] + at[right]) % 2 == 0, even[at], odd[at])
        )


def _function(problem: GpuProblem, form: Form) -> tirx.PrimFunc:
    """With any pad spelled in the given form."""
    pad = problem.pad
    x = placeholder(pad, problem.shapes[0], problem.fully_symbolic)
    if program := PROGRAMS.get(problem.op):
        inputs = [x, te.placeholder(x.shape, x.dtype, "y")][: program.inputs]
        outputs = program.compute(_InTe(pad, form), pad, *inputs)
        return te.create_prim_func([*inputs, *(outputs if program.outputs > 1 else [outputs])])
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
    lanes = 16 // problem.element_bytes
    vectors, lane = sch.split(sch.get_loops("copy")[0], [None, lanes])
    block, thread = sch.split(vectors, [None, 256])
    sch.bind(block, "blockIdx.x")
    sch.bind(thread, "threadIdx.x")
    sch.vectorize(lane)
    return sch.mod


def stock(problem: GpuProblem, form: Form = topi_pad) -> tvm.IRModule:
    """dlight's fallback: the pad inlined into any consumer, and a thread for each element.

    A program gets the rules for reductions first.
    """
    rules = [dlight.gpu.Reduction(), dlight.gpu.GeneralReduction()] * (problem.op in PROGRAMS)
    function = _function(problem, form)
    with TARGET:
        for rule in rules:
            # Some fail a check on a padded index where they mean to decline.
            with suppress(AssertionError, ValueError, RuntimeError):
                if sch := rule.apply(function, TARGET, False):
                    return sch.mod
        fallback = dlight.ApplyDefaultSchedule(dlight.gpu.Fallback())
        try:
            return fallback(tvm.IRModule({"main": function}))
        except ScheduleError as refusal:
            raise NotApplicableError("dlight cannot schedule it") from refusal


def as_written(problem: GpuProblem) -> tirx.PrimFunc:
    return _function(problem, padsched_pad)


def optimized(problem: GpuProblem) -> tvm.IRModule:
    return padsched.optimize(as_written(problem), TARGET)


def candidate(problem: GpuProblem, name: str, policy: str) -> tvm.IRModule:
    """One of padsched's schedules, with `policy` on the output's loops over the padded axes."""
    sch = Schedule(as_written(problem))
    if policy != "auto" and problem.op in PROGRAMS:
        raise NotApplicableError("a policy would keep the stages apart")
    if policy != "auto" and problem.op == "gradient" and problem.pad.symbolic:
        raise NotApplicableError("a gradient of symbolic size has no loops to take a policy")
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
    return tvm.IRModule({"main": schedule_kernels(as_written(problem), TARGET)})
