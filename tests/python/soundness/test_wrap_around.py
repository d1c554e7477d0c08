"""Integers wrap around as numpy's do, in every language and wherever padsched cuts or folds."""

import numpy as np
import padsched
import pytest
import tvm
from devices import OPENCL, on_device, require
from numpy.lib.stride_tricks import sliding_window_view
from routes import ROUTES, three_taps
from support import HOST, assert_same_bits, built_as_c, call, check, random_bits
from tvm import te, tirx, topi


def type_of(value):
    return str(value.dtype if hasattr(value, "dtype") else value.ty.dtype)


def number(value, like):
    make = np.array if isinstance(like, np.ndarray) else tirx.const
    return make(value, type_of(like))


def larger(a, b):
    return np.maximum(a, b) if isinstance(a, np.ndarray) else tirx.Max(a, b)


# Each looks at more than the low bits of something that has wrapped around.
FORMULAS = {
    "at the pad value": lambda a, b, c: (a - number(1, a) + c) >> number(1, a),
    "comparison": lambda a, b, c: (a + b > c).astype(type_of(a)),
    "maximum": lambda a, b, c: larger(a * b, c - a),
    "quotient": lambda a, b, c: (a * c + b) // number(3, a),
    "remainder": lambda a, b, c: (a - b) % number(7, a),
    "complement": lambda a, b, c: (~a < (b << number(3, a))).astype(type_of(a)),
}


def program(dtype, name):
    x = random_bits((5, 37), dtype)
    function, taps = three_taps(x, FORMULAS[name], "constant")
    return function, x, FORMULAS[name](*taps)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", list(FORMULAS)[:5])
@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
def test_under_llvm(dtype, name, route):
    function, x, expected = program(dtype, name)
    check(ROUTES[route](function), [x], expected, target=HOST)


@pytest.mark.parametrize("route", ROUTES)
def test_a_hash_of_the_position_that_is_used_twice(route):
    def hashed(position):
        mixed = position * number(0x1E3779B97F4A7C15, position) + number(77, position)
        return mixed * mixed + mixed

    x = te.placeholder((40,), "uint64", "x")
    p = padsched.ops.pad(x, 3, "reflect")
    y = te.compute(p.shape, lambda i: p[i] ^ hashed(i.astype("uint64")), "y")
    data = random_bits((40,), "uint64")
    expected = np.pad(data, 3, "reflect") ^ hashed(np.arange(46, dtype="uint64"))
    check(ROUTES[route](te.create_prim_func([x, y])), [data], expected, target=HOST)


def all_formulas(dtype):
    """In one function, which saves a build for each."""
    x = random_bits((5, 37), dtype)

    def combined(*taps):
        first, *rest = (formula(*taps) for formula in FORMULAS.values())
        for value in rest:
            first = first * number(3, first) ^ value
        return first

    function, taps = three_taps(x, combined, "constant")
    return function, x, combined(*taps)


TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "uint64"]


@pytest.mark.parametrize("dtype", TYPES)
def test_in_c(dtype, tmp_path):
    function, x, expected = all_formulas(dtype)
    assert_same_bits(call(built_as_c(function, tmp_path), [x], x.shape, dtype), expected)


@pytest.mark.parametrize("dtype", TYPES)
def test_in_opencl(dtype):
    require(OPENCL)
    function, x, expected = all_formulas(dtype)
    check(on_device(padsched.optimize(function, OPENCL), OPENCL), [x], expected)


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_a_dense_convolution_in_opencl(dtype):
    require(OPENCL)
    x, w = te.placeholder((1, 8, 10, 10), dtype), te.placeholder((16, 8, 3, 3), dtype)
    y = topi.nn.conv2d_nchw(padsched.ops.pad(x, {2: 1, 3: 1}, "reflect"), w, 1, 0, 1)
    data, weights = random_bits((1, 8, 10, 10), dtype), random_bits((16, 8, 3, 3), dtype, seed=1)
    padded = np.pad(data, [(0, 0), (0, 0), (1, 1), (1, 1)], "reflect")
    expected = np.einsum("nchwab,fcab->nfhw", sliding_window_view(padded, (3, 3), (2, 3)), weights)
    mod = padsched.optimize(te.create_prim_func([x, w, y]), OPENCL)
    check(on_device(mod, OPENCL), [data, weights], expected)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_signed_stage_that_is_folded_wraps_as_it_did_when_stored(dtype):
    x = te.placeholder((40,), dtype, "x")
    tripled = te.compute(x.shape, lambda i: x[i] * 3, "tripled")
    p = padsched.ops.pad(tripled, 1, "reflect")
    mod = padsched.optimize(
        te.create_prim_func([x, te.compute(p.shape, lambda i: p[i] // 3)]), HOST
    )
    assert "alloc_buffer" not in mod.script()
    data = random_bits((40,), dtype)
    check(mod, [data], np.pad(data * 3, 1, "reflect") // 3, target=HOST)


def test_a_second_cut_respells_nothing_again():
    function, _, _ = all_formulas("uint64")
    once = padsched._base.ffi_api.keep_values_exact(function)
    tvm.ir.assert_structural_equal(padsched._base.ffi_api.keep_values_exact(once), once)
