"""Kernels that go through shared memory, run with real work-groups."""

import numpy as np
import padsched
import pytest
import tvm
from devices import METAL, on_device
from gpu import CUDA, cuda_source, launches
from numpy.lib.stride_tricks import sliding_window_view
from padsched._base import ffi_api
from padsched._schedule.choices import Choices, Sharing
from padsched._schedule.driver import optimize_function
from padsched.meta_schedule._context import new_context
from stencils import (
    allocated_names,
    correlate,
    filter_function,
    random_values,
    same_pad,
    stores,
)
from support import assert_same_bits, call, check, random_bits, reference_pad
from tvm import te, tirx, topi
from tvm.s_tir import Schedule, ScheduleError


def has_tile(mod):
    return "tile" in allocated_names(mod)


def filtered(x, w, mode, strides=None, dilations=None):
    """Small whole numbers, so the order of the sum does not matter."""
    rank = w.ndim
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    widths = [(0, 0)] * (x.ndim - rank) + [(k // 2, (k - 1) // 2) for k in w.shape]
    reach = [(k - 1) * d + 1 for k, d in zip(w.shape, dilations, strict=True)]
    windows = sliding_window_view(reference_pad(x, widths, mode), reach, range(-rank, 0))
    windows = windows[(..., *(slice(None, None, step) for step in [*strides, *dilations]))]
    return (windows * w).sum(tuple(range(-rank, 0)), x.dtype) + x.dtype.type(0)


def inputs(shape, window):
    return [random_values(shape, whole=True), random_values(window, seed=1, whole=True)]


@pytest.mark.parametrize(
    ("shape", "window", "mode", "options"),
    [
        ((2, 70, 100), (9, 9), "reflect", {}),
        ((45, 37), (17, 19), "circular", {}),
        ((3, 3000), (65,), "constant", {}),
        ((2, 5, 6), (15, 15), "symmetric", {}),
        ((90, 120), (8, 9), "replicate", {"strides": [2, 3], "dilations": [2, 1]}),
    ],
)
def test_a_large_window(target, shape, window, mode, options):
    mod = padsched.optimize(filter_function(shape, window, mode, **options), target)
    assert has_tile(mod) and len(launches(mod["main"])) == 1
    x, w = inputs(shape, window)
    check(on_device(mod, target), [x, w], filtered(x, w, mode, **options))


def test_a_window_of_symbolic_size(target):
    sizes = [tirx.Var(name, "int64") for name in "nhw"]
    mod = padsched.optimize(filter_function(sizes, (9, 9)), target)
    assert has_tile(mod)
    kernel = tvm.compile(on_device(mod, target), "llvm")
    for shape in [(2, 70, 101), (1, 3, 2), (3, 5, 40), (0, 8, 8)]:
        x, w = inputs(shape, (9, 9))
        assert_same_bits(call(kernel, [x, w], shape, "float32"), filtered(x, w, "reflect"))


def test_terms_keep_their_order(opencl):
    function = filter_function((40, 64), (9, 9))
    x, w = random_values((40, 64)), random_values((9, 9), seed=1)
    expected = call(tvm.compile(function, "llvm"), [x, w], x.shape, "float32")
    check(on_device(padsched.optimize(function, CUDA), opencl), [x, w], expected)


def test_channels_last_with_a_flipped_window_and_a_bias(target):
    x, bias = te.placeholder((1, 30, 41, 12), name="x"), te.placeholder((12,), name="bias")
    padded = padsched.ops.pad(x, {1: 4, 2: 4}, "reflect")
    a, b = te.reduce_axis((0, 9), "a"), te.reduce_axis((0, 9), "b")
    top = te.compute(x.shape, lambda n, i, j, c: te.max(padded[n, i + 8 - a, j + b, c], [a, b]))
    function = te.create_prim_func([x, bias, topi.nn.relu(top + bias)])
    mod = padsched.optimize(function, target)
    assert has_tile(mod) and len(launches(mod["main"])) == 1
    values = [random_values((1, 30, 41, 12)), random_values((12,), seed=1)]
    expected = call(tvm.compile(function, "llvm"), values, values[0].shape, "float32")
    check(on_device(mod, target), values, expected)


def test_a_wide_separable_filter_is_one_kernel_if_its_tiles_fit(target):
    x, w = te.placeholder((80, 96), name="x"), te.placeholder((1, 51), name="w")
    v = te.placeholder((51, 1), name="v")
    rows = correlate(same_pad(x, (51, 51), "reflect"), w, name="rows")
    function = te.create_prim_func([x, w, v, correlate(rows, v)])
    assert len(launches(padsched.optimize(function, CUDA)["main"])) == 1
    mod = padsched.optimize(function, target)
    assert has_tile(mod)
    values = [*inputs((80, 96), (1, 51)), random_values((51, 1), seed=2, whole=True)]
    expected = call(tvm.compile(function, "llvm"), values, (80, 96), "float32")
    check(on_device(mod, target), values, expected)


def test_a_tile_keeps_to_the_targets_shared_memory(opencl):
    function = filter_function((100, 128), (31, 31))
    x, w = inputs((100, 128), (31, 31))
    for limit, fits in [(10000, True), (3000, False)]:
        small = tvm.target.Target({"kind": "opencl", "max_shared_memory_per_block": limit})
        mod = padsched.optimize(function, small)
        assert has_tile(mod) == fits and ffi_api.static_shared_bytes(mod["main"]) <= limit
        check(on_device(mod, opencl), [x, w], filtered(x, w, "reflect"))


def transposed_pad(shape, widths, axes, mode="reflect", dtype="float32"):
    x = te.placeholder(shape, dtype, "x")
    return te.create_prim_func([x, topi.transpose(padsched.ops.pad(x, widths, mode), axes)])


def with_sharing(function, target, sharing):
    choices = Choices(shared=sharing)
    return tvm.IRModule({"main": optimize_function(function, target, choices).function})


@pytest.mark.parametrize(
    ("shape", "widths", "axes", "mode"),
    [
        ((2, 40, 30, 70), [(0, 0), (0, 0), (1, 2), (3, 1)], (0, 2, 3, 1), "reflect"),
        ((1, 3, 120, 400), [(0, 0), (0, 0), (2, 2), (2, 2)], (0, 2, 3, 1), "constant"),
        ((1, 100, 390, 3), [(0, 0), (2, 2), (2, 2), (0, 0)], (0, 3, 1, 2), "circular"),
        ((170, 23, 21), [(1, 1), (0, 0), (2, 1)], (2, 1, 0), "replicate"),
        ((5, 90, 190), [(1, 1), (0, 0), (0, 0)], (1, 2, 0), "symmetric"),
    ],
)
def test_a_pad_and_a_transpose(target, shape, widths, axes, mode):
    mod = padsched.optimize(transposed_pad(shape, widths, axes, mode, "int32"), target)
    assert has_tile(mod) and len(launches(mod["main"])) == 1
    x = random_bits(shape, "int32")
    check(on_device(mod, target), [x], reference_pad(x, widths, mode).transpose(axes))


def test_a_transpose_of_symbolic_size(target):
    sizes, widths = [tirx.Var(name, "int64") for name in "hw"], [(2, 1), (3, 3)]
    mod = padsched.optimize(transposed_pad(sizes, widths, (1, 0), dtype="int32"), target)
    assert has_tile(mod)
    kernel = tvm.compile(on_device(mod, target), "llvm")
    for shape in [(100, 131), (1, 2), (40, 3)]:
        x = random_bits(shape, "int32")
        expected = reference_pad(x, widths, "reflect").T
        assert_same_bits(call(kernel, [x], expected.shape, "int32"), expected)


def test_a_symbolic_axis_that_turns_out_short_gets_no_tiles():
    sizes = [tirx.Var(name, "int64") for name in "cw"]
    function = padsched.optimize(transposed_pad(sizes, {1: 1}, (1, 0)), CUDA)["main"]
    for channels in (3, 64):
        (launch,) = launches(function, c=channels, w=99_998)
        assert launch["blockIdx.x"] * launch["threadIdx.x"] < 1.01 * 100_000 * min(channels, 8)


@pytest.mark.parametrize(
    "function", [filter_function((64, 64), (5, 5)), transposed_pad((40, 50), 1, (1, 0))]
)
def test_the_tuner_can_choose_either_way(function):
    found = [has_tile(with_sharing(function, CUDA, sharing)) for sharing in Sharing]
    assert found == [False, False, True]
    rule = padsched.meta_schedule.PartitionPadding()
    space = tvm.s_tir.meta_schedule.space_generator.PostOrderApply(
        sch_rules=[rule], postprocs=[], mutator_probs={}
    )
    context = new_context(tvm.IRModule({"main": function}), CUDA, space)
    assert any("padsched.shared" in str(sch.trace) for sch in context.generate_design_space())


@pytest.mark.parametrize("language", [CUDA, METAL])
def test_tiles_compile_with_one_barrier(language):
    for function in filter_function((3, 200, 200), (15, 15)), transposed_pad((400, 500), 1, (1, 0)):
        source = cuda_source(padsched.optimize(function, language), language)
        assert source.count("__syncthreads") + source.count("threadgroup_barrier") == 1


def under_a_shared_tile(size, tile):
    """A stencil whose blocks each compute a tile of the pad, its inner block loop and its rows."""
    x = te.placeholder((size, size), name="x")
    pad = padsched.ops.pad(x, 1, "reflect")
    y = te.compute(x.shape, lambda i, j: pad[i, j] + pad[i + 2, j + 2], "y")
    sch = Schedule(te.create_prim_func([x, y]))
    i, j = sch.get_loops("y")
    (io, ii), (jo, ji) = sch.split(i, [None, tile]), sch.split(j, [None, tile])
    sch.reorder(io, jo, ii, ji)
    for loop, tag in {io: "blockIdx.y", jo: "blockIdx.x", ji: "threadIdx.x"}.items():
        sch.bind(loop, tag)
    sch.set_scope("pad", 0, "shared")
    sch.compute_at("pad", jo)
    return sch, jo, ii


def check_stencil(mod, target, size):
    x = random_values((size, size))
    padded = np.pad(x, 1, "reflect")
    check(on_device(mod, target), [x], padded[:-2, :-2] + padded[2:, 2:])


def hand_tiled(size):
    """Its threads share the work of filling the tile. Returns it with its loops by role."""
    sch, jo, ii = under_a_shared_tile(size, 16)
    sch.bind(ii, "threadIdx.y")
    fill, ty, tx = sch.split(sch.fuse(*sch.get_loops("pad")[2:]), [None, 16, 16])
    sch.bind(ty, "threadIdx.y")
    sch.bind(tx, "threadIdx.x")
    return sch, {"blocks": jo, "fill": fill, "threads": tx}


@pytest.mark.parametrize("always", [None, "blocks", "fill", "threads"])
def test_interior_blocks_fill_a_users_tile_with_no_boundary_logic(target, always):
    sch, loops = hand_tiled(128)
    if always:
        padsched.partition(sch, loops[always], "always")
    with target:
        mod = padsched.transform.PartitionLoops()(sch.mod)
    fills = [str(store.value) for store in stores(mod, "pad_shared")]
    is_plain = [not any(word in fill for word in ("min", "max", "if_then")) for fill in fills]
    assert any(is_plain) and not all(is_plain)
    check_stencil(mod, target, 128)


def test_the_pieces_of_a_pad_under_a_tile(target):
    sch, _, _ = under_a_shared_tile(32, 8)
    padsched.decompose_padding(sch, "pad")
    check_stencil(sch.mod, target, 32)


def test_pieces_are_not_added_to_a_software_pipeline():
    sch = Schedule(filter_function((32, 32)))
    outer, _ = sch.split(sch.get_loops("out")[0], [None, 8])
    sch.compute_at("pad", outer)
    sch.annotate(outer, "software_pipeline_stage", [0, 1])
    with pytest.raises(ScheduleError, match="software pipeline of loop `i0_0`"):
        padsched.decompose_padding(sch, "pad")
