"""A policy on a block's axis can be set first, and follows that axis through later primitives."""

import json

import numpy as np
import padsched
import pytest
import tvm
from stencils import (
    POLICY_KEY,
    assert_cut_is_right,
    assert_equivalent,
    bodies,
    cut,
    filter_function,
    inlined,
    outcome,
    random_values,
)
from structure import names, schedule, snapshot
from support import pad_function
from tuning import GPU, context_for
from tvm import te
from tvm.s_tir import ScheduleError, Trace
from tvm.script import tirx as T

PAD = pad_function((36, 60), 2, "reflect")
FILTER = filter_function((32, 64))


def with_axes(sch, block, *policies):
    for axis, policy in enumerate(policies):
        if policy is not None:
            padsched.partition(sch, block, policy, axis=axis)
    return sch


def pad_with(*policies):
    return with_axes(schedule(PAD), "pad", *policies)


def filter_with(*policies):
    return with_axes(inlined(FILTER), "out", *policies)


def codes(sch, block="pad"):
    return list(sch.get(sch.get_sblock(block)).annotations[POLICY_KEY])


def cut_loops(obj, tool="PartitionLoops", **options):
    """A kernel's loops are named after the iterators."""
    nests = outcome(obj, tool, **options).nests
    return {made.loop.removeprefix("v_") for nest in nests for made in nest.loops if made.is_cut}


@pytest.mark.parametrize("axis", [1, -1, np.int64(1), np.int8(-1), "v_i1", "i1"], ids=repr)
@pytest.mark.parametrize("by_name", [False, True])
def test_an_axis_by_position_or_name(axis, by_name):
    sch = schedule(PAD)
    padsched.partition(sch, "pad" if by_name else sch.get_sblock("pad"), "always", axis=axis)
    assert codes(sch) == [1, 2]


def test_the_last_call_wins_and_other_axes_keep_theirs():
    sch = pad_with("never", "never")
    padsched.partition(sch, "pad", "always", axis=1)
    assert codes(sch) == [0, 2]


def test_it_adds_to_a_list_that_was_stored_without_names():
    sch = schedule(PAD)
    sch.annotate(sch.get_sblock("pad"), POLICY_KEY, [3, 3])
    assert codes(with_axes(sch, "pad", "never")) == [0, 3]


def test_a_loop_can_still_be_given_by_keyword():
    sch = pad_with("never", "never")
    padsched.partition(sch=sch, loop=sch.get_loops("pad")[1], policy="always")
    assert cut_loops(sch) == {"i1"}


def split(sch):
    sch.split(sch.get_loops("pad")[1], [None, 8])


def fuse(sch):
    rows, columns = sch.get_loops("pad")
    sch.fuse(*sch.split(rows, [None, 4]))
    sch.fuse(*sch.split(columns, [None, 4]))


def reorder(sch):
    sch.reorder(*reversed(sch.get_loops("pad")))


def reorder_iterators(sch):
    sch.reorder_block_iter_var(sch.get_sblock("pad"), [1, 0])


def cache_write(sch):
    sch.cache_write("pad", 0, "global")


def blockize_rows(sch):
    sch.blockize(sch.get_loops("pad")[1])


def blockize_tiles(sch):
    rows, columns = sch.get_loops("pad")
    (y, dy), (x, dx) = sch.split(rows, [None, 4]), sch.split(columns, [None, 8])
    sch.reorder(y, x, dy, dx)
    sch.blockize(dy)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    "step",
    [split, fuse, reorder, reorder_iterators, cache_write, blockize_rows, blockize_tiles],
)
def test_a_policy_follows_its_axis(step, axis):
    sch = pad_with(*["always" if own == axis else "never" for own in (0, 1)])
    step(sch)
    assert {name[:2] for name in cut_loops(sch)} == {f"i{axis}"}
    assert_cut_is_right(PAD, sch)


