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

AVX2, AVX512 = ({"kind": "llvm", "mcpu": name} for name in ("haswell", "skylake-avx512"))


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


def decomposed(function):
    sch = tvm.s_tir.Schedule(function, debug_mask="all")
    padsched.decompose_padding(sch, "pad")
    return sch.mod


@pytest.mark.parametrize(
    ("shape", "widths", "route"),
    [
        ((16, 64), [(1, 1), (1, 1)], decomposed),
        ((16, 64), [(-1, -1), (-16, 0)], lambda function: padsched.optimize(function, HOST)),
        ((1, 64), [(3, 3), (0, 0)], lambda function: padsched.optimize(function, HOST)),
    ],
    ids=["pieces", "crop", "broadcast"],
)
def test_so_does_a_pad_that_gets_no_kernel(shape, widths, route):
    kernel = tvm.compile(route(pad_function(shape, widths, "replicate")), HOST)
    assert "i64 64) ]" not in kernel.mod.inspect_source()
    x = random_values(shape)
    expected = reference_pad(x, widths, "replicate")
    out = shifted(np.zeros_like(expected), 1)
    kernel(tvm_ffi.from_dlpack(shifted(x, 1)), tvm_ffi.from_dlpack(out))
    assert_same_bits(out, expected)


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
        (filter_function((2, 16, 64), (9, 9)), AVX2),
        (filter_function((2, 16, 64), (9, 9)), AVX512),
        (filter_function((64, 64, 256), (5, 5), dtype="int16"), AVX512),
    ],
    ids=["alignment", "overlap", "sums for AVX2", "sums for AVX-512", "threads and 128 lanes"],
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


@pytest.mark.parametrize("is_optimized", [True, False])
def test_nor_on_those_of_a_loop_that_the_user_vectorized(is_optimized):
    sch = tvm.s_tir.Schedule(pad_function((30, 64), {0: 1}, "reflect"))
    rows, columns = sch.get_loops("pad")
    threads, lanes = sch.split(columns, [None, 4])
    sch.bind(rows, "blockIdx.x")
    sch.bind(threads, "threadIdx.x")
    sch.vectorize(lanes)
    padsched.partition(sch, rows, "always")
    with CUDA:
        cut = padsched.transform.PartitionLoops()
        mod = padsched.optimize(sch.mod, CUDA) if is_optimized else cut(sch.mod)
    kernel = tvm.compile(Compiled(mod["main"], CUDA).host(lambda call: None), "llvm")
    x, out = np.zeros((30, 64), "float32"), np.zeros((32, 64), "float32")
    kernel(tvm_ffi.from_dlpack(shifted(x, 4)), tvm_ffi.from_dlpack(shifted(out, 0)))
    with pytest.raises(ValueError, match="`x` is not aligned to 16 bytes"):
        kernel(tvm_ffi.from_dlpack(shifted(x, 1)), tvm_ffi.from_dlpack(shifted(out, 0)))


def test_the_check_outlasts_llvm_in_the_real_host_code():
    mod = padsched.optimize(pad_function((8, 1001), 1, "reflect"), CUDA)
    assert "is not aligned to 16 bytes" in tvm.compile(mod, CUDA).mod.inspect_source()
