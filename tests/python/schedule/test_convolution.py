"""A dense convolution is one kernel with its pad and the arithmetic after it."""

import functools
import random
import re

import numpy as np
import padsched
import pytest
import tvm
from stencils import allocated_names, assert_equivalent, outcome, random_values
from support import HOST, MODES, built_as_c, call
from tvm import s_tir, te, topi
from tvm.script import tirx as T

whole_values = functools.partial(random_values, whole=True)
SCRATCH = {"patch", "sums", "packed"}
EPILOGUES = {
    "none": None,
    "bias": lambda total, bias: total + bias,
    "relu": lambda total, bias: te.max(total - 300 * bias, 0),
    "gate": lambda total, bias: te.if_then_else(total > 400, total * total, bias),
}


class Layer:
    """`main(x, w, b, out)`. `axes` has the taps, stride, dilation and pad widths of each."""

    def __init__(self, channels, filters, axes, mode="reflect", groups=1, **options):
        self.channels, self.filters, self.axes, self.mode = channels, filters, axes, mode
        self.groups, self.is_last = groups, options.get("is_last", False)
        self.dtype, self.epilogue = options.get("dtype", "float32"), options.get("epilogue", "bias")

    def laid_out(self, first, channels, sizes):
        return [first, *sizes, channels] if self.is_last else [first, channels, *sizes]

    def weights_shape(self):
        taps, channels = [axis[0] for axis in self.axes], self.channels // self.groups
        return [*taps, channels, self.filters] if self.is_last else [self.filters, channels, *taps]

    def function(self, batch, sizes):
        x = te.placeholder(self.laid_out(batch, self.channels, sizes), self.dtype, "x")
        w = te.placeholder(self.weights_shape(), self.dtype, "w")
        b = te.placeholder([self.filters], self.dtype, "b")
        _, strides, dilations, widths = zip(*self.axes, strict=True)
        padded = padsched.ops.pad(x, self.laid_out((0, 0), (0, 0), widths), self.mode, name="pad")
        letters = "DHW"[-len(sizes) :]
        layouts = (
            (f"N{letters}C", f"{letters}IO") if self.is_last else (f"NC{letters}", f"OI{letters}")
        )
        total = topi.nn.conv(padded, w, strides, 0, dilations, self.groups, *layouts)
        if after := EPILOGUES[self.epilogue]:
            sums, channel = total, -1 if self.is_last else 1
            total = te.compute(sums.shape, lambda *at: after(sums(*at), b[at[channel]]), "out")
        return te.create_prim_func([x, w, b, total])

    def case(self, batch, sizes):
        outputs = [
            (size + sum(widths) - (taps - 1) * dilation - 1) // stride + 1
            for size, (taps, stride, dilation, widths) in zip(sizes, self.axes, strict=True)
        ]
        return [
            self.laid_out(batch, self.channels, sizes),
            self.weights_shape(),
            [self.filters],
            self.laid_out(batch, self.filters, outputs),
        ]


def symbols(rank, dtype="int64"):
    return [te.var(f"n{axis}", dtype) for axis in range(rank)]


def optimized(function, cases=None, target=HOST, values=whole_values):
    mod = padsched.optimize(function, target)
    assert_equivalent(function, mod, cases, target, values)
    return mod


def assert_one_pass(mod):
    assert {"patch", "sums"} <= allocated_names(mod) <= SCRATCH


SAME_3 = (3, 1, 1, (1, 1))


@pytest.mark.parametrize("mode", MODES)
def test_every_size_of_a_symbolic_layer(mode):
    layer = Layer(5, 7, [SAME_3, (5, 1, 1, (3, 1))], mode)
    sizes = [(h, w) for h in (1, 2, 3, 7) for w in (1, 2, 3, 7, 8, 9, 12, 17, 33)] + [(70, 300)]
    assert_one_pass(optimized(layer.function(2, symbols(2)), [layer.case(2, s) for s in sizes]))


def check_random_layer(seed):
    rng = random.Random(seed)
    axes = []
    for _ in range(rng.choice([1, 2, 2, 3])):
        taps, stride, dilation = (
            rng.choice(c) for c in ([1, 2, 3, 3, 5], [1, 1, 2, 3], [1, 1, 2, 9])
        )
        axes.append((taps, stride, dilation, (rng.randint(0, 4), rng.randint(1, 4))))
    groups = rng.choice([1, 1, 2, 3])
    layer = Layer(
        groups * rng.choice([1, 2, 3, 19]),
        groups * rng.choice([1, 3, 4, 5, 13]),
        axes,
        rng.choice(MODES),
        groups,
        is_last=rng.random() < 0.3,
        dtype=rng.choice(["float32", "float32", "float64"]),
        epilogue=rng.choice(list(EPILOGUES)),
    )

    def some_sizes():
        most = (0, 1500, 40, 9)[len(axes)]
        least = (max((taps - 1) * step + 1 - sum(widths), 1) for taps, _, step, widths in axes)
        return [size + rng.choice([0, rng.randint(0, 9), rng.randint(0, most)]) for size in least]

    batch, sizes = rng.choice([1, 1, 2, 3]), some_sizes()
    if rng.random() < 0.5:
        return optimized(layer.function(batch, sizes))
    *free, any_batch = symbols(len(axes) + 1, rng.choice(["int32", "int64"]))
    function = layer.function(rng.choice([batch, any_batch]), free)
    return optimized(function, [layer.case(batch, some_sizes()) for _ in range(5)])


@pytest.mark.parametrize("seed", range(16))
def test_random_layers(seed):
    check_random_layer(seed)


