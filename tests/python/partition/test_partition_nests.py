"""`PartitionLoops` serves any nest with boundary logic, and keeps its values."""

import itertools

import numpy as np
import padsched
import pytest
import tvm
from stencils import (
    assert_cut_is_right,
    assert_equivalent,
    bodies,
    correlate,
    cut,
    cut_everywhere,
    filter_function,
    inlined,
    is_steady,
    same_pad,
    set_policies,
)
from support import MODES
from tvm import s_tir, te, topi
from tvm.script import tirx as T


def assert_has_steady_state(mod, name="out"):
    found = bodies(cut(mod), name)
    assert len(found) > 1
    assert any(map(is_steady, found))


def check(function, sch, name="out", cases=None):
    assert_has_steady_state(sch.mod, name)
    assert_cut_is_right(function, sch, cases)


@pytest.mark.parametrize(
    ("mode", "stride", "dilation"),
    list(zip(MODES, [1, 2, 1, 3, 2], [1, 1, 2, 1, 3], strict=True)),
)
def test_topi_convolution(mode, stride, dilation):
    x, w = te.placeholder((1, 2, 17, 22), name="x"), te.placeholder((3, 2, 3, 3), name="w")
    out = topi.nn.conv2d_nchw(same_pad(x, (5, 5), mode), w, stride, 0, dilation)
    function = te.create_prim_func([x, w, out])
    sch = inlined(function, "pad", "pad_temp")
    set_policies(sch, sch.get_loops("conv2d_nchw")[2:4], ["always", "always"])
    check(function, sch, "conv2d_nchw")


@pytest.mark.parametrize(
    "pad",
    [
        lambda x: topi.nn.pad(x, [0, 2, 1], [0, 1, 2], 3.0, name="pad"),
        lambda x: topi.nn.mirror_pad(x, [0, 2, 1], [0, 1, 2], "REFLECT", name="pad"),
        lambda x: topi.nn.mirror_pad(x, [0, 2, 1], [0, 1, 2], "SYMMETRIC", name="pad"),
        lambda x: topi.nn.reflect_pad(x, [0, 2, 1], [0, 1, 2], name="pad"),
        lambda x: topi.nn.replicate_pad(x, [0, 2, 1], [0, 1, 2], name="pad"),
        lambda x: topi.nn.circular_pad(x, [0, 2, 1], [0, 1, 2], name="pad"),
    ],
    ids=["constant", "mirror_reflect", "mirror_symmetric", "reflect", "replicate", "circular"],
)
def test_topi_pads(pad):
    x, w = te.placeholder((2, 11, 19), name="x"), te.placeholder((3, 3), name="w")
    function = te.create_prim_func([x, w, correlate(pad(x), w)])
    sch = inlined(function)
    set_policies(sch, sch.get_loops("out")[1:3], ["always", "always"])
    check(function, sch)


@pytest.mark.parametrize(("kind", "block"), [("max", "pool_max"), ("avg", "pool_sum")])
def test_topi_pool_with_its_own_padding(kind, block):
    x = te.placeholder((1, 2, 14, 21), name="x")
    out = topi.nn.pool2d(x, (3, 3), (2, 2), (1, 1), (1, 1, 1, 1), kind, True, "NCHW", False)
    function = te.create_prim_func([x, out])
    sch = inlined(function, "pad_temp")
    set_policies(sch, sch.get_loops(block)[2:4], ["always", "always"])
    assert len(bodies(cut(sch.mod), block)) == 9
    assert_cut_is_right(function, sch)


@pytest.mark.parametrize("mode", ["constant", "reflect"])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 3, 0, 1), (0, 2, 3, 1)])
def test_init_runs_once_when_reduction_loops_are_cut(order, mode):
    function = filter_function((9, 13), (3, 5), mode)
    sch = inlined(function)
    loops = sch.get_loops("out")
    sch.reorder(*[loops[i] for i in order])
    set_policies(sch, loops, ["always"] * 4)
    check(function, sch)


def test_a_decomposed_reduction():
    function = filter_function((9, 21))
    sch = inlined(function)
    y, x, ky, kx = sch.get_loops("out")
    sch.reorder(y, ky, kx, x)
    sch.decompose_reduction("out", ky)
    set_policies(sch, [y, x], ["always", "always"])
    check(function, sch)


