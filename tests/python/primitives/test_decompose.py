"""What `decompose_padding` leaves behind: pieces, handles, names and a healthy schedule."""

import itertools

import padsched
import pytest
import tvm
from structure import (
    Footprint,
    check_pad,
    extents,
    has_boundary_logic,
    names,
    pad_schedule,
    ramp,
    schedule,
    snapshot,
)
from support import MODES, check, reference_pad
from tvm import te

SHAPE, WIDTHS, PADDED = (2, 6, 8), [(0, 0), (1, 2), (2, 3)], (2, 9, 13)


def decomposed(mode="reflect"):
    sch = pad_schedule(SHAPE, WIDTHS, mode)
    return sch, padsched.decompose_padding(sch, "pad")


@pytest.mark.parametrize("mode", MODES)
def test_the_interior_is_a_plain_copy_of_the_input(mode):
    assert has_boundary_logic(
        (whole := pad_schedule(SHAPE, WIDTHS, mode)).get(whole.get_sblock("pad"))
    )
    sch, parts = decomposed(mode)
    assert not has_boundary_logic(sch.get(parts.interior))
    assert extents(sch, parts.interior) == list(SHAPE)
    check_pad(sch.mod, SHAPE, WIDTHS, mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "widths", [WIDTHS, [(1, 0), (-1, 2), (0, 3)], [(0, 0), (7, 1), (2, 17)]], ids=str
)
def test_pieces_are_disjoint_and_cover_the_output_with_exact_regions(mode, widths):
    sch = pad_schedule(SHAPE, widths, mode)
    parts = padsched.decompose_padding(sch, "pad")
    footprint = Footprint(sch.mod["main"])
    assert footprint.writes_each_once(reference_pad(ramp(SHAPE), widths, mode).shape)
    for name in names(sch, [parts.interior, *parts.edges]):
        assert footprint.runs[name] > 0
        assert footprint.declared_written[name] == footprint.written[name]
        assert footprint.declared_read[name] == footprint.read[name]


def test_handles_become_the_interiors():
    sch = pad_schedule(SHAPE, WIDTHS, "reflect")
    block = sch.get_sblock("pad")
    loops = sch.get_loops(block)
    parts = padsched.decompose_padding(sch, block)
    assert sch.get(block).same_as(sch.get(parts.interior))
    assert names(sch, [block]) == ["pad"]
    for old, new in zip(loops, sch.get_loops(parts.interior), strict=True):
        assert sch.get(old).same_as(sch.get(new))
    sch.vectorize(loops[-1])
    check_pad(sch.mod, SHAPE, WIDTHS, "reflect")


def test_edge_names_and_order_are_a_stored_format():
    sch, parts = decomposed()
    assert isinstance(parts.edges, tuple)
    assert names(sch, parts.edges) == [
        "pad_axis1_before",
        "pad_axis2_before",
        "pad_axis2_after",
        "pad_axis1_after",
    ]


def test_edge_names_avoid_those_in_use():
    x = te.placeholder((5,), "float32", "x")
    y = padsched.ops.pad(x, 1, "reflect")
    z = te.compute((7,), lambda i: y[i] + 1, name="pad_axis0_before")
    sch = schedule(te.create_prim_func([x, z]))
    edges = padsched.decompose_padding(sch, "pad").edges
    assert names(sch, edges) == ["pad_axis0_before_1", "pad_axis0_after"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("widths", "edges"),
    [
        ([(0, 0), (0, 0), (1, 1)], 2),
        ([(1, 1), (1, 1), (1, 1)], 6),
        ([(0, 1), (0, 0), (2, 0)], 2),
        ([(0, 0), (-1, -1), (-1, 2)], 1),
        ([(0, 0), (50, 50), (100, 100)], 4),
    ],
    ids=str,
)
def test_one_edge_for_each_padded_side_at_any_width(mode, widths, edges):
    sch = pad_schedule((3, 4, 5), widths, mode)
    parts = padsched.decompose_padding(sch, "pad")
    assert len(parts.edges) == edges
    assert not has_boundary_logic(sch.get(parts.interior))


@pytest.mark.parametrize("mode", ["constant", "reflect", "circular"])
@pytest.mark.parametrize(
    ("outer", "inner", "pieces"),
    [
        ("never", "auto", 3),
        ("never", "always", 3),
        ("always", "never", 3),
        ("auto", "auto", 5),
        ("always", "auto", 5),
        ("auto", "always", 9),
        ("always", "always", 9),
    ],
)
def test_policies_decide_the_number_of_pieces(mode, outer, inner, pieces):
    sch = pad_schedule(SHAPE, WIDTHS, mode)
    _, rows, columns = sch.get_loops("pad")
    padsched.partition(sch, rows, outer)
    padsched.partition(sch, columns, inner)
    parts = padsched.decompose_padding(sch, "pad")
    assert len(set(names(sch, [parts.interior, *parts.edges]))) == pieces
    assert has_boundary_logic(sch.get(parts.interior)) == ("never" in (outer, inner))
    assert Footprint(sch.mod["main"]).writes_each_once(PADDED)
    check_pad(sch.mod, SHAPE, WIDTHS, mode)


def test_pieces_cut_under_always_still_build_with_the_padsched_pipeline():
    sch = pad_schedule(SHAPE, WIDTHS, "reflect")
    for loop in sch.get_loops("pad")[1:]:
        padsched.partition(sch, loop, "always")
    padsched.decompose_padding(sch, "pad")
    check_pad(sch.mod, SHAPE, WIDTHS, "reflect", tir_pipeline="padsched")


