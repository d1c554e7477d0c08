"""Functions of many stages, and many pads in a row."""

import numpy as np
import padsched
import pytest
import tvm
from stencils import allocated_names, assert_equivalent, collect
from support import HOST, call, check
from tvm import te, tirx


def smoothed(x, count, skip=None):
    """Every seventh stage also reads the one `skip` before it."""
    stages = [x]

    def add(k):
        p = padsched.ops.pad(stages[-1], 1, "reflect", name=f"pad{k}")
        far = stages[max(k - skip, 0)] if skip and k % 7 == 6 else None
        return te.compute(
            x.shape, lambda j: p[j] - p[j + 2] + (p[j + 1] if far is None else far[j]), f"s{k}"
        )

    for k in range(count):
        stages.append(add(k))
    return te.create_prim_func([x, stages[-1]])


@pytest.mark.parametrize("skip", [None, 20])
def test_every_pad_of_a_long_function_is_folded(skip):
    function = smoothed(te.placeholder((21,), "int16", "x"), 30, skip)
    mod = padsched.optimize(function, HOST)
    assert allocated_names(mod) == {f"s{k}" for k in range(29)}
    assert_equivalent(function, mod, target=HOST)


def with_its_mirror(x, name):
    return te.compute(x.shape, lambda j: x[j] + x[x.shape[0] - 1 - j], name)


def test_a_buffer_that_a_later_section_reads_stays_stored():
    x = te.placeholder((21,), "int16", "x")
    first = y = padsched.ops.pad(x, 1, "reflect", name="first")
    for k in range(60):
        y = with_its_mirror(y, f"s{k}")
    function = te.create_prim_func([x, te.compute((23,), lambda j: y[j] + first[j])])
    mod = padsched.optimize(function, HOST)
    assert "first" in allocated_names(mod)
    assert_equivalent(function, mod, target=HOST)


def test_the_sizes_of_all_sections_are_checked_first():
    x = y = te.placeholder((te.var("n"),), name="x")
    for k in range(50):
        y = with_its_mirror(y, f"s{k}")
    mod = padsched.optimize(te.create_prim_func([x, padsched.ops.pad(y, 1, "replicate")]), HOST)
    assert isinstance(mod["main"].body.block.body.seq[0], tirx.AssertStmt)
    check(mod, [np.ones(3, "float32")], np.full(5, 2.0**50, "float32"), target=HOST)
    with pytest.raises(ValueError, match="the axis is empty"):
        call(tvm.compile(mod, HOST), [np.zeros(0, "float32")], (2,), "float32")


def pads_in_a_row(count):
    x = y = te.placeholder((5, 6), name="x")
    for k in range(count):
        y = padsched.ops.pad(y, 1, "reflect", name=f"pad{k}")
    return te.create_prim_func([x, y])


def test_a_few_pads_are_one_pass_and_many_are_a_few():
    assert not allocated_names(padsched.optimize(pads_in_a_row(3), HOST))
    mod = padsched.optimize(pads_in_a_row(12), HOST)
    assert 1 <= len(allocated_names(mod)) <= 4
    assert len(collect(mod, (tirx.Min, tirx.Max, tirx.Select))) < 5000
    assert "too large to build quickly" in str(padsched.explain(pads_in_a_row(12)))
    assert_equivalent(pads_in_a_row(12), mod, target=HOST)
