"""The plan gives up a fold or a rule that it expects to lose, and keeps vectors where it can."""

import numpy as np
import padsched
import pytest
import tvm
from stencils import allocated_names, assert_equivalent, collect, random_values, scalar_stores
from support import HOST, call
from tvm import te, tirx

AVX2 = {"kind": "llvm", "mcpu": "haswell"}


def tiles_of_a_pad():
    """Folded, each lane has a test of its own, which changes from step to step."""
    x = te.placeholder((10, 500), "int16", "x")
    p = padsched.ops.pad(x, 1, "constant", 2)
    y = te.compute(p.shape, lambda h, w: p[h, (w + 5) // 3 % 4], "out")
    return te.create_prim_func([x, y])


def test_a_fold_that_would_cost_its_consumer_the_vectors_is_given_up():
    function = tiles_of_a_pad()
    assert "stores `pad`: a fold would take about" in str(padsched.explain(function, target=AVX2))
    assert_equivalent(function, padsched.optimize(function, "llvm"))


def test_the_user_overrules_the_estimate():
    sch = tvm.s_tir.Schedule(tiles_of_a_pad())
    padsched.place(sch, "pad", "fold")
    assert not allocated_names(padsched.optimize(sch.mod, AVX2))


@pytest.mark.parametrize(
    ("dtype", "row", "declines"), [("int16", 5, True), ("int16", 64, False), ("float32", 5, False)]
)
def test_short_rows_of_integers_leave_the_vectors_to_their_window(dtype, row, declines):
    x, w = te.placeholder((50, row + 35), dtype, "x"), te.placeholder((40,), dtype, "w")
    p, k = padsched.ops.pad(x, {1: 2}, "reflect"), te.reduce_axis((0, 40))
    y = te.compute((50, row), lambda i, j: te.sum(p[i, j + k] * w[k], k), "out")
    function = te.create_prim_func([x, w, y])
    assert ("its short rows would take" in str(padsched.explain(function, target=AVX2))) == declines
    assert_equivalent(function, padsched.optimize(function, "llvm"))


@pytest.mark.parametrize("mode", ["constant", "reflect", "circular"])
def test_an_upwind_difference_has_whole_vectors(mode):
    u, f = (te.placeholder((9, 70), name=name) for name in "uf")
    p = padsched.ops.pad(f, 1, mode)
    y = te.compute(
        f.shape,
        lambda h, w: tirx.if_then_else(u[h, w] > 0, p[h, w + 1] - p[h, w], p[h + 2, w + 2]),
    )
    function = te.create_prim_func([u, f, y])
    mod = padsched.optimize(function, "llvm")
    assert not scalar_stores(mod)
    assert_equivalent(function, mod)


@pytest.mark.parametrize("target", ["llvm", HOST], ids=["4 lanes", "host"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("limit", [-9.0, -2.0, 0.0, 2.0, 9.0])
def test_a_costly_branch_runs_only_where_a_lane_takes_it(limit, dtype, target):
    x = te.placeholder((9, 70), dtype, "x")
    p = padsched.ops.pad(x, {1: 1}, "reflect")

    def element(h, w):
        at = p[h, w]
        return tirx.if_then_else(
            at > limit, tirx.sqrt(tirx.abs(at)) / p[h, w + 2], 1 / at / p[h, w + 1]
        )

    function = te.create_prim_func([x, te.compute(x.shape, element)])
    mod = padsched.optimize(function, target)
    assert "T.reinterpret" in mod.script()
    assert_equivalent(function, mod, target=target)


def test_a_branch_that_calls_the_c_library_stays_scalar():
    x = te.placeholder((9, 70), "float64", "x")
    p = padsched.ops.pad(x, {1: 1}, "reflect")
    y = te.compute(x.shape, lambda h, w: tirx.if_then_else(p[h, w] > 5, tirx.sin(p[h, w]), 0.0))
    mod = padsched.optimize(te.create_prim_func([x, y]), AVX2)
    assert {store.value.ty.dtype for store in collect(mod, tirx.BufferStore)} == {"float64"}


def test_a_load_that_only_its_data_keeps_in_bounds_stays_behind_the_test():
    u, f = (te.placeholder((9, 70), name=name) for name in "uf")
    p = padsched.ops.pad(u, {1: 1}, "reflect")
    y = te.compute(f.shape, lambda h, w: tirx.if_then_else(p[h, w] > 0, f[h + 9, w], p[h, w + 2]))
    mod = padsched.optimize(te.create_prim_func([u, f, y]), "llvm")
    assert len(scalar_stores(mod)) == len(collect(mod, tirx.BufferStore)) > 0


@pytest.mark.parametrize("is_symbolic", [False, True])
@pytest.mark.parametrize(
    ("shape", "dtype"), [((3, 1100, 1301), "float32"), ((1500, 3801, 3), "uint8")], ids=str
)
def test_a_pad_beyond_the_last_cache_streams_its_rows(shape, dtype, is_symbolic):
    axes = (0, 1) if dtype == "uint8" else (1, 2)
    widths = [(3, 2) if axis in axes else (0, 0) for axis in range(3)]
    sizes = [te.var(f"n{a}") if is_symbolic and a in axes else n for a, n in enumerate(shape)]
    x = te.placeholder(sizes, dtype, "x")
    function = te.create_prim_func([x, padsched.ops.pad(x, widths, "reflect")])
    assert '"padsched_stream"' in padsched.optimize(function, AVX2).script()
    data = random_values(shape, dtype)
    expected = np.pad(data, widths, "reflect")
    kernel = tvm.compile(padsched.optimize(function, HOST), HOST)
    np.testing.assert_array_equal(call(kernel, [data], expected.shape, dtype), expected)


def test_a_pad_that_fits_the_cache_does_not_stream():
    x = te.placeholder((3, 100, 1301), name="x")
    function = te.create_prim_func([x, padsched.ops.pad(x, {1: 2, 2: 2}, "reflect")])
    assert "padsched_stream" not in padsched.optimize(function, AVX2).script()
