"""What `optimize` emits keeps to the target's limits and the user's policies, or is refused."""

import padsched
import pytest
import tvm
from gpu import CUDA, launches
from padsched._base import ffi_api
from stencils import decisions, filter_function
from support import pad_function
from tvm import te
from tvm.s_tir import Schedule, ScheduleError


def dilated(dilation):
    x, w = te.placeholder((4, 256, 256), name="x"), te.placeholder((9, 9), name="w")
    p = padsched.ops.pad(x, {1: 4 * dilation, 2: 4 * dilation}, "reflect")
    r, s = te.reduce_axis((0, 9)), te.reduce_axis((0, 9))
    y = te.compute(
        x.shape,
        lambda c, i, j: te.sum(p[c, i + dilation * r, j + dilation * s] * w[r, s], [r, s]),
    )
    return te.create_prim_func([x, w, y])


def convolution():
    x, w = te.placeholder((1, 32, 32, 64), name="x"), te.placeholder((3, 3, 64, 64), name="w")
    p = padsched.ops.pad(x, {1: 1, 2: 1}, "reflect")
    a, b, c = (te.reduce_axis((0, n)) for n in (3, 3, 64))
    y = te.compute(
        x.shape, lambda n, i, j, f: te.sum(p[n, i + a, j + b, c] * w[a, b, c, f], [a, b, c]), "y"
    )
    return te.create_prim_func([x, w, y])


@pytest.mark.parametrize(
    ("function", "target", "most"),
    [
        (dilated(12), {**CUDA.export(), "max_shared_memory_per_block": 227 * 1024}, 48 * 1024),
        (dilated(6), "webgpu", 16 * 1024),
        (convolution(), {**CUDA.export(), "max_shared_memory_per_block": 2048}, 2048),
    ],
    ids=["cuda", "webgpu", "a stock rule"],
)
def test_static_shared_memory(function, target, most):
    assert ffi_api.static_shared_bytes(padsched.optimize(function, target)["main"]) <= most


def test_shared_memory_is_counted():
    assert ffi_api.static_shared_bytes(padsched.optimize(convolution(), CUDA)["main"]) > 2048


@pytest.mark.parametrize("kind", ["cuda", "opencl"])
def test_tvms_rules_keep_to_the_threads_of_a_block(kind):
    target = {**(CUDA.export() if kind == "cuda" else {"kind": kind}), "max_num_threads": 32}
    for extents in launches(padsched.optimize(convolution(), target)["main"]):
        assert extents["threadIdx.x"] * extents.get("threadIdx.y", 1) <= 32


@pytest.mark.parametrize("on_axis", [False, True])
def test_always_on_a_pad_that_tvm_inlines_is_refused(on_axis):
    sch = Schedule(convolution())
    if on_axis:
        padsched.partition(sch, "pad", "always", axis=1)
    else:
        padsched.partition(sch, sch.get_loops("pad")[1], "always")
    with pytest.raises(ScheduleError, match=r"`pad` for a GPU: TVM's default schedule inlines it"):
        padsched.optimize(sch.mod, CUDA)


def test_never_on_such_a_pad_leaves_every_loop_whole():
    sch = Schedule(convolution())
    assert decisions(sch, "optimize", target=CUDA)
    padsched.disallow_partitioning(sch, "pad")
    assert not decisions(sch, "optimize", target=CUDA)


@pytest.mark.parametrize("extension", [None, "+zfh", "+zfhmin"])
def test_float16_arithmetic_on_risc_v_needs_an_extension(extension):
    features = ["+64bit", "+m", "+f", "+d", "+v", *filter(None, [extension])]
    target = tvm.target.Target(
        {"kind": "llvm", "mtriple": "riscv64-linux-gnu", "mcpu": "generic-rv64", "mattr": features}
    )
    padsched.optimize(pad_function((8, 40), 1, "reflect", "float16"), target)
    blur = filter_function((8, 40), dtype="float16")
    if extension:
        assert "padsched.is_cut" in padsched.optimize(blur, target)["main"].attrs
        return
    with pytest.raises(ScheduleError, match=r"computes in float16.*`\+zfh`"):
        padsched.optimize(blur, target)
