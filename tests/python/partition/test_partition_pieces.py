"""Loops of more than three pieces, and the hints and spellings that place a steady state."""

import itertools

import numpy as np
import padsched
import pytest
import tvm
from stencils import (
    assert_cut_is_right,
    bodies,
    collect,
    cut,
    cut_everywhere,
    is_steady,
    set_policies,
    stores,
)
from support import call, check
from tvm import te, tirx, topi
from tvm.s_tir import Schedule
from tvm.script import tirx as T


def branches(mod):
    calls = [c for c in collect(mod, tvm.ir.Call) if "if_then_else" in str(c.op)]
    return len(calls) + len(collect(mod, (tirx.IfThenElse, tirx.Select)))


def concatenation(lengths, axis=1, rows=20):
    shapes = [(rows, n) if axis else (n, rows) for n in lengths]
    parts = [te.placeholder(shape, name=f"x{k}") for k, shape in enumerate(shapes)]
    joined = topi.concatenate(parts, axis)
    return te.create_prim_func([*parts, te.compute(joined.shape, joined, "out")])


def joined(function):
    sch = Schedule(function)
    sch.reverse_compute_inline("out")
    return sch, sch.get_loops("T_concat")


LENGTHS = [(64, 32, 32), (8, 90, 8, 40), (1, 63, 1, 63, 1), (63, 1, 64), (20,) * 12]


