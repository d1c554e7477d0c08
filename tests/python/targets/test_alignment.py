"""TVM takes every argument to be aligned to 64 bytes, and a slice of a torch tensor is not."""

import numpy as np
import padsched
import pytest
import tvm
import tvm_ffi
from gpu import CUDA
from stencils import filter_function, random_values
from support import HOST, Guarded, assert_same_bits, call, pad_function, reference_pad
from tvm import te, topi

from bench.host_code import Compiled


def shifted(array, elements):
    """A copy whose first element lies so many past an aligned address."""
    flat = np.concatenate([np.zeros(elements, array.dtype), array.ravel()])
    return Guarded(flat).array[elements:].reshape(array.shape)


def convolution():
    x, w = te.placeholder((1, 8, 14, 30), name="x"), te.placeholder((16, 8, 3, 3), name="w")
    padded = padsched.ops.pad(x, {2: 1, 3: 1}, "reflect")
    return te.create_prim_func([x, w, topi.nn.conv(padded, w, 1, 0, 1, 1, "NCHW", "OIHW")])


@pytest.mark.parametrize(
    "function",
    [
        pad_function((4, 16, 64), {1: 1, 2: 16}, "reflect"),
        pad_function((4, 16, 64), {1: 1}, "constant", "uint8"),
        filter_function((2, 16, 64)),
        filter_function((2, 16, 64), (9, 9)),
        convolution(),
    ],
    ids=["pad", "bytes", "filter", "large window", "convolution"],
)
def test_a_cpu_kernel_takes_any_element_as_the_first(function):
    *inputs, output = (
        random_values(tuple(map(int, buffer.shape)), str(buffer.dtype), seed, whole=True)
        for seed, buffer in enumerate(function.params)
    )
    expected = call(tvm.compile(function, "llvm"), inputs, output.shape, output.dtype)
    kernel = tvm.compile(padsched.optimize(function, HOST), HOST)
    arrays = [shifted(array, 1) for array in [*inputs, output]]
    kernel(*map(tvm_ffi.from_dlpack, arrays))
    assert_same_bits(arrays[-1], expected)


@pytest.mark.parametrize(
    ("dtype", "shifts", "message"),
    [
        ("float32", (1, 0), None),
        ("float32", (0, 4), None),
        ("float32", (0, 2), "`pad` is not aligned to 16 bytes"),
        ("uint8", (4, 16), None),
        ("uint8", (1, 0), "`x` is not aligned to 4 bytes"),
    ],
)
def test_a_cuda_kernel_is_not_launched_on_misaligned_vectors(dtype, shifts, message):
    mod = padsched.optimize(pad_function((8, 1001), 1, "reflect", dtype), CUDA)
    launches = []
    kernel = tvm.compile(Compiled(mod["main"], CUDA).host(launches.append), "llvm")
    x = np.zeros((8, 1001), dtype)
    arrays = map(shifted, [x, reference_pad(x, [(1, 1)] * 2, "reflect")], shifts)
    if message:
        with pytest.raises(ValueError, match=message):
            kernel(*map(tvm_ffi.from_dlpack, arrays))
    else:
        kernel(*map(tvm_ffi.from_dlpack, arrays))
    assert len(launches) == (0 if message else 1)


def test_the_check_outlasts_llvm_in_the_real_host_code():
    mod = padsched.optimize(pad_function((8, 1001), 1, "reflect"), CUDA)
    assert "is not aligned to 16 bytes" in tvm.compile(mod, CUDA).mod.inspect_source()
