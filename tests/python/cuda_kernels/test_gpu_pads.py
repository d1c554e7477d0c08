"""Lone pads on CUDA: their values as loops on the CPU, their launches and their generated code."""

import math
import re

import numpy as np
import padsched
import pytest
import tvm
from gpu import CUDA, cuda_source, launches, local_memory_bytes, needs_gpu, needs_nvcc, on_cpu, ptx
from hypothesis import given, settings
from hypothesis import strategies as st
from padsched._schedule.driver import optimize_function
from primitives.test_random_pads import DTYPES, pads
from stencils import WHERE_POSSIBLE, set_policies
from structure import check_pad
from support import (
    MODES,
    assert_same_bits,
    call,
    pad_function,
    random_bits,
    reference_pad,
)
from tvm import te, topi
from tvm.s_tir import Schedule, ScheduleError, dlight

from bench.schedules import CANDIDATES

NCHW = [(0, 0), (0, 0), (1, 1), (1, 1)]
NHWC = [(0, 0), (1, 1), (1, 1), (0, 0)]


def optimized(shape, widths, mode, dtype="float32"):
    return padsched.optimize(pad_function(shape, widths, mode, dtype), CUDA)


def kernel_body(mod):
    source = cuda_source(mod)
    return source[source.rindex("__global__") :]


