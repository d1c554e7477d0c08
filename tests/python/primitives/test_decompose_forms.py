"""The analysis goes by meaning: every spelling of a pad, in every type and size."""

import itertools
import mmap

import numpy as np
import padsched
import pytest
import tvm
from structure import check_pad, extents, has_boundary_logic, ramp, schedule
from support import (
    HOST,
    MODES,
    assert_same_bits,
    call,
    check,
    pad_function,
    random_bits,
    reference_pad,
)
from tvm import te, tirx, topi
from tvm.script import tirx as T


def decomposed(function, block="pad"):
    sch = schedule(function)
    parts = padsched.decompose_padding(sch, block)
    assert not has_boundary_logic(sch.get(parts.interior))
    return sch, parts


def check_both_ways(function, inputs, expected, scalars=()):
    sch, parts = decomposed(function)
    check(sch.mod, inputs, expected, scalars)
    check(padsched.optimize(function, HOST), inputs, expected, scalars, HOST)
    return sch, parts


TOPI_PADS = {
    "pad": (topi.nn.pad, {}, "constant"),
    "reflect_pad": (topi.nn.reflect_pad, {}, "reflect"),
    "replicate_pad": (topi.nn.replicate_pad, {}, "replicate"),
    "circular_pad": (topi.nn.circular_pad, {}, "circular"),
    "mirror_pad reflect": (topi.nn.mirror_pad, {"mode": "REFLECT"}, "reflect"),
    "mirror_pad symmetric": (topi.nn.mirror_pad, {"mode": "SYMMETRIC"}, "symmetric"),
}


def topi_function(name, shape, widths):
    build, options, mode = TOPI_PADS[name]
    x = te.placeholder(shape, "float32", "x")
    before, after = map(list, zip(*widths, strict=True))
    return te.create_prim_func([x, build(x, before, after, name="pad", **options)]), mode


@pytest.mark.parametrize("name", TOPI_PADS)
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_topi_pads_are_cut_on_padded_axes_only(name, index_type):
    shape, widths = (2, 5, 19, 3), [(0, 0), (0, 4), (2, 1), (0, 0)]
    function, mode = topi_function(name, [tirx.const(n, index_type) for n in shape], widths)
    x = random_bits(shape, "float32")
    sch, parts = check_both_ways(function, [x], reference_pad(x, widths, mode))
    assert (len(parts.edges), extents(sch, parts.interior)) == (3, list(shape))


@pytest.mark.parametrize("name", TOPI_PADS)
def test_topi_pads_of_symbolic_size(name):
    widths = [(0, 0), (1, 1), (2, 1)]
    function, mode = topi_function(name, [te.var(n, "int64") for n in "chw"], widths)
    sch, parts = decomposed(function)
    assert len(parts.edges) == 4
    for mod in (sch.mod, padsched.optimize(function, HOST)):
        kernel = tvm.compile(mod, HOST)
        for shape in [(1, 2, 3), (2, 3, 4), (3, 7, 37)]:
            expected = reference_pad(ramp(shape), widths, mode)
            assert_same_bits(call(kernel, [ramp(shape)], expected.shape, "float32"), expected)