@pytest.mark.parametrize("policy", [None, "always"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("lengths", LENGTHS, ids=str)
def test_a_concatenation_has_a_body_for_each_part(lengths, axis, policy):
    function = concatenation(lengths, axis)
    sch, loops = joined(function)
    set_policies(sch, [loops[axis]], [policy])
    assert (len(bodies(cut(sch.mod))), branches(cut(sch.mod))) == (len(lengths), 0)
    assert_cut_is_right(function, sch)


@pytest.mark.parametrize("kind", ["serial", "parallel", "split", "vectorized"])
def test_symbolic_parts_are_right_when_some_are_empty(kind):
    function = concatenation([te.var(f"n{k}", "int64") for k in range(4)], rows=2)
    sch, (_, loop) = joined(function)
    if kind == "parallel":
        sch.parallel(loop)
    elif kind != "serial":
        loop, lanes = sch.split(loop, [None, 4])
        if kind == "vectorized":
            sch.vectorize(lanes)
    padsched.partition(sch, loop, "always")
    assert {body.value.source.name for body in bodies(cut(sch.mod)) if is_steady(body)} == {
        "x0",
        "x1",
        "x2",
        "x3",
    }
    sizes = itertools.product([0, 1, 9], repeat=4)
    assert_cut_is_right(function, sch, [[(2, n) for n in (*ns, sum(ns))] for ns in sizes])


def test_each_part_has_a_steady_state_of_its_own():
    planes = [te.placeholder((6, 64 - 2 * k), name=f"x{k}") for k in (1, 2, 3)]
    pads = [padsched.ops.pad(x, {1: k + 1}, "reflect", name=f"p{k}") for k, x in enumerate(planes)]
    both = topi.concatenate(pads, 0)
    function = te.create_prim_func([*planes, te.compute(both.shape, both, "out")])
    sch, loops = joined(function)
    for k in range(3):
        sch.compute_inline(f"p{k}")
    set_policies(sch, loops, ["always", "always"])
    found = bodies(cut(sch.mod))
    assert len(found) == 9
    assert all(map(is_steady, found))
    assert_cut_is_right(function, sch)


def test_seams_give_way_to_the_limit_on_bodies():
    x = te.placeholder((30, *[2] * 5), name="x")
    pad = padsched.ops.pad(x, [(0, 0)] + [(1, 1)] * 5, "replicate")

    def value(i, *rest):
        return tirx.if_then_else(tirx.any(i == 3, i == 6), 0.0, pad(i, *rest))

    sch = Schedule(te.create_prim_func([x, te.compute(pad.shape, value, "out")]))
    sch.compute_inline("pad")
    set_policies(sch, sch.get_loops("out"), ["always"] * 6)
    assert len(stores(cut(sch.mod))) == 2 * 3**5


@T.prim_func(s_tir=True)
def one_special_value(out: T.Buffer((12,), "int32")):
    for i in T.serial(12, annotations={"padsched.partition": 2}):
        out[i] = T.Select(i == 4, 7, i)


@T.prim_func(s_tir=True)
def separate_statements(out: T.Buffer((12,), "int32")):
    for i in T.serial(12, annotations={"padsched.partition": 2}):
        if i >= 5:
            out[i] = i
        if i >= 4 and i < 5:
            out[i] = 7
        if i < 4:
            out[i] = i


@T.prim_func(s_tir=True)
def one_row_apart(out: T.Buffer((12,), "int32")):
    for row in T.serial(4, annotations={"padsched.partition": 2}):
        for column in range(3):
            out[row * 3 + column] = row * 3 + column
        if row == 1:
            for column in T.serial(3, annotations={"padsched.partition": 2}):
                if row * 2 + (column + 1) // 2 == 3 and column < 2:
                    out[row * 3 + column] = 7


@pytest.mark.parametrize("function", [one_special_value, separate_statements, one_row_apart])
def test_an_equality_leaves_no_branch(function):
    mod = cut(tvm.IRModule({"main": function.with_attr("global_symbol", "main")}))
    assert branches(mod) == 0
    check(mod, [], np.where(np.arange(12) == 4, 7, np.arange(12)).astype("int32"))


def elementwise(value, size=1000, scalars=()):
    x = te.placeholder((size,), name="x")
    return te.create_prim_func([x, te.compute((size,), lambda i: value(x, i), "out"), *scalars])


def test_likely_chooses_the_interior():
    function = elementwise(lambda x, i: tirx.Select(tirx.likely(i < 10), 1.0, x[i]))
    sch = Schedule(function)
    pieces = padsched.decompose_padding(sch, "out")
    assert [int(sch.get(sch.get_loops(b)[0]).extent) for b in (pieces[0], *pieces[1])] == [10, 990]
    assert_cut_is_right(function, sch)


def test_likely_decides_where_auto_cuts_inner_loops():
    def inner_bodies(mark):
        x = te.placeholder((100, 200), name="x")
        pad = padsched.ops.pad(x, {1: 1}, "reflect")
        out = te.compute(pad.shape, lambda i, j: tirx.Select(mark(i < 2), pad[i, j], -pad[i, j]))
        sch = Schedule(te.create_prim_func([x, out]))
        sch.compute_inline("pad")
        padsched.partition(sch, sch.get_loops("compute")[0], "always")
        rows = [loop for loop in collect(cut(sch.mod), tirx.For) if loop.loop_var.name == "i"]
        return {int(loop.extent): len(stores(loop, "compute")) for loop in rows}

    assert inner_bodies(lambda test: test) == {2: 1, 98: 3}
    assert inner_bodies(tirx.likely) == {2: 3, 98: 1}


@pytest.mark.parametrize(
    "value",
    [
        lambda x, i, p: x[tirx.max(tirx.min(i - 1, p - 1), 0)],
        lambda x, i, p: tirx.if_then_else(tirx.all(i >= 1, i <= p), x[i - 1], x[0]),
    ],
    ids=["clamp", "guard"],
)
def test_auto_cuts_at_a_scalar_parameter(value):
    limit = te.var("limit")
    function = elementwise(lambda x, i: value(x, i, limit), 5000, [limit])
    mod = cut(Schedule(function).mod)
    assert len(bodies(mod)) == 3
    kernel, stock = tvm.compile(mod, "llvm"), tvm.compile(function, "llvm")
    data = np.arange(5000, dtype="float32")
    for p in (-(10**7), 0, 1, 77, 4999, 5000, 10**7):
        ours, expected = (call(k, [data], (5000,), "float32", [p]) for k in (kernel, stock))
        np.testing.assert_array_equal(ours, expected)


def unsigned(value):
    return tirx.const(value, "uint32") if isinstance(value, int) else value.astype("uint32")


UNSIGNED = {
    "less": lambda x, i, n: tirx.if_then_else(unsigned(i - 3) < n, x[i - 3], -1.0),
    "not less": lambda x, i, n: tirx.if_then_else(unsigned(i - 3) >= n, -1.0, x[i - 3]),
    "subtracts": lambda x, i, n: tirx.if_then_else(n > unsigned(i) - unsigned(3), x[i - 3], -1.0),
}


@pytest.mark.parametrize("spelling", UNSIGNED)
@pytest.mark.parametrize("is_symbolic", [False, True])
def test_one_unsigned_comparison_is_a_boundary(spelling, is_symbolic):
    n = te.var("n") if is_symbolic else 500
    x = te.placeholder((n,), name="x")
    out = te.compute((n + 5,), lambda i: UNSIGNED[spelling](x, i, unsigned(n)), "out")
    function = te.create_prim_func([x, out])
    pieces = Schedule(function)
    assert len(padsched.decompose_padding(pieces, "out").edges) == 2
    for mod in (cut(Schedule(function).mod), pieces.mod, padsched.optimize(function, "llvm")):
        assert mod is not pieces.mod or branches(mod) == 0
        for size in (0, 1, 40) if is_symbolic else (500,):
            data = np.arange(size, dtype="float32")
            check(mod, [data], np.pad(data, (3, 2), constant_values=-1))


def test_an_unsigned_minimum_sends_both_edges_to_the_end():
    function = elementwise(lambda x, i: x[tirx.min(unsigned(i - 3), unsigned(990)).astype("int32")])
    mod = cut(Schedule(function).mod)
    assert [is_steady(body) for body in bodies(mod)] == [True] * 3
    data = np.arange(1000, dtype="float32")
    check(mod, [data], np.concatenate([[990] * 3, data[:991], [990] * 6]).astype("float32"))


def test_an_unsigned_limit_may_be_a_negative_number():
    limit = te.var("limit")
    sch = Schedule(
        elementwise(
            lambda x, i: tirx.Select(unsigned(i - 9) < unsigned(limit), x[i], 0.0), 30, [limit]
        )
    )
    cut_everywhere(sch)
    data = np.arange(1, 31, dtype="float32")
    for p in (-20, -4, -1, 0, 5, 100):
        inside = np.arange(-9, 21).astype("uint32") < np.array(p).astype("uint32")
        check(cut(sch.mod), [data], np.where(inside, data, 0), [p])
