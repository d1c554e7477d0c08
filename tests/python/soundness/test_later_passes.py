"""What we emit must still be right after TVM's own passes have rewritten it."""

import numpy as np
import padsched
import pytest
import tvm
from gpu import CUDA, cuda_source
from numpy.lib.stride_tricks import sliding_window_view
from relax_support import model, op, runner
from routes import ROUTES, three_taps
from stencils import random_values
from support import HOST, assert_same_bits, built_as_c, call, check, numpy_dtype, reference_pad
from tvm import te, tirx, topi
from tvm.s_tir import Schedule
from tvm.script import tirx as T

NAN = float("nan")


# The formula in TVM and in numpy, then the pad's mode and value.
FLOAT_RULES = {
    "x == x": (lambda a, b, c: tirx.EQ(a, b), lambda a, b, c: a == b, "replicate", 0),
    "x - x": (lambda a, b, c: a - b, None, "replicate", 0),
    "(x + y) - y": (lambda a, b, c: (c + b) - a, None, "constant", 2.0**26),
    "x * 0": (lambda a, b, c: c * a, None, "constant", 0),
    "x + 0": (lambda a, b, c: a + c, None, "constant", 0),
    "x - -0.0": (lambda a, b, c: c - a, None, "constant", -0.0),
    "0 / x": (lambda a, b, c: a / c, None, "constant", 0),
    "x / 0": (lambda a, b, c: c / a, None, "constant", 0),
    "x <= y or y < x": (
        lambda a, b, c: tirx.Or(a <= c, c < b),
        lambda a, b, c: (a <= c) | (c < b),
        "replicate",
        0,
    ),
    "select(c, x, y) - y": (
        lambda a, b, c: tirx.Select(c > 1, c, a) - b,
        lambda a, b, c: np.where(c > 1, c, a) - b,
        "replicate",
        0,
    ),
    "min with a literal NaN": (
        lambda a, b, c: tirx.Min(a, tirx.const(1, a.dtype)),
        lambda a, b, c: np.where(a < 1, a, 1),
        "constant",
        NAN,
    ),
    "cast of a literal": (
        lambda a, b, c: a.astype("float16").astype(a.dtype),
        lambda a, b, c: a.astype("float16").astype(a.dtype),
        "constant",
        0.1,
    ),
}


def assert_same_floats(actual, expected):
    actual, expected = actual.astype("float64"), expected.astype("float64")
    assert_same_bits(*(np.where(np.isnan(array), NAN, array) for array in (actual, expected)))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("rule", FLOAT_RULES)
