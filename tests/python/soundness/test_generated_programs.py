"""A short run of the program generator, and proof that it notices faults."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


def python(*arguments):
    """The generator forks, which a process with TVM's or torch's threads must not."""
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize("seed", [0, 1000])
def test_no_fault_of_ours(seed):
    done = python("-m", "tests.fuzz", f"--seed={seed}", "--count=60", "--jobs=1")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith(" 0 ours\n") and "# 60 programs" in done.stdout


def test_programs_that_once_failed():
    verdicts = dict(
        line.split(": ") for line in python("-m", "tests.fuzz.regressions").stdout.splitlines()
    )
    assert set(verdicts.values()) == {"right"}, verdicts


SLOW = """
import padsched
from tests.fuzz.check import check_all
from tests.fuzz.program import Program
from tests.fuzz.stages import Pad

padsched.optimize = lambda *_: sum(iter(int, 1))
print(check_all([Program((16,), "float32", (Pad(0, ((1, 1),), "replicate"),))])[0].kind)
"""


def test_a_build_that_never_ends_is_flagged():
    assert python("-c", SLOW).stdout == "slow\n"


PLANTED = """
import os, padsched, tvm_ffi
from tvm import te, tirx
from tests.fuzz.check import check
from tests.fuzz.program import Program
from tests.fuzz.shrink import shrink
from tests.fuzz.stages import *

def load(index):
    def optimize(mod, target):
        x = te.placeholder((16,), name="x")
        return te.create_prim_func([x, te.compute((18,), lambda i: x[index(i)])])
    return optimize

pad = Pad(0, ((1, 1),), "replicate")
program = Program((16,), "float32", (pad,))
print(check(program).kind)
for planted in (load(lambda i: i % 16), load(lambda i: i - 1), lambda *_: os.abort()):
    padsched.optimize = planted
    print(check(program).kind, check(program).symptom)
longer = Program((16,), "float32", (pad, Join(1, 0), Transpose(2, (0,))), threads=2)
small, _ = shrink(longer, check(longer))
print(len(small.stages), small.shape, small.threads)
"""


def test_planted_faults_are_found_and_made_small():
    assert python("-c", PLANTED).stdout.splitlines() == [
        "right",
        "ours wrong values",
        "ours SIGSEGV",
        "ours SIGABRT",
        "1 (1,) 1",
    ]