@pytest.mark.parametrize(
    ("depth", "shared", "edges"), [(None, 1, 4), (0, 0, 4), (1, 1, 4), (2, 2, 2)]
)
def test_loops_above_the_chosen_one_are_shared_and_the_rest_start_at_zero(depth, shared, edges):
    sch = pad_schedule(SHAPE, WIDTHS, "symmetric")
    loops = sch.get_loops("pad")
    parts = padsched.decompose_padding(sch, "pad", None if depth is None else loops[depth])
    assert len(parts.edges) == edges
    for edge in parts.edges:
        pairs = list(zip(map(sch.get, sch.get_loops(edge)), map(sch.get, loops), strict=True))
        assert [a.same_as(b) for a, b in pairs] == [level < shared for level in range(3)]
        assert all(int(loop.min) == 0 for pair in pairs for loop in pair)
    check_pad(sch.mod, SHAPE, WIDTHS, "symmetric")


PRIMITIVES = {
    "split": lambda sch, h, w: sch.split(w, [None, 3]),
    "fuse": lambda sch, h, w: sch.fuse(h, w),
    "reorder": lambda sch, h, w: sch.reorder(w, h),
    "vectorize": lambda sch, h, w: sch.vectorize(w),
    "parallel": lambda sch, h, w: sch.parallel(h),
    "unroll": lambda sch, h, w: sch.unroll(w),
    "fuse and parallel": lambda sch, h, w: sch.parallel(sch.fuse(h, w)),
    "split and vectorize": lambda sch, h, w: sch.vectorize(sch.split(w, [None, 4])[1]),
}


@pytest.mark.parametrize(
    ("primitive", "mode"), list(itertools.product(PRIMITIVES, ["constant", "reflect"]))
)
def test_every_piece_takes_stock_loop_primitives(primitive, mode):
    sch, parts = decomposed(mode)
    for piece in (parts.interior, *parts.edges):
        PRIMITIVES[primitive](sch, *sch.get_loops(piece)[1:])
    check_pad(sch.mod, SHAPE, WIDTHS, mode)


def test_every_piece_binds_to_threads():
    sch = pad_schedule(SHAPE, WIDTHS, "circular")
    parts = padsched.decompose_padding(sch, "pad", sch.get_loops("pad")[0])
    for piece in (parts.interior, *parts.edges):
        blocks, threads = sch.split(sch.fuse(*sch.get_loops(piece)), [None, 8])
        sch.bind(blocks, "blockIdx.x")
        sch.bind(threads, "threadIdx.x")
    assert Footprint(sch.mod["main"]).writes_each_once(PADDED)


def test_the_shared_loop_can_be_made_parallel_afterwards():
    sch, parts = decomposed()
    sch.parallel(sch.get_loops(parts.interior)[0])
    check_pad(sch.mod, SHAPE, WIDTHS, "reflect")


def test_an_edge_can_be_decomposed_in_turn():
    sch, parts = decomposed()
    corners = padsched.decompose_padding(sch, parts.edges[0])
    assert len(corners.edges) == 2
    assert Footprint(sch.mod["main"]).writes_each_once(PADDED)
    check_pad(sch.mod, SHAPE, WIDTHS, "reflect")


@pytest.mark.parametrize("mode", ["constant", "replicate"])
def test_producers_and_consumers_are_right(mode):
    x = te.placeholder(SHAPE, "float32", "x")
    y = padsched.ops.pad(te.compute(SHAPE, lambda *i: x(*i) * 2, name="double"), WIDTHS, mode)
    sch = schedule(te.create_prim_func([x, te.compute(PADDED, lambda *i: y(*i) + 1, name="add")]))
    parts = padsched.decompose_padding(sch, "pad")
    pieces = names(sch, [parts.interior, *parts.edges])
    assert set(names(sch, sch.get_producers("add"))) == set(pieces)
    assert set(names(sch, sch.get_consumers("double"))) == (
        {"pad"} if mode == "constant" else set(pieces)
    )
    for piece in pieces:
        assert "add" in names(sch, sch.get_consumers(piece))
    # TVM also counts earlier writers of the same buffer as producers.
    assert set(names(sch, sch.get_producers(parts.interior))) - set(pieces) == {"double"}
    sch.parallel(sch.get_loops("add")[0])
    check(sch.mod, [ramp(SHAPE)], reference_pad(ramp(SHAPE) * 2, WIDTHS, mode) + 1)


def test_a_copy_is_independent_and_keeps_the_handles():
    sch, parts = decomposed()
    before, copy = snapshot(sch), sch.copy()
    copy.split(copy.get_loops(parts.edges[0])[-1], [None, 2])
    assert snapshot(sch) == before
    check_pad(copy.mod, SHAPE, WIDTHS, "reflect")


def test_earlier_copies_and_modules_are_not_touched():
    sch = pad_schedule(SHAPE, WIDTHS, "reflect")
    mod, copy, before = sch.mod, sch.copy(), snapshot(sch)
    padsched.decompose_padding(sch, "pad")
    assert (mod.script(), snapshot(copy)) == (before[0], before)


def test_can_decompose_changes_nothing():
    sch = pad_schedule(SHAPE, WIDTHS, "reflect")
    before = snapshot(sch)
    assert padsched.can_decompose_padding(sch, "pad") is True
    assert snapshot(sch) == before


def test_the_result_is_ordinary_tir():
    sch, _ = decomposed()
    assert "padsched" not in sch.mod.script()
    assert tvm.s_tir.analysis.verify_well_formed(sch.mod)
    tvm.ir.assert_structural_equal(tvm.script.from_source(sch.mod.script()), sch.mod)
    tvm.ir.assert_structural_equal(tvm.ir.load_json(tvm.ir.save_json(sch.mod)), sch.mod)
