"""Builds, runs and inspects kernels for the tests."""

import ml_dtypes
import numpy as np
import padsched
import tvm
from tvm import te

HOST = padsched.host_target()
MODES = ("constant", "replicate", "reflect", "symmetric", "circular")
_NUMPY_MODES = {"replicate": "edge", "circular": "wrap"}
# A multiple of the 64 bytes that TVM wants its arguments aligned to.
_GUARD_BYTES = 4096
_GUARD, _POISON = 0x5B, 0xA7


def numpy_dtype(dtype):
    return np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def reference_pad(x, widths, mode, value=0):
    """numpy.pad, axis by axis, after cropping by the negative widths."""
    modes = [mode] * x.ndim if isinstance(mode, str) else mode
    x = x[
        tuple(slice(max(-a, 0), n - max(-b, 0)) for n, (a, b) in zip(x.shape, widths, strict=True))
    ]
    for axis, ((before, after), name) in enumerate(zip(widths, modes, strict=True)):
        pairs = [(0, 0)] * x.ndim
        pairs[axis] = (max(before, 0), max(after, 0))
        extra = {"constant_values": value} if name == "constant" else {}
        x = np.pad(x, pairs, _NUMPY_MODES.get(name, name), **extra)
    return x


def pad_function(shape, widths, mode, dtype="float32", value=0, params=()):
    x = te.placeholder(shape, dtype, "x")
    return te.create_prim_func([x, padsched.ops.pad(x, widths, mode, value), *params])


class Guarded:
    """An array between guard bytes, which expose stray reads and writes."""

    def __init__(self, array):
        raw = np.full(array.nbytes + 2 * _GUARD_BYTES + 64, _GUARD, np.uint8)
        start = _GUARD_BYTES + -raw.ctypes.data % 64
        self._guards = (raw[:start], raw[start + array.nbytes :])
        self.array = raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
        self.array[...] = array

    def tensor(self):
        if self.array.size == 0:
            return tvm.runtime.empty(self.array.shape, self.array.dtype.name)
        if self.array.dtype != ml_dtypes.bfloat16:
            return tvm.runtime.from_dlpack(self.array)
        bits = tvm.runtime.from_dlpack(self.array.view(np.uint16))
        return bits._create_view(self.array.shape, "bfloat16")

    def is_intact(self):
        return all((guard == _GUARD).all() for guard in self._guards)


def call(kernel, inputs, shape, dtype, scalars=()):
    """Run `kernel(*inputs, output, *scalars)` into a poisoned output, and return that."""
    dtype = numpy_dtype(dtype)
    poison = np.full(int(np.prod(shape)) * dtype.itemsize, _POISON, np.uint8)
    buffers = [Guarded(array) for array in [*inputs, poison.view(dtype).reshape(shape)]]
    kernel(*[buffer.tensor() for buffer in buffers], *scalars)
    assert all(buffer.is_intact() for buffer in buffers), "a write went out of bounds"
    return buffers[-1].array


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    unsigned = f"uint{actual.dtype.itemsize * 8}"
    np.testing.assert_array_equal(actual.view(unsigned), expected.copy().view(unsigned))


def check(mod, inputs, expected, scalars=(), target="llvm", **options):
    """Compile `mod`, and require exactly the bits of `expected` from it."""
    kernel = tvm.compile(mod, target, **options)
    assert_same_bits(call(kernel, inputs, expected.shape, expected.dtype, scalars), expected)


def random_bits(shape, dtype, seed=0):
    """Every bit pattern is as likely as any other, so floats include NaNs and denormals."""
    rng, dtype = np.random.default_rng(seed), numpy_dtype(dtype)
    size = int(np.prod(shape)) * dtype.itemsize
    raw = rng.integers(0, 2 if dtype.kind == "b" else 256, size, np.uint8)
    return raw.view(dtype).reshape(shape)


def built_as_c(function, folder):
    path = str(folder / "kernel.so")
    tvm.compile(padsched.optimize(function, "c"), "c").export_library(path)
    return tvm.runtime.load_module(path)["main"]
