"""`ops.pad_grad` under `optimize`, `explain` and `decompose_padding`."""

import re

import numpy as np
import padsched
import pytest
import tvm
from gpu import CUDA, cuda_source, launches, needs_gpu, needs_nvcc, on_cpu, ptx
from gradients import grad_function, ordered_sum, padded_shape, random_dy
from padsched.ops import pad, pad_grad
from support import HOST, MODES, assert_same_bits, call, check, random_bits, reference_pad
from tvm import te
from tvm.s_tir import Schedule

NONE = (0, 0)
both_targets = pytest.mark.parametrize("target", [HOST, CUDA], ids=["cpu", "cuda"])


def runnable(function, target):
    mod = padsched.optimize(function, target)
    return tvm.compile(on_cpu(mod) if target is CUDA else mod, HOST)


def check_sizes(kernel, shapes, widths, mode, dtype="float32", scalars=()):
    for shape in shapes:
        dy = random_dy(shape, widths, dtype)
        assert_same_bits(call(kernel, [dy], shape, dtype, scalars), ordered_sum(dy, widths, mode))


CASES = {
    **{mode: ((3, 9, 37), [NONE, (1, 2), (3, 1)], mode, "float32") for mode in MODES},
    "six pads": ((2, 8, 9, 20), [NONE, (1, 2), (3, 4), (5, 6)], "reflect", "float32"),
    "mode per axis": ((5, 6, 19), [(1, 2), (7, 6), (2, 1)], MODES[1:4], "float32"),
    "channels last": ((7, 8, 24), [(1, 1), (9, 2), NONE], "replicate", "float16"),
    "three channels": ((5, 40, 3), [(2, 2), (2, 2), NONE], "symmetric", "bfloat16"),
    "wide bands": ((12, 100), [(5, 4), (43, 38)], "reflect", "float32"),
    "long sums": ((9, 50), [(5, 40), (33, 10)], "replicate", "float64"),
    "bands overlap": ((5, 4, 3), [NONE, (3, 3), (2, 2)], "reflect", "float16"),
    "wider than the axis": ((3, 5), [(7, 2), (13, 9)], "reflect", "float32"),
    "wide outer axis": ((2, 33), [(5, 6), (1, 1)], "circular", "int32"),
    "crops": ((7, 40), [(-2, 3), (9, -5)], "symmetric", "float32"),
}


@both_targets
@pytest.mark.parametrize(("shape", "widths", "mode", "dtype"), CASES.values(), ids=CASES)
def test_static_sizes_keep_the_order_of_each_sum(shape, widths, mode, dtype, target):
    function = grad_function(padded_shape(shape, widths), widths, mode, dtype)
    check_sizes(runnable(function, target), [shape], widths, mode, dtype)


@both_targets
@pytest.mark.parametrize("mode", MODES)
def test_symbolic_sizes(mode, target):
    widths = [(1, 2), (2, 1)]
    kernel = runnable(grad_function([te.var("h"), te.var("w")], widths, mode), target)
    shapes = [(h, w) for h in (1, 2, 4, 5, 19) for w in (*range(1, 21), 33, 67, 200)]
    check_sizes(kernel, shapes, widths, mode)


@both_targets
@pytest.mark.parametrize("mode", ["replicate", "reflect", "circular"])
def test_symbolic_widths(mode, target):
    params = [te.var("before"), te.var("after")]
    function = grad_function([2, te.var("n")], [NONE, params], mode, params=params)
    kernel = runnable(function, target)
    for widths in [(0, 0), (1, 1), (3, 0), (-1, 4), (9, -2), (20, 45)]:
        shapes = [(2, n) for n in (3, 4, 9, 21, 70, 131)]
        check_sizes(kernel, shapes, [NONE, widths], mode, scalars=widths)


@both_targets
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_interior_is_a_bare_copy(dtype, target):
    dy = random_bits((40, 300), dtype)
    kernel = runnable(grad_function(dy.shape, 2, "reflect", dtype), target)
    assert_same_bits(call(kernel, [dy], (36, 296), dtype)[3:-3, 3:-3], dy[5:-5, 5:-5])


@pytest.mark.parametrize("size", [480000, te.var("n")], ids=["static", "symbolic"])
def test_a_wide_replicate_pad_is_a_copy_and_two_sums(size):
    function = grad_function([size], 600, "replicate")
    (block,) = padsched.explain(function).blocks
    assert [region.is_interior for region in block.regions] == [False, True, False]
    assert block.regions[1].source == "dy[v_i0 + 600]"
    assert block.regions[0].box == ((0, 1),)
    script = padsched.optimize(function, HOST).script()
    # No sum lies in a loop over the interior's vectors.
    assert re.search(
        r"for step.*:\n(.*hidden.*\n)* *pad_grad_flat\[.*\] = dy_flat\[[^\]]*\]\n", script
    )


