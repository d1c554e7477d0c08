"""`optimize` on functions that only pad."""

import itertools

import numpy as np
import padsched
import pytest
import tvm
from structure import check_pad, lowered_allocations, nodes, ramp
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

on_both_targets = pytest.mark.parametrize("target", [HOST, "llvm"], ids=["host", "generic"])


def check_optimized(shape, widths, mode, dtype="float32", target=HOST):
    mod = padsched.optimize(pad_function(shape, widths, mode, dtype, 1), target)
    check_pad(mod, shape, widths, mode, dtype, 1, target=target)
    return mod


def compiled(function, target=HOST):
    return tvm.compile(padsched.optimize(function, target), target)


def check_size(kernel, shape, widths, mode, dtype="float32", scalars=()):
    x = random_bits(shape, dtype)
    expected = reference_pad(x, widths, mode)
    assert_same_bits(call(kernel, [x], expected.shape, dtype, scalars), expected)


@on_both_targets
@pytest.mark.parametrize(
    ("length", "mode"),
    list(zip([1, 2, 3, 6, 7, 8, 9, 14, 15, 16, 17, 31, 32, 33, 130], MODES * 3, strict=True)),
)
def test_rows_around_each_vector_length(length, mode, target):
    check_optimized((2, 3, length), [(0, 0), (1, 1), (1, 2)], mode, target=target)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("channels", "dtype"), [(1, "float32"), (2, "float16"), (3, "uint8"), (5, "float32")]
)
def test_images_with_few_channels(channels, dtype, mode):
    check_optimized((1, 5, 37, channels), [(0, 0), (2, 1), (4, 3), (0, 0)], mode, dtype)


@on_both_targets
@pytest.mark.parametrize(
    ("shape", "widths", "mode"),
    [
        ((1, 64, 56, 56), [(0, 0), (0, 0), (1, 1), (1, 1)], "reflect"),
        ((1, 3, 131, 257), [(0, 0), (0, 0), (3, 3), (3, 3)], "symmetric"),
        ((1, 211, 301, 3), [(0, 0), (4, 4), (4, 4), (0, 0)], "replicate"),
        ((1, 5, 9, 33, 35), [(0, 0), (0, 0), (1, 1), (1, 1), (1, 1)], "constant"),
        ((2, 48001), [(0, 0), (200, 200)], "reflect"),
        ((100003,), [(20000, 7)], "circular"),
    ],
    ids=["nchw", "image", "nhwc", "volume", "audio", "one row"],
)
def test_large_pads_use_threads_and_no_temporary(shape, widths, mode, target):
    mod = check_optimized(shape, widths, mode, target=target)
    loops = nodes(mod["main"].body, tirx.For)
    assert any(loop.kind == tirx.ForKind.PARALLEL for loop in loops)
    assert lowered_allocations(mod, target) == []


@on_both_targets
@pytest.mark.parametrize("mode", MODES)
def test_symbolic_sizes_down_to_one(mode, target):
    widths = [(0, 0), (1, 2), (3, 2)]
    kernel = compiled(pad_function((2, te.var("h"), te.var("w")), widths, mode), target)
    for height, width in itertools.product((1, 2, 3, 41), [*range(1, 20), 33, 70, 1100]):
        check_size(kernel, (2, height, width), widths, mode)


@pytest.mark.parametrize("mode", MODES)
def test_symbolic_images_with_three_channels(mode):
    widths = [(1, 1), (4, 4), (0, 0)]
    shape = (te.var("h", "int64"), te.var("w", "int64"), 3)
    kernel = compiled(pad_function(shape, widths, mode, "uint8"))
    for height, width in itertools.product((1, 5), [*range(1, 36), 100]):
        check_size(kernel, (height, width, 3), widths, mode, "uint8")


@pytest.mark.parametrize("mode", ["constant", "reflect", "circular"])
def test_every_length_of_a_symbolic_row(mode):
    """Rows of different lengths run in different versions of the kernel."""
    widths = [(1, 1), (2, 3)]
    mod = padsched.optimize(pad_function((3, te.var("w")), widths, mode), HOST)
    kernel = tvm.compile(mod, HOST)
    for length in range(1, 220):
        x = random_bits((3, length), "float32")
        expected = reference_pad(x, widths, mode)
        assert_same_bits(call(kernel, [x], expected.shape, x.dtype), expected)


@pytest.mark.parametrize("mode", MODES)
def test_symbolic_widths(mode):
    a, b = te.var("a"), te.var("b")
    kernel = compiled(pad_function((2, te.var("n")), [(0, 0), (a, b)], mode, params=(a, b)))
    for size, *pair in itertools.product((1, 2, 5, 40), (-2, 0, 1, 4, 45), (-2, 0, 1, 4, 45)):
        if size + sum(min(width, 0) for width in pair) > 0:
            check_size(kernel, (2, size), [(0, 0), pair], mode, scalars=pair)


