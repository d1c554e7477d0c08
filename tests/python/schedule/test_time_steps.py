"""Stencils under a time loop get threads and vectors, and each step sees what the last one left."""

import numpy as np
import padsched
import pytest
import tvm
from stencils import allocated_names, assert_same_values, collect, loops_of_kind, random_values
from tvm import tirx
from tvm.script import tirx as T

SHAPE = (200, 301)


@T.prim_func(s_tir=True)
def two_buffers(a: T.Buffer(SHAPE, "float32"), source: T.Buffer((4,), "float32")):
    b = T.sblock_alloc_buffer(SHAPE)
    for t in range(4):
        for i, j in T.grid(*SHAPE):
            with T.sblock("forth"):
                h, w = T.axis.remap("SS", [i, j])
                b[h, w] = a[T.max(h - 1, 0), w] - a[h, T.min(w + 1, 300)]
        with T.sblock("source"):
            now = T.axis.spatial(4, t)
            b[9, 9] = b[9, 9] + source[now]
        for i, j in T.grid(*SHAPE):
            with T.sblock("back"):
                h, w = T.axis.remap("SS", [i, j])
                a[h, w] = b[(h + 1) % 200, w] + b[h, T.max(w - 1, 0)]


@T.prim_func(s_tir=True)
def carried(a: T.Buffer(SHAPE, "float32"), source: T.Buffer((4,), "float32")):
    T.func_attr({"tirx.noalias": True})
    pad, last = T.sblock_alloc_buffer((200, 303)), T.sblock_alloc_buffer(SHAPE)
    new = T.sblock_alloc_buffer(SHAPE)
    for i, j in T.grid(*SHAPE):
        with T.sblock("start"):
            h, w = T.axis.remap("SS", [i, j])
            last[h, w] = source[0]
    for _ in range(3):
        for i, j in T.grid(200, 303):
            with T.sblock("pad"):
                h, w = T.axis.remap("SS", [i, j])
                pad[h, w] = a[h, T.min(T.max(w - 1, 0), 300)]
        for i, j in T.grid(*SHAPE):
            with T.sblock("new"):
                h, w = T.axis.remap("SS", [i, j])
                new[h, w] = pad[h, w] + pad[h, w + 2] - last[h, w]
        for i, j in T.grid(*SHAPE):
            with T.sblock("last"):
                h, w = T.axis.remap("SS", [i, j])
                last[h, w] = a[h, w]
        for i, j in T.grid(*SHAPE):
            with T.sblock("now"):
                h, w = T.axis.remap("SS", [i, j])
                a[h, w] = new[h, w]


@T.prim_func(s_tir=True)
def in_place(a: T.Buffer(SHAPE, "float32"), source: T.Buffer((4,), "float32")):
    T.func_attr({"tirx.noalias": True})
    pad = T.sblock_alloc_buffer((202, 301))
    for _ in range(3):
        for i, j in T.grid(202, 301):
            with T.sblock("pad"):
                h, w = T.axis.remap("SS", [i, j])
                pad[h, w] = a[T.min(T.max(h - 1, 0), 199), w]
        for i, j in T.grid(*SHAPE):
            with T.sblock("step"):
                h, w = T.axis.remap("SS", [i, j])
                a[h, w] = pad[h, w] - pad[h + 2, w]


def final_state(mod):
    state, source = (tvm.runtime.tensor(random_values(shape)) for shape in (SHAPE, (4,)))
    tvm.compile(mod, "llvm")(state, source)
    return state.numpy()


@pytest.mark.parametrize("function", [two_buffers, carried, in_place])
def test_each_step_has_threads_and_vectors(function):
    mod = padsched.optimize(function, "llvm")
    assert loops_of_kind(mod, tirx.ForKind.PARALLEL)
    assert any(store.value.ty.dtype == "float32x4" for store in collect(mod, tirx.BufferStore))
    expected = final_state(function)
    assert np.isfinite(expected).all()
    assert_same_values(final_state(mod), expected)


def test_a_pad_is_folded_within_a_step():
    names = allocated_names(padsched.optimize(carried, "llvm"))
    assert "last" in names
    assert "pad" not in names
