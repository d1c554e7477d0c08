"""A refusal names the block, the reason and the values, and changes nothing."""

import numpy as np
import padsched
import pytest
from structure import check_pad, pad_schedule, ramp, schedule, snapshot
from support import check
from tvm import te, tirx, topi
from tvm.s_tir import Schedule, ScheduleError
from tvm.script import tirx as T


def assert_refused(sch, message, block="pad", loop=None):
    mod, trace = sch.mod["main"], str(sch.trace)
    assert padsched.can_decompose_padding(sch, block, loop) is False
    with pytest.raises(ScheduleError, match=f"block `{block}`.*{message}"):
        padsched.decompose_padding(sch, block, loop)
    assert sch.mod["main"].same_as(mod)
    assert str(sch.trace) == trace


def computing(element, size=12):
    x = te.placeholder((10,), "float32", "x")
    return te.create_prim_func([x, te.compute((size,), lambda i: element(x, i), name="pad")])


@pytest.mark.parametrize(
    "element",
    [
        lambda x, i: x[i],
        lambda x, i: te.max(x[i], 0.0),
        lambda x, i: x[te.min(i, 9)],
        lambda x, i: x[i // 2],
    ],
    ids=["copy", "relu", "idle clamp", "upsample"],
)
def test_not_a_pad(element):
    assert_refused(schedule(computing(element, 10)), "not a pad")


def test_the_root_block():
    assert_refused(pad_schedule((5,), 1, "reflect"), "root block", "root")


def test_an_interior_is_not_cut_again():
    sch = pad_schedule((5,), 1, "reflect")
    padsched.decompose_padding(sch, "pad")
    assert_refused(sch, "not a pad")
    check_pad(sch.mod, (5,), [(1, 1)], "reflect")


def test_every_padded_loop_marked_never():
    sch = pad_schedule((5, 5), 1, "reflect")
    padsched.disallow_partitioning(sch, "pad")
    assert_refused(sch, "`i0` is marked NEVER.*`i1` is marked NEVER")


def test_every_padded_loop_shared_and_marked_never():
    sch = pad_schedule((5, 3), [(1, 1), (0, 0)], "reflect")
    rows, columns = sch.get_loops("pad")
    padsched.disallow_partitioning(sch, rows)
    assert_refused(sch, "Axis 0.*NEVER", loop=columns)


def test_a_loop_of_another_block():
    x = te.placeholder((5,), "float32", "x")
    y = padsched.ops.pad(x, 1, "reflect")
    sch = schedule(te.create_prim_func([x, te.compute((7,), lambda k: y[k], name="copy")]))
    assert_refused(sch, "`k` is not one of its loops.*`i0`", loop=sch.get_loops("copy")[0])


STRAY = {
    "wide reflect_pad": ((3,), lambda x: topi.nn.reflect_pad(x, [7], [7], name="pad")),
    "wide mirror reflect": ((4,), lambda x: topi.nn.mirror_pad(x, [4], [0], "REFLECT", name="pad")),
    "wide mirror symmetric": ((4,), lambda x: topi.nn.mirror_pad(x, [0], [5], name="pad")),
    "size-1 reflect_pad": ((1,), lambda x: topi.nn.reflect_pad(x, [1], [1], name="pad")),
    "clamp off by one": (
        (4,),
        lambda x: te.compute((8,), lambda i: x[te.max(te.min(i - 2, 4), 0)], name="pad"),
    ),
    "guard off by one": (
        (4,),
        lambda x: te.compute(
            (8,), lambda i: tirx.if_then_else(tirx.all(i >= 2, i <= 6), x[i - 2], 0.0), name="pad"
        ),
    ),
    "one side forgotten": (
        (4,),
        lambda x: te.compute((8,), lambda i: x[te.max(i - 2, 0)], name="pad"),
    ),
}


@pytest.mark.parametrize("case", STRAY)
def test_reads_out_of_bounds(case):
    shape, build = STRAY[case]
    x = te.placeholder(shape, "float32", "x")
    function = te.create_prim_func([x, build(x)])
    message = rf"out of bounds.*index -?\d+ on axis 0 of `x`, whose size is {shape[0]}.*ops\.pad"
    assert_refused(schedule(function), message)
    with pytest.raises(ScheduleError, match=message):
        padsched.optimize(function, "llvm")


@T.prim_func(s_tir=True)
def in_place(x: T.Buffer((6, 6), "float32")):
    for i, j in T.grid(6, 6):
        with T.sblock("pad"):
            h, w = T.axis.remap("SS", [i, j])
            x[h, w] = x[T.max(h - 1, 0), T.min(w + 1, 5)] + T.float32(1)


def test_iterations_that_depend_on_each_other():
    assert_refused(schedule(in_place), "`x`")


def test_a_boundary_along_a_reduction_alone():
    x, k = te.placeholder((4, 10), "float32", "x"), te.reduce_axis((0, 12), "k")
    y = te.compute((4,), lambda i: te.sum(x[i, te.max(te.min(k - 1, 9), 0)], k), name="pad")
    assert_refused(schedule(te.create_prim_func([x, y])), "would split each reduction")


def always_schedule(rank):
    sch = Schedule(pad_schedule((3,) * rank, 1, "replicate").mod)
    for loop in sch.get_loops("pad"):
        padsched.partition(sch, loop, "always")
    return sch


def test_729_pieces_are_the_limit():
    assert len(padsched.decompose_padding(always_schedule(6), "pad").edges) == 728
    assert_refused(always_schedule(7), "7 axes.*limit of 729")
    assert_refused(always_schedule(18), "18 axes.*limit of 729")


def chain(depth):
    def element(x, i):
        value = x[(i - 1) % 10]
        for _ in range(depth):
            value = value + x[0]
        return value

    return computing(element)


def test_a_deep_expression_within_the_limit():
    sch = Schedule(chain(450))
    padsched.decompose_padding(sch, "pad")
    check(sch.mod, [ramp((10,))], np.pad(ramp((10,)), 1, "wrap") + 450)


def test_an_expression_past_the_limit():
    assert_refused(Schedule(chain(600)), "500")


@pytest.mark.parametrize("function", [padsched.decompose_padding, padsched.can_decompose_padding])
def test_mistaken_arguments(function):
    sch, other = pad_schedule((5, 5), 1, "reflect"), pad_schedule((5,), 1, "reflect")
    stale = sch.get_loops("pad")[0]
    sch.split(stale, [None, 2])
    before = snapshot(sch)
    for arguments, error, message in [
        ((sch, "pda"), ScheduleError, "no block is named `pda`.*`pad`"),
        ((sch, other.get_sblock("pad")), ScheduleError, "another schedule"),
        ((sch, "pad", stale), ScheduleError, "removed its loop"),
        ((sch, 3), TypeError, "block handle or name, got int"),
        ((sch, "pad", 0), TypeError, "loop handle, got int"),
        ((sch.mod, "pad"), TypeError, "Schedule, got IRModule"),
    ]:
        with pytest.raises(error, match=message):
            function(*arguments)
    assert snapshot(sch) == before
