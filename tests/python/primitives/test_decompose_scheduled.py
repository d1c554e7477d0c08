"""`decompose_padding` on blocks that stock primitives have already moved or reshaped."""

import itertools

import numpy as np
import padsched
import pytest
import tvm
from structure import (
    Footprint,
    check_pad,
    has_boundary_logic,
    lowered_allocations,
    names,
    pad_schedule,
    ramp,
    schedule,
)
from support import MODES, assert_same_bits, call, check, pad_function, reference_pad
from tvm import te, tirx
from tvm.s_tir import Schedule, ScheduleError
from tvm.script import tirx as T

SHAPE, WIDTHS, PADDED = (2, 7, 10), [(0, 0), (2, 1), (1, 3)], (2, 10, 14)


def blur_schedule(shape, mode):
    x = te.placeholder(shape, "float32", "x")
    y = padsched.ops.pad(x, 1, mode)
    blur = te.compute(shape, lambda h, w: y[h, w] + y[h + 1, w + 1] + y[h + 2, w + 2], name="blur")
    return schedule(te.create_prim_func([x, blur]))


def blurred(shape, mode):
    y = reference_pad(ramp(shape), [(1, 1)] * 2, mode)
    return y[:-2, :-2] + y[1:-1, 1:-1] + y[2:, 2:]


def tile(sch, rows, columns):
    h, w = sch.get_loops("blur")
    (ho, hi), (wo, wi) = sch.split(h, [None, rows]), sch.split(w, [None, columns])
    sch.reorder(ho, wo, hi, wi)
    return ho, wo, hi, wi


def placed_at(level, shape, mode):
    """Stock `compute_at` fails TVM's debug checks for some of these, so they start after it."""
    sch = Schedule(blur_schedule(shape, mode).mod)
    sch.compute_at("pad", tile(sch, 4, 8)[level])
    return schedule(sch.mod)


def check_cut_under_tiles(sch, shape, mode, loop=None):
    before = sum(lowered_allocations(sch.mod))
    parts = padsched.decompose_padding(sch, "pad", loop)
    assert not has_boundary_logic(sch.get(parts.interior))
    assert 0 < sum(lowered_allocations(sch.mod)) <= before
    assert set(names(sch, sch.get_producers("blur"))) == {"pad", *names(sch, parts.edges)}
    check(sch.mod, [ramp(shape)], blurred(shape, mode))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(16, 24), (14, 21)], ids=["even", "uneven"])
@pytest.mark.parametrize("level", [0, 1], ids=["strips", "tiles"])
def test_under_a_tiled_consumer(mode, shape, level):
    sch = blur_schedule(shape, mode)
    sch.compute_at("pad", tile(sch, 4, 8)[level])
    check_cut_under_tiles(sch, shape, mode)


@pytest.mark.parametrize("mode", ["constant", "reflect"])
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_under_parallel_tiles_at_each_loop(mode, depth):
    sch = blur_schedule((14, 21), mode)
    sch.parallel(fused := sch.fuse(*tile(sch, 4, 8)[:2]))
    sch.compute_at("pad", fused)
    if depth == 2:
        sch.reorder(*reversed(sch.get_loops("pad")[1:]))
    check_cut_under_tiles(sch, (14, 21), mode, sch.get_loops("pad")[min(depth, 1)])


@pytest.mark.parametrize("mode", ["constant", "symmetric"])
@pytest.mark.parametrize("level", [2, 3], ids=["row", "element"])
def test_under_the_consumers_inner_loops(mode, level):
    check_cut_under_tiles(placed_at(level, (16, 21), mode), (16, 21), mode)


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_under_tiles_of_a_symbolic_image(mode):
    sch = placed_at(1, (te.var("h", "int64"), te.var("w", "int64")), mode)
    padsched.decompose_padding(sch, "pad")
    kernel = tvm.compile(sch.mod, "llvm")
    for shape in [(1, 1), (2, 3), (4, 8), (5, 9), (14, 21)]:
        assert_same_bits(call(kernel, [ramp(shape)], shape, "float32"), blurred(shape, mode))


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_a_producer_in_the_same_tile_keeps_its_size(mode):
    sch = blur_schedule((16, 24), mode)
    strips = tile(sch, 4, 8)[0]
    cache = sch.cache_read("pad", 0, "local")
    sch.compute_at("pad", strips)
    sch.compute_at(cache, strips)
    check_cut_under_tiles(sch, (16, 24), mode)


def test_under_tiles_that_are_split_again():
    sch = Schedule(blur_schedule((8, 6), "reflect").mod)
    outer, inner = sch.split(sch.get_loops("blur")[0], [None, 2])
    sch.split(inner, [None, 16])
    sch.compute_at("pad", outer, preserve_unit_loops=True)
    check_cut_under_tiles(schedule(sch.mod), (8, 6), "reflect")


