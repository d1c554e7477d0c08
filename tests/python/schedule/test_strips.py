"""A chain of filters runs a strip at a time, where that is proved to change nothing."""

import functools

import numpy as np
import padsched
import pytest
import torch
import tvm
from stencils import allocated_names, assert_equivalent, correlate, random_values, same_pad
from support import HOST, MODES, built_as_c, call
from tvm import te
from tvm.script import tirx as T

whole_values = functools.partial(random_values, whole=True)
# Around the rows of one strip and of two, and shorter than the pad.
SIZES = [(1, 1), (2, 9), (3, 40), (47, 5), (48, 17), (49, 33), (50, 3), (97, 70), (200, 9)]


def blurred(x, across, down, mode, name, stride=1):
    wide = same_pad(x, (1, 5), mode, name=f"{name}_wide")
    rows = correlate(wide, across, strides=[1, stride], name=f"{name}_rows")
    tall = same_pad(rows, (5, 1), mode, name=f"{name}_tall")
    return correlate(tall, down, strides=[stride, 1], name=name)


def arguments(shape):
    return [te.placeholder(s, name=n) for s, n in [(shape, "x"), ((1, 5), "a"), ((5, 1), "b")]]


def whole_buffers(mod):
    return {name for name in allocated_names(mod) if not name.endswith("_strip")}


def cases(scale=1):
    return [
        [(2, h, w), (1, 5), (5, 1), (2, (h - 1) // scale + 1, (w - 1) // scale + 1)]
        for h, w in SIZES
    ]


@pytest.mark.parametrize("mode", MODES)
def test_a_separable_blur_of_any_size(mode):
    x, a, b = arguments((2, te.var("h"), te.var("w")))
    function = te.create_prim_func([x, a, b, blurred(x, a, b, mode, "out")])
    mod = padsched.optimize(function, HOST)
    assert not whole_buffers(mod)
    assert_equivalent(function, mod, cases(), HOST, whole_values)


@pytest.mark.parametrize("shape", [(1, 301, 257), (1, 130, 3011), (2, te.var("h"), 9)], ids=str)
def test_two_blurs_on_a_torus(shape):
    x, a, b = arguments(shape)
    twice = blurred(blurred(x, a, b, "circular", "once"), a, b, "circular", "out")
    function = te.create_prim_func([x, a, b, twice])
    mod = padsched.optimize(function, "llvm")
    assert not whole_buffers(mod)
    heights = [[(2, h, 9), (1, 5), (5, 1), (2, h, 9)] for h, _ in SIZES]
    assert_equivalent(function, mod, None if isinstance(shape[1], int) else heights)


def test_rows_that_are_both_wrapped_and_reflected_stay_whole():
    x, a, _ = arguments((1, 301, 257))
    rows = correlate(same_pad(x, (1, 5), "reflect"), a, name="rows")
    wrapped, mirrored = (
        same_pad(rows, (5, 1), mode, name=mode) for mode in ("circular", "reflect")
    )
    out = te.compute(x.shape, lambda c, h, w: wrapped[c, h, w] - mirrored[c, h, w], "out")
    function = te.create_prim_func([x, a, out])
    mod = padsched.optimize(function, "llvm")
    assert whole_buffers(mod) == {"rows"}
    assert "may leave its strip" in str(padsched.explain(function))
    assert_equivalent(function, mod)


def test_a_blur_that_halves_the_image():
    x, a, b = arguments((2, te.var("h"), te.var("w")))
    function = te.create_prim_func([x, a, b, blurred(x, a, b, "replicate", "out", stride=2)])
    mod = padsched.optimize(function, HOST)
    assert not whole_buffers(mod)
    assert_equivalent(function, mod, cases(2), HOST, whole_values)


@pytest.mark.parametrize("shape", [(1, 301, 257), (150, 23, 21), (1, 130, 3011)], ids=str)
def test_a_difference_of_blurs(shape):
    x, a, b = arguments(shape)
    once = blurred(x, a, b, "reflect", "once")
    twice = blurred(once, a, b, "symmetric", "twice")
    function = te.create_prim_func([x, a, b, te.compute(shape, lambda *i: once(*i) - twice(*i))])
    mod = padsched.optimize(function, "llvm")
    assert not whole_buffers(mod)
    assert "a strip at a time" in str(padsched.explain(function))
    assert_equivalent(function, mod)


def test_a_chain_is_not_run_as_a_single_strip():
    x, a, b = arguments((1, 6, 40000))
    function = te.create_prim_func([x, a, b, blurred(x, a, b, "reflect", "out")])
    assert "one strip would hold all of its rows" in str(padsched.explain(function))
    assert allocated_names(padsched.optimize(function, "llvm")) == {"out_rows"}


def test_an_image_that_fits_the_cache_is_left_whole():
    x, a, b = arguments((1, 30, 40))
    function = te.create_prim_func([x, a, b, blurred(x, a, b, "reflect", "out")])
    assert allocated_names(padsched.optimize(function, HOST)) == {"out_rows"}


@T.prim_func(s_tir=True)
def in_place(x: T.Buffer((400, 300), "float32")):
    T.func_attr({"tirx.noalias": True})
    rows = T.sblock_alloc_buffer((400, 300))
    for i, j in T.grid(400, 300):
        with T.sblock("rows"):
            y, z = T.axis.remap("SS", [i, j])
            rows[y, z] = x[y, T.max(z - 1, 0)] + x[y, T.min(z + 1, 299)]
    for i, j in T.grid(400, 300):
        with T.sblock("out"):
            y, z = T.axis.remap("SS", [i, j])
            x[y, z] = rows[T.max(y - 1, 0), z] + rows[T.min(y + 1, 399), z]


def test_a_chain_that_overwrites_its_input_is_left_whole():
    mod = padsched.optimize(in_place, HOST)
    assert allocated_names(mod) == {"rows"}
    data = whole_values((400, 300))
    ours, stock = tvm.runtime.tensor(data), tvm.runtime.tensor(data)
    tvm.compile(mod, HOST)["main"](ours)
    tvm.compile(in_place, HOST)(stock)
    np.testing.assert_array_equal(ours.numpy(), stock.numpy())


def test_the_pad_of_a_large_window_has_no_buffer_in_a_model():
    model = torch.nn.Conv2d(24, 24, 9, padding=4, padding_mode="reflect", groups=24).eval()
    x = torch.rand(1, 24, 60, 70)
    mod = padsched.relax.from_exported_program(torch.export.export(model, (x,)))
    lowered = padsched.relax.pipeline(HOST)(mod)
    assert "_strip" in lowered.script()
    vm = tvm.relax.VirtualMachine(tvm.compile(lowered, HOST, relax_pipeline=None), tvm.cpu())
    (ours,) = vm["main"](tvm.runtime.tensor(x.numpy()))
    np.testing.assert_allclose(ours.numpy(), model(x).detach().numpy(), atol=1e-5)


def test_the_c_target(tmp_path):
    x, a, b = arguments((2, te.var("h"), te.var("w")))
    function = te.create_prim_func([x, a, b, blurred(x, a, b, "reflect", "out")])
    ours = built_as_c(function, tmp_path)
    stock = tvm.compile(function, "llvm")
    for *shapes, out in cases():
        inputs = [whole_values(shape) for shape in shapes]
        np.testing.assert_array_equal(*(call(k, inputs, out, "float32") for k in (ours, stock)))