def test_a_policy_survives_blockizing_several_blocks():
    x = te.placeholder((36, 60), name="x")
    padded = padsched.ops.pad(x, 2, "reflect")
    function = te.create_prim_func([x, te.compute((40, 64), lambda h, w: padded[h, w] * 2, "out")])
    sch = with_axes(schedule(function), "pad", "always", "never")
    sch.compute_at("pad", sch.get_loops("out")[0], preserve_unit_loops=True)
    sch.blockize([sch.get_sblock("pad"), sch.get_sblock("out")])
    assert cut_loops(sch) == {"h"}
    assert_cut_is_right(function, sch)


@pytest.mark.parametrize("policy", ["never", "always"])
def test_a_policy_reaches_the_loops_of_an_enclosing_block(policy):
    @T.prim_func(s_tir=True)
    def tiled(x: T.Buffer((60,), "float32"), y: T.Buffer((64,), "float32")):
        for tile in range(8):
            with T.sblock("tile"):
                t = T.axis.spatial(8, tile)
                for i in range(8):
                    with T.sblock("pad"):
                        v = T.axis.spatial(64, t * 8 + i)
                        y[v] = x[T.max(T.min(v - 2, 59), 0)]

    sch = with_axes(schedule(tiled), "pad", policy)
    made = [loop for nest in outcome(sch).nests for loop in nest.loops]
    assert "tile" in {loop.loop for loop in made if loop.policy != "AUTO"}
    assert ("tile" in cut_loops(sch)) == (policy == "always")


def test_never_prevails_on_a_loop_that_walks_two_axes():
    sch = pad_with("never", "always")
    sch.fuse(*sch.get_loops("pad"))
    assert len(bodies(cut(sch.mod), "pad")) == 1


@pytest.mark.parametrize(("policy", "count"), [("never", 1), ("always", 3)])
def test_a_policy_survives_compute_at(policy, count):
    sch = with_axes(schedule(FILTER), "pad", "never", policy)
    sch.compute_at("pad", sch.get_loops("out")[0])
    assert len(bodies(cut(sch.mod), "pad")) == count
    assert_cut_is_right(FILTER, sch)


def test_always_with_nothing_to_cut_leaves_the_axis_whole():
    sch = schedule(pad_function((8, 50), [(0, 0), (2, 2)], "reflect"))
    assert cut_loops(with_axes(sch, "pad", "always", "always")) == {"i1"}


def test_the_pass_leaves_no_annotation_behind():
    assert POLICY_KEY not in cut(pad_with("always", "never").mod).script()


@pytest.mark.parametrize(
    ("policies", "count"), [((None, None), 4), (("never", None), 2), ((None, "always"), 8)]
)
def test_decompose_padding_obeys(policies, count):
    sch = pad_with(*policies)
    edges = names(sch, padsched.decompose_padding(sch, "pad").edges)
    assert len(edges) == count
    assert any("axis0" in edge for edge in edges) == (policies[0] != "never")
    assert_cut_is_right(PAD, sch)


@pytest.mark.parametrize("block", ["pad", "out"])
@pytest.mark.parametrize(
    ("policies", "expected"),
    [(("never", "never"), set()), (("always", "never"), {"i0"}), (("never", "always"), {"i1"})],
)
def test_optimize_obeys(block, policies, expected):
    sch = with_axes(schedule(FILTER), block, *policies)
    assert cut_loops(sch, "optimize") == expected
    assert_equivalent(FILTER, padsched.optimize(sch.mod, "llvm"))


def test_a_folded_pad_hands_on_what_its_consumer_leaves_open():
    sch = with_axes(with_axes(schedule(FILTER), "out", "always"), "pad", "never", "never")
    assert cut_loops(sch, "optimize") == {"i0"}


def test_optimize_keeps_a_window_that_is_to_be_cut():
    sch = with_axes(schedule(FILTER), "out", "never", "never", "never", "always")
    assert cut_loops(sch, "optimize") == {"k1"}
    assert_equivalent(FILTER, padsched.optimize(sch.mod, "llvm"))


