"""The benchmark harness's logic. The contenders here report made-up times."""

import os
import signal
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from bench import chart, check, report, runner
from bench.cpu import memory
from bench.cpu.race import Pool, prepare
from bench.goals import judge
from bench.results import Race, Record, Results, ResultsFile
from bench.spec import Call, Contender, Goal, NotApplicableError, Program, Suite, Task, at_most
from bench.suites import SUITES
from bench.suites.figures import FIGURES
from bench.suites.pads import NONE, Pad
from bench.suites.stencils import Stencil


@dataclass(frozen=True)
class Negate:
    case: str = "negate"
    mode: str = "none"
    symbolic: bool = False

    def tasks(self) -> dict[str, Task]:
        x = np.arange(100, dtype=np.float32)
        return {"main": Task([x], -x)}


def build(problem: Negate, threads: int, behaviour: str) -> dict[str, Program]:
    if behaviour == "raises":
        raise RuntimeError("no compiler")
    if behaviour == "declines":
        raise NotApplicableError("cannot negate")

    def program(seconds: float) -> Program:
        def bind(x: np.ndarray, out: np.ndarray) -> Call:
            def run(number: int) -> float:
                if behaviour == "dies":
                    os.kill(os.getpid(), signal.SIGKILL)
                stop = -1 if behaviour == "leaves a gap" else None
                np.negative(x[:stop], out=out[:stop])
                return seconds

            return Call(run)

        return Program(bind, {"cost": seconds})

    return {"slow": program(0.5), "fast": program(0.25)}


@pytest.fixture(scope="module")
def pool() -> Iterator[Pool]:
    with closing(Pool()) as workers:
        yield workers


def race(pool: Pool, *behaviours: str, module: str = __name__) -> dict[str, Record]:
    contenders = [Contender(name, "fake", f"{module}:build", (name,)) for name in behaviours]
    suite = replace(SUITE, problems=[Negate()], contenders=contenders, threads=[1])
    _, (step,) = prepare(suite, pool, rounds=4)
    return {record.name: record for _, record in step.measure()}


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
    record = race(pool, "absent", module="bench.no_such_module")["absent"]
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


GOAL = Goal("near the copy", "ours", ("copy a", "copy b"), geomean=2.5, worst=5)
SUITE = Suite(
    "made up",
    yardstick_name="copy",
    yardsticks=GOAL.baselines,
    columns={"ours": ("ours",)},
    goals=[GOAL, at_most("no temporary", "temporaries", 0, "ours"), Goal("quick", "ours", worst=7)],
)
SMALL, LARGE = (Race(case, "reflect", "static", "1 thread", case) for case in ("small", "large"))


@pytest.fixture
def results() -> Results:
    """Ours takes 1x and 4x the faster copy, which is a different one in each race."""

    def records(*medians: float) -> dict[str, Record]:
        return {
            name: Record(name, seconds=[median, median * 9, 0], metrics={"temporaries": 0})
            for name, median in zip(("ours", "copy a", "copy b"), medians, strict=True)
        }

    races = {SMALL: records(1, 1, 3), LARGE: records(8, 5, 2)}
    return Results("made up", {"cpu": "none"}, races)


def test_ratios_are_of_medians_and_to_the_fastest_baseline(results: Results) -> None:
    verdict = judge(GOAL, results.races)
    assert (verdict.outcome, verdict.geomean, verdict.worst) == ("met", pytest.approx(2), 4)
    assert verdict.worst_case == "large, reflect against copy b"


@pytest.mark.parametrize("limits", [{"geomean": 1.9}, {"worst": 3.9}])
def test_either_limit_can_be_missed(results: Results, limits: dict[str, float]) -> None:
    assert judge(Goal("", "ours", GOAL.baselines, **limits), results.races).outcome == "missed"


def test_a_goal_for_other_sizes_is_not_judged(results: Results) -> None:
    assert judge(Goal("", "ours", GOAL.baselines, sizes="symbolic"), results.races) is None


def test_a_goal_for_a_group_leaves_out_the_others(results: Results) -> None:
    assert judge(replace(GOAL, groups=("small",)), results.races).worst == 1


@pytest.mark.parametrize(
    ("name", "status", "outcome"),
    [("ours", "wrong", "missed"), ("copy b", "failed", "incomplete"), ("copy b", "n/a", "met")],
)
def test_a_broken_contender_never_helps_to_meet_a_goal(
    results: Results, name: str, status: str, outcome: str
) -> None:
    results.races[LARGE][name].reject(status, "the reason")
    assert judge(GOAL, results.races).outcome == outcome
    text = report.render(SUITE, results)
    assert (f"{name} {status.upper()}: the reason" in text) == (status != "n/a")
    assert report.cases(SUITE, results)[1][f"{name} (us)"].lower() == status


def test_summary_states_figures_and_outcomes(results: Results) -> None:
    results.races[LARGE]["ours"].metrics["temporaries"] = 1
    text = report.render(SUITE, results)
    assert "MET, static, 1 thread: geomean 2 (limit 2.5), worst 4 (limit 5)" in text
    assert "temporary\n  - MISSED, static, 1 thread: geomean 0, worst 1 (limit 0) on large" in text
    assert "quick\n  - MISSED, static, 1 thread: geomean 2.83, worst 8 (limit 7) on large" in text


def test_the_chart_puts_each_mean_on_a_logarithmic_axis(results: Results) -> None:
    picture = ElementTree.fromstring(chart.draw("a < b", report.means(SUITE, results)))
    places = [(node.text, node.get("x")) for node in picture.iter()]
    ours = next(x for text, x in places if text == "●")
    assert ours == dict(places)["2x"] != dict(places)["1x"]


def test_results_survive_json_and_a_write_that_breaks_off(
    results: Results, monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    def half(path: Path, text: str) -> None:
        path.write_bytes(text[: len(text) // 2].encode())
        raise KeyboardInterrupt

    output = ResultsFile(tmp_path / "results.json")
    output.write(results, results.races)
    monkeypatch.setattr("pathlib.Path.write_text", half)
    with pytest.raises(KeyboardInterrupt):
        output.write(replace(results, suite="another"), results.races)
    assert [Results.load(path) for path in tmp_path.iterdir()] == [results]


def test_an_interrupted_run_keeps_what_it_measured(tmp_path: Path) -> None:
    def interrupt() -> runner.Measured:
        raise KeyboardInterrupt

    done, output = Record("ours", seconds=[1]), ResultsFile(tmp_path / "results.json")
    results = Results("made up", {}, {r: {"ours": runner.waiting("ours")} for r in (SMALL, LARGE)})
    steps = [runner.Step("", lambda: [(SMALL, done)]), runner.Step("", interrupt)]
    assert not runner.run(results, steps, output)
    skipped = Record("ours", "skipped", "the run was interrupted")
    assert Results.load(output.path).records() == [(SMALL, done), (LARGE, skipped)]


@pytest.mark.parametrize("suite", [s for s in SUITES.values() if s.problems], ids=lambda s: s.name)
def test_suites_name_only_their_own_contenders(suite: Suite) -> None:
    groups = [suite.yardsticks, *suite.columns.values()]
    goals = [*suite.goals, *FIGURES.get(suite.name, ())]
    groups += [(goal.subject, *goal.baselines) for goal in goals]
    assert {name for group in groups for name in group} <= {c.name for c in suite.contenders}
    assert len({(p.case, p.mode, p.symbolic) for p in suite.problems}) == len(suite.problems)
