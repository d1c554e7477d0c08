"""A periodic term is no boundary, and a resize by a power of two is a pad with phases."""

import json
import math
import re

import padsched
import pytest
import tvm
from stencils import assert_equivalent, inlined, random_values, scalar_stores
from structure import extents
from tvm import te, tirx, topi

TARGET = {"kind": "llvm", "mcpu": "x86-64-v2"}
# Each has a zoom of the row, and the value at a position, from the pad and a table.
BODIES = {
    "gain": (1, lambda p, t, h, w: (p[h, w] + p[h + 2, w + 2]) * t[h % 2, w % 2]),
    "demosaic": (1, lambda p, t, h, w: tirx.Select(w % 2 == 0, p[h, w], p[h + 1, w + 2])),
    "upsample": (2, lambda p, t, h, w: p[h, w // 2 + 1] * 3 + p[h, w // 2 + 2 * (w % 2)]),
    "red-black": (
        1,
        lambda p, t, h, w: tirx.if_then_else((h + w) % 2 == 0, p[h, w] + p[h, w + 2], p[h + 2, w]),
    ),
    "thirds": (1, lambda p, t, h, w: tirx.Select(w % 3 == 1, p[h, w], p[h + 1, w + 2])),
}


def whole_values(shape, dtype, seed):
    return random_values(shape, dtype, seed, whole=True)


def function_of(name, mode, rows=20, columns=101):
    zoom, body = BODIES[name]
    x, t = te.placeholder((rows, columns), name="x"), te.placeholder((2, 2), name="t")
    p = padsched.ops.pad(x, 1, mode)
    y = te.compute((rows, columns * zoom), lambda h, w: body(p, t, h, w), "out")
    return te.create_prim_func([x, t, y])


@pytest.mark.parametrize("mode", ["constant", "reflect", "circular"])
@pytest.mark.parametrize("name", BODIES)
def test_the_interior_holds_every_phase(name, mode):
    function = function_of(name, mode)
    sch = inlined(function)
    interior = padsched.decompose_padding(sch, "out").interior
    assert math.prod(extents(sch, interior)) >= 18 * 99 * BODIES[name][0]
    assert_equivalent(function, sch.mod, values=whole_values)


@pytest.mark.parametrize("mode", ["constant", "reflect", "circular"])
@pytest.mark.parametrize("name", BODIES)
def test_rows_are_whole_vectors(name, mode):
    function = function_of(name, mode)
    mod = padsched.optimize(function, TARGET)
    assert not scalar_stores(mod)
    assert_equivalent(function, mod, values=whole_values)


@pytest.mark.parametrize("name", BODIES)
def test_symbolic_rows_end_at_any_phase(name):
    function = function_of(name, "reflect", te.var("h"), te.var("w"))
    zoom = BODIES[name][0]
    sizes = [(1, 1), (2, 3), (3, 8), (5, 9), (4, 22), (5, 23), (2, 24)]
    cases = [[(h, w), (2, 2), (h, w * zoom)] for h, w in sizes]
    assert_equivalent(function, padsched.optimize(function, TARGET), cases, values=whole_values)


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "circular"])
def test_a_phase_that_only_a_padded_index_of_symbolic_size_holds(mode):
    x = te.placeholder((te.var("h"), te.var("w")), name="x")
    p = padsched.ops.pad(x, 1, mode)
    y = te.compute(x.shape, lambda h, w: p[h, w + 2 - w % 2 * 2] + p[h + h % 2 * 2, w], "out")
    report = str(padsched.explain(inlined(te.create_prim_func([x, y]))))
    assert float(re.search(r"^  out .*?([\d.]+)%", report, re.M)[1]) > 99


def test_an_idle_lane_divides_by_nothing():
    x = te.placeholder((4, 64), "int32", "x")
    p = padsched.ops.pad(x, {1: 2}, "reflect")
    y = te.compute(x.shape, lambda h, w: tirx.if_then_else(w % 2 == 0, 99 // p[h, w], p[h, w]))
    function = te.create_prim_func([x, y])

    def zero_at_odd_columns(shape, dtype, seed):
        values = abs(whole_values(shape, dtype, seed)) + 1
        values[:, 1::2] = 0
        return values

    assert_equivalent(function, padsched.optimize(function, TARGET), values=zero_at_odd_columns)


@pytest.mark.parametrize("size", [(24, 80), (48, 160), (6, 20)])
@pytest.mark.parametrize("method", ["linear", "cubic"])
def test_a_resize_is_cut_and_scheduled(method, size):
    x = te.placeholder((1, 2, 12, 40), name="x")
    function = te.create_prim_func([x, topi.image.resize2d(x, [0.0] * 4, size, method=method)])
    mod = padsched.optimize(function, TARGET)
    if size[0] > 12 or method == "cubic":
        assert not scalar_stores(mod)
        assert padsched.can_decompose_padding(tvm.s_tir.Schedule(function), "resize")
    assert_equivalent(function, mod, values=whole_values)


def test_a_coordinate_that_rounds_stays_as_written():
    x = te.placeholder((3 << 24,), "int8", "x")
    y = te.compute(
        x.shape, lambda i: x[tirx.max(tirx.floor(i * 0.5 - 0.5).astype("int32"), 0)], "y"
    )
    assert not padsched.can_decompose_padding(tvm.s_tir.Schedule(te.create_prim_func([x, y])), "y")


def test_a_trace_replays_with_the_interior_that_it_was_recorded_with():
    function = function_of("demosaic", "reflect")
    sch = inlined(function)
    padsched.decompose_padding(sch, "out")
    text = json.dumps(sch.trace.as_json())
    assert "padsched.decompose_padding_exactly" in text
    for stored, columns in ((text, 99), (text.replace("_exactly", ""), 1)):
        again = tvm.s_tir.Schedule(function)
        padsched.replay(stored, again)
        assert extents(again, "out")[-1] == columns
        assert_equivalent(function, again.mod, values=whole_values)
