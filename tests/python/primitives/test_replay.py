"""Traces that hold `decompose_padding` replay to the same program."""

import json

import padsched
import pytest
import tvm
from structure import check_pad, extents, pad_schedule, schedule, snapshot
from support import pad_function
from tvm.s_tir import Schedule, ScheduleError
from tvm.s_tir.schedule import Trace

SHAPE, WIDTHS = (4, 6, 12), [(0, 0), (1, 1), (2, 2)]


def fresh():
    return pad_schedule(SHAPE, WIDTHS, "reflect")


def cut_only(sch):
    padsched.decompose_padding(sch, "pad")


def cut_rows_and_schedule_pieces(sch):
    loops = sch.get_loops("pad")
    parts = padsched.decompose_padding(sch, "pad", loops[-1])
    sch.vectorize(sch.split(loops[-1], [None, 4])[1])
    sch.unroll(sch.get_loops(parts.edges[0])[-1])
    sch.parallel(loops[0])


def sample_tiles(sch):
    parts = padsched.decompose_padding(sch, "pad")
    row = sch.get_loops(parts.interior)[-1]
    sch.split(row, sch.sample_perfect_tile(row, 3, decision=[2, 3, 2]))
    unroll = sch.sample_categorical([0, 16, 64], [0.9, 0.05, 0.05], decision=2)
    sch.annotate(sch.get_loops(parts.edges[0])[-1], "pragma_auto_unroll_max_step", unroll)


def set_policies(sch):
    padsched.partition(sch, sch.get_loops("pad")[-1], "always")
    parts = padsched.decompose_padding(sch, "pad")
    padsched.disallow_partitioning(sch, parts.edges[-1])


def annotate(sch):
    block = sch.get_sblock("pad")
    for key, value in {
        "text": 'say "b0"',
        "name": "b0",
        "empty": "",
        "brace": "{x}",
        "number": 3,
        "real": 0.5,
        "list": [1, "l1"],
    }.items():
        sch.annotate(block, key, value)
    padsched.decompose_padding(sch, block)


def map_indices(sch):
    sch.cache_read("pad", 0, "global")
    sch.transform_layout("pad", ("read", 0), lambda c, h, w: (h, w, c))
    sch.transform_block_layout("pad", lambda c, h, w: (h, c, w))
    padsched.decompose_padding(sch, "pad")