INDICES = {
    "clamp": (lambda i: tirx.max(tirx.min(i - 3, 19), 0), "replicate"),
    "nested select": (
        lambda i: tirx.Select(i > 2, tirx.Select(i >= 23, 19, i - 3), 0),
        "replicate",
    ),
    "scaled condition": (lambda i: tirx.Select(2 * i < 5, 0, tirx.min(i - 3, 19)), "replicate"),
    "abs": (lambda i: 19 - tirx.abs(19 - tirx.abs(i - 3)), "reflect"),
    "floor mod": (lambda i: (i - 3) % 20, "circular"),
    "truncating mod": (lambda i: tirx.truncmod(i + 17, 20), "circular"),
    "two truncating mods": (lambda i: tirx.truncmod(tirx.truncmod(i - 3, 20) + 20, 20), "circular"),
    "floor div": (lambda i: i - 3 - (i - 3) // 20 * 20, "circular"),
    "truncating div": (lambda i: i + 17 - tirx.truncdiv(i + 17, 20) * 20, "circular"),
    "widened": (lambda i: (i.astype("int64") - 3) % 20, "circular"),
}


@pytest.mark.parametrize("spelling", INDICES)
def test_hand_written_indices(spelling):
    index, mode = INDICES[spelling]
    x = te.placeholder((20,), "float32", "x")
    function = te.create_prim_func([x, te.compute((25,), lambda i: x[index(i)], name="pad")])
    _, parts = check_both_ways(function, [ramp((20,))], reference_pad(ramp((20,)), [(3, 2)], mode))
    assert len(parts.edges) == 2


def test_truncation_of_negative_operands_is_not_floored():
    x = te.placeholder((20,), "float32", "x")
    y = te.compute((25,), lambda i: x[tirx.abs(tirx.truncmod(i - 3, 20))], name="pad")
    expected = ramp((20,))[np.abs(np.fmod(np.arange(25) - 3, 20))]
    check_both_ways(te.create_prim_func([x, y]), [ramp((20,))], expected)


@T.prim_func(s_tir=True)
def with_lets(x: T.Buffer((20,), "float32"), y: T.Buffer((25,), "float32")):
    for i in range(25):
        with T.sblock("pad"):
            v = T.axis.spatial(25, i)
            T.reads(x[0:20])
            shifted: T.let[T.int32] = v - 3
            source: T.let[T.int32] = T.min(T.max(shifted, 0), 19)
            y[v] = x[source]


@T.prim_func(s_tir=True)
def with_statements(x: T.Buffer((20,), "float32"), y: T.Buffer((25,), "float32")):
    for i in range(25):
        with T.sblock("pad"):
            v = T.axis.spatial(25, i)
            if v < 3:
                y[v] = x[3 - v]
            elif v < 23:
                y[v] = x[v - 3]
            else:
                y[v] = x[41 - v]


@T.prim_func(s_tir=True)
def with_overwrite(x: T.Buffer((20,), "float32"), y: T.Buffer((25,), "float32")):
    for i in range(25):
        with T.sblock("pad"):
            v = T.axis.spatial(25, i)
            y[v] = T.float32(0)
            if not (v < 3 or v > 22):
                y[v] = x[v - 3]


@T.prim_func(s_tir=True)
def with_offset_loop(x: T.Buffer((20,), "float32"), y: T.Buffer((25,), "float32")):
    for i in range(-3, 22):
        with T.sblock("pad"):
            v = T.axis.spatial((-3, 22), i)
            y[v + 3] = x[v % 20]


@T.prim_func(s_tir=True)
def with_reversed_loop(x: T.Buffer((20,), "float32"), y: T.Buffer((25,), "float32")):
    for i in range(25):
        with T.sblock("pad"):
            v = T.axis.spatial(25, 24 - i)
            y[v] = x[(v - 3) % 20]


SCRIPTS = {
    "lets": (with_lets, "replicate"),
    "statements": (with_statements, "reflect"),
    "overwrite": (with_overwrite, "constant"),
    "offset loop": (with_offset_loop, "circular"),
    "reversed loop": (with_reversed_loop, "circular"),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_tvmscript(name):
    function, mode = SCRIPTS[name]
    check_both_ways(function, [ramp((20,))], reference_pad(ramp((20,)), [(3, 2)], mode))


BOUNDARIES = {
    "skewed": lambda x, h, w: x[h, te.min(h + w, 39)],
    "strided": lambda x, h, w: x[h, te.max(te.min(2 * w - 5, 39), 0)],
    "flipped": lambda x, h, w: x[h, te.max(te.min(41 - w, 39), 0)],
    "equality": lambda x, h, w: tirx.if_then_else(w == 0, 0.0, x[h, w - 1]),
    "triangular": lambda x, h, w: tirx.if_then_else(w >= h, x[h, w - h], 0.0),
    "dilated": lambda x, h, w: tirx.if_then_else(
        tirx.all(w >= 2, w < 38, w % 2 == 0), x[h, (w - 2) // 2], 0.0
    ),
}


@pytest.mark.parametrize("name", BOUNDARIES)
def test_boundaries_that_numpy_has_no_mode_for(name):
    x, data = te.placeholder((20, 40), "float32", "x"), ramp((20, 40))
    y = te.compute(x.shape, lambda h, w: BOUNDARIES[name](x, h, w), name="pad")
    function = te.create_prim_func([x, y])
    expected = call(tvm.compile(function, "llvm"), [data], data.shape, "float32")
    sch = schedule(function)
    padsched.decompose_padding(sch, "pad")
    check(sch.mod, [data], expected)
    check(padsched.optimize(function, HOST), [data], expected, target=HOST)


def test_a_gather_on_one_axis_does_not_stop_the_cut_of_another():
    x, rows = te.placeholder((4, 20), "float32", "x"), te.placeholder((3,), "int32", "rows")
    y = te.compute((3, 24), lambda r, i: x[rows[r], (i - 2) % 20], name="pad")
    picked = np.array([3, 0, 3], "int32")
    expected = np.pad(ramp((4, 20))[picked], [(0, 0), (2, 2)], "wrap")
    check_both_ways(te.create_prim_func([x, rows, y]), [ramp((4, 20)), picked], expected)


ELEMENTWISE = {
    "relu": lambda value: te.max(value, 0.0),
    "negate": lambda value: -value,
    "affine": lambda value: value * 2.0 - 4.0,
    "clip": lambda value: te.min(te.max(value, -1.0), 1.0),
    "leaky": lambda value: tirx.Select(value > 0, value, value * 0.5),
    "to half": lambda value: value.astype("float16"),
}


@pytest.mark.parametrize("work", ELEMENTWISE)
@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_fused_elementwise_work_keeps_nans_and_signed_zeros(work, mode):
    x = te.placeholder((21,), "float32", "x")
    padded = padsched.ops.pad(x, 3, mode, -1.5, name="inlined")
    y = te.compute((27,), lambda i: ELEMENTWISE[work](padded[i]), name="pad")
    sch = schedule(te.create_prim_func([x, y]))
    sch.compute_inline("inlined")
    fused = sch.mod
    data = np.array([np.nan, -0.0, 0.0, -np.inf, -2.0, 1e-40, 3.0] * 3, "float32")
    expected = call(tvm.compile(fused, "llvm"), [data], (27,), str(y.dtype))
    assert len(padsched.decompose_padding(sch, "pad").edges) == 2
    check(sch.mod, [data], expected)
    check(padsched.optimize(fused, HOST), [data], expected, target=HOST)


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "int64", "float16", "bfloat16", "float64"]
)
def test_every_type_is_copied_bit_for_bit(dtype):
    shape, widths, modes = (40, 150), [(1, 2), (3, 1)], ["constant", "reflect"]
    x = random_bits(shape, dtype)
    check_both_ways(
        pad_function(shape, widths, modes, dtype, 1), [x], reference_pad(x, widths, modes, 1)
    )


def test_the_constant_may_be_a_parameter():
    fill = te.var("fill", "float32")
    function = pad_function((3, 20), 2, "constant", value=fill, params=(fill,))
    expected = np.pad(ramp((3, 20)), 2, constant_values=-0.0)
    check_both_ways(function, [ramp((3, 20))], expected, scalars=(-0.0,))


def test_a_mode_for_each_axis():
    shape, widths = (2, 3, 3, 2, 3), [(1, 1)] * 5
    sch, parts = decomposed(pad_function(shape, widths, MODES))
    assert len(parts.edges) == 10
    check_pad(sch.mod, shape, widths, MODES)


@pytest.mark.parametrize("mode", MODES)
def test_symbolic_sizes_and_widths_are_right_at_every_value(mode):
    a, b = te.var("a"), te.var("b")
    sch, _ = decomposed(pad_function((te.var("n"),), [(a, b)], mode, params=(a, b)))
    kernel = tvm.compile(sch.mod, "llvm")
    for size, *widths in itertools.product((1, 2, 3, 6), range(-3, 8), range(-3, 8)):
        if size + sum(min(width, 0) for width in widths) >= (mode != "constant"):
            expected = reference_pad(ramp((size,)), [widths], mode)
            actual = call(kernel, [ramp((size,))], expected.shape, "float32", widths)
            assert_same_bits(actual, expected)


def untouched_zeros(shape):
    """Pages that nothing writes to take no memory."""
    pages = mmap.mmap(-1, int(np.prod(shape)), flags=mmap.MAP_PRIVATE)
    return np.frombuffer(pages, np.uint8).reshape(shape)


@pytest.mark.parametrize("mode", ["reflect", "circular"])
@pytest.mark.parametrize("shape", [(2**31 + 64,), (2**16 + 8, 2**15)], ids=str)
def test_reads_past_two_to_the_31(shape, mode):
    """A crop keeps only the far end of the input."""
    widths = [(40 - shape[0], 3), (2, 1)][: len(shape)]
    x = untouched_zeros(shape)
    x[-40:] = random_bits(x[-40:].shape, "uint8")
    expected = reference_pad(x, widths, mode)
    function = pad_function([tirx.const(n, "int64") for n in shape], widths, mode, "uint8")
    for mod in (decomposed(function)[0].mod, padsched.optimize(function, HOST)):
        y = tvm.runtime.empty(expected.shape, "uint8")
        tvm.compile(mod, HOST)(tvm.runtime.from_dlpack(x), y)
        assert_same_bits(y.numpy(), expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(2**31 + 64,), (2**16, 2**16)], ids=str)
def test_outputs_past_two_to_the_31_are_cut_and_compile(shape, mode):
    function = pad_function(shape, (2, 1), mode, "uint8")
    sch, parts = decomposed(function)
    assert extents(sch, parts.interior) == list(shape)
    assert extents(sch, parts.edges[-1]) == [1, *[n + 3 for n in shape[1:]]]
    tvm.compile(sch.mod, "llvm")
    tvm.compile(padsched.optimize(function, HOST), HOST)
