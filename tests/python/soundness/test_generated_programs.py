"""A short run of the program generator, and proof that it notices faults and excuses few."""

import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.fuzz.cases import UnfitError
from tests.fuzz.formulas import leaves
from tests.fuzz.generate import ROUTES, generate
from tests.fuzz.program import Program
from tests.fuzz.runs import ROOT, counts_in, generator, python
from tests.fuzz.stages import Compute, OddPad, Pad, Resize, Roll, Window
from tests.fuzz.timing import verdict_on
from tests.fuzz.verdicts import REFUSED, SLOW, Expected, Failure, Trial, judge


@pytest.mark.parametrize("seed", [0, 1000])
def test_most_programs_are_right_and_no_fault_is_ours(seed: int) -> None:
    counts = generator(f"--seed={seed}", "--count=40", "--no-frameworks")
    assert counts.total() == 40 and counts["right"] >= 33


def test_programs_that_once_failed() -> None:
    verdicts = dict(line.split(": ") for line in python("-m", "tests.fuzz.regressions"))
    # Its ALWAYS cannot be kept.
    assert verdicts.pop("a buffer whose size divides") == "refused"
    assert set(verdicts.values()) == {"right"}, verdicts


def test_an_interrupted_run_prints_its_counts() -> None:
    options = ["--seed=0", "--jobs=1", "--route=branchless", "--show=right"]
    command = [sys.executable, "-m", "tests.fuzz", *options]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if line.startswith("# seed "))
        run.send_signal(signal.SIGINT)
        lines = run.stdout.read().splitlines()
    assert lines[-3] == "# interrupted" and lines[-2].startswith("# branchless, ")
    assert counts_in(lines[-1])["right"] >= 1


def returning(*calls: list[float], then: Failure | None = None) -> Trial:
    return Trial([[np.array(values)] for values in calls], then)


RIGHT, WRONG, OTHER = [1.0, 0.0, np.nan], [1.0, 5.0, np.nan], [1.0, 6.0, np.nan]
CRASH, ERROR = Failure("call 1", "SIGSEGV"), Failure("compile", "ValueError", "no buffer at 0x7f")
VERDICTS = {
    "the same wrong values": ("excused", returning(WRONG), returning(WRONG)),
    "some of its wrong values": ("excused", returning(WRONG), returning([2.0, 5.0, 0.0])),
    "the same crash": ("excused", returning(RIGHT, then=CRASH), returning(RIGHT, then=CRASH)),
    "the same error": (
        "excused",
        returning(then=ERROR),
        returning(then=replace(ERROR, message="no buffer at 0x5e")),
    ),
    "the same error, from a pass that padsched runs": (
        "excused",
        returning(then=replace(ERROR, phase="schedule")),
        returning(then=ERROR),
    ),
    "the same wrong values, where the baseline then crashes": (
        "excused",
        returning(WRONG, WRONG),
        returning(WRONG, then=CRASH),
    ),
    "the same wrong shape": ("excused", returning([1.0]), returning([1.0])),
    "an error in the definition": (
        "ours",
        *[returning(then=replace(ERROR, phase="definition"))] * 2,
    ),
    "a right baseline": ("ours", returning(WRONG), returning(RIGHT, RIGHT)),
    "other wrong values": ("ours", returning(WRONG), returning(OTHER)),
    "one more wrong value": ("ours", returning([2.0, 5.0, np.nan]), returning(WRONG)),
    "one more wrong call": ("ours", returning(WRONG, WRONG), returning(WRONG, RIGHT)),
    "the sign of a zero": ("ours", returning([1.0, -0.0, np.nan]), returning(RIGHT)),
    "an empty result": ("ours", returning([]), returning(RIGHT)),
    "a baseline that does not compile": ("ours", returning(WRONG), returning(then=ERROR)),
    "a baseline that is slow": ("ours", returning(WRONG), returning(then=Failure("compile", SLOW))),
    "another error": ("ours", returning(then=ERROR), returning(then=replace(ERROR, message="no"))),
    "a crash in another phase": (
        "ours",
        returning(then=replace(CRASH, phase="schedule")),
        returning(then=replace(CRASH, phase="compile")),
    ),
    "wrong values before the same crash": (
        "ours",
        returning(WRONG, then=CRASH),
        returning(RIGHT, then=CRASH),
    ),
    "a crash after the same wrong values": (
        "ours",
        returning(WRONG, then=CRASH),
        returning(WRONG, WRONG),
    ),
    "wrong values before a refusal": (
        "ours",
        returning(WRONG, then=Failure("call 1", REFUSED)),
        returning(RIGHT, RIGHT),
    ),
    "a refusal": ("refused", returning(then=Failure("schedule", REFUSED)), returning(then=ERROR)),
}


