"""`PartitionLoops` cuts the loops that the policies choose, and no others."""

import math

import padsched
import pytest
import tvm
from gpu import cuda_source
from stencils import (
    WHERE_POSSIBLE,
    assert_cut_is_right,
    assert_equivalent,
    bodies,
    collect,
    cut,
    cut_everywhere,
    decisions,
    filter_function,
    inlined,
    is_steady,
    loops_named,
    loops_of_kind,
    outcome,
    set_policies,
    static_shape,
)
from support import HOST, MODES, pad_function
from tvm import s_tir, te, tirx
from tvm.s_tir import ScheduleError

CUDA = tvm.target.Target({"kind": "cuda", "arch": "sm_80"}, "llvm")
FILTER = filter_function((30, 64), unrolled=True)


def steady_bodies(root, name="out"):
    return [store for store in bodies(root, name) if is_steady(store)]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("outer", "inner", "count"),
    [
        ("never", "never", 1),
        ("never", "always", 3),
        ("always", "never", 3),
        ("always", "always", 9),
    ],
)
def test_bodies_for_fixed_policies(outer, inner, count, mode):
    sch = s_tir.Schedule(pad_function((200, 300), 2, mode))
    set_policies(sch, sch.get_loops("pad"), [outer, inner])
    assert len(loops_named(cut(sch.mod), "i0")) == (3 if outer == "always" else 1)
    assert len(collect(cut(sch.mod), tirx.BufferStore)) == count
    assert [nest.bodies for nest in outcome(sch).nests] == [count]


@pytest.mark.parametrize(
    ("outer", "inner", "counts"),
    [
        ("never", "auto", {3}),
        ("always", "auto", {5}),  # AUTO does not cut inside an edge.
        ("auto", "never", {1, 3}),
        ("auto", "auto", {3, 5}),
        ("auto", "always", {3, 9}),
    ],
)
def test_bodies_with_auto(outer, inner, counts):
    function = pad_function((200, 300), 2, "reflect")
    sch = s_tir.Schedule(function)
    set_policies(sch, sch.get_loops("pad"), [outer, inner])
    (nest,) = outcome(sch).nests
    assert len(bodies(cut(sch.mod), "pad")) == nest.bodies
    assert nest.bodies in counts
    assert_cut_is_right(function, sch)


def test_a_one_sided_pad_has_no_empty_body():
    sch = s_tir.Schedule(pad_function((20, 30), [(2, 0), (0, 3)], "replicate"))
    set_policies(sch, sch.get_loops("pad"), ["always", "always"])
    assert len(bodies(cut(sch.mod), "pad")) == 4


@pytest.mark.parametrize(
    ("policies", "extents"),
    [(["never", "always"], [[30], [1, 62, 1]]), (["always", "never"], [[1, 28, 1], [64] * 3])],
)
def test_one_axis_is_cut_and_not_the_other(policies, extents):
    sch = inlined(FILTER)
    set_policies(sch, sch.get_loops("out"), policies)
    mod = cut(sch.mod)
    assert [[int(loop.extent) for loop in loops_named(mod, n)] for n in ("i0", "i1")] == extents
    assert_cut_is_right(FILTER, sch)


def tiled_row(tiles, within):
    function = filter_function((64,), (3,), unrolled=True)
    sch = inlined(function)
    set_policies(sch, sch.split(sch.get_loops("out")[0], [None, 8]), [tiles, within])
    assert_cut_is_right(function, sch)
    return cut(sch.mod)


def test_the_loop_over_tiles_is_cut():
    mod = tiled_row("always", "never")
    assert [int(loop.extent) for loop in loops_named(mod, "i0_0")] == [1, 6, 1]
    assert [int(loop.extent) for loop in loops_named(mod, "i0_1")] == [8, 8, 8]
    assert [is_steady(store) for store in bodies(mod)] == [False, True, False]


def test_the_loop_within_a_tile_is_cut():
    mod = tiled_row("never", "always")
    assert [int(loop.extent) for loop in loops_named(mod, "i0_0")] == [8]
    assert len(loops_named(mod, "i0_1")) == 3
    assert is_steady(bodies(mod)[1])


@pytest.mark.parametrize("window_policy", ["never", None])
def test_spatial_loops_are_cut_around_a_whole_window(window_policy):
    function = filter_function((30, 64), (5, 5))
    sch = inlined(function)
    set_policies(sch, sch.get_loops("out"), ["always", "always", window_policy, window_policy])
    mod = cut(sch.mod)
    assert [int(loop.extent) for loop in loops_named(mod, "k0") + loops_named(mod, "k1")] == [
        5
    ] * 18
    assert len(steady_bodies(mod)) == 1
    assert_cut_is_right(function, sch)


