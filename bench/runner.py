"""Take a suite's steps within a time budget, keep what they measure, and report on it."""

import math
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from bench import chart, report
from bench.results import Race, Record, Results, ResultsFile
from bench.spec import BenchError
from bench.suites import SUITES

RESULTS_FOLDER = Path("bench-results")
_NOT_REACHED = "the run did not get this far"

Measured = Iterable[tuple[Race, Record]]


class Step(NamedTuple):
    """Work that is saved as a whole. It raises `BenchError` if no later step can run either."""

    label: str
    measure: Callable[[], Measured]


# Results in which the contenders are still `waiting`, and the steps that fill them.
Prepared = tuple[Results, Iterable[Step]]


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def waiting(contender: str) -> Record:
    """The record of a contender until a step has measured it."""
    return Record(contender, "skipped", _NOT_REACHED)


def run(
    results: Results, steps: Iterable[Step], output: ResultsFile, deadline: float = math.inf
) -> bool:
    """Replace the `waiting` records of `results`. No step starts after `deadline`.

    The file is written after each step, so a killed run keeps what it measured. Returns whether
    every step was taken.
    """
    start, label, why_skipped = time.monotonic(), "", "the time budget ran out"
    done, total = 0, sum(record.note == _NOT_REACHED for _, record in results.records())
    output.write(results, results.races)
    try:
        for step in steps:
            if time.monotonic() >= deadline:
                break
            if step.label != label:
                label = step.label
                log(f"{time.monotonic() - start:4.0f} s  {done / max(total, 1):4.0%}  {label}")
            measured = list(step.measure())
            for race, record in measured:
                results.add(race, record)
                if record.broken:
                    log(f"              {record.name} {record.status}: {record.note}")
            done += len(measured)
            output.write(results, {race for race, _ in measured})
    except KeyboardInterrupt:
        why_skipped = "the run was interrupted"
    except BenchError as error:
        if time.monotonic() < deadline:
            why_skipped = str(error)
    unreached = [record for _, record in results.records() if record.note == _NOT_REACHED]
    for record in unreached:
        record.note = why_skipped
    output.write(results, results.races)
    return not unreached


def conclude(results: Results, path: Path) -> None:
    """Print the report, and leave it, each case's figures and a chart beside the JSON at `path`."""
    if not (suite := SUITES.get(results.suite)):  # A dry run's times say nothing about a GPU's.
        print(report.outcomes(results))
        return
    stem = path.parent / path.stem
    title = f"{suite.name}: time / {suite.yardstick_name}, geometric mean"
    Path(f"{stem}-chart.svg").write_text(chart.draw(title, report.means(suite, results)), "utf-8")
    report.write_csv(Path(f"{stem}-cases.csv"), report.cases(suite, results))
    Path(f"{stem}-report.md").write_text(text := report.render(suite, results), "utf-8")
    print(f"{text}\nEvery contender is in {stem}-cases.csv, and every sample in {path}.\n")
