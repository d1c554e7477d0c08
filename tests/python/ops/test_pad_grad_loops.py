"""Blocks written by hand whose bodies hold loops, as those of a wide gradient do."""

import numpy as np
import padsched
import pytest
import tvm
from gpu import CUDA, on_cpu
from support import HOST, check
from tvm.script import tirx as T

X = np.random.default_rng(0).standard_normal(70).astype("float32")


def clamped(shift):
    return X[np.clip(np.arange(70) + shift, 0, 69)]


@T.prim_func(s_tir=True)
def window_sums(x: T.Buffer((70,), "float32"), y: T.Buffer((70,), "float32")):
    T.func_attr({"tirx.noalias": True})
    for i in range(70):
        with T.sblock("sums"):
            v = T.axis.spatial(70, i)
            T.reads(x[0:70])
            T.writes(y[v])
            total = T.alloc_local((1,), "float32")
            total[0] = x[T.max(v - 1, 0)] + x[v] + x[T.min(v + 1, 69)]
            for r in range(3):
                total[0] = total[0] + (
                    x[T.max(v - r, 0)] + x[T.max(v - r - 4, 0)] + x[T.min(v + r, 69)]
                )
            y[v] = total[0] + x[T.min(v + 2, 69)]


@T.prim_func(s_tir=True)
def horner(x: T.Buffer((70,), "float32"), y: T.Buffer((70,), "float32")):
    for i in range(70):
        with T.sblock("horner"):
            v = T.axis.spatial(70, i)
            T.reads(x[0:70])
            T.writes(y[v])
            total = T.alloc_local((1,), "float32")
            total[0] = x[T.max(v - 1, 0)]
            for r in range(3):
                total[0] = total[0] * T.float32(2) + x[T.min(v + r, 69)]
            y[v] = total[0]


@pytest.mark.parametrize("target", [HOST, CUDA], ids=["cpu", "cuda"])
def test_a_private_sum_becomes_a_kernel_in_the_same_order(target):
    expected = clamped(-1) + X + clamped(1)
    for r in range(3):
        expected += clamped(-r) + clamped(-r - 4) + clamped(r)
    mod = padsched.optimize(window_sums, target)
    assert "y_flat[" in mod.script()
    check(on_cpu(mod), [X], expected + clamped(2), target=HOST)


def test_a_loop_that_is_no_sum_keeps_its_values():
    expected = clamped(-1)
    for r in range(3):
        expected = expected * 2 + clamped(r)
    check(padsched.optimize(horner, HOST), [X], expected, target=HOST)
    with pytest.raises(tvm.s_tir.ScheduleError, match="not only stores and branches"):
        padsched.decompose_padding(tvm.s_tir.Schedule(horner), "horner")
