"""`ops.pad_grad`: its values with no schedule, and its errors."""

import numpy as np
import pytest
import torch
import tvm
from gradients import grad_function, ordered_sum, padded_shape, random_dy, scatter_add
from padsched.ops import pad, pad_grad
from support import MODES, assert_same_bits, call, check, numpy_dtype, random_bits
from tvm import te

CASES = {
    "narrow": ((2, 9, 11), [(0, 0), (1, 2), (3, 1)]),
    "six pads": ((8, 9, 10), [(1, 2), (3, 4), (5, 6)]),
    "bands overlap": ((4, 3), [(3, 3), (2, 2)]),
    "wider than the axis": ((3, 4), [(7, 2), (13, 9)]),
    "axes of one and two": ((1, 2, 1), [(1, 1), (3, 4), (0, 5)]),
    "crops": ((7, 8, 5), [(-2, 3), (9, -5), (-1, -2)]),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("shape", "widths"), CASES.values(), ids=CASES)
def test_equals_a_scatter_add(shape, widths, mode):
    dy = random_dy(shape, widths)
    dx = call(tvm.compile(grad_function(dy.shape, widths, mode), "llvm"), [dy], shape, "float32")
    np.testing.assert_allclose(dx, scatter_add(dy, widths, mode), rtol=1e-5, atol=1e-4)
    assert_same_bits(dx, ordered_sum(dy, widths, mode))


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize(
    ("shape", "widths"),
    [((5,), [(4, 3)]), ((6, 7), [(2, -1), (-2, 3)]), ((8, 9, 10), [(1, 2), (3, 4), (5, 6)])],
)
def test_equals_torch_autograd(shape, widths, mode):
    dy = random_dy(shape, widths, "float64")
    x = torch.zeros((1, 1, *shape), dtype=torch.float64, requires_grad=True)
    y = torch.nn.functional.pad(x, [n for pair in reversed(widths) for n in pair], mode)
    y.backward(torch.from_numpy(dy)[None, None])
    kernel = tvm.compile(grad_function(dy.shape, widths, mode, "float64"), "llvm")
    np.testing.assert_allclose(call(kernel, [dy], shape, "float64"), x.grad[0, 0], atol=1e-11)


@pytest.mark.parametrize("seed", range(12))
def test_is_the_adjoint_of_pad(seed):
    """With integers, <pad(x), dy> = <x, pad_grad(dy)> holds exactly."""
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 8, rng.integers(1, 4)).tolist())
    widths = [rng.integers(-((n - 1) // 2), 10, 2).tolist() for n in shape]
    modes = rng.choice(MODES, len(shape)).tolist()
    x, dy = (rng.integers(-99, 99, s) for s in (shape, padded_shape(shape, widths)))
    source = te.placeholder(shape, "int64")
    forward = te.create_prim_func([source, pad(source, widths, modes)])
    y = call(tvm.compile(forward, "llvm"), [x], dy.shape, "int64")
    backward = grad_function(dy.shape, widths, modes, "int64")
    dx = call(tvm.compile(backward, "llvm"), [dy], shape, "int64")
    assert np.vdot(y, dy) == np.vdot(x, dx)


@pytest.mark.parametrize("mode", MODES)
def test_symbolic_sizes_and_widths(mode):
    before, after = te.var("before"), te.var("after")
    function = grad_function([te.var("n")], [(before, after)], mode, params=[before, after])
    kernel = tvm.compile(function, "llvm")
    for size in range(1, 7):
        for widths in np.ndindex(12, 12):
            widths = (widths[0] - 3, widths[1] - 3)
            if size + min(widths[0], 0) + min(widths[1], 0) > 0:
                dy = random_dy([size], [widths])
                dx = call(kernel, [dy], [size], "float32", widths)
                assert_same_bits(dx, ordered_sum(dy, [widths], mode))


@pytest.mark.parametrize("mode", ["replicate", "reflect"])
def test_high_rank(mode):
    shape, widths = (2, 3, 2, 2, 3, 2, 2), [(1, 1)] * 7
    dy = random_dy(shape, widths)
    check(grad_function(dy.shape, widths, mode), [dy], ordered_sum(dy, widths, mode))


@pytest.mark.parametrize(("shape", "widths"), [((), []), ((0, 4), [(0, 0), (2, 9)])])
def test_scalars_and_empty_tensors(shape, widths):
    dy = random_dy(shape, widths)
    check(grad_function(dy.shape, widths, "reflect"), [dy], dy.reshape(shape))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_floats_are_added_as_float32(dtype):
    """In either type, a running sum of ones would stop at 2048 or before."""
    dy = np.ones(4097, numpy_dtype(dtype))
    expected = np.array([4096, 1], numpy_dtype(dtype))
    check(grad_function(dy.shape, (4095, 0), "replicate", dtype), [dy], expected)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("width", [2, 9])
def test_the_interior_keeps_every_bit(dtype, width):
    dy = random_bits([4000], dtype)
    kernel = tvm.compile(grad_function(dy.shape, width, "replicate", dtype), "llvm")
    dx = call(kernel, [dy], [4000 - 2 * width], dtype)
    assert_same_bits(dx[1:-1], dy[width + 1 : -width - 1])


@pytest.mark.parametrize("width", [2, 9])
def test_a_sum_of_negative_zeros_is_negative(width):
    dy = np.full(5 + 2 * width, -0.0, "float32")
    check(grad_function(dy.shape, width, "reflect"), [dy], dy[:5])


def test_a_gradient_with_loops_between_other_stages():
    source = te.placeholder([30], "float32")
    doubled = te.compute([30], lambda i: source[i] * 2)
    twice = pad_grad(pad_grad(doubled, 6, "edge"), 7, "wrap")
    function = te.create_prim_func([source, te.compute(twice.shape, lambda i: -twice[i])])
    dy = random_dy([30], [(0, 0)])
    expected = ordered_sum(ordered_sum(dy * 2, [(6, 6)], "replicate"), [(7, 7)], "circular")
    check(function, [dy], -expected)


@pytest.mark.parametrize(
    ("size", "widths", "mode", "message"),
    [
        (4, (2, 3), "constant", r"axis 1 of dy has size 4, .* \(2, 3\), which leaves at least 5"),
        (5, (2, 3), "reflect", r"size 5, too small for a reflect pad of \(2, 3\).* at least 6"),
        (3, (3, -7), "wrap", r"size 3, too small for a circular pad of \(3, -7\).* at least 4"),
        (9, (1, 1), "mirror", "unknown pad mode 'mirror'"),
    ],
)
def test_impossible_arguments(size, widths, mode, message):
    with pytest.raises(ValueError, match=message):
        pad_grad(te.placeholder([2, size], "float32"), [(0, 0), widths], mode)


def test_wrong_types():
    with pytest.raises(TypeError, match=r"expected a te\.Tensor, got ndarray"):
        pad_grad(np.zeros(4), 1)
    with pytest.raises(TypeError, match="floats or integers, not bool"):
        pad_grad(te.placeholder([4], "bool"), 1)