@settings(max_examples=settings.default.max_examples // 3)
@given(pads(longest=40), st.data())
def test_random_pads_policies_and_candidates(pad, data):
    is_symbolic = data.draw(
        st.lists(st.booleans(), min_size=len(pad.shape), max_size=len(pad.shape))
    )
    index_type = data.draw(st.sampled_from(["int32", "int64"]))
    symbols = [
        te.var(f"n{i}", index_type) if is_symbolic[i] else n for i, n in enumerate(pad.shape)
    ]
    sch = Schedule(pad.function(symbols if data.draw(st.booleans()) else None))
    if data.draw(st.booleans()):
        loops = sch.get_loops("pad")
        policy = st.sampled_from(["never", "auto", WHERE_POSSIBLE])
        set_policies(sch, loops, [data.draw(policy) for _ in loops])
    choices = data.draw(st.sampled_from(list(CANDIDATES.values())))
    function = optimize_function(sch.mod["main"], CUDA, choices).function
    assert len(launches(function, **{f"n{i}": n for i, n in enumerate(pad.shape)})) == 1
    pad.check(on_cpu(tvm.IRModule({"main": function})))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("channels", [(), (3,), (8,)])
def test_one_kernel_serves_every_size(mode, channels):
    widths = [(0, 0), (2, 1), (3, 2)] + [(0, 0)] * len(channels)
    mod = optimized((2, te.var("h"), te.var("w"), *channels), widths, mode, "float16")
    kernel = tvm.compile(on_cpu(mod), "llvm")
    for h, w in [(1, 1), (1, 2), (2, 3), (3, 4), (4, 3), (5, 11), (33, 70)]:
        x = random_bits((2, h, w, *channels), "float16")
        expected = reference_pad(x, widths, mode)
        assert_same_bits(call(kernel, [x], expected.shape, x.dtype), expected)


@pytest.mark.parametrize("mode", MODES)
def test_symbolic_widths(mode):
    before, after = te.var("before"), te.var("after")
    function = pad_function(
        (3, te.var("n")), [(0, 0), (before, after)], mode, params=(before, after)
    )
    kernel = tvm.compile(on_cpu(padsched.optimize(function, CUDA)), "llvm")
    for n, widths in [(1, (3, 4)), (9, (2, 0)), (9, (-3, 20)), (300, (7, -1))]:
        x = random_bits((3, n), "float32")
        expected = reference_pad(x, [(0, 0), widths], mode)
        assert_same_bits(call(kernel, [x], expected.shape, x.dtype, widths), expected)


def test_an_empty_axis_is_an_error_and_an_empty_output_is_not():
    function = pad_function((te.var("n"), te.var("w")), [(0, 0), (1, 1)], "reflect")
    mod = padsched.optimize(function, CUDA)
    (launch,) = launches(mod["main"], n=0, w=5)
    assert min(launch.values()) >= 1
    kernel = tvm.compile(on_cpu(mod), "llvm")
    call(kernel, [np.zeros((0, 5), "float32")], (0, 7), "float32")
    with pytest.raises(ValueError, match="axis is empty"):
        call(kernel, [np.zeros((2, 0), "float32")], (2, 2), "float32")
    assert cuda_source(mod).count("__global__") == 4  # Two versions, declared and defined.


@pytest.mark.parametrize("target", ["llvm", CUDA], ids=["cpu", "cuda"])
@pytest.mark.parametrize("mode", ["reflect", "symmetric", "circular"])
def test_nothing_divides_by_an_empty_axis(mode, target):
    def compiled(width, *params):
        function = pad_function((3, te.var("w")), [(0, 0), (width, width)], mode, params=params)
        return tvm.compile(on_cpu(padsched.optimize(function, target)), "llvm")

    empty, width = np.zeros((3, 0), "float32"), te.var("width")
    with pytest.raises(ValueError, match="axis is empty"):
        call(compiled(3), [empty], (3, 6), "float32")
    kernel = compiled(width, width)
    with pytest.raises(ValueError, match="axis is empty"):
        call(kernel, [empty], (3, 4), "float32", [2])
    call(kernel, [empty], (3, 0), "float32", [0])


@pytest.mark.parametrize(
    "prepare",
    [
        lambda sch, loops: sch.split(loops[1], [None, 4]),
        lambda sch, loops: sch.fuse(*loops),
        lambda sch, loops: sch.reorder(*reversed(loops)),
        lambda sch, loops: padsched.decompose_padding(sch, "pad"),
    ],
)
def test_a_half_scheduled_pad_still_runs_on_the_gpu(prepare):
    sch = Schedule(pad_function((12, 16), 2, "reflect"))
    prepare(sch, sch.get_loops("pad"))
    mod = padsched.optimize(sch.mod, CUDA)
    assert "__global__" in cuda_source(mod)
    check_pad(on_cpu(mod), (12, 16), [(2, 2)] * 2, "reflect")


def test_a_pad_that_cannot_be_bound_is_refused():
    sch = Schedule(pad_function((12, 16), 2, "reflect"))
    padsched.partition(sch, sch.fuse(*sch.get_loops("pad")), "never")
    with pytest.raises(ScheduleError, match="cannot spread its outer loop"):
        padsched.optimize(sch.mod, CUDA)


def test_a_row_sum_of_a_pad_compiles():
    x = te.placeholder((64, 512), name="x")
    function = te.create_prim_func([x, topi.sum(topi.nn.reflect_pad(x, [1, 1], [1, 1]), 1)])
    assert "__global__" in cuda_source(padsched.optimize(function, CUDA))


TOPI = {
    "constant": lambda x, *w: topi.nn.pad(x, *w),
    "replicate": lambda x, *w: topi.nn.replicate_pad(x, *w),
    "reflect": lambda x, *w: topi.nn.mirror_pad(x, *w, "REFLECT"),
    "symmetric": lambda x, *w: topi.nn.mirror_pad(x, *w, "SYMMETRIC"),
    "circular": lambda x, *w: topi.nn.circular_pad(x, *w),
}


@pytest.mark.parametrize("mode", MODES)
def test_dlight_rule_takes_topi_pads_and_passes_over_the_rest(mode):
    x = te.placeholder((1, 4, 9, 11), name="x")
    pad = te.create_prim_func([x, TOPI[mode](x, *zip(*NCHW, strict=True))])
    mod = tvm.IRModule({"main": pad, "other": te.create_prim_func([x, topi.exp(x)])})
    with CUDA:
        scheduled = dlight.ApplyDefaultSchedule(padsched.dlight.Pad())(mod.clone())
    assert scheduled["other"].same_as(mod["other"])
    tvm.ir.assert_structural_equal(scheduled["main"], padsched.optimize(pad, CUDA)["main"])
    check_pad(on_cpu(tvm.IRModule({"main": scheduled["main"]})), (1, 4, 9, 11), NCHW, mode)
    assert padsched.dlight.Pad().apply(pad, tvm.target.Target("llvm"), False) is None


def test_a_function_without_a_pad_gets_the_default_schedule():
    x = te.placeholder((70, 33), name="x")
    mod = padsched.optimize(te.create_prim_func([x, topi.sum(x, 1)]), CUDA)
    assert "threadIdx.x" in cuda_source(mod)
    tvm.ir.assert_structural_equal(padsched.optimize(mod, CUDA), mod)


def test_stray_reads_and_other_gpus_are_refused():
    x = te.placeholder((3,), name="x")
    with pytest.raises(ScheduleError, match="out of bounds"):
        padsched.optimize(te.create_prim_func([x, TOPI["reflect"](x, [5], [5])]), CUDA)
    with pytest.raises(ValueError, match="not for vulkan"):
        padsched.optimize(pad_function((3,), 1, "reflect"), "vulkan")


@pytest.mark.parametrize("is_symbolic", [False, True])
@pytest.mark.parametrize("policy", ["auto", "always"])
@pytest.mark.parametrize(
    "shape", [(70000, 70000, 3), (1, 3, 2**33), (2**36, 3, 3), (1, 3, 3)], ids=str
)
def test_grid_is_within_limits_and_covers_the_output(shape, policy, is_symbolic):
    sizes = dict(zip("nhw", shape, strict=True))
    declared = [
        te.var(n, "int64") if is_symbolic else tvm.tirx.const(sizes[n], "int64") for n in sizes
    ]
    sch = Schedule(pad_function(declared, NCHW[1:], "reflect"))
    padsched.partition(sch, sch.get_loops("pad")[-1], policy)
    (launch,) = launches(padsched.optimize(sch.mod, CUDA)["main"], **sizes)
    assert launch["threadIdx.x"] <= 1024
    assert launch["blockIdx.x"] < 2**31
    assert launch.get("blockIdx.y", 1) <= 65535
    assert 16 * math.prod(launch.values()) >= shape[0] * (shape[1] + 2) * (shape[2] + 2)


def test_indices_are_64_bit_only_where_they_must_be():
    def is_wide(*shape):
        shape = [tvm.tirx.const(n, "int64") for n in shape]
        return "int64_t" in kernel_body(optimized(shape, NCHW, "reflect", "uint8"))

    assert not is_wide(1, 64, 56, 56)
    assert not is_wide(1, 31, 8190, 8190)
    assert is_wide(1, 32, 8191, 8191)


@pytest.mark.parametrize("is_symbolic", [False, True])
def test_offsets_past_32_bits_do_not_wrap(is_symbolic):
    """A crop to the last rows of a large input, whose other pages are never touched."""
    shape, widths = (2**16 + 8, 2**15), [(-(2**16), 2), (3, 3)]
    declared = (te.var("h"), te.var("w")) if is_symbolic else shape
    kernel = tvm.compile(on_cpu(optimized(declared, widths, "reflect", "uint8")), "llvm")
    raw = np.zeros(math.prod(shape) + 64, np.uint8)
    x = raw[-raw.ctypes.data % 64 :][: math.prod(shape)].reshape(shape)
    x[-8:] = random_bits((8, shape[1]), "uint8")
    expected = reference_pad(x, widths, "reflect")
    out = tvm.runtime.empty(expected.shape, "uint8")
    kernel(tvm.runtime.from_dlpack(x), out)
    assert_same_bits(out.numpy(), expected)


def test_long_aligned_rows_are_cut_by_block():
    widths = [(0, 0), (200, 200)]
    function = pad_function((2, 20000), widths, "reflect")
    assert "of the threads are in interior blocks" in str(padsched.explain(function, target=CUDA))
    check_pad(on_cpu(padsched.optimize(function, CUDA)), (2, 20000), widths, "reflect")


def accesses(code, kind):
    """The size in bytes of each global load or store."""
    found = re.findall(rf"\b{kind}\.global(?:\.nc)?(?:\.v(\d))?\.[a-z](\d+)", code)
    return [int(lanes or 1) * int(bits) // 8 for lanes, bits in found]


@needs_nvcc
@pytest.mark.parametrize(
    ("shape", "widths", "dtype", "loads_vectors"),
    [
        ((1, 64, 56, 56), NCHW, "float32", False),
        ((1, 64, 57, 55), NCHW, "float16", False),
        ((1, 64, 62, 3), NHWC, "uint8", False),
        ((1, 56, 56, 64), NHWC, "bfloat16", True),
        ((1, te.var("h"), te.var("w"), 64), NHWC, "float32", True),
        ((16, 480000), [(0, 0), (200, 200)], "float32", True),
    ],
)
def test_accesses_are_16_bytes_where_aligned(shape, widths, dtype, loads_vectors):
    code = ptx(cuda_source(optimized(shape, widths, "reflect", dtype)))
    assert 16 in accesses(code, "st")
    assert (16 in accesses(code, "ld")) == loads_vectors
    if all(isinstance(size, int) for size in shape):
        assert set(accesses(code, "st")) == {16}
        assert not re.search(r"\b(div|rem)\.", code)


@needs_nvcc
def test_every_mode_and_dtype_compiles_with_no_local_memory():
    functions = {}
    for i, dtype in enumerate([*DTYPES, "int8", "uint32"]):
        sizes = (te.var("h"), te.var("w")) if i % 3 == 0 else (30, 37)
        shape, widths = ((2, *sizes, 16), NHWC) if i % 2 else ((2, 3, *sizes), NCHW)
        function = pad_function(shape, widths, MODES[i % len(MODES)], dtype)
        functions[f"pad_{dtype}"] = function.with_attr("global_symbol", f"pad_{dtype}")
    source = cuda_source(padsched.optimize(tvm.IRModule(functions), CUDA))
    kernels = len(functions) + math.ceil(len(functions) / 3)  # Symbolic sizes have two versions.
    assert local_memory_bytes(source, "sm_90", "sm_89") == [0] * (3 * 2 * kernels)


@needs_gpu
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
@pytest.mark.parametrize(("shape", "widths"), [((2, 5, 57, 61), NCHW), ((2, 20, 21, 32), NHWC)])
def test_on_a_gpu(shape, widths, dtype, mode):
    x = random_bits(shape, dtype)
    expected = reference_pad(x, widths, mode)
    device = tvm.cuda()
    target = tvm.target.Target.from_device(device)
    for declared in (shape, [te.var(f"n{i}") for i in range(4)]):
        kernel = tvm.compile(
            padsched.optimize(pad_function(declared, widths, mode, dtype), target), target
        )
        out = tvm.runtime.empty(expected.shape, dtype, device)
        kernel(tvm.runtime.tensor(x, device), out)
        assert_same_bits(out.numpy(), expected)