def map_indices_by_a_sample(sch):
    sch.cache_read("pad", 0, "global")
    lanes = sch.sample_categorical([1, 2], [0.5, 0.5], decision=1)
    sch.transform_layout("pad", ("read", 0), lambda c, h, w: (c // lanes, h, w, c % lanes))
    padsched.decompose_padding(sch, "pad")


def cut_twice(sch):
    padsched.decompose_padding(sch, padsched.decompose_padding(sch, "pad").edges[0])


def cut_in_a_nested_scope(sch):
    sch.blockize(sch.get_loops("pad")[1])
    padsched.decompose_padding(sch, "pad")


def cut_before_postprocessing(sch):
    parts = padsched.decompose_padding(sch, "pad")
    sch.enter_postproc()
    sch.vectorize(sch.get_loops(parts.interior)[-1])


RECIPES = [
    cut_only,
    cut_rows_and_schedule_pieces,
    sample_tiles,
    set_policies,
    annotate,
    map_indices,
    map_indices_by_a_sample,
    cut_twice,
    cut_in_a_nested_scope,
    cut_before_postprocessing,
]
FORMS = {
    "trace": lambda trace: trace,
    "json": lambda trace: trace.as_json(),
    "stored json": lambda trace: json.loads(json.dumps(trace.as_json(), default=lambda n: n.value)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("recipe", RECIPES)
def test_replay_gives_the_same_program_and_a_trace_that_replays(recipe, form):
    original, first, second = fresh(), fresh(), fresh()
    recipe(original)
    padsched.replay(FORMS[form](original.trace), first)
    padsched.replay(first.trace, second)
    tvm.ir.assert_structural_equal(first.mod, original.mod)
    tvm.ir.assert_structural_equal(second.mod, original.mod)


@pytest.mark.parametrize("recipe", [cut_only, cut_rows_and_schedule_pieces, cut_twice])
def test_a_simplified_trace_keeps_its_cuts(recipe):
    original, replayed = fresh(), fresh()
    recipe(original)
    padsched.replay(original.trace.simplified(remove_postproc=False), replayed)
    tvm.ir.assert_structural_equal(replayed.mod, original.mod)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("simplified", [False, True])
def test_stock_replay_is_right_unless_it_asks_for_an_edge(recipe, simplified):
    original, replayed = fresh(), fresh()
    recipe(original)
    trace = original.trace.simplified(remove_postproc=False) if simplified else original.trace
    names = [str(inst.attrs[0]) for inst in trace.insts if inst.kind.name == "GetSBlock"]
    if edges := [name for name in names if "_axis" in name]:
        with pytest.raises(ScheduleError, match=f"Cannot find a block with the name: {edges[0]}"):
            Trace.apply_json_to_schedule(trace.as_json(), replayed)
    elif simplified and recipe is map_indices_by_a_sample:
        # TVM prunes a sample that only an index map uses.
        with pytest.raises(ScheduleError, match="would introduce padding"):
            Trace.apply_json_to_schedule(trace.as_json(), replayed)
    else:
        Trace.apply_json_to_schedule(trace.as_json(), replayed)
        check_pad(replayed.mod, SHAPE, WIDTHS, "reflect")


STORED = """[[
  ["GetSBlock", [], ["pad", "main"], ["b0"]],
  ["GetLoops", ["b0"], [], ["l1", "l2", "l3"]],
  ["Annotate", ["b0", 2], ["padsched.decompose_padding"], []],
  ["Unannotate", ["b0"], ["padsched.decompose_padding"], []],
  ["GetSBlock", [], ["pad_axis2_before", "main"], ["b4"]],
  ["GetSBlock", [], ["pad_axis2_after", "main"], ["b5"]],
  ["SamplePerfectTile", ["l3"], [2, 16], ["v6", "v7"]],
  ["Split", ["l3", "v6", "v7"], [1, 0], ["l8", "l9"]]
], [[6, [3, 4]]]]"""


@pytest.mark.parametrize("stored", [STORED, json.loads(STORED)], ids=["text", "decoded"])
def test_a_stored_trace_still_replays(stored):
    sch = fresh()
    padsched.replay(stored, sch)
    assert extents(sch, "pad") == [4, 8, 3, 4]
    assert extents(sch, "pad_axis2_after") == [4, 8, 2]
    check_pad(sch.mod, SHAPE, WIDTHS, "reflect")


def test_a_trace_serves_another_size_and_mode():
    original, other = fresh(), pad_schedule((3, 5, 9), WIDTHS, "circular")
    cut_rows_and_schedule_pieces(original)
    padsched.replay(original.trace, other)
    assert extents(other, "pad") == [3, 7, 3, 4]
    check_pad(other.mod, (3, 5, 9), WIDTHS, "circular")


def test_a_trace_over_several_functions():
    mod = tvm.IRModule({m: pad_function((5,), 2, m) for m in ("reflect", "edge")})
    original, replayed = schedule(mod), schedule(mod)
    for name in ("edge", "reflect"):
        original.work_on(name)
        padsched.decompose_padding(original, "pad")
    padsched.replay(original.trace.as_json(), replayed)
    tvm.ir.assert_structural_equal(replayed.mod, original.mod)


@pytest.mark.parametrize("widths", [0, [(0, 0), (1, 1), (2, 0)]], ids=["no pad", "fewer edges"])
def test_a_trace_that_does_not_fit_changes_nothing(widths):
    original, other = fresh(), Schedule(pad_function(SHAPE, widths, "reflect"))
    cut_only(original)
    before = snapshot(other)
    with pytest.raises(ScheduleError):
        padsched.replay(original.trace, other)
    assert snapshot(other) == before


@pytest.mark.parametrize("depth", [3, -2])
def test_a_stored_depth_out_of_range(depth):
    with pytest.raises(ScheduleError, match=f"no loop at depth {depth}"):
        padsched.replay(STORED.replace('["b0", 2]', f'["b0", {depth}]'), fresh())


@pytest.mark.parametrize(
    "stored",
    [
        None,
        "{",
        [],
        [[["Unknown", [], [], []]], []],
        [[["GetLoops", ["b0"], [], []]], []],
        [[], [[0, 1]]],
    ],
    ids=str,
)
def test_malformed_json(stored):
    with pytest.raises(ValueError, match="not a Trace"):
        padsched.replay(stored, fresh())
