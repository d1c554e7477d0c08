"""Put the results of earlier runs into the docs. The other suites keep their figures.

docs/results/ gets a file of each suite's cases, `runs.csv` with what each suite ran on, and
`summary.csv`. The chart, and the text between `results` comments, are made from those two.
"""

import argparse
import csv
import re
from collections.abc import Sequence
from pathlib import Path

from bench import chart, report
from bench.goals import judge
from bench.results import Results
from bench.spec import BenchError
from bench.suites import SUITES
from bench.suites.figures import CHARTED, FIGURES, HEADLINE

Row = dict[str, str]

_PAGES = ("README.md", "docs/benchmarks.md")
_BLOCK = re.compile(r"(<!-- results: ([^\n]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _read(path: Path) -> list[Row]:
    return list(csv.DictReader(path.read_text().splitlines()))


def _summary(results: Results) -> list[Row]:
    return [
        {"suite": results.suite, "figure": figure.title, "setting": setting}
        | {"geomean": f"{verdict.geomean:.2f}", "worst": f"{verdict.worst:.2f}"}
        for figure in FIGURES[results.suite]
        for setting, races in results.settings().items()
        if (verdict := judge(figure, races)) and verdict.geomean
    ]


def _matching(pattern: str, summary: Sequence[Row]) -> list[Row]:
    return [row for row in summary if re.search(pattern, f"{row['suite']}: {row['figure']}")]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (header, *rows)]
    return "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]])


def _block(name: str, summary: Sequence[Row], runs: Sequence[Row]) -> str:
    """The text for a comment that says "runs", "headline", or a pattern for "suite: figure"."""
    if name == "runs":
        suites: dict[tuple[str, str], list[str]] = {}
        for run in runs:
            suites.setdefault((run["commit"], run["machine"]), []).append(f"`{run['suite']}`")
        rows = [[", ".join(names), *where] for where, names in suites.items()]
        return _table(["Suites", "Commit", "Machine"], rows)
    if name == "headline":
        means: dict[str, list[str]] = {}
        for row in (row for row in summary if row["setting"].endswith(", 1 thread")):
            means.setdefault(row["figure"], []).append(f"{row['geomean']}x")
        return re.sub(r"\{(.+?)\}", lambda key: " / ".join(means.get(key[1], "-")), HEADLINE)
    cells: dict[str, Row] = {}
    for row in _matching(name, summary):
        worst = f" ({row['worst']})" * bool(row["worst"] and "padsched" in row["figure"])
        cells.setdefault(row["figure"], {})[row["setting"]] = row["geomean"] + worst
    settings = list(dict.fromkeys(setting for row in cells.values() for setting in row))
    rows = [[figure, *(row.get(s, "-") for s in settings)] for figure, row in cells.items()]
    return _table(["Geometric mean (worst)", *(s.capitalize() for s in settings)], rows)


def publish(everything: Sequence[Results], root: Path) -> None:
    folder = root / "docs/results"
    summary, runs = _read(folder / "summary.csv"), _read(folder / "runs.csv")
    for results in everything:
        report.write_csv(
            folder / f"{results.suite}.csv", report.cases(SUITES[results.suite], results)
        )
        summary = [row for row in summary if row["suite"] != results.suite] + _summary(results)
        runs = [row for row in runs if row["suite"] != results.suite]
        runs.append({"suite": results.suite, **results.setup})
    for rows in (summary, runs):
        rows.sort(key=lambda row: list(FIGURES).index(row["suite"]))
    report.write_csv(folder / "summary.csv", summary)
    report.write_csv(folder / "runs.csv", runs)

    ratios: dict[str, dict[str, float]] = {}
    for row in _matching(CHARTED, summary):
        ratios.setdefault(row["figure"], {})[row["setting"]] = float(row["geomean"])
    picture = chart.draw("Time over the yardstick's: lower is better", ratios)
    (folder / "chart.svg").write_text(picture, "utf-8")
    for page in (root / name for name in _PAGES):
        text = _BLOCK.sub(lambda m: m[1] + _block(m[2], summary, runs) + m[3], page.read_text())
        page.write_text(text)


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench publish", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="JSON")
    everything = [Results.load(path) for path in parser.parse_args(arguments).files]
    for results in everything:
        # A rival that is wrong has no time, and so enters no figure.
        faults = (r for _, r in results.records() if r.status in ("skipped", "wrong"))
        is_sound = all(r.status == "wrong" and "padsched" not in r.name for r in faults)
        if results.suite not in FIGURES:
            raise BenchError(f"the docs have no generated figures for {results.suite!r}")
        if not is_sound:
            raise BenchError(f"{results.suite} is unfinished or wrong:\n{report.outcomes(results)}")
    publish(everything, Path(__file__).parents[1])
    return 0
