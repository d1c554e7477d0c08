"""The situations in which Halide's own tests count bodies, at the counts that Halide has.

As there, an output is a stretch of any length that starts at any place.
"""

import functools

import numpy as np
import pytest
import tvm
from stencils import collect, cut, set_policies, stores
from support import call
from tvm import te, tirx
from tvm.s_tir import Schedule

LANES = 8


def clamp(i, size):
    return tirx.max(tirx.min(i, size - 1), 0)


def mirror(i, size, repeats_edge):
    period = 2 * size if repeats_edge else 2 * size - 2
    lap = i % period
    folded = tirx.min(lap, period - lap - int(repeats_edge))
    return tirx.Select(tirx.likely(tirx.all(i >= 0, i < size)), clamp(i, size), folded)


def stretch(value, shape, rank=1, scalars=()):
    """`main(x, out, *origins, *scalars)`, with `value(x, *coordinates)` in each element."""
    x = te.placeholder(shape, name="x")
    origins = [te.var(f"origin{axis}") for axis in range(rank)]
    out = te.compute(
        [te.var(f"n{axis}") for axis in range(rank)],
        lambda *at: value(x, *(i + origin for i, origin in zip(at, origins, strict=True))),
        "out",
    )
    return te.create_prim_func([x, out, *origins, *scalars])


def sine_unless(is_plain):
    return lambda x, i: tirx.Select(tirx.likely(is_plain(i)), 1.0, tirx.sin(i.astype("float32")))


def under_many_limits(x, row, column):
    """Each limit is a polynomial in the row, of twice the degree of the one before."""
    limits = [row]
    for _ in range(2):
        limits.append(limits[-1] * limits[-1] + row)
    tests = [column * (k + 1) < limit for k, limit in enumerate(limits)]
    return tirx.Select(tirx.likely(functools.reduce(tirx.And, tests)), 10.0, x[0] + row)


def three_rows():
    width = te.var("width")
    return stretch(
        lambda x, row, i: sum(x[(row + k) % 4, clamp(i, width)] for k in range(3)),
        (4, width),
        rank=2,
    )


SITUATIONS = {
    "clamp": lambda: stretch(lambda x, i: x[clamp(i, 100)], (100,)),
    "index": lambda: stretch(lambda x, i: x[0] + i, (1,)),
    "mirrored plane": lambda: stretch(
        lambda x, i, j: x[mirror(i, 10, True), mirror(j, 10, True)], (10, 10), rank=2
    ),
    "mirrored blur": lambda: stretch(
        lambda x, i: x[mirror(i - 1, 10, False)] + x[mirror(i + 1, 10, False)], (10,)
    ),
    "sine before": lambda: stretch(sine_unless(lambda i: i >= 10), (1,)),
    "sine around": lambda: stretch(sine_unless(lambda i: tirx.all(i >= 10, i <= 100)), (1,)),
    "short clamp": lambda: stretch(lambda x, i: x[clamp(i, 11)], (11,)),
    "many limits": lambda: stretch(under_many_limits, (1,), rank=2),
    "three rows": three_rows,
}


def without_hints(function):
    """TVM's own cut at a `likely` runs past the end of a short output."""
    return tvm.script.from_source(function.script().replace("T.likely", ""))


def scheduled(function, policies, in_vectors):
    sch = Schedule(function)
    loops = sch.get_loops("out")
    if in_vectors:
        loops[-1], lanes = sch.split(loops[-1], [None, LANES])
        sch.vectorize(lanes)
    set_policies(sch, loops, policies or [None] * len(loops))
    if in_vectors:
        set_policies(sch, [lanes], ["never"])
    return cut(sch.mod)


@pytest.mark.parametrize(
    ("name", "policies", "in_vectors", "count"),
    [
        ("clamp", None, False, 3),
        ("clamp", ["never"], False, 1),
        ("index", None, True, 2),
        ("index", ["never"], True, 1),
        ("mirrored plane", None, False, 5),
        ("mirrored plane", ["never", "always"], False, 3),
        ("mirrored plane", ["always", "never"], False, 3),
        ("mirrored plane", ["never", "never"], False, 1),
        ("mirrored plane", ["always", "always"], False, 9),
        ("mirrored blur", None, True, 3),
        ("sine before", None, False, 2),
        ("sine around", None, False, 3),
        ("short clamp", None, True, 3),
        ("short clamp", ["never"], True, 1),
        # Halide has 3. One test for each row finds the rows at both ends that are within them.
        ("many limits", None, False, 2),
        ("three rows", None, False, 3),
        ("three rows", None, True, 3),
    ],
)
def test_bodies(name, policies, in_vectors, count):
    function = SITUATIONS[name]()
    mod = scheduled(function, policies, in_vectors)
    assert len(stores(mod)) == count
    source, output = (param.ty for param in function.params[:2])
    shape = [int(size) if isinstance(size, tirx.IntImm) else 12 for size in source.shape]
    data = np.random.default_rng(0).integers(0, 99, shape).astype("float32")
    kernels = tvm.compile(mod, "llvm"), tvm.compile(without_hints(function), "llvm")
    rank = len(output.shape)
    for origin, length in [(-25, 150), (-1, 3), (4, 21)]:
        extents, origins = (2, length)[-rank:], [0, origin][-rank:]
        ours, stock = (call(k, [data], extents, "float32", origins) for k in kernels)
        np.testing.assert_array_equal(ours, stock)


@pytest.mark.parametrize(("name", "count"), [("sine before", 1), ("sine around", 2)])
def test_the_likely_piece_has_no_sine(name, count):
    calls = collect(scheduled(SITUATIONS[name](), None, False), tvm.ir.Call)
    assert sum("sin" in str(call.op) for call in calls) == count
