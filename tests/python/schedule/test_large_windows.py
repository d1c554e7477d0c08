"""A window too large to unroll stays a loop, and its kernel's code does not grow with it."""

import functools

import numpy as np
import padsched
import pytest
import tvm
from stencils import (
    allocated_names,
    assert_equivalent,
    collect,
    correlate,
    filter_function,
    random_values,
    same_pad,
)
from support import HOST, MODES
from tvm import te, tirx, topi

whole_values = functools.partial(random_values, whole=True)


def loads(mod):
    return len(collect(mod, tvm.ir.TensorLoad))


def has_vectors(mod):
    return "Ramp" in mod.script() and "T.axis.reduce" not in mod.script()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("window", [(9, 8), (1, 21), (23, 1)], ids=str)
def test_the_terms_are_added_in_their_order(window, mode):
    function = filter_function((2, 13, 75), window, mode)
    mod = padsched.optimize(function, "llvm")
    assert has_vectors(mod)
    assert_equivalent(function, mod)


@pytest.mark.parametrize("mode", ["constant", "reflect", "circular"])
@pytest.mark.parametrize("window", [(9, 9), (19, 1)], ids=str)
def test_at_any_size(window, mode):
    function = filter_function((te.var("h"), te.var("w")), window, mode)
    sizes = [(1, 1), (3, 2), (4, 7), (9, 8), (5, 33), (49, 17), (101, 70)]
    cases = [[size, window, size] for size in sizes]
    assert_equivalent(function, padsched.optimize(function, HOST), cases, HOST, whole_values)


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int16", "uint32"])
@pytest.mark.parametrize("reducer", [te.max, te.min, te.sum], ids=["max", "min", "sum"])
def test_other_reductions(reducer, dtype):
    def values(shape, dtype, seed):
        drawn = random_values(shape, dtype, seed)
        return np.where(drawn > 2.5, np.nan, drawn).astype(dtype) if "float" in dtype else drawn

    x = te.placeholder((11, 70), dtype, "x")
    p, r, s = same_pad(x, (9, 9), "replicate"), te.reduce_axis((0, 9)), te.reduce_axis((-4, 5))
    out = te.compute(x.shape, lambda i, j: reducer(p[i + r, j + s + 4], [r, s]), "out")
    function = te.create_prim_func([x, out])
    mod = padsched.optimize(function, HOST)
    assert has_vectors(mod)
    assert_equivalent(function, mod, target=HOST, values=values)


def test_a_clamp_within_the_window_is_cut():
    x, k = te.placeholder((3, 200), name="x"), te.reduce_axis((0, 61))
    out = te.compute(
        x.shape, lambda i, j: te.sum(x[i, tirx.max(tirx.min(j + k - 30, 199), 0)], k), "out"
    )
    function = te.create_prim_func([x, out])
    mod = padsched.optimize(function, HOST)
    assert has_vectors(mod)
    assert_equivalent(function, mod, target=HOST)


def test_a_pad_of_whole_rows_is_folded():
    assert not allocated_names(padsched.optimize(filter_function((40, 64), (31, 1)), HOST))


def test_a_dense_convolution():
    x, w = te.placeholder((1, 8, 10, 19), name="x"), te.placeholder((6, 8, 3, 3), name="w")
    out = topi.nn.conv2d_nchw(same_pad(x, (3, 3), "reflect"), w, 1, 0, 1)
    function = te.create_prim_func([x, w, out])
    mod = padsched.optimize(function, HOST)
    assert has_vectors(mod)
    assert_equivalent(function, mod, target=HOST, values=whole_values)


@pytest.mark.parametrize("mcpu", ["haswell", "znver4"])
def test_code_does_not_grow_with_the_window(mcpu):
    def size(taps):
        x, w = te.placeholder((te.var("h"), te.var("w"))), te.placeholder((taps, taps))
        function = te.create_prim_func([x, w, correlate(same_pad(x, w.shape, "reflect"), w)])
        return loads(padsched.optimize(function, {"kind": "llvm", "mcpu": mcpu}))

    assert size(255) < 1.5 * size(9)
