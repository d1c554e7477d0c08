"""TVM compiles CUDA with NVRTC unless it is told otherwise."""

import padsched
import pytest
import tvm
from gpu import CUDA, cuda_source, use_pip_toolkit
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


@pytest.mark.parametrize("kind", [pads, stencils, gradients])
def test_kernels_compile_with_the_cuda_extra_alone(kind, monkeypatch):
    use_pip_toolkit(monkeypatch)
    functions = {f"f{i}": f.with_attr("global_symbol", f"f{i}") for i, f in enumerate(kind())}
    source = cuda_source(padsched.optimize(tvm.IRModule(functions), CUDA))
    cubin = nvcc.compile_cuda(source, "cubin", "sm_90", compiler="nvrtc")
    assert all(f"{name}_kernel".encode() in cubin for name in functions)
