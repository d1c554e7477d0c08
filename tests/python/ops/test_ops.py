"""`ops.pad` equals `numpy.pad`, and says what is wrong with bad arguments."""

import itertools

import numpy as np
import padsched
import pytest
import tvm
from structure import check_pad, ramp, schedule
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
from tvm import te

AWKWARD = {
    "reflect on a size-1 axis": ((1, 2), [(1, 1), (1, 1)], "reflect", [[2, 1, 2, 1]] * 3),
    "reflect as wide as the axis": (
        (4,), [(4, 4)], "reflect", [3, 4, 3, 2, 1, 2, 3, 4, 3, 2, 1, 2]),
    "reflect, several periods": (
        (3,), [(7, 7)], "reflect", [2, 3, 2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2]),
    "symmetric wider than the axis": (
        (4,), [(5, 2)], "symmetric", [4, 4, 3, 2, 1, 1, 2, 3, 4, 4, 3]),
    "symmetric on a size-1 axis": ((1,), [(3, 3)], "symmetric", [1, 1, 1, 1, 1, 1, 1]),
    "circular, several periods": (
        (3,), [(7, 7)], "circular", [3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1]),
    "circular with a crop": ((5,), [(-1, 2)], "circular", [2, 3, 4, 5, 2, 3]),
    "replicate with a crop": ((5,), [(2, -2)], "replicate", [1, 1, 1, 2, 3]),
    "numpy's name for replicate": ((3,), [(2, 1)], "edge", [1, 1, 1, 2, 3, 3]),
    "numpy's name for circular": ((3,), [(2, 1)], "wrap", [2, 3, 1, 2, 3, 1]),
    "another letter case": ((3,), [(1, 1)], "Reflect", [2, 1, 2, 3, 2]),
    "torch's name for constant": ((3,), [(2, 1)], "zeros", [0, 0, 1, 2, 3, 0]),
    "empty batch": ((0, 3), [(0, 0), (1, 1)], "reflect", np.empty((0, 5))),
    "constant pad of an empty axis": ((0,), [(1, 2)], "constant", [0, 0, 0]),
    "crop of everything": ((3,), [(-1, -2)], "reflect", []),
}  # fmt: skip


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_pads_are_right_as_built_optimized_and_decomposed(case):
    shape, widths, mode, expected = AWKWARD[case]
    x, expected = ramp(shape), np.array(expected, "float32")
    function = pad_function(shape, widths, mode)
    check(function, [x], expected)
    check(padsched.optimize(function, HOST), [x], expected, target=HOST)
    # A pad of one element is a broadcast, with no boundary to cut at.
    if expected.size and x.size > 1:
        sch = schedule(function)
        padsched.decompose_padding(sch, "pad")
        check(sch.mod, [x], expected)


@pytest.mark.parametrize(
    "pad_width",
    [
        2,
        (2,),
        (1, 3),
        ((1, 3),),
        [[1, 0], [2, 3]],
        [[1], [2]],
        np.int64(1),
        np.array([[0, 1], [2, 0]]),
    ],
    ids=repr,
)
def test_pad_width_takes_numpys_forms(pad_width):
    x = ramp((4, 5))
    check(pad_function(x.shape, pad_width, "reflect"), [x], np.pad(x, pad_width, "reflect"))


def test_pad_width_by_axis():
    check_pad(pad_function((3, 4), {-1: (1, 2)}, "wrap"), (3, 4), [(0, 0), (1, 2)], "circular")


def test_a_mode_for_each_axis():
    shape, widths = (2, 3, 3, 2, 3), [(1, 0), (1, 2), (2, 1), (3, 1), (1, 4)]
    check_pad(pad_function(shape, widths, MODES, value=7), shape, widths, MODES, value=7)


@pytest.mark.parametrize("mode", MODES)
def test_symbolic_size_and_widths_are_right_at_every_value(mode):
    n, before, after = te.var("n"), te.var("before"), te.var("after")
    function = pad_function((n,), [(before, after)], mode, params=(before, after))
    kernel = tvm.compile(function, "llvm")
    for size, *widths in itertools.product((1, 2, 3, 5), range(-3, 9), range(-3, 9)):
        if size + sum(min(width, 0) for width in widths) > 0:
            x = ramp((size,))
            expected = reference_pad(x, [widths], mode)
            assert_same_bits(call(kernel, [x], expected.shape, "float32", widths), expected)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("float32", -0.0),
        ("float32", float("-inf")),
        ("float32", float("nan")),
        ("float16", 0.1),
        ("float64", 0.1),
        ("int8", -128),
        ("uint8", np.uint8(255)),
        ("int64", -(2**63)),
        ("uint64", 2**64 - 1),
        ("bool", True),
    ],
)
def test_constant_value_keeps_its_bits(dtype, value):
    x = random_bits((20,), dtype)
    fill = np.array([value], dtype)
    expected = np.concatenate([fill, x, fill, fill])
    function = pad_function(x.shape, (1, 2), "constant", dtype, value)
    check(function, [x], expected)
    check(padsched.optimize(function, HOST), [x], expected, target=HOST)
    sch = schedule(function)
    padsched.decompose_padding(sch, "pad")
    check(sch.mod, [x], expected)


def test_defaults_and_name():
    x = te.placeholder((3,), "float32", "x")
    y = padsched.ops.pad(x, 1, name="halo")
    assert y.op.name == "halo"
    check(te.create_prim_func([x, y]), [ramp((3,))], np.array([0, 1, 2, 3, 0], "float32"))


@pytest.mark.parametrize(
    ("shape", "widths", "mode", "message"),
    [
        ((0,), [(1, 1)], "circular", "axis 0 is empty"),
        ((2, 3), [(0, 0), (-3, 1)], "reflect", "axis 1 is empty after a crop of 3"),
        ((3,), [(1, 1)], "reflct", "'reflct'.*constant.*replicate.*reflect.*symmetric.*circular"),
        ((3,), [(1, 1)], None, "unknown pad mode None"),
        ((3,), [(-2, -2)], "replicate", "axis 0 has size 3.*crop of 4"),
        ((3, 3), [(1, 1)] * 3, "reflect", "rank 3.*rank 2"),
        ((3, 3), 1, ["reflect"] * 3, "3 axes.*rank 2"),
        ((3,), [(1, 2, 3)], "reflect", r"\(before, after\), got 3"),
        ((3,), {1: 1}, "reflect", "axis 1.*rank 1"),
    ],
)
def test_bad_values(shape, widths, mode, message):
    with pytest.raises(ValueError, match=message):
        padsched.ops.pad(te.placeholder(shape), widths, mode)


@pytest.mark.parametrize("width", [1.5, "1", None, True, te.var("w", "float32")], ids=str)
def test_a_width_must_be_an_integer(width):
    with pytest.raises(TypeError, match="pad width must be an integer"):
        padsched.ops.pad(te.placeholder((3,)), width)


@pytest.mark.parametrize(("dtype", "value"), [("uint8", 256), ("uint8", -1), ("int32", np.nan)])
def test_a_constant_must_fit_the_type(dtype, value):
    with pytest.raises(ValueError, match=f"does not fit in {dtype}"):
        padsched.ops.pad(te.placeholder((3,), dtype), 1, constant_value=value)


def test_the_input_must_be_a_tensor():
    with pytest.raises(TypeError, match=r"te\.Tensor, got ndarray"):
        padsched.ops.pad(np.ones(3), 1)
