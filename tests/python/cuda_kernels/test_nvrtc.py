"""TVM compiles CUDA with NVRTC unless it is told otherwise."""

import numpy as np
import padsched
import pytest
import tvm
from gpu import CUDA, cuda_source, on_cpu, use_pip_toolkit
from gpu_programs import program
from support import MODES, pad_function
from tvm import te, tirx
from tvm.support import nvcc


def pads():
    for i, dtype in enumerate(["float32", "float16", "bfloat16", "uint8", "int64", "bool"]):
        sizes = (te.var("h"), te.var("w")) if i % 2 else (30, 37)
        yield pad_function((2, *sizes), {1: 2, 2: (1, 3)}, MODES[i % len(MODES)], dtype)


def stencils():
    for dtype in ("float32", "float16", "bfloat16", "uint8"):
        x = te.placeholder((te.var("h"), 40), dtype, "x")
        p, k = padsched.ops.pad(x, 1), te.reduce_axis((0, 3), "k")
        total = te.compute(x.shape, lambda i, j: te.sum(p[i + k, j + k], k), "total")  # noqa: B023
        sign = te.compute(x.shape, lambda *i: tirx.Not(total[i] - x[i] < x[i]), "sign")  # noqa: B023
        yield te.create_prim_func([x, sign])


def gradients():
    for shape in ((2, 30, 37), (2, te.var("h"), te.var("w"))):
        dy = te.placeholder(shape, name="dy")
        yield te.create_prim_func([dy, padsched.ops.pad_grad(dy, {1: 2, 2: 1}, "reflect")])


NOT_FINITE = [
    ("bfloat16", -np.inf),
    ("bfloat16", np.nan),
    ("float8_e5m2", -np.inf),
    ("float8_e4m3fn", np.nan),
]


def filled_with(dtype, value):
    x = te.placeholder((8, 30), dtype, "x")
    return te.create_prim_func([x, padsched.ops.pad(x, 1, "constant", value)])


def fills():
    return (filled_with(*case) for case in NOT_FINITE)


@pytest.mark.parametrize(("dtype", "value"), NOT_FINITE)
def test_a_fill_that_is_not_finite_keeps_its_value(dtype, value):
    kernel = tvm.compile(on_cpu(padsched.optimize(filled_with(dtype, value), CUDA)), "llvm")
    x = np.ones((8, 30), "float32")
    padded = tvm.runtime.empty((10, 32), dtype)
    kernel(tvm.runtime.tensor(x.astype(dtype)), padded)
    expected = np.pad(x, 1, constant_values=value)
    np.testing.assert_array_equal(padded.numpy().astype("float32"), expected)


def passes():
    for name, dtype in (("three steps", "bfloat16"), ("step and norm", "float16")):
        yield program(name, (2, 200, 256), dtype=dtype)


@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
@pytest.mark.parametrize("kind", [pads, stencils, gradients, fills, passes])
def test_kernels_compile_with_the_cuda_extra_alone(kind, arch, monkeypatch):
    use_pip_toolkit(monkeypatch)
    target = tvm.target.Target({"kind": "cuda", "arch": arch})
    functions = {f"f{i}": f.with_attr("global_symbol", f"f{i}") for i, f in enumerate(kind())}
    source = cuda_source(padsched.optimize(tvm.IRModule(functions), target), target)
    cubin = nvcc.compile_cuda(source, "cubin", arch, compiler="nvrtc")
    assert all(f"{name}_kernel".encode() in cubin for name in functions)
