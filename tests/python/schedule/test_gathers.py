"""Resizes by any scale, and rolls by a shift that is known only at run time."""

import numpy as np
import padsched
import pytest
import tvm
from stencils import (
    allocated_names,
    collect,
    loops_of_kind,
    outcome,
    random_values,
    scalar_stores,
)
from support import HOST, built_as_c, call
from tvm import te, tirx, topi

SHIFTS = [0, 1, 5, 36, 37, 38, -1, -37, -1000, 2**30]


def rules(function):
    return [group.rule for group in outcome(function, "optimize", target=HOST).groups]


def resize(shape, size, dtype="float32", after=lambda y: y, **options):
    x = te.placeholder(shape, dtype, "x")
    resized = getattr(topi.image, f"resize{len(size)}d")(x, [0.0] * 2 * len(size), size, **options)
    return te.create_prim_func([x, after(resized)])


def assert_close(function, shapes, ours=None, dtype="float32"):
    """LLVM may fuse other multiplies and adds."""
    ours = ours or tvm.compile(padsched.optimize(function, HOST), HOST)
    stock = tvm.compile(function, HOST)
    for shape, out in shapes:
        got, wanted = (call(k, [random_values(shape, dtype)], out, dtype) for k in (ours, stock))
        np.testing.assert_allclose(got, wanted, atol=1e-4 if dtype == "float32" else 1)


@pytest.mark.parametrize("size", [(150, 131), (7, 9), (200, 11), (3, 3)])
@pytest.mark.parametrize("method", ["linear", "cubic"])
def test_a_resize_by_any_scale(method, size):
    function = resize((2, 3, 41, 53), size, method=method)
    assert rules(function) == ["resize"]
    assert "lines" in allocated_names(padsched.optimize(function, HOST))
    assert_close(function, [((2, 3, 41, 53), (2, 3, *size))])


@pytest.mark.parametrize(
    ("shape", "size", "out", "options"),
    [
        ((1, 40, 50, 5), (90, 77), (1, 90, 77, 5), {"layout": "NHWC"}),
        ((2, 3, 9000), (12345,), (2, 3, 12345), {"method": "cubic"}),
        ((1, 2, 9, 10, 11), (20, 33, 47), (1, 2, 20, 33, 47), {}),
        ((1, 2, 9, 10), (20, 33), (1, 2, 20, 33), {"method": "cubic", "bicubic_exclude": 1}),
        ((1, 2, 9, 10), (20, 33), (1, 2, 20, 33), {"after": topi.nn.relu}),
        (
            (1, 2, 9, 10),
            (20, 33),
            (1, 2, 20, 33),
            {"coordinate_transformation_mode": "align_corners"},
        ),
    ],
    ids=["channels last", "1-D", "3-D", "no outside taps", "relu", "aligned corners"],
)
def test_other_kinds_of_resize(shape, size, out, options):
    function = resize(shape, size, **options)
    assert rules(function) == ["resize"]
    assert_close(function, [(shape, out)])


def test_a_resize_of_bytes():
    function = resize((1, 3, 40, 50), (90, 77), "uint8")
    assert_close(function, [((1, 3, 40, 50), (1, 3, 90, 77))], dtype="uint8")


@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_a_resize_of_symbolic_size(index_type, tmp_path):
    h, w, rows, columns = (te.var(name, index_type) for name in "hwrc")
    function = resize((1, 2, h, w), (rows, columns), method="cubic")
    assert loops_of_kind(padsched.optimize(function, HOST), tirx.ForKind.PARALLEL)
    sizes = [(1, 1, 5, 3), (2, 9, 1, 1), (30, 40, 170, 300), (300, 7, 33, 20), (3, 3, 0, 4)]
    shapes = [((1, 2, *each[:2]), (1, 2, *each[2:])) for each in sizes]
    assert_close(function, shapes)
    assert_close(function, shapes, built_as_c(function, tmp_path))


def test_a_resize_that_picks_one_element_stays_as_written():
    function = resize((1, 2, 9, 10), (20, 33), method="nearest_neighbor")
    assert padsched.optimize(function, HOST)["main"].body.same_as(function.body)


@pytest.mark.parametrize("sizes", [(20, 37), (te.var("h"), te.var("w"))], ids=["fixed", "symbolic"])
def test_a_roll_by_a_parameter(sizes):
    x, shift = te.placeholder(sizes, name="x"), te.var("shift")
    y = te.compute(sizes, lambda h, w: x[(h - shift) % sizes[0], (w - shift) % sizes[1]], "out")
    function = te.create_prim_func([x, shift, y])
    sch = tvm.s_tir.Schedule(function)
    padsched.decompose_padding(sch, "out")
    data = random_values((20, 37))
    for mod in (padsched.optimize(function, HOST), sch.mod):
        kernel = tvm.compile(mod, HOST)
        for by in SHIFTS:
            out = tvm.runtime.empty(data.shape, "float32")
            kernel(tvm.runtime.tensor(data), by, out)
            np.testing.assert_array_equal(out.numpy(), np.roll(data, by, (0, 1)))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("is_for_each_image", [False, True])
@pytest.mark.parametrize("is_symbolic", [False, True])
def test_a_roll_by_the_elements_of_a_tensor(is_symbolic, is_for_each_image, dtype):
    shape = (len(SHIFTS), 3, 70, 37)
    sizes = (*shape[:2], te.var("h"), te.var("w")) if is_symbolic else shape
    x, by = te.placeholder(sizes, name="x"), te.placeholder((len(SHIFTS), 2), dtype, "by")

    def element(n, c, h, w):
        row = n if is_for_each_image else 2
        return x[n, c, (h - by[row, 0]) % sizes[2], (w - by[row, 1]) % sizes[3]]

    function = te.create_prim_func([x, by, te.compute(sizes, element, "out")])
    assert rules(function) == ["roll"]
    mod = padsched.optimize(function, HOST)
    assert len(scalar_stores(mod)) < len(collect(mod, tirx.BufferStore)) / 2
    shifts = np.stack([SHIFTS, SHIFTS[::-1]], 1).astype(dtype)
    kernel = tvm.compile(mod, HOST)
    for own in [shape, *([(*shape[:2], 1, 2), (*shape[:2], 0, 5)] if is_symbolic else [])]:
        data = random_values(own)
        rolled = [
            np.roll(image, shifts[n if is_for_each_image else 2], (1, 2))
            for n, image in enumerate(data)
        ]
        np.testing.assert_array_equal(call(kernel, [data, shifts], own, "float32"), rolled)