@pytest.mark.parametrize("is_last", [False, True])
def test_each_sum_keeps_its_order(is_last):
    # Without a fused multiply-add, which the reference lacks too.
    layer = Layer(9, 6, [SAME_3, (3, 2, 1, (1, 1))], is_last=is_last)
    assert_one_pass(optimized(layer.function(1, [9, 21]), None, "llvm", random_values))


@pytest.mark.parametrize(("channels", "filters"), [(1, 8), (3, 16), (16, 3), (16, 1)])
def test_few_channels(channels, filters):
    assert_one_pass(optimized(Layer(channels, filters, [SAME_3] * 2).function(1, [11, 19])))


def test_a_long_window_with_a_long_stride():
    layer = Layer(1, 10, [(400, 160, 1, (200, 200))])
    cases = [layer.case(1, [length]) for length in (1, 150, 1601, 9000)]
    assert_one_pass(optimized(layer.function(1, symbols(1)), cases))


@pytest.mark.parametrize("filters", [8, 16])
def test_a_depthwise_filter_is_no_such_kernel(filters):
    mod = optimized(Layer(8, filters, [SAME_3] * 2, groups=8).function(1, [9, 17]))
    assert not allocated_names(mod) & SCRATCH


@pytest.mark.parametrize("dtype", ["int32", "float16"])
def test_other_types_store_their_pad(dtype):
    mod = optimized(Layer(2, 4, [SAME_3], dtype=dtype).function(1, [20]))
    assert "pad" in allocated_names(mod)


def test_explain_calls_the_pad_folded():
    found = outcome(Layer(8, 8, [SAME_3] * 2).function(1, [9, 17]), "optimize")
    assert [(p.block, p.is_folded) for p in found.placements] == [("pad", True)]


def test_a_pad_with_a_policy_keeps_its_own_loops():
    sch = s_tir.Schedule(Layer(8, 8, [SAME_3] * 2).function(1, [9, 17]))
    padsched.partition(sch, sch.get_loops("pad")[-1], padsched.Partition.NEVER)
    optimized(sch.mod["main"])
    found = outcome(sch.mod, "optimize")
    assert not any(
        loop.is_cut for nest in found.nests for loop in nest.loops if loop.policy == "NEVER"
    )


def test_a_pad_and_sums_that_others_read_are_stored():
    x, w = te.placeholder((1, 6, 30), name="x"), te.placeholder((6, 6, 3), name="w")
    padded = padsched.ops.pad(x, {2: 1}, "circular", name="pad")
    sums = topi.nn.conv(padded, w, 1, 0, 1, 1, "NCW", "OIW")
    out = te.compute(x.shape, lambda n, c, i: sums[n, 5 - c, i] + padded[n, c, i], "out")
    assert {"pad", sums.name, "patch"} <= allocated_names(
        optimized(te.create_prim_func([x, w, out]))
    )


def test_an_input_that_is_overwritten_before_the_convolution():
    @T.prim_func(s_tir=True)
    def function(
        x: T.Buffer((4, 20), "float32"),
        w: T.Buffer((4, 4, 3), "float32"),
        out: T.Buffer((4, 20), "float32"),
    ):
        T.func_attr({"tirx.noalias": True})
        padded = T.sblock_alloc_buffer((4, 22))
        for c, i in T.grid(4, 22):
            with T.sblock("pad"):
                vc, vi = T.axis.remap("SS", [c, i])
                padded[vc, vi] = x[vc, T.min(T.max(vi - 1, 0), 19)]
        for c, i in T.grid(4, 20):
            with T.sblock("clear"):
                vc, vi = T.axis.remap("SS", [c, i])
                x[vc, vi] = T.float32(0)
        for f, i, c, k in T.grid(4, 20, 4, 3):
            with T.sblock("sum"):
                vf, vi, vc, vk = T.axis.remap("SSRR", [f, i, c, k])
                with T.init():
                    out[vf, vi] = T.float32(0)
                out[vf, vi] = out[vf, vi] + padded[vc, vi + vk] * w[vf, vc, vk]

    assert {"padded", "patch"} <= allocated_names(optimized(function))


def test_the_c_target(tmp_path):
    layer = Layer(5, 7, [SAME_3] * 2, is_last=True)
    function = layer.function(1, symbols(2))
    kernels = built_as_c(function, tmp_path), tvm.compile(function, "llvm")
    *shapes, out = layer.case(1, [6, 11])
    inputs = [whole_values(shape) for shape in shapes]
    np.testing.assert_array_equal(*(call(kernel, inputs, out, "float32") for kernel in kernels))


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ({"kind": "llvm", "mcpu": "haswell"}, r"vfmadd\w+\s.*ymm"),
        ({"kind": "llvm", "mcpu": "skylake-avx512"}, r"vfmadd\w+\s.*zmm"),
        ({"kind": "llvm", "mtriple": "aarch64-linux-gnu"}, r"fmla\s+v"),
    ],
)
def test_the_tile_stays_in_registers(target, instruction):
    function = Layer(64, 48, [SAME_3] * 2).function(1, [48, 192])
    code = tvm.compile(padsched.optimize(function, target), target).mod.inspect_source("asm")
    loops = [part for part in re.split(r"\n\.LBB", code) if re.search(instruction, part)]
    hottest = max(loops, key=lambda part: len(re.findall(instruction, part)))
    hottest = re.split(r"\n\s+(?:j\w+|b\.\w+|cbn?z)\s", hottest)[0]
    assert len(re.findall(instruction, hottest)) >= 10
    assert not re.search(r"[yz]mm\d+, -?\d*\(%r[sb]p\)|st[rp]\s+q.*\[sp", hottest)
