"""Over 2^31 elements with int32 sizes. The inputs are mapped, and take hardly any memory."""

import mmap

import numpy as np
import padsched
import pytest
import tvm
import tvm_ffi
from gpu import CUDA
from tvm import te

from bench.host_code import Compiled

SIDE, STEP = 47000, 1000


def mapped(*shape):
    return np.frombuffer(mmap.mmap(-1, int(np.prod(shape))), "uint8").reshape(shape)


def sparse_maximum(window):
    x = te.placeholder((te.var("h"), te.var("w")), "uint8", "x")
    p = padsched.ops.pad(x, 1, "reflect")
    a, b = te.reduce_axis((0, window)), te.reduce_axis((0, window))
    shape = [(size - window) // STEP + 1 for size in x.shape]
    y = te.compute(shape, lambda i, j: te.max(p[i * STEP + a, j * STEP + b], [a, b]))
    return te.create_prim_func([x, y])


def test_a_scalar_loop_reaches_every_element():
    kernel = tvm.compile(padsched.optimize(sparse_maximum(3), "llvm"), "llvm")
    data, out = mapped(SIDE, SIDE), tvm.runtime.empty((47, 47), "uint8")
    expected = np.random.default_rng(0).integers(1, 256, (47, 47), "uint8")
    data[::STEP, ::STEP] = expected
    kernel(tvm_ffi.from_dlpack(data), out)
    np.testing.assert_array_equal(out.numpy(), expected)


def test_a_stored_pad_is_allocated_in_64_bits():
    x, at = te.placeholder((te.var("h"), te.var("w")), "uint8"), te.placeholder((2,), "int32")
    p = padsched.ops.pad(x, 1, "reflect")
    function = te.create_prim_func([x, at, te.compute((1,), lambda _: p[at[0], at[1]])])
    kernel = tvm.compile(padsched.optimize(function, "llvm"), "llvm")
    data, out = mapped(SIDE, SIDE), np.zeros(1, "uint8")
    data[-2, -2] = 9
    kernel(*map(tvm_ffi.from_dlpack, (data, np.full(2, SIDE + 1, "int32"), out)))
    assert out.tolist() == [9]


def test_an_offset_under_tvms_gpu_rules_is_refused():
    host = Compiled(padsched.optimize(sparse_maximum(300), CUDA)["main"], CUDA).host(print)
    arguments = tvm_ffi.from_dlpack(mapped(SIDE, SIDE)), tvm.runtime.empty((47, 47), "uint8")
    with pytest.raises(ValueError, match="too many for int32 sizes: declare the sizes as int64"):
        tvm.compile(host, "llvm")(*arguments)


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "circular"])
def test_an_axis_whose_period_passes_int32(mode):
    size, x = 2**30 + 2**29, te.placeholder((te.var("n"),), "uint8", "x")
    p = padsched.ops.pad(x, 2, mode)
    ends = te.compute((2, 8), lambda side, i: p[side * (p.shape[0] - 8) + i])
    sch = tvm.s_tir.Schedule(te.create_prim_func([x, ends]))
    sch.compute_inline("pad")
    kernel = tvm.compile(padsched.optimize(sch.mod, "llvm"), "llvm")
    data, out = mapped(size), tvm.runtime.empty((2, 8), "uint8")
    data[:6], data[-6:] = np.arange(1, 7), np.arange(7, 13)
    kernel(tvm_ffi.from_dlpack(data), out)
    expected = np.pad(np.arange(1, 13), 2, "wrap" if mode == "circular" else mode)
    assert out.numpy().ravel().tolist() == expected.tolist()
