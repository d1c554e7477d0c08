"""TVM takes every argument to be aligned to 64 bytes, and a slice of a torch tensor is not."""

import numpy as np
import padsched
import pytest
import tvm
import tvm_ffi
from gpu import CUDA
from stencils import filter_function, random_values
from support import HOST, Guarded, assert_same_bits, call, pad_function, reference_pad
from tvm import relax, te, topi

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


def test_a_cut_function_takes_any_element_as_the_first():
    kernel = tvm.compile(pad_function((16, 64), 1, "replicate"), HOST, tir_pipeline="padsched")
    assert "i64 64) ]" not in kernel.mod.inspect_source()  # LLVM's assumption of alignment.
    x = random_values((16, 64))
    out = shifted(np.zeros((18, 66), "float32"), 1)
    kernel(tvm_ffi.from_dlpack(shifted(x, 1)), tvm_ffi.from_dlpack(out))
    assert_same_bits(out, reference_pad(x, [(1, 1)] * 2, "replicate"))


def test_so_does_the_kernel_of_a_model_that_has_no_pad_itself():
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((8, 32), "float32"))
    with builder.function("main", [x]):
        builder.emit_func_output([relax.op.nn.pad(x, [1] * 4, "reflect"), relax.op.add(x, x)])
    built = tvm.compile(builder.finalize(), HOST, relax_pipeline="padsched")
    values = random_values((8, 32))
    run = relax.VirtualMachine(built, tvm.cpu())["main"]
    assert_same_bits(run(tvm_ffi.from_dlpack(shifted(values, 1)))[1].numpy(), values + values)


@pytest.mark.parametrize(
    ("function", "target"),
    [
        (pad_function((8, 1001), 1, "reflect"), CUDA),
        (pad_function((8, 64), 1, "reflect").without_attr("tirx.noalias"), HOST),
        (filter_function((2, 16, 64), (9, 9)), HOST),
    ],
    ids=["alignment", "overlap", "sums"],
)
def test_what_is_kept_on_the_stack_parses_back(function, target):
    script = padsched.optimize(function, target).script()
    assert "tvm_stack_alloca" in script
    assert "tvm_stack_alloca" in tvm.script.from_source(script).script()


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
