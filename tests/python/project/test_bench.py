"""The benchmark harness's logic. The contenders here report made-up times."""

import os
import signal
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from bench import check, memory, report
from bench.pool import Pool
from bench.results import Race, Record, Results
from bench.runner import run_probe, run_problem
from bench.spec import (
    Call,
    Ceiling,
    Contender,
    Kernel,
    NotApplicableError,
    Probe,
    Suite,
    Target,
    Task,
)
from bench.suites import SUITES
from bench.suites.pads import NONE, Pad
from bench.suites.stencils import Stencil
from bench.targets import judge


@dataclass(frozen=True)
class Negate:
    case: str = "negate"
    mode: str = "none"
    symbolic: bool = False

    def tasks(self) -> dict[str, Task]:
        x = np.arange(100, dtype=np.float32)
        return {"main": Task([x], -x)}


def build(problem: Negate, threads: int, behaviour: str) -> dict[str, Kernel]:
    if behaviour == "raises":
        raise RuntimeError("no compiler")
    if behaviour == "declines":
        raise NotApplicableError("cannot negate")

    def kernel(seconds: float) -> Kernel:
        def bind(x: np.ndarray, out: np.ndarray) -> Call:
            def run(number: int) -> float:
                if behaviour == "dies":
                    os.kill(os.getpid(), signal.SIGKILL)
                stop = -1 if behaviour == "leaves a gap" else None
                np.negative(x[:stop], out=out[:stop])
                return seconds

            return Call(run)

        return Kernel(bind, {"cost": seconds})

    return {"slow": kernel(0.5), "fast": kernel(0.25)}


@pytest.fixture(scope="module")
def pool() -> Iterator[Pool]:
    with closing(Pool(1)) as workers:
        yield workers


def race(pool: Pool, *behaviours: str) -> dict[str, Record]:
    contenders = [Contender(name, "fake", f"{__name__}:build", (name,)) for name in behaviours]
    (records,) = run_problem(pool, Negate(), contenders, [1], rounds=4).values()
    return records


def test_the_fastest_variant_is_sampled_once_a_round(pool: Pool) -> None:
    assert race(pool, "right")["right"] == Record(
        "right", variant="fast", seconds=[0.25] * 4, metrics={"cost": 0.25}
    )


def test_a_gap_is_caught_though_the_previous_contender_filled_it(pool: Pool) -> None:
    record = race(pool, "right", "leaves a gap")["leaves a gap"]
    assert (record.status, record.seconds) == ("wrong", [])
    assert "1 of 100 elements differ; at (99,)" in record.note


def test_failing_and_declining_are_told_apart_and_the_race_goes_on(pool: Pool) -> None:
    records = race(pool, "raises", "declines", "dies", "right")
    assert [record.status for record in records.values()] == ["failed", "n/a", "failed", "ok"]
    assert records["raises"].note == "RuntimeError: no compiler"
    assert records["declines"].note == "cannot negate"
    assert "worker died" in records["dies"].note
    assert len(records["right"].seconds) == 4


def test_a_missing_library_is_reported(pool: Pool) -> None:
    record = run_probe(pool, Probe("probe", "fake", "bench.no_such_module:f", (), limit=1))
    assert record.status == "failed"
    assert "no_such_module" in record.note


def test_exact_checks_compare_bits() -> None:
    task = Task([], np.array([-0.0, np.nan], np.float32))
    assert check.mismatch(task.expected.copy(), task) is None
    assert check.mismatch(np.array([0.0, np.nan], np.float32), task)


def test_tolerance_admits_rounding_but_not_poison() -> None:
    task = Task([], np.ones(4, np.float32), tolerance=1e-3)
    out = task.expected + 1e-4
    assert check.mismatch(out, task) is None
    assert check.mismatch(out + 1e-2, task)
    check.poison(out, task)
    assert "4 of 4" in check.mismatch(out, task)


def test_the_copy_and_the_pad_use_the_same_aligned_memory() -> None:
    pad = Pad("", (2, 50), (NONE, (3, 4)), "float32", "reflect", symbolic=False)
    with memory.allocate(pad.tasks(), seed=1) as placement:
        arrays = placement.map()
    assert not Path(placement.path).exists()
    for ours, copys in zip(arrays["main"], arrays["copy"], strict=True):
        assert ours.ctypes.data == copys.ctypes.data
        assert ours.ctypes.data % 64 == 0
    assert not np.shares_memory(*arrays["copy"])


