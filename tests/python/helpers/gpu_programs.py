"""Stencil programs of several stages. Each takes the shape of its images, a mode and a type."""

from functools import reduce
from operator import add

import numpy as np
import padsched
import tvm
import tvm_ffi
from stencils import correlate
from tvm import te, tirx, topi


def shifted(at, axis, by):
    return [i + by if n == axis % len(at) else i for n, i in enumerate(at)]


def padded(x, widths, mode, name):
    return padsched.ops.pad(x, {a % x.ndim: w for a, w in widths.items()}, mode, name=name)


def along(x, axis, taps, name, stride=1):
    """A filter along one axis, whose weights are small whole numbers that are not symmetric."""
    k = te.reduce_axis((0, taps), "k")
    shape = list(x.shape)
    shape[axis] = (shape[axis] - taps) // stride + 1

    def element(*at):
        at = shifted(at, axis, at[axis] * (stride - 1) + k)
        return te.sum(x(*at) * (k % 3 + 1).astype(x.dtype), k)

    return te.compute(shape, element, name)


def blur(x, mode, taps=5, name="blur", axes=(-2, -1), stride=1):
    p = padded(x, dict.fromkeys(axes, (taps // 2, (taps - 1) // 2)), mode, f"{name}_pad")
    return along(along(p, axes[1], taps, f"{name}_rows", stride), axes[0], taps, name, stride)


def window(x, weights, name):
    p = padded(x, dict.fromkeys((-2, -1), int(weights.shape[0]) // 2), "reflect", f"{name}_pad")
    return correlate(p, weights, name=name)


def taps_of(x, mode, name):
    p = padded(x, {-2: 1, -1: 1}, mode, name)
    return lambda at, down, right: p(*at[:-2], at[-2] + 1 + down, at[-1] + 1 + right)


def cross(x, mode, name="cross"):
    tap = taps_of(x, mode, f"{name}_pad")
    around = [(0, 1), (0, -1), (1, 0), (-1, 0)]
    return te.compute(x.shape, lambda *at: reduce(add, (tap(at, *d) for d in around)), name)


def gradients(x, mode):
    tap, sides = taps_of(x, mode, "pad"), (-1, 0, 0, 1)
    dx = te.compute(
        x.shape, lambda *i: reduce(add, (tap(i, d, 1) - tap(i, d, -1) for d in sides)), "dx"
    )
    dy = te.compute(
        x.shape, lambda *i: reduce(add, (tap(i, 1, d) - tap(i, -1, d) for d in sides)), "dy"
    )
    return dx, dy


def named(name, like, element):
    return te.compute(like.shape, lambda *at: element(at), name)


def unsharp(x, mode):
    soft = blur(x, mode)
    return [named("out", x, lambda at: x[at] + (x[at] - soft[at]) * tirx.const(2, x.dtype))]


def similarity(x, mode, taps):
    """The five moments of SSIM, with a formula that whole numbers keep exact."""
    y = named("y", x, lambda at: tirx.const(9, x.dtype) - x[at])
    products = [
        named(f"product{n}", x, lambda at, a=a, b=b: a[at] * b[at])
        for n, (a, b) in enumerate([(x, x), (y, y), (x, y)])
    ]
    a, b, aa, bb, ab = (blur(v, mode, taps, f"moment{n}") for n, v in enumerate([x, y, *products]))
    return named("map", x, lambda at: tirx.max(aa[at] - a[at], bb[at] - b[at]) - ab[at])


def residual(x, mode):
    smooth = cross(x, mode)
    return smooth, named("change", x, lambda at: smooth[at] - x[at])


def jacobi_step(x, mode):
    smooth, change = residual(x, mode)
    return [smooth, topi.max(change)]


def corners(x, mode):
    dx, dy = gradients(x, mode)
    xx, yy = (named(n, x, lambda at, d=d: d[at] * d[at]) for n, d in (("xx", dx), ("yy", dy)))
    a, b = blur(xx, mode, 3, "a"), blur(yy, mode, 3, "b")
    return [named("out", x, lambda at: a[at] - b[at])]


def both_levels(x, mode):
    first = blur(x, mode, 3, "first")
    return [first, blur(first, mode, 3, "second")]


def two_moments(x, mode):
    _, change = residual(x, mode)
    square = named("square", x, lambda at: change[at] * change[at])
    low, high = topi.min(change, (-2, -1)), topi.max(square, (-2, -1))
    return [low, named("out", low, lambda at: high[at] - low[at])]


CHAINS = {
    "separable blur": lambda x, mode: [blur(x, mode)],
    "even window": lambda x, mode: [blur(blur(x, mode, 3, "first"), mode, 4)],
    "pyramid level": lambda x, mode: [blur(x, mode, stride=2)],
    "unsharp mask": unsharp,
    "sobel": lambda x, mode: list(gradients(x, mode)),
    "ssim": lambda x, mode: [similarity(x, mode, 5)],
    "three steps": lambda x, mode: [cross(cross(cross(x, mode, "a"), mode, "b"), mode, "c")],
    "corners": corners,
    "both levels": both_levels,
}
REDUCTIONS = {
    "whole sum": lambda x, mode: [topi.sum(residual(x, mode)[1])],
    "each row": lambda x, mode: [topi.sum(residual(x, mode)[1], -1)],
    "each column": lambda x, mode: [topi.max(residual(x, mode)[1], -2, keepdims=True)],
    "step and norm": jacobi_step,
    "two moments": two_moments,
    "least ssim": lambda x, mode: [topi.min(similarity(x, mode, 3))],
}


def program(name, shape, mode="reflect", dtype="float32"):
    x = te.placeholder(shape, dtype, "x")
    return te.create_prim_func([x, *(CHAINS | REDUCTIONS)[name](x, mode)])


def _shape_of(buffer, sizes):
    def value(var):
        return tirx.const(sizes[var.name], var.ty.dtype)

    shape = (tvm_ffi.structural_map(n, (tvm.ir.Var, value)) for n in buffer.shape)
    return [int(tvm.sym.Analyzer().simplify(n)) for n in shape]


def assert_same_outputs(function, mod, all_sizes=({},), inputs=1):
    """Those of stock TVM on a CPU, for numbers so small that their sums are exact in any order."""
    kernels = [tvm.compile(each, {"kind": "llvm", "opt-level": 0}) for each in (function, mod)]
    buffers, rng = [param.ty for param in function.params], np.random.default_rng(0)
    for sizes in all_sizes:
        arrays = [rng.integers(0, 4, _shape_of(b, sizes)).astype(str(b.dtype)) for b in buffers]
        results = []
        for kernel in kernels:
            tensors = [*map(tvm.runtime.tensor, arrays)]
            kernel(*tensors)
            results.append([tensor.numpy() for tensor in tensors[inputs:]])
        for expected, actual in zip(*results, strict=True):
            np.testing.assert_array_equal(actual, expected, err_msg=f"at {sizes}")
