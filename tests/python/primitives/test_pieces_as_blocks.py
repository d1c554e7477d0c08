"""Pieces are ordinary blocks: each method of `Schedule` gives right values on them, or refuses."""

import itertools
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import padsched
import pytest
import tvm
from padsched._base.lookup import TVM_REFUSALS
from schedule_methods import METHODS
from structure import (
    check_pad,
    extents,
    has_boundary_logic,
    lowered_allocations,
    pad_schedule,
    ramp,
    schedule,
)
from support import MODES, assert_same_bits, call, check, reference_pad
from tvm import te, topi
from tvm.s_tir import Schedule, ScheduleError

LATEST_KEY = "padsched.decompose_padding_exactly"
UNOPTIMIZED = tvm.target.Target({"kind": "llvm", "opt-level": 0})


class Layout(NamedTuple):
    """A producer, a pad and a consumer. With no shape, the sizes are symbolic."""

    shape: tuple | None
    tile: tuple | None = None
    width: int = 1
    index: str = "int64"

    def schedule(self, mode):
        x = te.placeholder(self.shape or [te.var(n, self.index) for n in "hw"], name="x")
        p = padsched.ops.pad(te.compute(x.shape, lambda i, j: x[i, j] * 2, "a"), self.width, mode)
        far = 2 * self.width
        y = te.compute(x.shape, lambda i, j: p[i, j] + p[i + far, j + far], "y")
        sch = Schedule(te.create_prim_func([x, y]), seed=1)
        if self.tile:
            loops = zip(sch.get_loops("y"), self.tile, strict=True)
            outer, inner = zip(*(sch.split(loop, [None, n]) for loop, n in loops), strict=True)
            sch.reorder(*outer, *inner)
            sch.compute_at("pad", outer[-1])
        return sch

    def check(self, sch, mode):
        kernel, far = tvm.compile(sch.mod, UNOPTIMIZED), 2 * self.width
        for shape in [self.shape] if self.shape else [(1, 1), (3, 4), (17, 13)]:
            p = reference_pad(ramp(shape) * 2, [(self.width,) * 2] * 2, mode)
            result = call(kernel, [ramp(shape)], shape, "float32")
            assert_same_bits(result, p[:-far, :-far] + p[far:, far:])


LAYOUTS = {
    "static": Layout((8, 16), width=2),
    "symbolic": Layout(None),
    "tiles": Layout((16, 24), (8, 6)),
    "ragged tiles": Layout((14, 21), (8, 6)),
    "symbolic tiles": Layout(None, (8, 6)),
}


def is_beyond_tvm(method, layout):
    """What TVM accepts and then gets wrong, for any block or for its own pieces."""
    if method in ("read_at", "write_at", "cache_index"):  # They fail on symbolic sizes.
        return LAYOUTS[layout].shape is None
    # They need a constant extent.
    return method in ("vectorize whole", "unroll whole") and layout == "symbolic"


CASES = [case for case in itertools.product(METHODS, LAYOUTS) if not is_beyond_tvm(*case)]


def is_accepted(sch, block, method):
    try:
        METHODS[method](sch, block, sch.get_loops(block))
    except TVM_REFUSALS:
        return False
    return True


def test_the_matrix_has_each_method_that_changes_a_program():
    changes_nothing = {
        "work_on",
        "copy",
        "seed",
        "fork_seed",
        "show",
        "remove_rv",
        "enter_postproc",
    }
    changes_nothing |= {"sample_categorical", "can_decompose_padding"}
    methods = {n for n, member in vars(Schedule).items() if callable(member) and n[0] != "_"}
    covered = {name.split()[0] for name in METHODS} | {"unannotate"}
    assert {name for name in methods - covered if not name.startswith("get")} == changes_nothing


@pytest.mark.parametrize(("method", "layout"), CASES)
def test_right_values_or_a_refusal(method, layout):
    """Each method meets every mode, and every edge, in one layout or another."""
    turn = list(METHODS).index(method) + list(LAYOUTS).index(layout)
    mode = MODES[turn % len(MODES)]
    base = LAYOUTS[layout].schedule(mode)
    pieces = padsched.decompose_padding(base, "pad")
    for piece in (pieces.interior, pieces.edges[turn % 4]):
        sch = base.copy()
        if is_accepted(sch, piece, method):
            LAYOUTS[layout].check(sch, mode)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_interior_takes_what_the_stock_one_takes(layout):
    stock, ours = (LAYOUTS[layout].schedule("constant") for _ in range(2))
    stock.decompose_padding("pad", stock.get_loops("pad")[-2])
    padsched.decompose_padding(ours, "pad")
    methods = [method for method, where in CASES if where == layout]
    accepted = []
    for sch in (stock, ours):
        interior = sch.get_sblock("pad")
        accepted.append({m for m in methods if is_accepted(sch.copy(), interior, m)})
    assert len(accepted[0]) > 20
    # Stock may let the tile's buffer grow, where we hide the predicate that `reorder` must read.
    refused = {"reorder"} if layout == "ragged tiles" else set()
    # It drops the predicate of stock's piece, and copies out of bounds.
    refused |= {"reindex_cache_read"} if LAYOUTS[layout].tile else set()
    assert accepted[0] - accepted[1] == refused


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("layout", ["tiles", "ragged tiles"])
@pytest.mark.parametrize("method", ["read_at", "write_at", "loop_partition"])
def test_under_a_tile_each_piece_takes(method, layout, mode):
    sch = LAYOUTS[layout].schedule(mode)
    interior, edges = padsched.decompose_padding(sch, "pad")
    edges = [edge for edge in edges if method != "read_at" or sch.get(edge).reads]
    for piece in [interior, *edges[:: len(edges) - 1 or 1]]:
        if method != "loop_partition" or sch.get(sch.get_loops(piece)[-1]).extent > 1:
            own = sch.copy()
            METHODS[method](own, piece, own.get_loops(piece))
            LAYOUTS[layout].check(own, mode)


