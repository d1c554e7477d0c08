"""References for the gradient of a pad."""

import numpy as np
import padsched
from support import numpy_dtype, reference_pad
from tvm import te


def modes_of(mode, rank):
    return [mode] * rank if isinstance(mode, str) else list(mode)


def padded_shape(shape, widths):
    return tuple(n + before + after for n, (before, after) in zip(shape, widths, strict=True))


def input_shape(shape, widths):
    return tuple(n - before - after for n, (before, after) in zip(shape, widths, strict=True))


def random_dy(shape, widths, dtype="float32", seed=0):
    """Magnitudes differ widely, so that a sum in another order gives other bits."""
    rng, shape = np.random.default_rng(seed), padded_shape(shape, widths)
    if "int" in dtype:
        return rng.integers(0, 200, shape).astype(dtype)
    values = rng.standard_normal(shape) * 2.0 ** rng.integers(-6, 6, shape)
    return np.asarray(values).astype(numpy_dtype(dtype))


def scatter_add(dy, widths, mode):
    """In float64, by padding the input's own positions with numpy."""
    shape = input_shape(dy.shape, widths)
    size = int(np.prod(shape))
    sources = reference_pad(np.arange(size).reshape(shape), widths, mode, value=size)
    total = np.zeros(size + 1)
    np.add.at(total, sources.ravel(), dy.astype(np.float64).ravel())
    return total[:size].reshape(shape)


def ordered_sum(dy, widths, mode):
    """In the documented order and precision, which fix every bit."""
    is_integer = dy.dtype.kind in "iu"
    total = dy if is_integer or dy.itemsize >= 4 else dy.astype(np.float32)
    shape, modes = input_shape(dy.shape, widths), modes_of(mode, dy.ndim)
    for axis in reversed(range(dy.ndim)):
        size = shape[axis]
        sources = reference_pad(np.arange(size), [widths[axis]], modes[axis], value=size)
        terms = np.moveaxis(total, axis, 0)
        total = np.full((size + 1, *terms.shape[1:]), -0.0).astype(total.dtype)
        np.add.at(total, sources, terms)
        total = total[:size]
        total[~np.isin(np.arange(size), sources)] = 0
        total = np.moveaxis(total, 0, axis)
    return total.astype(dy.dtype)


def grad_function(dy_shape, widths, mode, dtype="float32", params=()):
    dy = te.placeholder(dy_shape, dtype, "dy")
    return te.create_prim_func([dy, padsched.ops.pad_grad(dy, widths, mode), *params])