def dense_filter():
    x, w = te.placeholder((8, 64), name="x"), te.placeholder((16, 8, 3), name="w")
    padded = padsched.ops.pad(x, {1: 1}, "reflect")
    c, k = te.reduce_axis((0, 8), "c"), te.reduce_axis((0, 3), "k")
    out = te.compute((16, 64), lambda f, i: te.sum(padded[c, i + k] * w[f, c, k], [c, k]), "out")
    return te.create_prim_func([x, w, out])


def test_optimize_cuts_a_heavy_consumer_that_insists():
    sch = with_axes(schedule(dense_filter()), "out", None, "always")
    assert cut_loops(sch, "optimize") == {"i"}
    assert_equivalent(dense_filter(), padsched.optimize(sch.mod, "llvm"))


@pytest.mark.parametrize("policy", ["never", "always"])
def test_a_cuda_kernel_obeys(policy):
    sch = with_axes(schedule(pad_function((512, 512), 2, "reflect")), "pad", policy, "never")
    assert bool(cut_loops(sch, "optimize", target=GPU)) == (policy == "always")


def test_tvms_cuda_schedule_cannot_drop_a_policy():
    sch = with_axes(schedule(dense_filter()), "out", None, "always")
    with pytest.raises(ScheduleError, match=r"replaces an axis that has a policy\. Bind its loops"):
        padsched.optimize(sch.mod, GPU)
    sch.compute_inline("pad")
    sch.bind(sch.get_loops("out")[0], "blockIdx.x")
    assert "i" in cut_loops(sch, "optimize", target=GPU)


def decompose_reduction(sch):
    sch.decompose_reduction("out", sch.get_loops("out")[1])


def rfactor(sch):
    sch.rfactor(sch.get_loops("out")[2], 0)


def reindex(sch):
    sch.reindex("out", ("write", 0))


def blockize_window(sch):
    sch.blockize(sch.get_loops("out")[2])


def whole_values(shape, dtype, seed):
    return random_values(shape, dtype, seed, whole=True)


@pytest.mark.parametrize("step", [decompose_reduction, rfactor, reindex, blockize_window])
def test_a_policy_follows_its_axis_in_a_reduction(step):
    sch = filter_with("always", "never")
    step(sch)
    assert cut_loops(sch) == {"i0"}
    assert_equivalent(FILTER, sch.mod, values=whole_values, tir_pipeline="padsched")


def test_a_window_axis_survives_decompose_reduction():
    sch = filter_with("never", "never", "never", "always")
    decompose_reduction(sch)
    assert cut_loops(sch) == {"k1"}


