"""The plan decides without building, and `explain` tells what the kernels then do."""

from dataclasses import replace

import numpy as np
import padsched
import pytest
import tvm
from padsched._base.decisions import Cause, Refused
from padsched._schedule import machine
from padsched._schedule.backends.cpu import Cpu
from padsched._schedule.backends.gpu import Gpu
from padsched._schedule.build import build
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.machine import machine_of
from padsched._schedule.plan.planner import plan
from padsched._schedule.rules.cpu.strips import STRIPS
from padsched._schedule.rules.rule import KernelRule
from support import HOST, check
from tvm import relax, te, topi

AVX2 = tvm.target.Target({"kind": "llvm", "mcpu": "haswell"})
CUDA = tvm.target.Target({"kind": "cuda", "arch": "sm_80"})
CHOICES = Choices()


def blur(padded, taps, name):
    r, c = te.reduce_axis((0, taps), "r"), te.reduce_axis((0, taps), "c")
    shape = [size - taps + 1 for size in padded.shape]
    return te.compute(shape, lambda i, j: te.sum(padded[i + r, j + c], [r, c]), name)


def blurs(size, count=1, taps=3, mode="reflect"):
    x = y = te.placeholder((size, size), "float32", "x")
    for n in range(count):
        y = blur(padsched.ops.pad(y, taps // 2, mode, name=f"pad{n}"), taps, f"blur{n}")
    return te.create_prim_func([x, y])


def blur_upside_down(size):
    x = te.placeholder((size, size), "float32", "x")
    y = blur(padsched.ops.pad(x, 1, "reflect"), 3, "blur")
    flipped = te.compute((size - 1, size), lambda i, j: y[size - 1 - i, j] - y[size - 2 - i, j])
    return te.create_prim_func([x, flipped])


def convolution(dtype, channels=32):
    x = te.placeholder((1, channels, 20, 20), dtype, "x")
    w = te.placeholder((8, channels, 3, 3), dtype, "w")
    y = topi.nn.conv2d_nchw(padsched.ops.pad(x, {2: 1, 3: 1}, "reflect"), w, 1, 0, 1)
    return te.create_prim_func([x, w, topi.nn.relu(y)])


def planned(function, target=AVX2, choices=CHOICES):
    return plan(Dataflow(function), machine_of(target), choices)


def rules(of):
    return {group.names: group.rule and group.rule.name for group in of.groups}


@pytest.fixture
def no_builders(monkeypatch):
    def fail(*_):
        pytest.fail("a kernel was built")

    for backend in (Cpu, Gpu):
        changed = [
            replace(r, build=fail) if isinstance(r, KernelRule) else r for r in backend.rules
        ]
        monkeypatch.setattr(backend, "rules", changed)


CASES = [
    (blurs(64), AVX2, {("blur0",): "vectors"}),
    (blurs(1024, 2), AVX2, {("blur0", "blur1"): "strips"}),
    (blurs(64, taps=11), AVX2, {("pad0",): "vectors", ("blur0",): "window"}),
    (convolution("float32"), AVX2, {("pad", "conv2d_nchw", "compute"): "convolution"}),
    (convolution("int32"), AVX2, {("pad",): "vectors", ("conv2d_nchw",): "window"}),
    (
        convolution("int32", channels=te.var("c")),
        AVX2,
        {("pad",): "vectors", ("conv2d_nchw",): "large reduction"},
    ),
    (blurs(64), CUDA, {("blur0",): "threads"}),
    (blurs(64, taps=11), CUDA, {("pad0", "blur0"): "boxes"}),
    (convolution("float32"), CUDA, {}),
]


@pytest.mark.parametrize(("function", "target", "expected"), CASES)
def test_a_plan_names_each_rule_and_builds_nothing(function, target, expected, no_builders):
    assert rules(planned(function, target)) == expected


@pytest.mark.parametrize(("function", "target", "_"), CASES)
def test_a_pad_is_said_to_be_folded_just_if_its_buffer_is_gone(function, target, _):
    (outcome,) = (
        o for o in padsched.explain(function, target=target).outcomes if o.tool == "optimize"
    )
    scheduled = padsched.optimize(function, target)["main"]
    stored = {buffer.name for buffer in scheduled.body.block.alloc_buffers}
    assert outcome.placements
    assert all(p.is_folded != (p.block in stored) for p in outcome.placements)


def test_a_model_is_merged_without_building_a_kernel(no_builders):
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((1, 8, 20, 20), "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            padded = relax.op.nn.pad(x, [0, 0, 0, 0, 1, 1, 1, 1], "reflect")
            weights = relax.const(np.ones((8, 8, 3, 3), "float32"))
            y = builder.emit_output(relax.op.nn.conv2d(padded, weights))
        builder.emit_func_output(y)
    passes = [
        padsched.relax.LegalizePads(),
        relax.transform.LegalizeOps(),
        padsched.relax.FusePads(),
    ]
    mod = tvm.transform.Sequential(passes)(builder.get())
    assert len(mod["main"].body.blocks[0].bindings) == 1


@pytest.mark.parametrize(
    ("function", "choices", "cause", "reason"),
    [
        (blurs(64, 2), CHOICES, Cause.NO_GAIN, "`blur0` stays in the cache"),
        (blurs(1024, 2), Choices(rows=2), Cause.CHOICE, "the tuner"),
        (blur_upside_down(1024), CHOICES, Cause.REFUSAL, "reads no window of rows"),
    ],
)
def test_a_rule_declines_with_a_cause(function, choices, cause, reason):
    decline = dict(planned(function, choices=choices).groups[-1].declines)["strips"]
    assert decline.cause == cause and reason in decline.reason


def test_explain_shows_why_each_rule_declined():
    text = str(padsched.explain(blurs(64, 2), "blur1", target=AVX2))
    assert "runs `blur1` a row at a time, by the rule `vectors`" in text
    assert "`convolution` declines: it is no dense convolution" in text
    assert "`strips` declines: `blur0` stays in the cache" in text


def test_a_kernel_that_cannot_be_built_is_planned_again(monkeypatch):
    failing = replace(STRIPS, build=lambda *_: Refused("it is too large", is_overflow=True))
    monkeypatch.setattr(Cpu, "rules", [failing if r is STRIPS else r for r in Cpu.rules])
    function = blurs(1024, 2)
    built = build(planned(function, HOST))
    assert [group.rule for group in built.decisions.groups] == ["vectors", "vectors"]
    assert dict(built.decisions.groups[-1].declines)["strips"].cause == Cause.LIMIT
    x = np.ones((1024, 1024), "float32")
    check(padsched.optimize(function, HOST), [x], 81 * x, target=HOST)


def test_the_host_gives_the_cache_of_its_own_cpu_alone(monkeypatch, tmp_path):
    (tmp_path / "index2").mkdir()
    (tmp_path / "index2" / "size").write_text("128K\n")
    monkeypatch.setattr(machine, "_HOST_CACHES", tmp_path)
    other = tvm.target.Target({"kind": "llvm", "mcpu": "nehalem"})
    assert (machine_of(HOST).cache_bytes, machine_of(other).cache_bytes) == (128 * 1024, 512 * 1024)
    assert list(rules(planned(blurs(200, 2), HOST)).values()) == ["strips"]
    assert "strips" not in rules(planned(blurs(200, 2), other)).values()