@pytest.mark.parametrize("mode", MODES[1:])
def test_an_empty_axis_is_an_error_at_run_time_but_an_empty_batch_is_not(mode):
    widths = [(0, 0), (1, 1)]
    kernel = compiled(pad_function((te.var("b"), te.var("n")), widths, mode))
    with pytest.raises(ValueError, match=r"axis 1 of `x`.*empty"):
        call(kernel, [ramp((2, 0))], (2, 2), "float32")
    check_size(kernel, (0, 3), widths, mode)


@pytest.mark.parametrize("mode", MODES[1:])
def test_a_crop_that_leaves_nothing_to_pad_is_an_error_at_run_time(mode):
    kernel = compiled(pad_function((te.var("n"),), [(-2, 3)], mode))
    with pytest.raises(ValueError, match="axis 0 of `x`"):
        call(kernel, [ramp((2,))], (3,), "float32")
    check_size(kernel, (3,), [(-2, 3)], mode)


def test_a_constant_pad_takes_an_empty_axis():
    check_size(compiled(pad_function((te.var("n"),), 2, "constant")), (0,), [(2, 2)], "constant")


def test_topis_reflect_checks_that_the_axis_is_long_enough():
    x = te.placeholder((te.var("n"),), "float32", "x")
    kernel = compiled(te.create_prim_func([x, topi.nn.mirror_pad(x, [3], [3], "REFLECT")]))
    check_size(kernel, (4,), [(3, 3)], "reflect")
    with pytest.raises(ValueError, match="too short"):
        call(kernel, [ramp((3,))], (9,), "float32")


@pytest.mark.parametrize("shape", [(4, 5), (300, 300), (te.var("h"), te.var("w"))], ids=str)
def test_optimizing_twice_changes_nothing(shape):
    once = padsched.optimize(pad_function(shape, 2, "reflect"), HOST)
    tvm.ir.assert_structural_equal(padsched.optimize(once, HOST), once)
    tvm.ir.assert_structural_equal(padsched.transform.PartitionLoops()(once), once)


def test_functions_without_a_pad_and_the_argument_are_unchanged():
    x, index = te.placeholder((8, 8), "float32", "x"), te.placeholder((8,), "int32", "index")
    clamped = te.compute((8,), lambda i: x[0, te.max(te.min(index[i], 7), 0)])
    others = {
        "relu": te.create_prim_func([x, topi.nn.relu(x)]),
        "matmul": te.create_prim_func([x, topi.matmul(x, x)]),
        "reshape": te.create_prim_func([x, topi.reshape(x, (4, 16))]),
        "transpose": te.create_prim_func([x, topi.transpose(x)]),
        "gather": te.create_prim_func([x, index, clamped]),
    }
    functions = {**others, "pad": pad_function((8, 8), 1, "reflect")}
    mod = tvm.IRModule({name: f.with_attr("global_symbol", name) for name, f in functions.items()})
    before = mod.script()
    result = padsched.optimize(mod, HOST)
    assert mod.script() == before
    assert [name for name in functions if not result[name].same_as(mod[name])] == ["pad"]
    check_size(tvm.compile(result, HOST)["pad"], (8, 8), [(1, 1)] * 2, "reflect")


@pytest.mark.parametrize("target", ["llvm", {"kind": "llvm", "num-cores": 4}], ids=str)
def test_a_lone_function_becomes_main(target):
    function = pad_function((3,), 1, "wrap").with_attr("global_symbol", "halo")
    mod = padsched.optimize(function, target)
    assert [var.name_hint for var in mod.get_global_vars()] == ["main"]
    check(mod, [ramp((3,))], np.array([3, 1, 2, 3, 1], "float32"), target=target)


def test_float8_still_compiles():
    bits = random_bits((20, 40), "uint8") % 0x70
    x = tvm.runtime.tensor(bits)._create_view(bits.shape, "float8_e4m3fn")
    y = tvm.runtime.empty((24, 44), "float8_e4m3fn")
    compiled(pad_function(bits.shape, 2, "reflect", "float8_e4m3fn"))(x, y)
    assert_same_bits(y._create_view((24, 44), "uint8").numpy(), np.pad(bits, 2, "reflect"))


def test_only_functions_and_modules_are_taken():
    with pytest.raises(TypeError, match="PrimFunc or an IRModule, got Tensor"):
        padsched.optimize(te.placeholder((3,)), "llvm")