@pytest.mark.parametrize(
    "tool",
    [
        lambda sch: cut(sch.mod),
        lambda sch: padsched.optimize(sch.mod, "llvm"),
        lambda sch: padsched.decompose_padding(sch, "pad"),
    ],
)
@pytest.mark.parametrize("layout", [lambda y, x: (x, y), lambda y, x: (y // 4, y % 4, x)])
def test_a_replaced_axis_is_an_error_that_a_new_call_mends(layout, tool):
    sch = pad_with("never")
    sch.transform_block_layout("pad", layout)
    with pytest.raises(ScheduleError, match=r"NEVER for its axis `v_i0`.*Call `partition`"):
        tool(sch)
    padsched.partition(sch, "pad", "always", axis=-1)
    assert set(codes(sch)[:-1]) == {1}
    tool(sch)
    assert_cut_is_right(PAD, sch)


def test_rfactor_replaces_the_axis_that_it_factors():
    sch = filter_with(None, None, "always")
    rfactor(sch)
    with pytest.raises(ScheduleError, match=r"`out_rf`.*axis `v_k0`.*Call `partition`"):
        cut(sch.mod)
    for block in ("out_rf", "out"):
        padsched.partition(sch, block, "always", axis=0)
    assert "k0" in cut_loops(sch)


@pytest.mark.parametrize("how", ["stock", "stock_json", "padsched", "padsched_json"])
def test_policies_replay(how):
    sch = pad_with("never", "never")
    padsched.partition(sch, "pad", "always", axis="i1")
    split(sch)
    fresh = schedule(PAD)
    as_json = json.loads(json.dumps(sch.trace.as_json(), default=lambda number: number.value))
    {
        "stock": lambda: sch.trace.apply_to_schedule(fresh, remove_postproc=False),
        "stock_json": lambda: Trace.apply_json_to_schedule(as_json, fresh),
        "padsched": lambda: padsched.replay(sch.trace, fresh),
        "padsched_json": lambda: padsched.replay(as_json, fresh),
    }[how]()
    tvm.ir.assert_structural_equal(fresh.mod, sch.mod)
    assert cut_loops(fresh) == cut_loops(sch) != set()


def test_a_trace_serves_a_block_whose_axes_have_other_names():
    x = te.placeholder((36, 60), name="x")
    clamped = te.compute((38, 62), lambda h, w: x[te.min(h, 35), te.min(w, 59)], "pad")
    sch = schedule(te.create_prim_func([x, clamped]))
    padsched.replay(pad_with("always", "never").trace, sch)
    assert cut_loops(sch) == {"h"}


def test_policies_survive_saving_the_module():
    sch = pad_with("always", "never")
    reorder_iterators(sch)
    assert cut_loops(tvm.ir.load_json(tvm.ir.save_json(sch.mod))) == {"i0"}


def test_the_tuner_keeps_a_policy():
    function = with_axes(schedule(FILTER), "out", "never").mod["main"]
    spaces = context_for(function).generate_design_space()
    assert spaces
    for space in spaces:
        script = space.mod.script()
        assert '"padsched.partition": [0, ' in script and "partition_axes" not in script


@pytest.mark.parametrize(
    ("axis", "error", "message"),
    [
        (None, TypeError, "a block needs an `axis`"),
        (2, ScheduleError, "axis 2 is out of range. Its axes: `v_i0`, `v_i1`"),
        (-3, ScheduleError, "axis -3 is out of range"),
        (2**70, ScheduleError, "out of range"),
        ("w", ScheduleError, "block `pad`: no axis is named `w`. Its axes: `v_i0`, `v_i1`"),
        (True, TypeError, "position or name of an axis, got bool"),
        (np.True_, TypeError, "position or name of an axis, got bool"),
        (1.0, TypeError, "position or name of an axis, got float"),
    ],
    ids=repr,
)
def test_a_bad_axis_changes_nothing(axis, error, message):
    sch = pad_with("never")
    before = snapshot(sch)
    with pytest.raises(error, match=message):
        padsched.partition(sch, "pad", "always", axis=axis)
    assert snapshot(sch) == before


def test_a_bad_place_changes_nothing():
    sch = schedule(PAD)
    loop = sch.get_loops("pad")[0]
    before = snapshot(sch)
    with pytest.raises(TypeError, match="a loop takes no `axis`"):
        padsched.partition(sch, loop, "always", axis=0)
    with pytest.raises(ScheduleError, match="no block is named `blur`"):
        padsched.partition(sch, "blur", "always", axis=0)
    with pytest.raises(TypeError, match="loop handle or a block, got int"):
        padsched.partition(sch, 0, "always", axis=0)
    assert snapshot(sch) == before


def test_a_name_that_two_axes_share_is_refused():
    x = te.placeholder((4, 5), name="x")
    a, b = te.reduce_axis((0, 4), "k"), te.reduce_axis((0, 5), "k")
    sch = schedule(te.create_prim_func([x, te.compute((), lambda: te.sum(x[a, b], [a, b]), "s")]))
    with pytest.raises(ScheduleError, match="several axes are named `v_k`"):
        padsched.partition(sch, "s", "never", axis="k")