def test_thread_counts_and_reruns_give_the_same_bits():
    shape, widths = (24, 50, 90), [NONE, (7, 9), (8, 3)]
    mod = padsched.optimize(grad_function(padded_shape(shape, widths), widths, "edge"), HOST)
    assert "T.parallel" in mod.script()
    kernel, configure = tvm.compile(mod, HOST), tvm.get_global_func("runtime.config_threadpool")
    usual = tvm.get_global_func("runtime.NumThreads")()
    try:
        for threads in (1, usual, usual):
            configure(1, threads)
            check_sizes(kernel, [shape], widths, "replicate")
    finally:
        configure(1, usual)


@both_targets
@pytest.mark.parametrize("width", [1, 7])
def test_a_gradient_among_other_stages(width, target):
    source = te.placeholder([10, 30], "float32", "source")
    dx = pad_grad(pad_grad(pad(source, 7, "wrap"), width, "edge"), (0, 6), "edge")
    step = te.compute(dx.shape, lambda i, j: dx[i, j] * 0.5, name="step")
    dy = random_dy((10, 30), [NONE] * 2)
    expected = reference_pad(dy, [(7, 7)] * 2, "circular")
    for widths in ((width, width), (0, 6)):
        expected = ordered_sum(expected, [widths] * 2, "replicate")
    kernel = runnable(te.create_prim_func([source, step]), target)
    assert_same_bits(call(kernel, [dy], expected.shape, "float32"), expected * 0.5)


def test_explain_shows_the_regions():
    report = padsched.explain(grad_function([58, 58], 1, "reflect"), "pad_grad")
    regions = report.blocks[0].regions
    assert [", ".join(region.ranges) for region in regions] == [
        "0:2, 0:56",
        "2:54, 0:2",
        "2:54, 2:54",
        "2:54, 54:56",
        "54:56, 0:56",
    ]
    assert regions[2].source == "dy[v_i0 + 1, v_i1 + 1]"


@pytest.mark.parametrize(("width", "block"), [(1, "pad_grad"), (8, "pad_grad_element")])
def test_decompose_padding_and_partition(width, block):
    widths = [(width, width)] * 2
    dy = random_dy((6, 30), widths)
    function, expected = grad_function(dy.shape, width, "edge"), ordered_sum(dy, widths, "edge")
    sch = Schedule(function, debug_mask="all")
    assert len(padsched.decompose_padding(sch, block).edges) == 4
    check(sch.mod, [dy], expected)
    sch = Schedule(function)
    padsched.partition(sch, sch.get_loops(block)[1], "always")
    check(sch.mod, [dy], expected, tir_pipeline="padsched")
    check(padsched.optimize(sch.mod, HOST), [dy], expected)


LARGE = {
    "constant": ([8, 64, 226, 226], 1, "constant", "float32"),
    "reflect": ([8, 64, 226, 226], 1, "reflect", "float16"),
    "long sums": ([8, 64, 226, 226], 9, "replicate", "float32"),
    "symbolic": ([8, 64, te.var("h"), te.var("w")], 1, "reflect", "float32"),
}


@needs_nvcc
@pytest.mark.parametrize(("shape", "width", "mode", "dtype"), LARGE.values(), ids=LARGE)
def test_cuda_is_one_launch_with_vector_stores_and_no_atomics(shape, width, mode, dtype):
    mod = padsched.optimize(grad_function(shape, {2: width, 3: width}, mode, dtype), CUDA)
    assert len(launches(mod["main"], h=226, w=226)) == 1
    code = ptx(cuda_source(mod))
    assert re.search(r"st\.global\.v[24]", code)
    assert not re.search(r"\b(atom|red)\.|\.local", code)


@needs_gpu
@pytest.mark.parametrize(("shape", "widths", "mode", "dtype"), CASES.values(), ids=CASES)
def test_on_a_gpu(shape, widths, mode, dtype):
    dy = random_dy(shape, widths, dtype)
    target = tvm.target.Target.from_device(tvm.cuda())
    mod = padsched.optimize(grad_function(dy.shape, widths, mode, dtype), target)
    dx = tvm.runtime.empty(shape, dtype, tvm.cuda())
    tvm.compile(mod, target)(tvm.runtime.tensor(dy, tvm.cuda()), dx)
    assert_same_bits(np.asarray(dx.numpy()), ordered_sum(dy, widths, mode))
