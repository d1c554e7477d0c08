"""A new kernel rule or target takes one definition and one line, and each step can be watched."""

import numpy as np
import padsched
import pytest
import tvm
from gpu import launches
from padsched._base.decisions import Cause, Decline
from padsched._schedule import backends
from padsched._schedule.backends.cpu import Cpu
from padsched._schedule.backends.gpu import Gpu
from padsched._schedule.kernel import (
    CpuShape,
    Kernel,
    RowShape,
    StagePart,
    build_cpu_kernel,
    build_cpu_part,
)
from padsched._schedule.rules.rule import KernelRule, Match
from support import HOST, check, pad_function
from tvm import te, tirx
from tvm.ir import Range

ROW = RowShape(lanes=4, rows_per_step=1, straight_steps=1, wide_pixels=1)
SERIAL = CpuShape(parallel_loops=0, chunk=0, row_loop=1, row=ROW, interleaved=1, streamed_bytes=0)


def rule_of(build, match=lambda request: Match((request.stage,), SERIAL)):
    return KernelRule(name="own", manner="its way", match=match, build=build, has_no_fallback=True)


def in_strips(flow, stages, shape):
    """Three rows at a time: a part that depends on a loop of the rule's own."""
    height, width = (tirx.const(extent, "int64") for extent in stages[0].extents)
    strip, zero = tirx.Var("strip", "int64"), tirx.const(0, "int64")
    part = StagePart(
        ranges=[Range.from_min_extent(strip * 3, tirx.const(3, "int64")), Range(zero, width)],
        outer_loops=[tirx.IterVar(Range(zero, height // 3), strip, tirx.IterVar.DataPar)],
    )
    kernel = build_cpu_part(flow, stages, shape, part)
    return Kernel(
        tirx.For(strip, zero, height // 3, tirx.ForKind.SERIAL, kernel.code), kernel.nests
    )


def any_reduction(request):
    if request.stage.is_single_store:
        return Decline(Cause.OTHER_KIND, "it is no reduction")
    return Match((request.stage,), SERIAL)


@pytest.mark.parametrize("mode", ["reflect", "symmetric"])
def test_a_rule_builds_a_symbolic_part(mode, monkeypatch):
    monkeypatch.setattr(Cpu, "rules", (rule_of(in_strips), *Cpu.rules))
    mod = padsched.optimize(pad_function((8, 21), 2, mode), HOST)
    assert "for strip in" in mod.script()
    x = np.arange(8 * 21, dtype="float32").reshape(8, 21)
    check(mod, [x], np.pad(x, 2, mode), target=HOST)


def test_a_rule_takes_a_reduction_that_is_too_long_to_unroll(monkeypatch):
    x = te.placeholder((400, 21), "int32", "x")
    padded, k = padsched.ops.pad(x, {1: 2}, "reflect"), te.reduce_axis((0, 398), "k")
    y = te.compute((3, 25), lambda i, j: te.sum(padded[i + k, j], k), "y")
    monkeypatch.setattr(Cpu, "rules", (rule_of(build_cpu_kernel, any_reduction), *Cpu.rules))
    mod = padsched.optimize(te.create_prim_func([x, y]), HOST)
    assert "T.axis.reduce" not in mod.script() and "for v_k in" in mod.script()
    values = np.arange(400 * 21, dtype="int32").reshape(400, 21)
    rows = np.pad(values, [(0, 0), (2, 2)], "reflect")
    check(mod, [values], np.stack([rows[i : i + 398].sum(0, "int32") for i in range(3)]))


def whole_axes(*extents):
    ranges = [Range(tirx.const(0, "int64"), tirx.const(n, "int64")) for n in extents]
    return StagePart(ranges=ranges, outer_loops=[])


@pytest.mark.parametrize(
    ("part", "row_loop", "message"),
    [
        (whole_axes(12, 26), 1, "may leave the domain of `v_i1`"),
        (whole_axes(12), 1, "a range for each of 2 spatial axes"),
        (whole_axes(), 2, "row_loop < the number of spatial axes"),
    ],
)
def test_a_mistake_in_a_rule_is_named(part, row_loop, message, monkeypatch):
    shape = CpuShape(
        parallel_loops=0, chunk=0, row_loop=row_loop, row=ROW, interleaved=1, streamed_bytes=0
    )

    rule = rule_of(lambda flow, stages, _: build_cpu_part(flow, stages, shape, part))
    monkeypatch.setattr(Cpu, "rules", (rule,))
    with pytest.raises(tvm.s_tir.ScheduleError, match=message):
        padsched.optimize(pad_function((8, 21), 2, "reflect"), HOST)


def test_a_new_target(monkeypatch):
    class Vulkan(Gpu):
        label = "Vulkan"
        target_kinds = ("vulkan",)

    function = pad_function((8, 24), 2, "reflect")
    with pytest.raises(ValueError, match="not for vulkan"):
        padsched.optimize(function, "vulkan")
    monkeypatch.setattr(backends, "BACKENDS", [*backends.BACKENDS, Vulkan()])
    assert launches(padsched.optimize(function, "vulkan")["main"]) == [
        {"blockIdx.x": 1, "threadIdx.x": 84}
    ]


def test_the_ir_is_printed_after_each_step_that_changes_it(monkeypatch, capsys):
    monkeypatch.setenv("PADSCHED_PRINT_IR", "1")
    padsched.optimize(pad_function((8, 24), 2, "reflect"), HOST)
    printed = capsys.readouterr().err
    assert "# after padsched.step.install_kernels" in printed and "T.prim_func" in printed
    assert "padsched.step.guard_overlap" not in printed


def test_an_instrument_sees_each_step_and_cannot_skip_one():
    names = []

    @tvm.ir.instrument.pass_instrument
    class SkipAll:
        def should_run(self, mod, info):
            names.append(info.name)
            return False

    function = pad_function((8, 24), 2, "reflect")
    with tvm.ir.transform.PassContext(instruments=[SkipAll()]):
        mod = padsched.optimize(function, HOST)
    assert names.index("padsched.step.fold") < names.index("padsched.step.install_kernels")
    tvm.ir.assert_structural_equal(mod, padsched.optimize(function, HOST))
