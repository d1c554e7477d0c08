"""The program generator's programs run with real work-groups."""

import devices
import pytest
import tvm

from tests.fuzz.runs import generator, python

BASELINE = """
import sys
from tests.fuzz.cases import Maker
from tests.fuzz.program import Program
from tests.fuzz.sandbox import Sandbox
from tests.fuzz.stages import Gradient, Pad, Window
from tests.fuzz.trial import run_trial
from tests.fuzz.verdicts import judge

def forbid(frame, event, _):
    assert not frame.f_globals.get("__name__", "").startswith("padsched."), frame

def watch(_):
    sys.settrace(forbid)

pad, blur = Pad(0, ((1, 1), (2, -1)), "reflect"), Window(1, ((3, 1, 1), (3, 1, 1)))
stages = (pad, blur, Gradient(2, ((0, 2), (1, 1)), "symmetric"))
with Sandbox(threads=1) as sandbox:
    for maker in (Maker.STOCK, Maker.PADSCHED):
        list(sandbox.run(watch))
        trial, plan = run_trial(Program((6, 9), "int32", stages, route=sys.argv[1]), maker, sandbox)
        print(judge(trial, plan.expected(), ()).kind)
"""


def test_most_programs_are_right_and_no_fault_is_ours(target: tvm.target.Target) -> None:
    counts = generator(f"--route={target.kind.name}", "--seed=0", "--count=20")
    assert counts.total() == 20 and counts["right"] >= 16


def test_the_baseline_is_right_and_calls_nothing_of_padsched(opencl: tvm.target.Target) -> None:
    """The same watch must stop padsched's own build."""
    assert python("-c", BASELINE, opencl.kind.name) == ["right", "ours"]


@pytest.mark.parametrize(
    ("array", "is_optimized"),
    [
        ("uchar a[16]", False),
        ("uchar a[8]", True),
        ("float a[16]", True),
        ("__local char a[64]", True),
    ],
)
def test_only_a_threads_long_array_of_bytes_turns_the_optimizer_off(
    array: str, is_optimized: bool
) -> None:
    assert devices.can_optimize(f"__kernel void f() {{\n  {array};\n}}") == is_optimized