def test_an_accumulator_cached_in_a_tile():
    function = filter_function((9, 29))
    sch = inlined(function)
    write_back = sch.cache_write("out", 0, "local")
    y, x, *_ = sch.get_loops("out")
    tiles, _ = sch.split(x, [None, 4])
    sch.reverse_compute_at(write_back, tiles)
    set_policies(sch, [y, tiles], ["always", "always"])
    check(function, sch, "out_local")


def test_a_rolling_buffer_keeps_its_rows():
    function = filter_function((24, 20), unrolled=True)
    sch = s_tir.Schedule(function)
    tiles, _ = sch.split(sch.get_loops("out")[0], [None, 4])
    sch.compute_at("pad", tiles)
    sch.rolling_buffer("pad", 0)
    cut_everywhere(sch, "pad")
    assert len(bodies(cut(sch.mod), "pad")) > 1
    assert_cut_is_right(function, sch)


def test_inputs_with_different_pads():
    a, b, c = (
        te.placeholder(s, name=n) for n, s in zip("abc", [(12, 20), (9, 21), (14, 19)], strict=True)
    )
    pa = padsched.ops.pad(a, [(1, 1), (2, 2)], "reflect", name="pa")
    pb = padsched.ops.pad(b, [(4, 1), (0, 3)], "constant", 2.5, name="pb")
    pc = padsched.ops.pad(c, [(0, 0), (4, 1)], "circular", name="pc")
    out = te.compute((14, 24), lambda i, j: pa[i, j] * pb[i, j] - pc[i, j], "out")
    function = te.create_prim_func([a, b, c, out])
    sch = inlined(function, "pa", "pb", "pc")
    set_policies(sch, sch.get_loops("out"), ["always", "always"])
    check(function, sch)


def test_a_flipped_filter_with_a_hand_written_clamp():
    x, w = te.placeholder((40,), name="x"), te.placeholder((5,), name="w")
    k = te.reduce_axis((0, 5), "k")
    out = te.compute((40,), lambda i: te.sum(x[te.max(te.min(41 - i - k, 39), 0)] * w[k], k), "out")
    function = te.create_prim_func([x, w, out])
    sch = s_tir.Schedule(function)
    set_policies(sch, sch.get_loops("out"), ["always", "never"])
    check(function, sch)


def test_a_gather_does_not_stop_the_cut():
    x, at = te.placeholder((8, 30), name="x"), te.placeholder((6,), "int32", "at")
    padded = same_pad(x, (5,), "reflect")
    out = te.compute((6, 34), lambda i, j: padded[at[i] % 8, j], "out")
    function = te.create_prim_func([x, at, out])
    sch = inlined(function)
    padsched.partition(sch, sch.get_loops("out")[1], "always")
    assert len(bodies(cut(sch.mod))) == 3
    assert_cut_is_right(function, sch)


@pytest.mark.parametrize("mode", MODES)
def test_tiles_with_tails(mode):
    function = filter_function((19, 37), mode=mode)
    sch = inlined(function)
    y, x, *_ = sch.get_loops("out")
    (y0, y1), (x0, x1) = sch.split(y, [None, 4]), sch.split(x, [None, 8])
    sch.reorder(y0, x0, y1, x1)
    set_policies(sch, [y0, x0], ["always", "always"])
    check(function, sch)


@pytest.mark.parametrize("fusion", ["pixels", "tiles", "pixels_then_split"])
def test_fused_loops(fusion):
    function = filter_function((19, 37))
    sch = inlined(function)
    y, x, *_ = sch.get_loops("out")
    if fusion == "tiles":
        (y, y1), (x, x1) = sch.split(y, [None, 4]), sch.split(x, [None, 8])
        sch.reorder(y, x, y1, x1)
    loop = sch.fuse(y, x)
    if fusion == "pixels_then_split":
        _, loop = sch.split(loop, [None, 16])
    padsched.partition(sch, loop, "always")
    assert len(bodies(cut(sch.mod))) > 1
    assert_cut_is_right(function, sch)