@pytest.mark.parametrize("fused", [False, True])
def test_a_parallel_loop_stays_one_loop(fused):
    function = filter_function((3, 30, 64) if fused else (30, 64), unrolled=True)
    sch = inlined(function)
    *outer, x = sch.get_loops("out")
    rows = sch.fuse(*outer) if fused else outer[0]
    sch.parallel(rows)
    set_policies(sch, [rows, x], ["always", "always"])
    (loop,) = loops_of_kind(cut(sch.mod), tirx.ForKind.PARALLEL)
    assert int(loop.extent) == (90 if fused else 30)
    assert steady_bodies(loop)
    assert_cut_is_right(function, sch)


@pytest.mark.parametrize("policy", ["always", "auto"])
@pytest.mark.parametrize("width", [256, 251, "symbolic"])
def test_the_steady_state_stays_vectorized(width, policy):
    size = te.var("n", "int64") if width == "symbolic" else width
    function = filter_function((40, size), (1, 3), unrolled=True)
    sch = inlined(function)
    tiles, lanes = sch.split(sch.get_loops("out")[1], [None, 8])
    sch.vectorize(lanes)
    padsched.partition(sch, tiles, policy)
    vectors = loops_of_kind(cut(sch.mod), tirx.ForKind.VECTORIZED)
    assert any(int(loop.extent) == 8 and steady_bodies(loop) for loop in vectors)
    widths = [1, 2, 8, 9, 17, 40] if width == "symbolic" else [width]
    assert_cut_is_right(function, sch, [[(40, n), (1, 3), (40, n)] for n in widths])


@pytest.mark.parametrize("policy", ["always", "auto"])
def test_thread_bound_loops_keep_their_launch(policy):
    sch = inlined(FILTER)
    y, x = sch.get_loops("out")
    sch.bind(y, "blockIdx.x")
    sch.bind(x, "threadIdx.x")
    set_policies(sch, [y, x], [policy, policy])
    with CUDA:
        mod = cut(sch.mod)
    bound = loops_of_kind(mod, tirx.ForKind.THREAD_BINDING)
    assert {(int(loop.min), int(loop.extent)) for loop in bound} == {(0, 30), (0, 64)}
    assert [int(loop.extent) for loop in bound].count(30) == 1
    assert policy == "auto" or len(steady_bodies(mod)) == 9


def threads_that_share_weights():
    sch = s_tir.Schedule(filter_function((256,), (3,), unrolled=True))
    sch.compute_inline("pad")
    blocks, threads = sch.split(sch.get_loops("out")[0], [None, 64])
    sch.compute_at(sch.cache_read("out", 1, "shared"), threads)
    sch.bind(blocks, "blockIdx.x")
    sch.bind(threads, "threadIdx.x")
    return sch, threads


def test_threads_are_split_between_the_barriers():
    sch, threads = threads_that_share_weights()
    padsched.partition(sch, threads, "always")
    mod = cut(sch.mod)
    assert any(map(is_steady, bodies(mod)))
    assert cuda_source(mod).count("__syncthreads") == 1


def test_threads_are_not_split_around_a_statement_that_may_need_a_barrier():
    sch, threads = threads_that_share_weights()
    # The one statement with boundary logic now both reads and writes shared memory.
    sch.reverse_compute_at(sch.cache_write("out", 0, "shared"), threads)
    reason = "a barrier could end up under a condition"
    assert {(d.is_cut, d.reason) for d in decisions(sch.mod).values()} == {(False, reason)}
    padsched.partition(sch, threads, "always")
    with pytest.raises(ScheduleError, match=reason):
        cut(sch.mod)


@pytest.mark.parametrize("policy", ["auto", WHERE_POSSIBLE])
def test_a_pad_staged_in_shared_memory_still_compiles(policy):
    sch = s_tir.Schedule(filter_function((1000,), (5,)))
    blocks, threads = sch.split(sch.get_loops("out")[0], [None, 64])
    sch.compute_at("pad", blocks)
    sch.set_scope("pad", 0, "shared")
    sch.bind(sch.split(sch.get_loops("pad")[1], [None, 64])[1], "threadIdx.x")
    sch.bind(blocks, "blockIdx.x")
    sch.bind(threads, "threadIdx.x")
    set_policies(sch, [blocks], [policy])

    def barriers(pipeline):
        passes = tirx.get_tir_pipeline(pipeline)[0]
        return passes(tirx.transform.BindTarget(CUDA)(sch.mod)).script().count("storage_sync")

    assert 0 < barriers("s_tir") <= barriers("padsched")


def test_auto_cuts_the_rows_of_a_large_image_but_not_its_window():
    made = decisions(inlined(filter_function((500, 500), (5, 5))), target=HOST)
    assert made["i1"].is_cut
    assert not any(made[name].is_cut for name in ("k0", "k1") if name in made)
    assert all(decision.reason for decision in made.values())


