"""`BranchlessPadding`: cheaper indices, the same values."""

import numpy as np
import padsched
import pytest
import tvm
from cuda_kernels.test_gpu_pads import NCHW, TOPI
from hypothesis import given, settings
from primitives.test_random_pads import pads
from stencils import assert_equivalent, collect, filter_function, inlined
from structure import check_pad, ramp
from support import MODES, check
from tvm import te, tirx, topi
from tvm.s_tir import Schedule


def branchless(function):
    mod = function if isinstance(function, tvm.IRModule) else tvm.IRModule({"main": function})
    return padsched.transform.BranchlessPadding()(mod)


def the_load(mod):
    (store,) = collect(mod, tirx.BufferStore)
    (load,) = collect(store.value, tvm.ir.TensorLoad)
    return load


def branches(root):
    return [call for call in collect(root, tvm.ir.Call) if "if_then_else" in str(call.op)]


def divisions(root):
    return collect(root, (tirx.FloorMod, tirx.FloorDiv, tirx.Mod, tirx.Div))


FORMS = {**TOPI, "reflect_pad": lambda x, *widths: topi.nn.reflect_pad(x, *widths)}


@pytest.mark.parametrize("is_symbolic", [False, True])
@pytest.mark.parametrize("form", [*MODES[1:], "reflect_pad"])
def test_topi_pads_lose_branches_divisions_and_unpadded_remapping(form, is_symbolic):
    x = te.placeholder((2, 8, te.var("h"), te.var("w")) if is_symbolic else (2, 8, 7, 9), name="x")
    mod = branchless(te.create_prim_func([x, FORMS[form](x, *zip(*NCHW, strict=True))]))
    assert not branches(mod) and not divisions(mod)
    assert all(isinstance(index, tvm.ir.Var) for index in the_load(mod).indices[:2])
    if form != "circular" and not is_symbolic:
        assert not collect(the_load(mod), tirx.Select)
    check_pad(mod, (2, 8, 7, 9), NCHW, form.removesuffix("_pad"))
    tvm.ir.assert_structural_equal(branchless(mod), mod)
    sch = Schedule(mod, debug_mask="all")
    assert padsched.can_decompose_padding(sch, sch.get_child_blocks(sch.get_sblock("root"))[0])


def test_a_remainder_that_wraps_more_than_once_stays():
    x = te.placeholder((3,), name="x")
    mod = branchless(te.create_prim_func([x, te.compute((17,), lambda i: x[(i + 2) % 3])]))
    assert divisions(mod)
    check_pad(mod, (3,), [(7, 7)], "circular")


def test_a_select_that_is_no_clamp_stays():
    x = te.placeholder((8,), name="x")
    out = te.compute((8,), lambda i: x[tirx.if_then_else(i < 3, i + 4, 7 - i)])
    data = ramp((8,))
    check(branchless(te.create_prim_func([x, out])), [data], data[[4, 5, 6, 4, 3, 2, 1, 0]])


def test_loads_under_branches_become_one():
    x = te.placeholder((8,), name="x")

    def element(i):
        return tirx.if_then_else(i < 2, x[0], tirx.if_then_else(i < 10, x[i - 2], x[7]))

    mod = branchless(te.create_prim_func([x, te.compute((12,), element)]))
    assert not branches(mod) and not collect(the_load(mod), tirx.Select)
    check(mod, [ramp((8,))], np.pad(ramp((8,)), 2, "edge"))


def test_a_constant_pad_keeps_its_guard_and_other_code_is_untouched():
    x = te.placeholder((8, 6), name="x")
    for out in (topi.nn.pad(x, [1, 1]), topi.reshape(x, (3, 16)), topi.exp(x)):
        function = te.create_prim_func([x, out])
        assert len(branches(branchless(function))) == len(branches(function.body))
    assert branchless(function)["main"].same_as(function)


def test_a_scheduled_reduction_keeps_its_loops():
    function = filter_function((10, 21), mode="circular")
    sch = inlined(function)
    sch.split(sch.get_loops("out")[1], [None, 4])
    mod = branchless(sch.mod)
    assert len(collect(mod, tirx.For)) == len(collect(sch.mod, tirx.For))
    assert_equivalent(function, mod)


@settings(max_examples=settings.default.max_examples // 4)
@given(pads())
def test_random_pads(pad):
    mod = branchless(
        pad.function([te.var(f"n{i}") for i in range(len(pad.shape) - 1)] + [pad.shape[-1]])
    )
    pad.check(mod)
    tvm.ir.assert_structural_equal(branchless(mod), mod)
