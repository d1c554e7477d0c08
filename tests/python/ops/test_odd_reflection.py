"""`reflect_type="odd"`, against numpy, and its gradient against the transpose of numpy's pad."""

import numpy as np
import padsched
import pytest
import tvm
from support import call, check
from tvm import te

MODES = ["reflect", "symmetric"]
CASES = [
    ((40,), [(2, 3)]),
    ((3,), [(7, 9)]),
    ((1,), [(2, 2)]),
    ((2,), [(0, 5)]),
    ((5, 20), [(2, 1), (0, 3)]),
    ((2, 3), [(3, 1), (1, 6)]),
]


def whole_numbers(shape, dtype="float32"):
    return np.random.default_rng(0).integers(1, 50, shape).astype(dtype)


def odd(x, widths, mode):
    return np.pad(x, widths, mode, reflect_type="odd")


def both_ways(operator, shape, widths, mode, symbolic=False, dtype="float32"):
    x = te.placeholder([te.var(f"n{i}") for i in range(len(shape))] if symbolic else shape, dtype)
    function = te.create_prim_func([x, operator(x, widths, mode, reflect_type="odd")])
    return function, padsched.optimize(function, "llvm")


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("shape", "widths"), CASES)
def test_the_pad_is_numpys(shape, widths, mode, symbolic):
    x = whole_numbers(shape)
    for mod in both_ways(padsched.ops.pad, shape, widths, mode, symbolic):
        check(mod, [x], odd(x, widths, mode))


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int16"])
def test_a_narrow_pad_rounds_and_wraps_as_numpys(dtype, symbolic):
    x = (np.random.default_rng(0).random((6, 37)) * 255).astype(dtype)
    for mod in both_ways(padsched.ops.pad, x.shape, 2, "reflect", symbolic, dtype):
        check(mod, [x], odd(x, 2, "reflect"))


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("shape", "widths"), CASES[:5])
def test_the_gradient_is_the_transpose(shape, widths, mode, symbolic):
    size = int(np.prod(shape))
    matrix = np.stack([odd(unit.reshape(shape), widths, mode) for unit in np.eye(size)])
    dy = whole_numbers(matrix.shape[1:])
    expected = (matrix.reshape(size, -1) @ dy.ravel()).reshape(shape)
    for mod in both_ways(padsched.ops.pad_grad, dy.shape, widths, mode, symbolic):
        actual = call(tvm.compile(mod, "llvm"), [dy], shape, "float32")
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("operator", [padsched.ops.pad, padsched.ops.pad_grad])
def test_refusals(operator):
    x = te.placeholder((9,))
    with pytest.raises(ValueError, match="needs an axis of mode 'reflect' or 'symmetric'"):
        operator(x, 1, "circular", reflect_type="odd")
    with pytest.raises(ValueError, match="unknown reflect_type 'uneven'"):
        operator(x, 1, "reflect", reflect_type="uneven")
