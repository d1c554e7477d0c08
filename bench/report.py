"""Results as text and as CSV. The tables are Markdown, aligned for a terminal."""

import csv
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bench.goals import judge, rank
from bench.results import Races, Record, Results, fastest, named
from bench.spec import Goal, Suite

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6}


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _number(value: float | None) -> str:
    """Three significant digits, or every digit before the point."""
    if value is None:
        return "-"
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _median(suite: Suite, record: Record) -> str:
    """In the suite's unit, or else the reason why there is none."""
    if record.status != "ok":
        return record.status.upper() if record.broken else record.status
    return _number(record.median * _PER_SECOND[suite.unit])


def _cell(suite: Suite, records: Mapping[str, Record], title: str, names: Sequence[str]) -> str:
    present, best = named(records, names), fastest(records, names)
    if best is None:
        return ", ".join(sorted({_median(suite, record) for record in present})) or "-"
    which = f" {best.name}" * title.startswith("fastest")
    return _median(suite, best) + which + "*" * any(record.broken for record in present)


def _times(suite: Suite, races: Races) -> str:
    """One row for each race. The ratio and the spread are those of the last column."""
    columns = {suite.yardstick_name: suite.yardsticks, **suite.columns}
    *_, subjects = columns.values()
    rows = []
    for race, records in races.items():
        subject, yardstick = fastest(records, subjects), fastest(records, suite.yardsticks)
        ratio = f"{subject.median / yardstick.median:.2f}x" if subject and yardstick else "-"
        cells = [_cell(suite, records, *column) for column in columns.items()]
        rows.append([race.label, *cells, ratio, f"±{subject.spread:.0%}" if subject else "-"])
    return table([f"Median, {suite.unit}", *columns, f"/ {suite.yardstick_name}", "Spread"], rows)


def write_csv(path: Path, rows: Sequence[Mapping[str, str]]) -> None:
    """Without the columns that are empty throughout."""
    columns = list(dict.fromkeys(key for row in rows for key, value in row.items() if value))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def cases(suite: Suite, results: Results) -> list[dict[str, str]]:
    """A row for each race, with every contender's median and metrics."""
    rows = {race: race._asdict() for race in results.races}
    for race, record in results.records():
        rows[race][f"{record.name} ({suite.unit})"] = _median(suite, record)
        rows[race] |= {f"{record.name}: {k}": _number(v) for k, v in record.metrics.items()}
    return list(rows.values())


def means(suite: Suite, results: Results) -> dict[str, dict[str, float]]:
    """For each contender and setting, its time over the yardstick's, over the cases it finished."""
    return {
        name: {
            setting: verdict.geomean
            for setting, races in results.settings().items()
            if (verdict := judge(Goal("", name, suite.yardsticks), races)) and verdict.geomean
        }
        for name in dict.fromkeys(record.name for _, record in results.records())
    }


def _grid(title: str, figures: Mapping[str, Mapping[str, float | None]]) -> str:
    columns = list(dict.fromkeys(column for row in figures.values() for column in row))
    rows = [[name, *(_number(row.get(c)) for c in columns)] for name, row in figures.items()]
    return table([f"{title}, geometric mean", *columns], rows)


def _figure(name: str, value: float | None, limit: float | None) -> str:
    return f"{name} {_number(value)}" + ("" if limit is None else f" (limit {_number(limit)})")


def _goals(suite: Suite, results: Results) -> Iterator[str]:
    for goal in suite.goals:
        verdicts = {name: judge(goal, races) for name, races in results.settings().items()}
        if any(verdicts.values()):
            yield f"- {goal.title}"
        for setting, verdict in verdicts.items():
            if verdict:
                yield (
                    f"  - {verdict.outcome.upper()}, {setting}: "
                    f"{_figure('geomean', verdict.geomean, goal.geomean)}, "
                    f"{_figure('worst', verdict.worst, goal.worst)}"
                    + f" on {verdict.worst_case}" * bool(verdict.worst_case)
                    + f"; figures lacking for {', '.join(verdict.lacking)}" * bool(verdict.lacking)
                )


def outcomes(results: Results) -> str:
    """What was wrong, failed or was skipped, one line for each cause, and a count by status."""
    places: dict[str, list[str]] = {}
    for race, record in results.records():
        if record.broken or record.status == "skipped":
            cause = f"{record.name} " * record.broken + f"{record.status.upper()}: {record.note}"
            places.setdefault(cause, []).append(f"{race.title}, {race.runs_on}")
    lines = [
        f"- {cause} [{first}{f', and {len(rest)} more' if rest else ''}]"
        for cause, (first, *rest) in places.items()
    ]
    counts = Counter(record.status for _, record in results.records())
    return "\n".join([*lines, "- " + ", ".join(f"{n} {status}" for status, n in counts.items())])


def render(suite: Suite, results: Results) -> str:
    """The most important part comes last, for terminals that keep only the end."""
    tables = [f"### {key}\n\n{_times(suite, races)}" for key, races in results.settings().items()]
    legend = "`*`: another contender of that column was wrong or failed."
    ranks = rank(suite.schedules, results.races)
    sections = {
        "Times": "\n\n".join([legend, *tables]),
        "Overview": _grid(f"Time / {suite.yardstick_name}", means(suite, results)),
        "Schedules": _grid("Time / the best one's", ranks) if ranks else "",
        "Goals": "\n".join(_goals(suite, results)),
        "Outcomes": outcomes(results),
    }
    setup = "; ".join(f"{key} {value}" for key, value in results.setup.items())
    body = [f"## {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join([f"# {suite.name}", setup, *body]) + "\n"