@pytest.mark.parametrize(
    ("mode", "tiled"), [*((mode, False) for mode in MODES), ("constant", True), ("reflect", True)]
)
def test_symbolic_sizes_down_to_one_pixel(mode, tiled):
    index_dtype = "int32" if tiled else "int64"
    function = filter_function((te.var("h", index_dtype), te.var("w", index_dtype)), (5, 5), mode)
    sch = inlined(function)
    y, x, *_ = sch.get_loops("out")
    set_policies(sch, [y, sch.split(x, [None, 4])[0] if tiled else x], ["always", "always"])
    sizes = itertools.product([1, 2, 3, 4, 5, 9], [1, 2, 3, 4, 5, 6, 10, 17])
    check(function, sch, cases=[[size, (5, 5), size] for size in sizes])


def test_a_window_of_symbolic_size():
    n, taps = te.var("n", "int64"), te.var("taps", "int64")
    x, w = te.placeholder((n,), name="x"), te.placeholder((taps,), name="w")
    k = te.reduce_axis((0, taps), "k")
    out = te.compute(
        (n,), lambda i: te.sum(x[te.max(te.min(i + k - taps // 2, n - 1), 0)] * w[k], k), "out"
    )
    function = te.create_prim_func([x, w, out])
    sch = s_tir.Schedule(function)
    set_policies(sch, sch.get_loops("out"), ["always", "never"])
    sizes = itertools.product([1, 2, 5, 20], [1, 2, 3, 8, 31])
    check(function, sch, cases=[[(n,), (taps,), (n,)] for n, taps in sizes])


@pytest.mark.parametrize("unrolled", [False, True])
@pytest.mark.parametrize("weight", [np.inf, -1.0])
def test_a_padded_zero_still_meets_its_weight(weight, unrolled):
    def values(shape, dtype, position):
        return np.full(shape, weight if position else max(np.sign(weight), 0), dtype)

    function = filter_function((6, 20), mode="constant", unrolled=unrolled)
    sch = inlined(function)
    cut_everywhere(sch)
    assert_equivalent(function, sch.mod, values=values, tir_pipeline="padsched")


ALWAYS = {"padsched.partition": 2}


@T.prim_func(s_tir=True)
def plain_loop(x: T.Buffer((40,), "float32"), out: T.Buffer((44,), "float32")):
    for i in T.serial(44, annotations=ALWAYS):
        out[i] = x[T.min(T.max(i - 2, 0), 39)]


@T.prim_func(s_tir=True)
def branches(x: T.Buffer((40,), "float32"), out: T.Buffer((44,), "float32")):
    for i in T.serial(-2, 42, annotations=ALWAYS):
        if i < 0 or i >= 40:
            out[i + 2] = x[0] + x[39]
        else:
            out[i + 2] = x[i]


@T.prim_func(s_tir=True)
def named_index(x: T.Buffer((40,), "float32"), out: T.Buffer((44,), "float32")):
    for i in T.serial(44, annotations=ALWAYS):
        source: T.let[T.int32] = T.min(T.max(i - 2, 0), 39)
        out[i] = x[source]


@T.prim_func(s_tir=True)
def recurrence(x: T.Buffer((40,), "float32"), out: T.Buffer((40,), "float32")):
    out[0] = x[0]
    for i in T.serial(40, annotations=ALWAYS):
        out[i] = out[T.max(i - 1, 0)] * T.float32(0.5) + x[T.min(i + 3, 39)]


@T.prim_func(s_tir=True)
def triangle(x: T.Buffer((20,), "float32"), out: T.Buffer((20,), "float32")):
    for i in range(20):
        out[i] = T.float32(0)
        for j in T.serial(i + 1, annotations=ALWAYS):
            out[i] = out[i] + x[T.min(T.max(2 * j - 3, 0), 19)]


@pytest.mark.parametrize("function", [plain_loop, branches, named_index, recurrence, triangle])
def test_loops_without_blocks(function):
    function = function.with_attr("global_symbol", "main")
    mod = tvm.IRModule({"main": function})
    assert_has_steady_state(mod)
    assert_equivalent(function, mod, tir_pipeline="padsched")