@pytest.mark.parametrize("mode", ["reflect", "circular"])
def test_the_producer_moves_under_tiles_of_symbolic_size(mode):
    sch = LAYOUTS["symbolic tiles"].schedule(mode)
    sch.compute_at("a", sch.get_loops(padsched.decompose_padding(sch, "pad").interior)[0])
    LAYOUTS["symbolic tiles"].check(sch, mode)


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_tiles_of_int32_sizes_compile(mode):
    layout = Layout(None, (8, 6), index="int32")
    sch = layout.schedule(mode)
    interior = padsched.decompose_padding(sch, "pad").interior
    sch.vectorize(sch.split(sch.get_loops(interior)[-1], [None, 4])[1])
    layout.check(sch, mode)


@pytest.mark.parametrize(
    ("key", "extent"), [("padsched.decompose_padding", "8"), (LATEST_KEY, "T.m")], ids=["1", "3"]
)
def test_a_stored_cut_keeps_the_regions_that_its_later_steps_saw(key, extent):
    sch = LAYOUTS["tiles"].schedule("constant")
    steps = [["Annotate", ["b0", -1], [key], []], ["Unannotate", ["b0"], [key], []]]
    padsched.replay([[["GetSBlock", [], ["pad", "main"], ["b0"]], *steps], []], sch)
    sch.compute_at("a", sch.get_loops("pad")[1])
    assert str(sch.get(sch.get_loops("a")[-1]).extent).startswith(extent)
    LAYOUTS["tiles"].check(sch, "constant")


@pytest.mark.parametrize("edge", [0, 3])
def test_a_constant_edge_is_a_memset(edge):
    sch = LAYOUTS["static"].schedule("constant")
    assert is_accepted(sch, padsched.decompose_padding(sch, "pad").edges[edge], "tensorize")
    assert "memset" in sch.mod.script()
    LAYOUTS["static"].check(sch, "constant")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(64, 96), None], ids=["static", "symbolic"])
def test_an_edge_under_a_tile_loops_over_itself_alone(shape, mode):
    layout = Layout(shape, (32, 32))
    sch = layout.schedule(mode)
    before = lowered_allocations(sch.mod) if shape else None
    pieces = padsched.decompose_padding(sch, "pad")
    sizes = [[int(sch.get(loop).extent) for loop in sch.get_loops(e)[2:]] for e in pieces.edges]
    assert sizes == [[1, 34], [34, 1], [34, 1], [1, 34]]
    assert not shape or lowered_allocations(sch.mod) == before
    layout.check(sch, mode)


def test_ragged_tiles_compile_for_webgpu():
    sch = LAYOUTS["ragged tiles"].schedule("reflect")
    sch.compute_inline("a")
    sch.set_scope("pad", 0, "local")
    padsched.decompose_padding(sch, "pad")
    sch.bind(sch.get_loops("y")[0], "blockIdx.x")
    source = tvm.compile(sch.mod, "webgpu").mod.imports[0].inspect_source()
    assert "@compute" in source and "i8" not in source


@pytest.mark.parametrize("mode", ["constant", "reflect"])
@pytest.mark.parametrize("depth", range(6))
def test_at_each_loop_of_a_tiled_pool(depth, mode):
    x = te.placeholder((1, 2, 15, 15), "int8", "x")
    p = padsched.ops.pad(x, {2: 3, 3: 3}, mode)
    r, s = te.reduce_axis((0, 7)), te.reduce_axis((0, 7))
    y = te.compute(x.shape, lambda n, c, h, w: te.max(p[n, c, h + r, w + s], [r, s]), "y")
    sch = Schedule(te.create_prim_func([x, y]))
    _, c, h, w, *_ = sch.get_loops("y")
    (ho, hi), (wo, wi) = sch.split(h, [None, 5]), sch.split(w, [None, 6])
    sch.reorder(ho, wo, c, hi, wi)
    sch.compute_at("pad", wo)
    padsched.decompose_padding(sch, "pad", sch.get_loops("pad")[depth])
    data = np.random.default_rng(0).integers(-100, 100, (1, 2, 15, 15)).astype("int8")
    padded = reference_pad(data, [(0, 0), (0, 0), (3, 3), (3, 3)], mode)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (7, 7), (2, 3))
    check(sch.mod, [data], windows.max((-2, -1)))