def test_a_blocks_policies_survive_decompose_reduction():
    function = filter_function((30, 64))
    sch = inlined(function)
    sch.annotate(sch.get_sblock("out"), "padsched.partition", [0, 2, 0, 0])
    sch.decompose_reduction("out", sch.get_loops("out")[1])
    assert len(bodies(cut(sch.mod))) == 3
    assert_cut_is_right(function, sch)


def test_auto_leaves_a_small_window_whole():
    sch = inlined(filter_function((500, 500), (5, 5)))
    set_policies(sch, sch.get_loops("out")[:2], ["never", "never"])
    assert "window" in decisions(sch)["k1"].reason
    assert len(bodies(cut(sch.mod))) == 1


@pytest.mark.parametrize("size", [2, 3, 4])
def test_auto_leaves_a_tiny_image_whole(size):
    sch = inlined(filter_function((size, size)))
    tvm.ir.assert_structural_equal(cut(sch.mod), sch.mod)


def test_auto_leaves_an_outer_loop_whose_index_costs_nothing():
    made = decisions(s_tir.Schedule(pad_function((1000, 1000), 2, "reflect")))
    assert (made["i0"].is_cut, made["i1"].is_cut) == (False, True)


@pytest.mark.parametrize("policies", [("always", "never"), ("never", "always"), ("auto", "auto")])
def test_running_twice_changes_nothing(policies):
    sch = inlined(FILTER)
    set_policies(sch, sch.get_loops("out"), policies)
    once = cut(sch.mod)
    assert len(bodies(once)) > 1
    tvm.ir.assert_structural_equal(cut(once), once)
    assert_equivalent(FILTER, once)


@pytest.mark.parametrize(
    "element",
    [
        lambda x, at, i: x[i] + 1.0,
        lambda x, at, i: te.max(x[i], 0.0),
        lambda x, at, i: x[te.min(te.max(at[i], 0), 999)],
        lambda x, at, i: x[i * i % 1000],
    ],
    ids=["affine", "relu", "gather", "quadratic"],
)
def test_a_function_without_boundaries_is_unchanged(element):
    x, at = te.placeholder((1000,), name="x"), te.placeholder((1000,), "int32", "at")
    out = te.compute((1000,), lambda i: element(x, at, i), "out")
    mod = tvm.IRModule({"main": te.create_prim_func([x, at, out])})
    tvm.ir.assert_structural_equal(cut(mod), mod)


def allocations(mod, pipeline):
    """The number of elements in each allocation of the lowered program."""
    passes = tirx.get_tir_pipeline(pipeline)[0]
    lowered = passes(tirx.transform.BindTarget(tvm.target.Target("llvm", "llvm"))(mod))
    found = collect(lowered, tirx.AllocBuffer)
    return [math.prod(static_shape(allocation.buffer)) for allocation in found]


@pytest.mark.parametrize("width", [256, 251])
@pytest.mark.parametrize("chosen", ["tiles", "pad", "all", "auto"])
def test_a_tile_buffer_never_grows(chosen, width):
    function = filter_function((24, width), unrolled=True)
    sch = s_tir.Schedule(function)
    y, x = sch.get_loops("out")
    (y0, y1), (x0, x1) = sch.split(y, [None, 4]), sch.split(x, [None, 8])
    sch.reorder(y0, x0, y1, x1)
    sch.compute_at("pad", x0)
    whole = allocations(sch.mod, "s_tir")
    loops = sch.get_loops("pad")
    policies = {
        "tiles": ["always", "always", "never", "never"],
        "pad": ["never", "never", "always", "always"],
        "all": ["always"] * 4,
        "auto": ["auto"] * 4,
    }
    set_policies(sch, loops, policies[chosen])
    assert max(allocations(sch.mod, "padsched")) <= max(whole) == 6 * 10
    assert_cut_is_right(function, sch)


def all_axes_cut(rank):
    sch = s_tir.Schedule(pad_function((4,) * rank, 1, "replicate"))
    set_policies(sch, sch.get_loops("pad"), ["always"] * rank)
    return cut(sch.mod)


def test_729_bodies_are_allowed():
    assert len(bodies(all_axes_cut(6), "pad")) == 729


def test_more_bodies_are_refused():
    with pytest.raises(ScheduleError, match=r"block `pad`.*729"):
        all_axes_cut(7)


def test_a_sampled_policy_stays_under_the_limit_without_raising():
    sch = s_tir.Schedule(pad_function((4,) * 7, 1, "replicate"))
    cut_everywhere(sch, "pad")
    assert 1 < len(bodies(cut(sch.mod), "pad")) <= 729


def test_an_unrolled_15x15_filter():
    function = filter_function((20, 40), (15, 15), "replicate", "int32", unrolled=True)
    sch = inlined(function)
    set_policies(sch, sch.get_loops("out"), ["always", "auto"])
    mod = cut(sch.mod)
    assert (len(bodies(mod)), len(steady_bodies(mod))) == (5, 1)
    assert_equivalent(filter_function((20, 40), (15, 15), "replicate", "int32"), mod)
