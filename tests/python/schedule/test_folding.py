"""`optimize` folds a pad into its consumer, or stores it, and never changes a value."""

import functools

import numpy as np
import padsched
import pytest
import tvm
from padsched.ops import pad
from stencils import (
    allocated_names,
    assert_equivalent,
    collect,
    correlate,
    decisions,
    filter_function,
    loops_of_kind,
    outcome,
    random_values,
    same_pad,
    set_policies,
)
from support import HOST, MODES, call, random_bits
from tvm import s_tir, te, tirx, topi


def image(h, w, dtype="float32"):
    return te.placeholder((1, 3, h, w), dtype, "x")


def depthwise_nchw(h, w, mode, taps=3, stride=1, dilation=1):
    x, k = image(h, w), te.placeholder((3, 1, taps, taps), name="w")
    padded = same_pad(x, [(taps - 1) * dilation + 1] * 2, mode)
    return [x, k, topi.nn.depthwise_conv2d_nchw(padded, k, stride, 0, dilation)]


def depthwise_nhwc(h, w, mode, channels=12):
    x = te.placeholder((1, h, w, channels), name="x")
    k = te.placeholder((3, 3, channels, 1), name="w")
    padded = pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], mode)
    return [x, k, topi.nn.depthwise_conv2d_nhwc(padded, k, 1, 0, 1)]


def pool(h, w, mode, kind, stride=1, dtype="float32"):
    x = image(h, w, dtype)
    padded = same_pad(x, (3, 3), mode)
    return [x, topi.nn.pool2d(padded, (3, 3), (stride, stride), (1, 1), (0, 0, 0, 0), kind)]


def self_padded_pool(h, w, _mode, kind):
    x = image(h, w)
    return [x, topi.nn.pool2d(x, (3, 3), (2, 2), (1, 1), (1, 1, 1, 1), kind, True, "NCHW", False)]


def blur(h, w, mode, dtype="float32", unrolled=True):
    x, k = image(h, w, dtype), te.placeholder((3, 3), dtype, "w")
    return [x, k, correlate(same_pad(x, (3, 3), mode), k, unrolled=unrolled)]


