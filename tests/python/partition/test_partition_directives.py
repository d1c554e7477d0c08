"""`partition` and `disallow_partitioning` record policies as stock annotations."""

import json
import subprocess
import sys

import padsched
import pytest
import tvm
from padsched import Partition
from stencils import (
    POLICY_KEY,
    WHERE_POSSIBLE,
    assert_cut_is_right,
    assert_equivalent,
    bodies,
    collect,
    cut,
    filter_function,
    inlined,
    set_policies,
)
from support import pad_function
from tvm import s_tir, tirx
from tvm.s_tir import ScheduleError

PAD = pad_function((40, 50), 2, "reflect")


def pad_schedule(*policies):
    sch = s_tir.Schedule(PAD, debug_mask="all")
    set_policies(sch, sch.get_loops("pad")[: len(policies)], policies)
    return sch


def codes(sch, block="pad"):
    return [sch.get(loop).annotations.get(POLICY_KEY) for loop in sch.get_loops(block)]


def snapshot(sch):
    return sch.mod.script(), str(sch.trace)


@pytest.mark.parametrize(("name", "code"), [("never", 0), ("auto", 1), ("always", 2)])
def test_a_policy_is_stored_as_its_code(name, code):
    assert codes(pad_schedule(name, Partition[name.upper()])) == [code, code]


@pytest.mark.parametrize(
    ("first", "last", "count"), [("never", "always", 3), ("always", "never", 1)]
)
def test_the_last_call_wins(first, last, count):
    sch = pad_schedule("never", first)
    padsched.partition(sch, sch.get_loops("pad")[1], last)
    assert len(bodies(cut(sch.mod), "pad")) == count


def test_disallow_takes_loops():
    sch = inlined(filter_function((20, 30)))
    y, _, _, kx = sch.get_loops("out")
    padsched.disallow_partitioning(sch, y, kx)
    assert codes(sch, "out") == [0, None, None, 0]


@pytest.mark.parametrize("by_name", [False, True])
def test_disallow_takes_a_block_for_all_its_loops(by_name):
    sch = pad_schedule("always", "auto")
    padsched.disallow_partitioning(sch, "pad" if by_name else sch.get_sblock("pad"))
    assert codes(sch) == [0, 0]


def test_a_marked_loop_still_takes_parallel_and_vectorize():
    sch = pad_schedule("always", "always")
    y, x = sch.get_loops("pad")
    sch.parallel(y)
    sch.vectorize(x)
    assert_cut_is_right(PAD, sch)


@pytest.mark.parametrize("how", ["stock", "stock_json", "padsched", "padsched_json"])
def test_directives_replay(how):
    sch = pad_schedule("never", "never")
    padsched.partition(sch, sch.get_loops("pad")[1], "always")
    fresh, as_json = s_tir.Schedule(PAD), json.loads(json.dumps(sch.trace.as_json()))
    {
        "stock": lambda: sch.trace.apply_to_schedule(fresh, remove_postproc=False),
        "stock_json": lambda: s_tir.Trace.apply_json_to_schedule(as_json, fresh),
        "padsched": lambda: padsched.replay(sch.trace, fresh),
        "padsched_json": lambda: padsched.replay(as_json, fresh),
    }[how]()
    tvm.ir.assert_structural_equal(fresh.mod, sch.mod)
    assert len(bodies(cut(fresh.mod), "pad")) == 3


def test_directives_survive_saving_the_module():
    mod = tvm.ir.load_json(tvm.ir.save_json(pad_schedule("always", "always").mod))
    assert len(bodies(cut(mod), "pad")) == 9


def test_the_stock_pipeline_ignores_directives():
    assert_equivalent(PAD, pad_schedule("always", "never").mod)


def test_directives_compile_without_padsched():
    script = """
import sys, numpy as np, tvm
kernel = tvm.compile(tvm.ir.load_json(sys.stdin.read()), "llvm")
x = np.arange(2000, dtype="float32").reshape(40, 50)
out = tvm.runtime.empty((44, 54), "float32")
kernel(tvm.runtime.tensor(x), out)
assert (out.numpy() == np.pad(x, 2, "reflect")).all() and "padsched" not in sys.modules
"""
    saved = tvm.ir.save_json(pad_schedule("always", "never").mod)
    subprocess.run([sys.executable, "-c", script], input=saved, text=True, check=True)


def test_the_pass_leaves_no_directive_behind():
    mod = cut(pad_schedule("always", "never").mod)
    assert not any(POLICY_KEY in loop.annotations for loop in collect(mod, tirx.For))