@pytest.mark.parametrize("mode", MODES)
def test_at_a_loop_below_every_padded_axis(mode):
    x = te.placeholder((2, 9, 5), name="x")
    sch = schedule(te.create_prim_func([x, padsched.ops.pad(x, {1: (0, 3)}, mode)]))
    pieces = padsched.decompose_padding(sch, "pad", sch.get_loops("pad")[2])
    assert not has_boundary_logic(sch.get(pieces.interior))
    assert [extents(sch, edge) for edge in pieces.edges] == [[2, 12, 5]]
    check(
        sch.mod, [ramp((2, 9, 5))], reference_pad(ramp((2, 9, 5)), [(0, 0), (0, 3), (0, 0)], mode)
    )


@pytest.mark.parametrize("piece", [0, 1, 2])
@pytest.mark.parametrize("depth", [0, 1])
def test_blockize_never_drops_the_predicate_of_a_piece(piece, depth):
    sch = pad_schedule((11,), [(2, 4)], "reflect")
    sch.split(sch.get_loops("pad")[0], [None, 3])
    interior, edges = padsched.decompose_padding(sch, "pad")
    with suppress(ScheduleError):
        sch.blockize(sch.get_loops([interior, *edges][piece])[depth])
    check_pad(sch.mod, (11,), [(2, 4)], "reflect")


def test_a_circular_pad_in_fused_loops():
    x = te.placeholder((8, 16), name="x")
    sch = Schedule(te.create_prim_func([x, topi.nn.circular_pad(x, [1, 2], [1, 2], name="pad")]))
    sch.split(sch.fuse(*sch.get_loops("pad")), [None, 8])
    padsched.decompose_padding(sch, "pad")
    check_pad(sch.mod, (8, 16), [(1, 1), (2, 2)], "circular")


def test_a_vector_edge_of_ragged_tiles_is_cut_again():
    x = te.placeholder((8, 4), name="x")
    p = padsched.ops.pad(x, [(1, 4), (2, 3)])
    y = te.compute((12, 8), lambda i, j: p[i, j] + p[i + 1, j + 1], "y")
    sch = Schedule(te.create_prim_func([x, y]))
    i, j = sch.get_loops("y")
    (io, ii), (jo, ji) = sch.split(i, [None, 8]), sch.split(j, [None, 3])
    sch.reorder(io, jo, ii, ji)
    sch.compute_at("pad", jo)
    sch.vectorize(sch.get_loops(padsched.decompose_padding(sch, "pad").edges[2])[-1])
    padded = np.pad(ramp((8, 4)), [(1, 4), (2, 3)])
    check(sch.mod, [ramp((8, 4))], padded[:-1, :-1] + padded[1:, 1:], tir_pipeline="padsched")


# As format 1 records a cut under tiles, and a split of the interior.
STORED = """[[
  ["GetSBlock", [], ["y", "main"], ["b0"]],
  ["GetLoops", ["b0"], [], ["l1"]],
  ["Split", ["l1", "None", 8], [1, 0], ["l2", "l3"]],
  ["GetSBlock", [], ["pad", "main"], ["b4"]],
  ["ComputeAt", ["b4", "l2"], [0, -1], []],
  ["Annotate", ["b4", -1], ["padsched.decompose_padding"], []],
  ["Unannotate", ["b4"], ["padsched.decompose_padding"], []],
  ["GetLoops", ["b4"], [], ["l5", "l6"]],
  ["Split", ["l6", "None", 3], [1, 0], ["l7", "l8"]]
], []]"""


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("is_stored", [False, True])
def test_under_the_tiles_of_a_symbolic_filter(is_stored, dtype):
    x = te.placeholder((te.var("n", dtype),), name="x")
    p = padsched.ops.pad(x, 2, "reflect")
    y = te.compute((p.shape[0] - 1,), lambda i: p[i] + p[i + 1], "y")
    sch, again = (Schedule(te.create_prim_func([x, y])) for _ in range(2))
    if is_stored:
        padsched.replay(STORED, sch)
    else:
        sch.compute_at("pad", sch.split(sch.get_loops("y")[0], [None, 8])[0])
        sch.vectorize(sch.get_loops(padsched.decompose_padding(sch, "pad").interior)[-1])
    padsched.replay(sch.trace, again)
    tvm.ir.assert_structural_equal(again.mod, sch.mod)
    kernel = tvm.compile(sch.mod, "llvm")
    for size in (1, 8, 21):
        padded = np.pad(ramp((size,)), 2, "reflect")
        result = call(kernel, [ramp((size,))], (size + 3,), "float32")
        assert_same_bits(result, padded[:-1] + padded[1:])