@pytest.mark.parametrize(("op", "expected"), [("max", [2, 4]), ("avg", [5 / 3, 3])])
def test_stencil_reference(op: str, expected: list[float]) -> None:
    pad = Pad("", (1, 1, 4), (NONE, NONE, (1, 1)), "float32", "reflect", symbolic=False)
    padded = np.array([[[2, 1, 2, 3, 4, 3]]], np.float32)
    np.testing.assert_allclose(Stencil(pad, op, 2).reference(padded)[0, 0], expected, rtol=1e-6)


TARGET = Target("near the copy", "ours", ("copy a", "copy b"), geomean=2.5, worst=5)
SUITE = Suite(
    "made up",
    problems=[],
    contenders=[],
    yardstick_name="copy",
    yardsticks=TARGET.baselines,
    columns={"ours": ("ours",)},
    targets=[TARGET],
    ceilings=[Ceiling("no temporary", "ours", "temporaries", 0)],
    probes=[Probe("rewrite", "fake", "", (), limit=0.02)],
)
SMALL, LARGE = Race("small", "reflect", "static", 1), Race("large", "reflect", "static", 1)


@pytest.fixture
def results() -> Results:
    """Ours takes 1x and 4x the faster copy, which is a different one in each race."""

    def records(*medians: float) -> dict[str, Record]:
        return {
            name: Record(name, seconds=[median, median * 9, 0], metrics={"temporaries": 0})
            for name, median in zip(("ours", "copy a", "copy b"), medians, strict=True)
        }

    races = {SMALL: records(1, 1, 3), LARGE: records(8, 5, 2)}
    return Results("made up", {"cpu": "none"}, races, [Record("rewrite", seconds=[0.03])])


def test_ratios_are_of_medians_and_to_the_fastest_baseline(results: Results) -> None:
    verdict = judge(TARGET, results.races)
    assert (verdict.outcome, verdict.geomean, verdict.worst) == ("met", pytest.approx(2), 4)
    assert verdict.worst_case == "large, reflect against copy b"


@pytest.mark.parametrize("limits", [{"geomean": 1.9}, {"worst": 3.9}])
def test_either_limit_can_be_missed(results: Results, limits: dict[str, float]) -> None:
    assert judge(Target("", "ours", TARGET.baselines, **limits), results.races).outcome == "missed"


def test_a_target_for_other_sizes_is_not_judged(results: Results) -> None:
    assert judge(Target("", "ours", TARGET.baselines, sizes="symbolic"), results.races) is None


@pytest.mark.parametrize(
    ("name", "status", "outcome"),
    [("ours", "wrong", "missed"), ("copy b", "failed", "incomplete"), ("copy b", "n/a", "met")],
)
def test_a_broken_contender_never_helps_to_meet_a_target(
    results: Results, name: str, status: str, outcome: str
) -> None:
    results.races[LARGE][name].reject(status, "the reason")
    assert judge(TARGET, results.races).outcome == outcome
    for brief in (True, False):
        text = report.render(SUITE, results, brief=brief)
        assert (f"{name} {status.upper()}: the reason" in text) == (status != "n/a")


def test_summary_states_figures_and_outcomes(results: Results) -> None:
    results.races[LARGE]["ours"].metrics["temporaries"] = 1
    text = report.summary(SUITE, results)
    assert "MET, static, 1 thread: geomean 2.000x (limit 2.5x), worst 4.000x (limit 5x)" in text
    assert "no temporary: MISSED in 1 of 2, first on large" in text
    assert "rewrite: MISSED, 30.00 ms" in text


def test_results_survive_json(results: Results, tmp_path: Path) -> None:
    results.save(tmp_path / "results.json")
    assert Results.load(tmp_path / "results.json") == results


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_suites_name_only_their_own_contenders(suite: Suite) -> None:
    groups = [suite.yardsticks, *suite.columns.values()]
    groups += [(target.subject, *target.baselines) for target in suite.targets]
    assert {name for group in groups for name in group} <= {c.name for c in suite.contenders}
    assert len({(p.case, p.mode, p.symbolic) for p in suite.problems}) == len(suite.problems)