@pytest.mark.parametrize(
    ("policies", "count"), [([0, 0], 1), ([0, 2], 3), ([2, 0], 3), ([2, 2], 9), ([3, 3], 9)]
)
def test_a_block_carries_one_policy_for_each_iterator(policies, count):
    sch = pad_schedule()
    sch.annotate(sch.get_sblock("pad"), POLICY_KEY, policies)
    assert len(bodies(cut(sch.mod), "pad")) == count


def test_a_blocks_policy_survives_tiling():
    sch = pad_schedule()
    sch.annotate(sch.get_sblock("pad"), POLICY_KEY, [0, WHERE_POSSIBLE])
    sch.split(sch.get_loops("pad")[1], [None, 8])
    assert len(bodies(cut(sch.mod), "pad")) > 1
    assert_cut_is_right(PAD, sch)


def test_a_loops_policy_overrides_its_blocks():
    sch = pad_schedule("never")
    sch.annotate(sch.get_sblock("pad"), POLICY_KEY, [2, 2])
    assert len(bodies(cut(sch.mod), "pad")) == 3


def test_sampled_policies_never_raise():
    sch = s_tir.Schedule(pad_function((8, 50), [(0, 0), (2, 2)], "reflect"))
    sampled = [
        sch.sample_categorical([0, 1, WHERE_POSSIBLE], [1 / 3] * 3, decision=2) for _ in "yx"
    ]
    sch.annotate(sch.get_sblock("pad"), POLICY_KEY, sampled)
    assert len(bodies(cut(sch.mod), "pad")) == 3


@pytest.mark.parametrize("policy", ["sometimes", "", 2, None])
def test_an_unknown_policy_is_refused(policy):
    sch = pad_schedule("never")
    loop = sch.get_loops("pad")[0]
    before = snapshot(sch)
    with pytest.raises(ValueError, match=f"{policy!r}.*never.*auto.*always"):
        padsched.partition(sch, loop, policy)
    assert snapshot(sch) == before


@pytest.mark.parametrize("code", [4, -1, "always", [0, 2]])
def test_an_unknown_code_on_a_loop_is_refused(code):
    sch = pad_schedule()
    sch.annotate(sch.get_loops("pad")[1], POLICY_KEY, code)
    with pytest.raises(ScheduleError, match=r"loop `i1`.*unknown policy"):
        cut(sch.mod)


@pytest.mark.parametrize("policies", [[0], [0, 0, 0], [0, 7]])
def test_a_malformed_list_on_a_block_is_refused(policies):
    sch = pad_schedule()
    sch.annotate(sch.get_sblock("pad"), POLICY_KEY, policies)
    with pytest.raises(ScheduleError, match="block `pad`"):
        cut(sch.mod)


def test_partition_takes_no_block_without_an_axis():
    sch = pad_schedule()
    with pytest.raises(TypeError, match="loop"):
        padsched.partition(sch, sch.get_sblock("pad"), "never")


def test_a_stale_loop_is_refused():
    sch = pad_schedule()
    loops = sch.get_loops("pad")
    sch.fuse(*loops)
    with pytest.raises(ScheduleError, match="loop handle"):
        padsched.partition(sch, loops[0], "never")


def test_disallow_checks_every_argument_first():
    sch = pad_schedule()
    loop = sch.get_loops("pad")[0]
    before = snapshot(sch)
    with pytest.raises(ScheduleError, match="`blur`"):
        padsched.disallow_partitioning(sch, loop, "blur")
    assert snapshot(sch) == before


def idle_always():
    sch = s_tir.Schedule(pad_function((8, 50), [(0, 0), (2, 2)], "reflect"))
    padsched.partition(sch, sch.get_loops("pad")[0], "always")
    return sch


@pytest.mark.parametrize(
    "run", [cut, lambda mod: tvm.compile(mod, "llvm", tir_pipeline="padsched")]
)
def test_always_with_nothing_to_cut_names_the_loop_and_the_alternatives(run):
    message = "loop `i0` of block `pad`.*ALWAYS.*no boundary condition.*can be cut: `i1`"
    with pytest.raises(ScheduleError, match=message):
        run(idle_always().mod)


def test_explain_reports_a_refusal_without_raising():
    sch = idle_always()
    before = snapshot(sch)
    assert "cannot partition loop `i0`" in str(padsched.explain(sch))
    assert snapshot(sch) == before