PRIOR = {
    "even split": lambda sch, c, h, w: sch.split(w, [None, 7]),
    "uneven split": lambda sch, c, h, w: sch.split(w, [None, 4]),
    "oversized split": lambda sch, c, h, w: sch.split(w, [None, 32]),
    "three-way split": lambda sch, c, h, w: sch.split(w, [None, 2, 3]),
    "fused": lambda sch, c, h, w: sch.fuse(h, w),
    "fused and split": lambda sch, c, h, w: sch.split(sch.fuse(c, h, w), [None, 16]),
    "fused and parallel": lambda sch, c, h, w: sch.parallel(sch.fuse(c, h)),
    "parallel": lambda sch, c, h, w: sch.parallel(h),
    "vectorized": lambda sch, c, h, w: sch.vectorize(w),
    "split and vectorized": lambda sch, c, h, w: sch.vectorize(sch.split(w, [None, 4])[1]),
    "reordered": lambda sch, c, h, w: sch.reorder(w, c, h),
    "unit loop": lambda sch, c, h, w: sch.add_unit_loop(w),
}


@pytest.mark.parametrize(("prior", "mode"), list(zip(PRIOR, itertools.cycle(MODES))))
def test_after_loop_primitives_at_every_loop(prior, mode):
    base = pad_schedule(SHAPE, WIDTHS, mode)
    PRIOR[prior](base, *base.get_loops("pad"))
    for loop in [*base.get_loops("pad"), None]:
        sch = base.copy()
        parts = padsched.decompose_padding(sch, "pad", loop)
        assert Footprint(sch.mod["main"]).writes_each_once(PADDED)
        check_pad(sch.mod, SHAPE, WIDTHS, mode)
    assert not has_boundary_logic(sch.get(parts.interior))


def test_loops_keep_their_kinds():
    sch = pad_schedule(SHAPE, WIDTHS, "reflect")
    _, h, w = sch.get_loops("pad")
    sch.parallel(h)
    sch.vectorize(w)
    padsched.decompose_padding(sch, "pad")
    assert (sch.get(h).kind, sch.get(w).kind) == (tirx.ForKind.PARALLEL, tirx.ForKind.VECTORIZED)


@T.prim_func(s_tir=True)
def even_only(x: T.Buffer((10,), "float32"), y: T.Buffer((16,), "float32")):
    for i in range(16):
        with T.sblock("fill"):
            v = T.axis.spatial(16, i)
            y[v] = T.float32(-1)
    for i in range(16):
        with T.sblock("pad"):
            v = T.axis.spatial(16, i)
            T.where(i % 2 == 0)
            y[v] = x[(v - 3) % 10]


def test_a_predicate_still_holds_in_every_piece():
    expected = np.pad(ramp((10,)), 3, "wrap")
    expected[1::2] = -1
    sch = schedule(even_only)
    padsched.decompose_padding(sch, "pad")
    check(sch.mod, [ramp((10,))], expected)
    check(padsched.optimize(even_only, "llvm"), [ramp((10,))], expected)


@pytest.mark.parametrize("mode", ["constant", "reflect"])
@pytest.mark.parametrize("depth", [1, 2, "tile"])
def test_in_a_nested_scope(mode, depth):
    sch = pad_schedule(SHAPE, WIDTHS, mode)
    loops = sch.get_loops("pad")
    outer = sch.blockize(sch.split(loops[2], [None, 7])[1] if depth == "tile" else loops[depth])
    sch.parallel(loops[0])
    parts = padsched.decompose_padding(sch, "pad")
    assert set(names(sch, sch.get_child_blocks(outer))) == {"pad", *names(sch, parts.edges)}
    sch.split(sch.get_loops(parts.interior)[-1], [None, 2])
    check_pad(sch.mod, SHAPE, WIDTHS, mode)


def test_two_pads_in_a_row():
    x = te.placeholder((9,), "float32", "x")
    y = padsched.ops.pad(padsched.ops.pad(x, 2, "reflect", name="first"), 3, "wrap", name="second")
    for order in (["first", "second"], ["second", "first"]):
        sch = schedule(te.create_prim_func([x, y]))
        for name in order:
            padsched.decompose_padding(sch, name)
        check(sch.mod, [ramp((9,))], np.pad(np.pad(ramp((9,)), 2, "reflect"), 3, "wrap"))


def test_a_module_of_several_functions():
    modes = ("reflect", "circular", "constant")
    mod = tvm.IRModule({m: pad_function((5,), 2, m).with_attr("global_symbol", m) for m in modes})
    sch = schedule(mod)
    with pytest.raises(ScheduleError, match=r"3 blocks are named `pad`.*work_on"):
        padsched.decompose_padding(sch, "pad")
    by_handle = padsched.decompose_padding(sch, sch.get_sblock("pad", "circular"))
    sch.work_on("reflect")
    padsched.decompose_padding(sch, "pad")
    sch.unroll(sch.get_loops(by_handle.edges[0])[0])
    assert [m for m in modes if sch.mod[m].same_as(mod[m])] == ["constant"]
    library = tvm.compile(sch.mod, "llvm")
    for mode in modes:
        expected = reference_pad(ramp((5,)), [(2, 2)], mode)
        assert_same_bits(call(library[mode], [ramp((5,))], (9,), "float32"), expected)