def test_a_cut_exposes_no_float_rule(rule, route):
    formula, reference, mode, fill = FLOAT_RULES[rule]
    x = np.tile(np.array([NAN, np.inf, -0.0, 0.0, 3, -1, 0.5, 7], "float32"), (5, 3))
    function, taps = three_taps(x, formula, mode, fill)
    with np.errstate(all="ignore"):
        expected = (reference or formula)(*taps)
    kernel = tvm.compile(ROUTES[route](function), HOST)
    assert_same_floats(call(kernel, [x], x.shape, expected.dtype), expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@pytest.mark.parametrize("rule", ["x == x", "x - x", "x * 0"])
def test_other_floats(rule, dtype):
    formula, reference, mode, fill = FLOAT_RULES[rule]
    x = np.tile(np.array([NAN, np.inf, -0.0, 3], numpy_dtype(dtype)), (5, 6))
    function, taps = three_taps(x, formula, mode, fill)
    with np.errstate(all="ignore"):
        expected = (reference or formula)(*taps)
    kernel = tvm.compile(padsched.optimize(function, HOST), HOST)
    assert_same_floats(call(kernel, [x], x.shape, expected.dtype), expected)


INTEGER_RULES = {
    "0 - literal": (lambda a, b, c: a - tirx.Max(b, tirx.const(3, "uint8")), "constant", 0),
    "x - (x + 3)": (lambda a, b, c: a - (b + tirx.const(3, "uint8")), "replicate", 0),
    "narrowing": (lambda a, b, c: a.astype("int8").astype("int32"), "constant", 200),
    "wrapping": (lambda a, b, c: tirx.Max((a + c).astype("int32"), 9), "constant", 200),
    "x // 0": (lambda a, b, c: tirx.if_then_else(a * c > 0, c // a, c), "constant", 0),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("rule", INTEGER_RULES)
def test_a_cut_exposes_no_integer_rule(rule, route):
    x = np.arange(5 * 51, dtype="uint8").reshape(51, 5).T.copy()
    function, _ = three_taps(x, *INTEGER_RULES[rule])
    expected = call(tvm.compile(function, HOST), [x], x.shape, str(function.params[1].dtype))
    check(ROUTES[route](function), [x], expected, target=HOST)


def test_a_negation_is_not_folded_into_a_comparison():
    x = te.placeholder((4, 20), name="x")
    p = padsched.ops.pad(x, 1, "replicate")
    is_small = te.compute(p.shape, lambda *i: p[i] < 2.0, "is_small")
    function = te.create_prim_func([x, te.compute(p.shape, lambda *i: tirx.Not(is_small[i]))])
    check(padsched.optimize(function, HOST), [np.full((4, 20), NAN, "f4")], np.ones((6, 22), bool))


def test_a_float_blur_compiles_as_c(tmp_path):
    x = te.placeholder((30, 45), name="x")
    p = padsched.ops.pad(x, 1, "replicate")
    a, b = te.reduce_axis((0, 3), "a"), te.reduce_axis((0, 3), "b")
    blur = te.compute(x.shape, lambda i, j: te.sum(p[i + a, j + b], [a, b]))
    kernel = built_as_c(te.create_prim_func([x, blur]), tmp_path)
    data = np.arange(30 * 45, dtype="float32").reshape(30, 45)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(data, 1, "edge"), (3, 3))
    result = call(kernel, [data], data.shape, "float32")
    assert_same_bits(result, windows.sum((2, 3)))


def test_a_folded_byte_wraps_around_in_c(tmp_path):
    x = te.placeholder((40,), "uint8", "x")
    p = padsched.ops.pad(x, 1, "constant", 200)
    total = te.compute(x.shape, lambda i: p[i] + p[i + 2], "total")
    half = te.compute(x.shape, lambda i: total[i] >> tirx.const(1, "uint8"), "half")
    kernel = built_as_c(te.create_prim_func([x, half]), tmp_path)
    data = np.arange(100, 140, dtype="uint8")
    padded = np.pad(data, 1, constant_values=200)
    result = call(kernel, [data], data.shape, "uint8")
    assert_same_bits(result, (padded[:-2] + padded[2:]) >> 1)


def test_the_test_in_a_folded_stage_stays_behind_the_pads_guard():
    x = te.placeholder((16,), name="x")
    relu = te.compute(x.shape, lambda i: tirx.if_then_else(x[i] > 0, x[i], 0.0), "relu")
    sch = Schedule(te.create_prim_func([x, padsched.ops.pad(relu, 2**20)]))
    padsched.disallow_partitioning(sch, "pad")
    data = np.arange(-8, 8, dtype="float32")
    mod = padsched.optimize(sch.mod, HOST)
    check(mod, [data], np.pad(np.maximum(data, 0), 2**20), target=HOST)
    assert " and T.float32(0.0) < x" not in tvm.tirx.transform.StmtSimplify()(mod).script()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("columns", [1, 17])
@pytest.mark.parametrize(("shift", "divisor"), [(7, 3), (9, 4), (8, 2)])
def test_a_falling_index_that_is_divided(shift, divisor, columns, route):
    x = te.placeholder((15, columns), "int32", "x")
    p = te.compute((18, columns), lambda i, j: x[te.max((shift - i) // divisor, 0), j], "pad")
    y = te.compute(p.shape, lambda i, j: p[i, j] * 3 - p[i, j * j % columns], "y")
    data = np.arange(15 * columns, dtype="int32").reshape(15, columns) ** 2
    rows = data[np.maximum((shift - np.arange(18)) // divisor, 0)]
    expected = rows * 3 - rows[:, np.arange(columns) ** 2 % columns]
    check(ROUTES[route](te.create_prim_func([x, y])), [data], expected, target=HOST)


@pytest.mark.parametrize("route", ["optimize", "cuda"])
@pytest.mark.parametrize(("rows", "widths"), [(te.var("n"), (1, 1)), (6, (1, -1))], ids=str)
def test_two_live_temporaries_get_memory_of_their_own(rows, widths, route):
    x, k = te.placeholder((rows, 32, 300), name="x"), te.reduce_axis((0, 300), "k")
    total = te.compute((rows, 32), lambda i, j: te.sum(x[i, j, k], k), "total")
    p = padsched.ops.pad(total, {0: widths})
    function = te.create_prim_func([x, te.compute((4, *p.shape), lambda c, i, j: p[i, j], "y")])
    data = np.random.default_rng(0).integers(1, 4, (6, 32, 300)).astype("float32")
    expected = np.stack([np.pad(data.sum(2), [(1, 1), (0, 0)])[: 6 + sum(widths)]] * 4)
    check(ROUTES[route](function), [data], expected, target=HOST)


def test_a_pad_between_two_convolutions_of_symbolic_size():
    x = te.placeholder((1, 4, te.var("h"), te.var("w")), name="x")
    first, second = te.placeholder((4, 4, 1, 1), name="a"), te.placeholder((4, 4, 1, 3), name="b")
    p = padsched.ops.pad(topi.nn.conv2d_nchw(x, first, 1, 0, 1), {2: 1, 3: 1}, "circular")
    function = te.create_prim_func([x, first, second, topi.nn.conv2d_nchw(p, second, 1, 0, 1)])
    shapes = (1, 4, 10, 20), (4, 4, 1, 1), (4, 4, 1, 3)
    inputs = [np.random.default_rng(0).integers(1, 4, shape).astype("f4") for shape in shapes]
    expected = call(tvm.compile(function, HOST), inputs, (1, 4, 12, 20), "float32")
    check(padsched.optimize(function, HOST), inputs, expected, target=HOST)


def test_loops_that_tvm_cannot_fuse():
    x = te.placeholder((2, te.var("n"), 5, 32, te.var("m")), name="x")
    p, k = padsched.ops.pad(x, {1: 1}, "replicate"), te.reduce_axis((0, x.shape[4]), "k")
    total = te.compute(list(p.shape)[:4], lambda *i: te.sum(p(*i, k), k), "total")
    data = np.random.default_rng(0).integers(1, 9, (2, 3, 5, 32, 4)).astype("float32")
    mod = padsched.optimize(te.create_prim_func([x, total]), HOST)
    check(mod, [data], data[:, [0, 0, 1, 2, 2]].sum(4), target=HOST)


def test_a_guarded_abs_of_the_lowest_pad_value():
    x, lowest = np.arange(-38, 38, dtype="int32").reshape(4, 19), -(2**31)
    function, (a, _, _) = three_taps(
        x, lambda a, b, c: tirx.if_then_else(a > lowest, te.abs(a), 0), "constant", lowest
    )
    check(ROUTES["optimize"](function), [x], np.where(a > lowest, abs(a), 0), target=HOST)


@pytest.mark.parametrize("is_one_stage", [True, False])
def test_a_reversed_wrap_under_tvms_cuda_rules(is_one_stage):
    x = te.placeholder((4, 40), "int32", "x")
    if is_one_stage:
        rows = te.compute(x.shape, lambda i, j: x[(2 - i) % 4, j], "wrapped")
    else:
        wrapped = te.compute(x.shape, lambda i, j: x[(i + 3) % 4, j], "wrapped")
        rows = te.compute(x.shape, lambda i, j: wrapped[3 - i, j], "flipped")
    w = te.placeholder((40, 8), "int32", "w")
    k = te.reduce_axis((0, 40), "k")
    y = te.compute((4, 8), lambda i, j: te.sum(rows[i, k] * w[k, j], k), "y")
    mod = padsched.optimize(te.create_prim_func([x, w, y]), CUDA)
    # Threads that reduce together cannot run here, so this looks at the divisor.
    assert "% T.Shuffle([4], [0])" in mod.script() and "% -4" not in mod.script()


def test_a_sum_into_a_scalar_compiles_for_cuda():
    x = te.placeholder((40,), name="x")
    function = te.create_prim_func([x, topi.sum(padsched.ops.pad(x, 1, "replicate"))])
    assert "threadIdx.x" in cuda_source(padsched.optimize(function, CUDA))


@T.prim_func(s_tir=True)
def written_through_a_view(x: T.Buffer((40,), "int32"), y: T.Buffer((40,), "int32")):
    T.func_attr({"tirx.noalias": True})
    for a in range(40):
        with T.sblock("y"):
            i = T.axis.spatial(40, a)
            view = T.match_buffer(y[i], (), "int32", offset_factor=1)
            view[()] = x[T.max(i - 3, 0)]


def test_each_copy_of_a_view_has_its_own_offset():
    x = np.arange(40, dtype="int32")
    check(padsched.optimize(written_through_a_view, HOST), [x], np.maximum(x - 3, 0))


def test_branchless_indices_do_not_grow_a_buffer_that_is_computed_in_a_loop():
    x = te.placeholder((te.var("h"), te.var("w")), "int32", "x")
    p = padsched.ops.pad(x, {1: (1, 9)}, "symmetric")
    h, w = p.shape
    y = te.compute(p.shape, lambda i, j: p[(i + h) % h, (j + w) % w], "y")
    sch = Schedule(te.create_prim_func([x, y]))
    sch.compute_at("pad", sch.get_loops("y")[0])
    values = np.arange(24, dtype="int32").reshape(2, 12)
    mod = padsched.transform.BranchlessPadding()(sch.mod)
    check(mod, [values], np.pad(values, [(0, 0), (1, 9)], "symmetric"))


def test_abs_of_the_lowest_pad_value_wraps_around():
    x = te.placeholder((40,), "int32", "x")
    padded = padsched.ops.pad(x, 1, "constant", -(2**31))
    function = te.create_prim_func([x, te.compute(padded.shape, lambda i: te.abs(padded[i]))])
    data = np.arange(-20, 20, dtype="int32")
    expected = np.abs(np.pad(data, 1, constant_values=-(2**31)))
    check(padsched.optimize(function, "llvm"), [data], expected)


PERIODIC = {
    "remainder": lambda w: w % 4,
    "mask": lambda w: (w + 1) & 3,
    "by hand": lambda w: w - w // 4 * 4,
    "falling": lambda w: (2 - w) % 4,
}
AVX2 = tvm.target.Target({**HOST.export(), "mcpu": "haswell"})


@pytest.mark.parametrize("route", ["optimize", "partition", "decompose"])
@pytest.mark.parametrize("index", PERIODIC)
@pytest.mark.parametrize("columns", [256, te.var("w")], ids=["static", "symbolic"])
def test_a_periodic_table_is_not_read_as_a_row(columns, index, route):
    def value(p, t, h, w):
        return p[h + 1, w] + p[h + 1, w + 2] + t[h % 4, PERIODIC[index](w)]

    x, t = te.placeholder((8, columns), name="x"), te.placeholder((4, 4), name="t")
    p = padsched.ops.pad(x, 1, "replicate")
    function = te.create_prim_func([x, t, te.compute(x.shape, lambda *i: value(p, t, *i), "y")])
    mod = padsched.optimize(function, AVX2) if route == "optimize" else ROUTES[route](function)
    data, table = random_values((8, 256), whole=True), random_values((4, 4), seed=1)
    expected = value(np.pad(data, 1, "edge"), table, *np.ix_(range(8), range(256)))
    check(mod, [data, table], expected, target=AVX2)


@pytest.mark.parametrize("window", [3, 9])
@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_bfloat16_summed_in_float32(mode, window):
    x, w = te.placeholder((20, 56), "bfloat16"), te.placeholder((window, window), "bfloat16")
    p = padsched.ops.pad(x, window // 2, mode)
    a, b = te.reduce_axis((0, window)), te.reduce_axis((0, window))
    y = te.compute(
        x.shape,
        lambda i, j: te.sum(p[i + a, j + b].astype("float32") * w[a, b].astype("float32"), [a, b]),
    )
    data, weights = random_values((20, 56), whole=True), random_values((window,) * 2, whole=True)
    windows = sliding_window_view(np.pad(data, window // 2, mode), weights.shape)
    inputs = [array.astype(numpy_dtype("bfloat16")) for array in (data, weights)]
    mod = padsched.optimize(te.create_prim_func([x, w, y]), HOST)
    check(mod, inputs, np.einsum("ijab,ab->ij", windows, weights), target=HOST)


def with_an_invariant_test(is_inside):
    @T.prim_func(s_tir=True)
    def function(x: T.Buffer((4, 64), "int32"), y: T.Buffer((4, 66), "int32"), flag: T.int32):
        T.func_attr({"tirx.noalias": True})
        for a, b in T.grid(4, 66):
            with T.sblock("pad"):
                i, j = T.axis.remap("SS", [a, b])
                if is_inside(x, i, j):
                    if flag > 0:
                        y[i, j] = x[i, T.max(j - 2, 0)]
                else:
                    y[i, j] = 7

    return function


@pytest.mark.parametrize("route", ["uncut", "partition", "decompose"])
@pytest.mark.parametrize("is_inside", [lambda x, i, j: j * j >= 4, lambda x, i, j: x[i, 0] < j])
def test_no_else_arm_is_lost_to_a_hoisted_test(is_inside, route):
    sch = Schedule(with_an_invariant_test(is_inside))
    if route == "decompose":
        padsched.decompose_padding(sch, "pad")
    else:
        padsched.partition(sch, sch.get_loops("pad")[1], "never" if route == "uncut" else "always")
    mod = sch.mod if route == "decompose" else padsched.optimize(sch.mod, "llvm")
    result = call(tvm.compile(mod, "llvm"), [np.ones((4, 64), "int32")], (4, 66), "int32", [0])
    assert (result[:, :2] == 7).all() and (result[:, 2:] != 7).all()


@pytest.mark.parametrize("mode", ["circular", "symmetric"])
def test_a_gradient_with_one_symbolic_width(mode):
    width, dy = tirx.Var("a", "int64"), te.placeholder((4, tirx.Var("n", "int64")))
    function = te.create_prim_func([dy, padsched.ops.pad_grad(dy, {1: (width, 2)}, mode), width])
    kernel = tvm.compile(padsched.optimize(function, "llvm"), "llvm")
    for size, before in [(7, 1), (2, 5)]:
        sources = reference_pad(np.arange(size), [(before, 2)], mode)
        result = call(kernel, [np.ones((4, len(sources)), "float32")], (4, size), "f4", [before])
        assert result.tolist() == [np.bincount(sources).tolist()] * 4


def test_a_filter_after_a_gradient_of_int32_sizes():
    dy = te.placeholder((te.var("h"), te.var("w")))
    dx = padsched.ops.pad_grad(dy, [(1, 8), (0, 0)], "symmetric")
    y = te.compute((dx.shape[0], dx.shape[1] - 4), lambda i, j: dx[i, j] + dx[i, j + 4])
    counts = np.bincount(np.pad(np.arange(11), (1, 8), "symmetric")).astype("float32")
    mod = padsched.optimize(te.create_prim_func([dy, y]), "llvm")
    check(mod, [np.ones((20, 10), "float32")], np.tile(2 * counts[:, None], (1, 6)))


@pytest.mark.parametrize("after", [lambda value: value, op.nn.softmax], ids=["output", "inner"])
def test_a_slice_of_a_symbolic_axis_in_a_model(after):
    def body(builder, x):
        weights = builder.emit(op.nn.softmax(op.nn.pad(x, [0, 0, 0, 0, 2, 2], "reflect")))
        end = x.ty.shape[2] + 3
        return after(op.strided_slice(weights, [2], [1], [end], assume_inbound=True))

    result = runner(model(body, (3, 4, "n")))(np.ones((3, 4, 4), "float32"))
    share = 1 / 6 if after is op.nn.softmax else 1 / 8
    np.testing.assert_allclose(result, np.full((3, 4, 6), share), rtol=1e-6)


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "circular"])
def test_a_producer_under_a_pad_that_is_wider_than_its_input(mode):
    x = te.placeholder((5,), "int32", "x")
    tripled = te.compute(x.shape, lambda i: x[i] * 3, "tripled")
    sch = Schedule(te.create_prim_func([x, padsched.ops.pad(tripled, [(1, 18)], mode)]))
    sch.compute_at("tripled", sch.get_loops("pad")[0])
    data = np.arange(5, dtype="int32")
    check(sch.mod, [data], np.pad(data * 3, (1, 18), mode.replace("circular", "wrap")))


@pytest.mark.parametrize("as_number", [False, True])
def test_a_periodic_test_of_the_position_that_the_edges_repeat(as_number):
    x = te.placeholder((7, 1), "float32", "x")
    p = padsched.ops.pad(x, {1: 1}, "constant", 7)

    def element(i, j):
        is_odd = tirx.EQ((j % 2).astype("float32"), 1.0)
        return (
            is_odd.astype("float32") + p[i, 0] if as_number else tirx.Select(is_odd, 8.0, p[i, 0])
        )

    mod = padsched.optimize(te.create_prim_func([x, te.compute((7, 3), element)]), "llvm")
    check(mod, [np.ones((7, 1), "float32")], np.tile(np.float32([7, 8, 7]), (7, 1)))