def widening_blur(h, w, mode):
    x = te.placeholder((h, w, 3), "uint8", "x")
    p = pad(x, [(1, 1), (1, 1), (0, 0)], mode)

    def mean(i, j, c):
        total = sum(p[i + a, j + b, c].astype("uint16") for a in range(3) for b in range(3))
        return (total // tirx.const(9, "uint16")).astype("uint8")

    return [x, te.compute(x.shape, mean, "out")]


def separable_blur(h, w, mode):
    x, kx, ky = image(h, w), te.placeholder((1, 5), name="kx"), te.placeholder((5, 1), name="ky")
    return [x, kx, ky, correlate(correlate(same_pad(x, (5, 5), mode), kx, name="rows"), ky)]


def sobel(h, w, mode):
    x = te.placeholder((h, w), name="x")
    p = pad(x, 1, mode)
    taps = list(enumerate([1.0, 2.0, 1.0]))
    gx = te.compute(
        x.shape, lambda i, j: sum((p[i + k, j + 2] - p[i + k, j]) * c for k, c in taps), "gx"
    )
    gy = te.compute(
        x.shape, lambda i, j: sum((p[i + 2, j + k] - p[i, j + k]) * c for k, c in taps), "gy"
    )
    return [x, te.compute(x.shape, lambda i, j: te.abs(gx[i, j]) + te.abs(gy[i, j]), "out")]


def fir(_h, w, mode):
    x, k = te.placeholder((w,), name="x"), te.placeholder((15,), name="w")
    return [x, k, correlate(same_pad(x, (15,), mode), k)]


def elementwise(h, w, mode):
    x = image(h, w)
    p = same_pad(x, (5, 4), mode, 1.5)
    return [x, te.compute(p.shape, lambda *i: te.max(p(*i) * 3.0, 0.5), "out")]


def dense_conv(h, w, mode, dtype="float32"):
    x, k = te.placeholder(image(h, w).shape, dtype, "x"), te.placeholder((16, 3, 3, 3), dtype, "w")
    return [x, k, topi.nn.conv2d_nchw(same_pad(x, (3, 3), mode), k, 1, 0, 1)]


CONSUMERS = {
    "depthwise_nchw": depthwise_nchw,
    "depthwise_7x7": functools.partial(depthwise_nchw, taps=7),
    "depthwise_strided": functools.partial(depthwise_nchw, stride=2),
    "depthwise_dilated": functools.partial(depthwise_nchw, dilation=2),
    "depthwise_nhwc": depthwise_nhwc,
    "depthwise_rgb": functools.partial(depthwise_nhwc, channels=3),
    "max_pool": functools.partial(pool, kind="max", stride=2),
    "avg_pool": functools.partial(pool, kind="avg"),
    "uint8_max_pool": functools.partial(pool, kind="max", dtype="uint8"),
    "self_padded_max_pool": functools.partial(self_padded_pool, kind="max"),
    "self_padded_avg_pool": functools.partial(self_padded_pool, kind="avg"),
    "blur": blur,
    "fp16_blur": functools.partial(blur, dtype="float16", unrolled=False),
    "uint8_blur": widening_blur,
    "separable_blur": separable_blur,
    "sobel": sobel,
    "fir": fir,
    "elementwise": elementwise,
}
whole_values = functools.partial(random_values, whole=True)


def special_values(shape, dtype, seed):
    """Mostly -0.0, so that whole windows of it occur."""
    choices = [-0.0, 0.0, 1.0, -1.0, np.inf, -np.inf, np.nan]
    shares = [0.82, 0.04, 0.04, 0.04, 0.02, 0.02, 0.02]
    if np.prod(shape) < 100:
        choices, shares = [1.0, 2.0], None  # Weights.
    return np.random.default_rng(seed).choice(choices, shape, p=shares).astype(dtype)


def symbolic(build, mode):
    """The function for any size, and the shapes of its parameters at several."""
    function = te.create_prim_func(build(te.var("h", "int64"), te.var("w", "int64"), mode))
    sizes = [(1, 1), (2, 3), (3, 8), (9, 2), (5, 9), (6, 17), (7, 34), (21, 70)]
    return function, [[tuple(map(int, t.shape)) for t in build(h, w, mode)] for h, w in sizes]


def mode_for(name, turn):
    """Rotates the modes, so that each consumer meets several without a full product."""
    return MODES[(list(CONSUMERS).index(name) + turn) % len(MODES)]


def assert_no_padded_buffer(mod):
    assert not [name for name in allocated_names(mod) if "pad" in name.lower()]


@pytest.mark.parametrize("name", CONSUMERS)
def test_pad_is_folded_into_a_memory_bound_consumer(name):
    function = te.create_prim_func(CONSUMERS[name](13, 37, mode_for(name, 0)))
    mod = padsched.optimize(function, "llvm")
    assert "pad" in " ".join(allocated_names(function.body))
    assert_no_padded_buffer(mod)
    assert_equivalent(function, mod)


@pytest.mark.parametrize(
    "name", ["depthwise_nchw", "depthwise_rgb", "max_pool", "uint8_blur", "fir"]
)
def test_folded_for_the_host(name):
    function = te.create_prim_func(CONSUMERS[name](14, 70, mode_for(name, 1)))
    mod = padsched.optimize(function, HOST)
    assert_no_padded_buffer(mod)
    assert_equivalent(function, mod, target=HOST, values=whole_values)


@pytest.mark.parametrize(
    "name", ["depthwise_nchw", "depthwise_nhwc", "max_pool", "sobel", "fir", "elementwise"]
)
def test_folded_for_symbolic_sizes(name):
    function, cases = symbolic(CONSUMERS[name], mode_for(name, 2))
    mod = padsched.optimize(function, HOST)
    assert_no_padded_buffer(mod)
    assert_equivalent(function, mod, cases, target=HOST, values=whole_values)


@pytest.mark.parametrize("mode", ["constant", "reflect"])
@pytest.mark.parametrize("name", ["depthwise_nchw", "max_pool", "avg_pool", "blur", "elementwise"])
def test_nan_infinity_and_negative_zero_are_kept(name, mode):
    function = te.create_prim_func(CONSUMERS[name](12, 27, mode))
    assert_equivalent(function, padsched.optimize(function, "llvm"), values=special_values)


@pytest.mark.parametrize("unrolled", [False, True])
@pytest.mark.parametrize("weight", [np.inf, np.nan, -1.0])
def test_padded_zero_still_meets_its_weight(weight, unrolled):
    """0 * inf is NaN and 0 * -1 is -0.0, so a tap in a constant edge cannot be dropped."""

    def values(shape, dtype, position):
        return np.full(shape, weight if position else 0.0 if weight < 0 else 1.0, dtype)

    function = filter_function((6, 20), mode="constant", unrolled=unrolled)
    assert_equivalent(function, padsched.optimize(function, "llvm"), values=values)


def each(p, element):
    return te.compute((p.shape[0] - 2, p.shape[1] - 2), element, "out")


def two_stencils(x):
    def smooth(p):
        return each(p, lambda i, j: p[i, j + 2] + p[i + 1, j + 1] + p[i + 2, j])

    return smooth(pad(smooth(pad(x, 1, "reflect")), 1, "constant"))


def guarded_division(x):
    p = pad(x.astype("int32"), 1)
    return each(p, lambda i, j: te.if_then_else(p[i, j] != 0, 1000 // p[i, j], 7))


def chosen_by_data(x):
    p = pad(x, 1, "reflect")
    return each(p, lambda i, j: te.if_then_else(p[i, j] > 0, p[i + 2, j + 2], p[i + 1, j]))


UNCOMMON = {
    "two_pads": lambda x: pad(x, 1, "reflect") - pad(x, 1, "circular"),
    "two_stencils": two_stencils,
    "row_sums": lambda x: topi.sum(pad(x, 1, "reflect"), axis=1),
    "total": lambda x: topi.sum(pad(x, 1, "reflect"), keepdims=True),
    "argmax": lambda x: topi.argmax(pad(x, 1, "reflect"), axis=1),
    "reshape": lambda x: topi.reshape(pad(x, 1, "reflect"), (352,)),
    "narrowed": lambda x: pad(x, 1, "constant", 0.1).astype("float16").astype("float32"),
    "guarded_division": guarded_division,
    "chosen_by_data": chosen_by_data,
}


@pytest.mark.parametrize("name", UNCOMMON)
def test_uncommon_consumers(name):
    x = te.placeholder((9, 30), name="x")
    function = te.create_prim_func([x, UNCOMMON[name](x)])
    assert_equivalent(function, padsched.optimize(function, "llvm"))


def test_a_softmax_is_within_the_bound_of_its_exp():
    x, data = te.placeholder((9, 30), name="x"), random_values((9, 30))
    function = te.create_prim_func([x, topi.nn.softmax(pad(x, 1, "reflect"))])
    ours, stock = (
        call(tvm.compile(mod, "llvm"), [data], (11, 32), "float32")
        for mod in (padsched.optimize(function, "llvm"), function)
    )
    np.testing.assert_array_max_ulp(ours, stock, 6)


def relu_then_blur(x, w):
    return correlate(same_pad(topi.nn.relu(x), (3, 3), "reflect"), w)


def chained_blurs(x, w):
    first = correlate(same_pad(x, (3, 3), "replicate"), w, name="first")
    return correlate(same_pad(first, (3, 3), "circular", name="pad2"), w)


def centred_window(x, w):
    p, k = same_pad(x, (3, 3), "symmetric"), te.reduce_axis((-1, 2), "k")
    return te.compute(x.shape, lambda y, i: te.sum(p[y + 1 + k, i + 1 - k] * w[k + 1, 0], k), "out")


@pytest.mark.parametrize("build", [relu_then_blur, chained_blurs, centred_window])
def test_stencils_among_other_blocks(build):
    x, w = te.placeholder((11, 37), name="x"), te.placeholder((3, 3), name="w")
    function = te.create_prim_func([x, w, build(x, w)])
    mod = padsched.optimize(function, "llvm")
    assert_no_padded_buffer(mod)
    assert_equivalent(function, mod)


@pytest.mark.parametrize("width", [11, te.var("w")], ids=str)
@pytest.mark.parametrize("is_reshaped", [False, True])
def test_a_block_that_tvm_runs_in_place_computes_each_element_once(width, is_reshaped):
    x = te.placeholder((4, width), name="x")
    p = padsched.ops.pad(x, 1, "edge")
    a = te.compute(x.shape, lambda i, j: p[i, j] + p[i + 2, j + 2], "a")
    if is_reshaped:
        d = te.compute((1, 4, width), lambda _, i, j: (a[i, j] + 1) * a[i, j], "d")
        out = te.compute((3, width), lambda i, j: d[0, i, j] + d[0, i + 1, j], "out")
    else:
        b = te.compute(x.shape, lambda i, j: a[i, j] + 1, "b")
        d = te.compute(x.shape, lambda i, j: b[i, j] * a[i, j], "d")
        out = te.compute((3, width), lambda i, j: d[i, j] + d[i + 1, j], "out")
    function = te.create_prim_func([x, out])
    assert_equivalent(function, padsched.optimize(function, "llvm"), [[(4, 11), (3, 11)]])


def test_size_checks_of_a_halved_axis_compile():
    x = te.placeholder((te.var("n", "int64"),), name="x")
    half = te.compute((x.shape[0] // 2,), lambda i: x[2 * i], "half")
    function = te.create_prim_func([x, padsched.ops.pad(half, 3, "reflect")])
    cases = [[(n,), (n // 2 + 6,)] for n in (2, 5, 40)]
    assert_equivalent(function, padsched.optimize(function, "llvm"), cases)


def test_two_gradients_of_one_pad_are_one_pass():
    assert not allocated_names(
        padsched.optimize(te.create_prim_func(sobel(9, 20, "reflect")), HOST)
    )


@pytest.mark.parametrize("channels", [16, 40])
@pytest.mark.parametrize("taps", [3, 5])
def test_channels_last_with_whole_vectors_per_pixel(channels, taps):
    def build(h, w, mode):
        x = te.placeholder((1, h, w, channels), name="x")
        k = te.placeholder((taps, taps, channels, 1), name="w")
        p = padsched.ops.pad(x, {1: taps // 2, 2: taps // 2}, mode)
        return [x, k, topi.nn.depthwise_conv2d_nhwc(p, k, 1, 0, 1)]

    static = te.create_prim_func(build(6, 11, "constant")), None
    function, cases = symbolic(build, "reflect") if channels == 16 and taps == 3 else static
    mod = padsched.optimize(function, HOST)
    assert_equivalent(function, mod, cases, target=HOST, values=whole_values)


def test_large_stencil_runs_on_threads():
    function = filter_function((3, 130, 259))
    mod = padsched.optimize(function, "llvm")
    assert loops_of_kind(mod, tirx.ForKind.PARALLEL)
    assert_equivalent(function, mod)


def test_stencil_runs_on_vectors():
    source = tvm.compile(padsched.optimize(filter_function((20, 64)), "llvm"), "llvm").mod
    assert "x float>" in source.inspect_source("ll")


def test_an_integer_convolution_keeps_one_padded_buffer():
    function = te.create_prim_func(dense_conv(12, 19, "reflect", "int32"))
    mod = padsched.optimize(function, "llvm")
    assert {"pad", "pad_temp"} <= allocated_names(function.body)
    assert {"pad", "pad_temp"} & allocated_names(mod) == {"pad"}
    assert_equivalent(function, mod)


def test_dense_convolution_of_symbolic_size():
    function, cases = symbolic(dense_conv, "circular")
    mod = padsched.optimize(function, HOST)
    assert "pad_temp" not in allocated_names(mod)
    assert_equivalent(function, mod, cases, target=HOST, values=whole_values)


def test_pad_that_is_also_an_output_is_stored():
    x, w = te.placeholder((9, 21), name="x"), te.placeholder((3, 3), name="w")
    padded = pad(x, 1, "reflect")
    function = te.create_prim_func([x, w, correlate(padded, w), padded])
    assert_equivalent(function, padsched.optimize(function, "llvm"))


def with_policies(*policies, shape=(40, 100)):
    sch = s_tir.Schedule(filter_function(shape))
    set_policies(sch, sch.get_loops("out")[: len(policies)], policies)
    return sch


def test_never_leaves_one_body():
    sch = with_policies("never", "never")
    mod = padsched.optimize(sch.mod, "llvm")
    assert not any(decision.is_cut for decision in decisions(sch, "optimize").values())
    assert [nest.bodies for nest in outcome(sch, "optimize").nests] == [1]
    by_default = padsched.optimize(with_policies().mod, "llvm")
    assert len(collect(mod, tirx.BufferStore)) < len(collect(by_default, tirx.BufferStore))
    assert_equivalent(filter_function((40, 100)), mod)


@pytest.mark.parametrize(
    "policies", [("always", "never"), ("never", "always"), ("always", "always")]
)
def test_policies_are_obeyed(policies):
    sch = with_policies(*policies)
    chosen = [d for d in decisions(sch, "optimize").values() if d.policy != "AUTO"]
    assert [(d.policy, d.is_cut) for d in chosen] == [(p.upper(), p == "always") for p in policies]
    assert_equivalent(filter_function((40, 100)), padsched.optimize(sch.mod, "llvm"))


def test_policy_on_a_block_is_obeyed():
    sch = with_policies()
    sch.annotate(sch.get_sblock("out"), "padsched.partition", [0, 0, 0, 0])
    assert not any(decision.is_cut for decision in decisions(sch, "optimize").values())


def test_policy_on_a_pools_sum_is_obeyed():
    sch = s_tir.Schedule(te.create_prim_func(pool(40, 100, "reflect", "avg")))
    padsched.disallow_partitioning(sch, "pool_sum")
    assert not any(decision.is_cut for decision in decisions(sch, "optimize").values())


def test_always_on_a_window_loop_is_obeyed():
    sch = with_policies("never", "never", None, "always")
    assert [d.is_cut for d in decisions(sch, "optimize").values() if d.policy == "ALWAYS"] == [True]
    assert_equivalent(filter_function((40, 100)), padsched.optimize(sch.mod, "llvm"))


def test_always_with_nothing_to_cut_is_refused():
    with pytest.raises(s_tir.ScheduleError, match="ALWAYS"):
        padsched.optimize(with_policies("always", shape=(4, 20, 40)).mod, "llvm")


def blocked(p):
    n, c, h, w = p.shape
    return te.compute((n, c // 8, h, w, 8), lambda n, o, y, x, i: p[n, o * 8 + i, y, x], "out")


def sliced(p):
    n, c, h, w = p.shape
    return te.compute((n, c, h - 1, w // 2), lambda n, c, y, x: p[n, c, y + 1, 2 * x], "out")


MOVES = {
    "transpose": lambda p: topi.transpose(p, (0, 1, 3, 2)),
    "nhwc": lambda p: topi.transpose(p, (0, 2, 3, 1)),
    "blocked": blocked,
    "layout_transform": lambda p: topi.layout_transform(p, "NCHW", "NCHW8c"),
    "slice": sliced,
    "flip": lambda p: topi.flip(p, 3),
    "circular_pad": lambda p: same_pad(p, (4, 7), "circular", name="out"),
    "constant_pad": lambda p: same_pad(p, (3, 5), "constant", -0.0, name="out"),
}


@pytest.mark.parametrize("is_symbolic", [False, True])
@pytest.mark.parametrize("name", MOVES)
def test_pad_and_a_move_are_one_pass(name, is_symbolic):
    def build(h, w, mode):
        x = te.placeholder((1, 16, h, w), name="x")
        return [x, MOVES[name](same_pad(x, (3, 5), mode))]

    mode = MODES[(list(MOVES).index(name) + 2 * is_symbolic) % len(MODES)]
    static = te.create_prim_func(build(9, 21, mode)), None
    function, cases = symbolic(build, mode) if is_symbolic else static
    mod = padsched.optimize(function, HOST)
    assert not allocated_names(mod)
    assert_equivalent(function, mod, cases, target=HOST, values=random_bits)


@pytest.mark.parametrize("build", [depthwise_nchw, dense_conv])
def test_optimizing_twice_changes_nothing(build):
    once = padsched.optimize(te.create_prim_func(build(12, 40, "reflect")), "llvm")
    tvm.ir.assert_structural_equal(padsched.optimize(once, "llvm"), once)
    tvm.ir.assert_structural_equal(padsched.transform.PartitionLoops()(once), once)


def test_convolution_without_a_pad_is_left_alone():
    x, w = te.placeholder((12, 40), name="x"), te.placeholder((3, 3), name="w")
    mod = tvm.IRModule({"main": te.create_prim_func([x, w, correlate(x, w)])})
    tvm.ir.assert_structural_equal(padsched.optimize(mod, "llvm"), mod)


def test_explain_names_the_consumers_of_a_folded_pad():
    function = te.create_prim_func(sobel(20, 40, "replicate"))
    (placement,) = [p for p in outcome(function, "optimize").placements if p.block == "pad"]
    assert placement.is_folded
    assert "folds `pad` into `gx`, `gy`" in str(padsched.explain(function))


def test_explain_says_why_a_pad_is_stored():
    function = te.create_prim_func(dense_conv(12, 19, "reflect", "int32"))
    (placement,) = [p for p in outcome(function, "optimize").placements if p.block == "pad"]
    assert not placement.is_folded
    assert "conv2d_nchw" in placement.reason
    assert f"stores `pad`: {placement.reason}" in str(padsched.explain(function))


def test_explain_finds_no_reduction_in_a_copy():
    x = te.placeholder((te.var("h", "int64"), 64), name="x")
    report = padsched.explain(te.create_prim_func([x, pad(x, 2, "reflect")]))
    assert "reduction" not in str(report)


@pytest.mark.parametrize("placement", ["fold", "store", "auto"])
def test_place_overrules_the_plan(placement):
    x = te.placeholder((6, 40), name="x")
    p = padsched.ops.pad(x, 1, "reflect")
    for copies, folds in ((1, True), (8, False)):
        y = te.compute((copies, 6, 40), lambda c, h, w: p[h, w] + p[h + 2, w + 2], "out")
        function = te.create_prim_func([x, y])
        sch = tvm.s_tir.Schedule(function)
        padsched.place(sch, "pad", "store")
        padsched.place(sch, "pad", placement)
        mod = padsched.optimize(sch.mod, "llvm")
        is_folded = folds if placement == "auto" else placement == "fold"
        assert ("pad" in allocated_names(mod["main"].body)) != is_folded
        assert_equivalent(function, mod)


def test_place_refuses_an_unknown_placement():
    sch = tvm.s_tir.Schedule(filter_function((6, 40)))
    with pytest.raises(
        ValueError, match=r"unknown placement 'inline'\. Placements: 'auto', 'fold'"
    ):
        padsched.place(sch, "pad", "inline")
    assert not sch.trace.insts


@pytest.mark.parametrize("mode", ["constant", "reflect"])
@pytest.mark.parametrize("length", [70, te.var("n")])
def test_keys_that_a_window_reads_across_their_rows_are_stored_transposed(length, mode):
    q, k = (te.placeholder((length, 48), name=name) for name in "qk")
    p, d = padsched.ops.pad(k, {0: (19, 0)}, mode), te.reduce_axis((0, 48), "d")
    scores = te.compute((length, 20), lambda i, j: te.sum(q[i, d] * p[i + j, d], d), "out")
    function = te.create_prim_func([q, k, scores])
    assert "transposed" in str(padsched.explain(function, target="llvm"))
    lengths = [length] if isinstance(length, int) else [1, 5, 70]
    cases = [[(n, 48), (n, 48), (n, 20)] for n in lengths]
    assert_equivalent(function, padsched.optimize(function, "llvm"), cases)