@pytest.mark.parametrize(("kind", "ours", "stock"), VERDICTS.values(), ids=VERDICTS)
def test_only_the_same_fault_is_excused(kind: str, ours: Trial, stock: Trial) -> None:
    assert judge(ours, [[Expected(np.array(RIGHT))]] * 2, [stock]).kind == kind


def test_a_right_program_needs_no_baseline() -> None:
    baselines = map(pytest.fail, ["a baseline was built"])
    assert judge(returning(RIGHT), [[Expected(np.array(RIGHT))]], baselines).kind == "right"


def test_only_what_reads_exp_has_a_tolerance() -> None:
    exponential = Compute(((0, (0,)),), ("exp", ("tap", 0)), "float32")
    stages = (exponential, Pad(1, ((1, 1),), "constant", 1.0), Window(2, ((3, 1, 1),)))
    values = Program((16,), "float32", (*stages, Window(0, ((3, 1, 1),)))).values((16,))
    _, _, of_pad, of_sum, of_plain_sum = values.errors
    assert of_plain_sum is None and of_pad[0] == 0 < of_pad[1]
    total = values.arrays[3]
    for factor, kind in [(1 + 2e-7, "right"), (1 + 1e-5, "ours")]:
        assert judge(Trial([[total * factor]]), [[Expected(total, of_sum)]], ()).kind == kind


def test_bfloat16_that_would_round_has_no_oracle() -> None:
    program = Program((16,), "bfloat16", (Compute(((0, (0,)),), ("tap", 0), "bfloat16"),))
    rounding = Compute(((0, (0,)),), ("+", ("tap", 0), ("literal", 1024.0)), "bfloat16")
    with pytest.raises(UnfitError):
        program.values((16,)).after(rounding)


def test_the_default_mix_draws_every_route_and_feature() -> None:
    drawn = [generate(seed, ["x86-64"]) for seed in range(1500)]
    assert {each.route for each in drawn} == set(ROUTES)
    assert {each.dtype for each in drawn} >= {"bfloat16", "uint64", "uint8"}
    assert {each.is_misaligned for each in drawn} == {False, True}
    formulas = [s.formula for each in drawn for s in each.stages if isinstance(s, Compute)]
    assert {leaf[0] for each in formulas for leaf in leaves(each)} >= {"table", "phase"}
    assert {each[0] for each in formulas} >= {"exp", "erf", "pow"}
    assert {type(stage) for each in drawn for stage in each.stages} >= {OddPad, Resize, Roll}
    assert any(isinstance(each, Program) and each.time_steps for each in drawn)


@pytest.mark.parametrize(
    ("ours", "stock", "kind"),
    [(21e-6, 1e-5, "slower"), (19e-6, 1e-5, "right"), (9e-7, 1e-7, "right")],
)
def test_a_program_that_takes_over_twice_as_long_is_reported(ours, stock, kind) -> None:
    assert verdict_on(ours, stock).kind == kind


def test_planted_faults_are_found_and_made_small() -> None:
    assert dict(line.split(": ") for line in python("-m", "tests.fuzz.planted")) == {
        "nothing": "right",
        "a wrong index": "ours, wrong values",
        "a read before the input": "ours, SIGSEGV",
        "a read just past the input": "ours, SIGSEGV",
        "a read before the table": "ours, SIGSEGV",
        "a read before a tensor of the VM": "ours, SIGSEGV",
        "vectors that need alignment": "ours, SIGSEGV",
        "a fault in ops.pad": "ours, wrong values",
        "an abort": "ours, SIGABRT",
        "a refusal for no known reason": "ours, ScheduleError",
        "a refusal of a policy": "refused, a refusal",
        "a build that never ends": "slow, its build passed its budget",
        "shrunk": "1 stage on (1,), 1 thread",
    }
