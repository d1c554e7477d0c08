"""`decompose_padding` cuts a reduction along its spatial axes, and each sum keeps its order."""

import numpy as np
import padsched
import pytest
import tvm
from stencils import assert_equivalent, filter_function, inlined, random_values
from structure import extents, has_boundary_logic, names, snapshot
from tvm import te, tirx, topi
from tvm.s_tir import Schedule, ScheduleError

MODES = ["constant", "replicate", "reflect", "symmetric", "circular"]
SIZES = [(1, 1), (2, 5), (3, 3), (9, 20)]


def whole_values(shape, dtype, seed):
    return random_values(shape, dtype, seed, whole=True)


@pytest.mark.parametrize("mode", MODES)
def test_the_interior_is_a_plain_sum(mode):
    function = filter_function((2, 10, 18), (3, 5), mode)
    sch = inlined(function)
    interior, edges = padsched.decompose_padding(sch, "out")
    assert extents(sch, interior) == [2, 8, 14, 3, 5]
    assert len(edges) == 4
    assert not has_boundary_logic(sch.get(interior))
    assert_equivalent(function, sch.mod)


@pytest.mark.parametrize("mode", MODES)
def test_symbolic_sizes(mode):
    function = filter_function((te.var("h"), te.var("w")), mode=mode)
    sch = inlined(function)
    interior = padsched.decompose_padding(sch, "out").interior
    sch.decompose_reduction(interior, sch.get_loops(interior)[1])
    assert_equivalent(function, sch.mod, [[size, (3, 3), size] for size in SIZES])


def vectorized(sch, block, loops):
    outer, lanes = sch.split(loops[1], [None, 8])
    sch.reorder(outer, *loops[2:], lanes)
    sch.vectorize(lanes)
    sch.decompose_reduction(block, loops[2])


def accumulated_locally(sch, block, loops):
    sch.reverse_compute_at(sch.cache_write(block, 0, "local"), loops[1])
    sch.decompose_reduction(block, loops[2])


STEPS = {
    "decompose_reduction": vectorized,
    "cache_write": accumulated_locally,
    "cache_read": lambda sch, block, loops: sch.cache_read(block, 0, "global"),
    "rfactor": lambda sch, block, loops: sch.rfactor(loops[2], 0),
    "blockize": lambda sch, block, loops: sch.blockize(loops[2]),
    "parallel": lambda sch, block, loops: sch.parallel(loops[0]),
}


@pytest.mark.parametrize("mode", ["constant", "reflect"])
@pytest.mark.parametrize("step", STEPS)
def test_stock_primitives_take_each_piece(step, mode):
    function = filter_function((10, 21), mode=mode)
    sch = inlined(function)
    interior, edges = padsched.decompose_padding(sch, "out")
    for piece in (interior, *edges):
        STEPS[step](sch, piece, sch.get_loops(piece))
    assert_equivalent(function, sch.mod, values=whole_values)


def test_a_trace_replays():
    function = filter_function((10, 21))
    sch = inlined(function)
    interior = padsched.decompose_padding(sch, "out").interior
    accumulated_locally(sch, interior, sch.get_loops(interior))
    again = Schedule(function)
    padsched.replay(sch.trace, again)
    tvm.ir.assert_structural_equal(again.mod, sch.mod)


def test_a_strided_convolution_keeps_all_of_its_loops():
    x, w = te.placeholder((1, 3, 12, 12), name="x"), te.placeholder((4, 3, 3, 3), name="w")
    y = topi.nn.conv2d_nchw(padsched.ops.pad(x, {2: 1, 3: 1}, "reflect"), w, 2, 0, 1)
    function = te.create_prim_func([x, w, y])
    sch = inlined(function, "pad", "pad_temp")
    interior, edges = padsched.decompose_padding(sch, "conv2d_nchw")
    assert extents(sch, interior) == [1, 4, 5, 5, 3, 3, 3]
    assert names(sch, edges) == ["conv2d_nchw_axis2_before", "conv2d_nchw_axis3_before"]
    assert_equivalent(function, sch.mod)


def test_pieces_under_a_loop_of_the_sum_do_not_start_it_again():
    function = filter_function((10, 21))
    sch = inlined(function)
    h, w, row, column = sch.get_loops("out")
    sch.reorder(row, h, w, column)
    interior = padsched.decompose_padding(sch, "out", h).interior
    assert_equivalent(function, sch.mod)
    with pytest.raises(ScheduleError):
        sch.decompose_reduction(interior, sch.get_loops(interior)[1])


def test_blockize_keeps_the_row_of_a_shared_loop():
    function = filter_function((10, 21))
    sch = inlined(function)
    interior, edges = padsched.decompose_padding(sch, "out", sch.get_loops("out")[1])
    for piece in (interior, *edges):
        sch.blockize(sch.get_loops(piece)[1])
    assert_equivalent(function, sch.mod)


def test_an_update_whose_start_is_another_block():
    function = filter_function((10, 21))
    sch = inlined(function)
    sch.decompose_reduction("out", sch.get_loops("out")[0])
    interior = padsched.decompose_padding(sch, "out_update").interior
    assert_equivalent(function, sch.mod)
    # A cache would lack the starting values.
    with pytest.raises(ScheduleError):
        sch.cache_write(interior, 0, "global")


def test_a_reduction_of_two_values():
    def combine(a, b):
        return tuple(tirx.Select(a[1] >= b[1], old, new) for old, new in zip(a, b, strict=True))

    argmax = te.comm_reducer(combine, lambda i, v: (tirx.const(-1, i), te.min_value(v)))
    x, k = te.placeholder((30,), name="x"), te.reduce_axis((0, 5), "k")
    p = padsched.ops.pad(x, 2, "reflect")
    place, largest = te.compute(x.shape, lambda i: argmax((k.var, p[i + k]), k), "out")
    function = te.create_prim_func([x, largest, place])
    sch = inlined(function)
    assert extents(sch, padsched.decompose_padding(sch, "out").interior) == [26, 5]
    assert_equivalent(function, sch.mod)


def test_a_sum_in_place_keeps_the_order_of_its_stores():
    function = filter_function((10, 21)).without_attr("tirx.noalias")
    sch = inlined(function)
    uncut = sch.mod
    padsched.decompose_padding(sch, "out")
    weights, results = tvm.runtime.tensor(whole_values((3, 3), "float32", 1) / 8), []
    for mod in (uncut, sch.mod):
        image = tvm.runtime.tensor(whole_values((10, 21), "float32", 0))
        tvm.compile(mod, "llvm")(image, weights, image)
        results.append(image.numpy())
    np.testing.assert_array_equal(*results)


def test_a_sum_that_threads_share_is_refused():
    sch = inlined(filter_function((10, 21)))
    sch.bind(sch.get_loops("out")[2], "threadIdx.x")
    before = snapshot(sch)
    with pytest.raises(ScheduleError, match="threads share its reduction over `v_k0`"):
        padsched.decompose_padding(sch, "out")
    assert snapshot(sch) == before


def test_explain_lists_the_spatial_axes():
    (block,) = padsched.explain(inlined(filter_function((10, 21)))).blocks
    (interior,) = (region for region in block.regions if region.is_interior)
    assert interior.ranges == ("1:9", "1:20")
    assert "out[" not in interior.source
