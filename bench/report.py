"""Results as text. The tables are Markdown, aligned so that they read well on a terminal too."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from bench.goals import judge, rank
from bench.results import Races, Record, Results, fastest, named
from bench.spec import Goal, Suite

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6}


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def number(value: float | None) -> str:
    """Three significant digits, or every digit before the point."""
    if value is None:
        return "-"
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def median(suite: Suite, record: Record) -> str:
    """In the suite's unit, or else the reason why there is none."""
    if record.status != "ok":
        return record.status.upper() if record.broken else record.status
    return number(record.median * _PER_SECOND[suite.unit])


def _ratio(record: Record | None, yardstick: Record | None) -> str:
    return f"{record.median / yardstick.median:.2f}x" if record and yardstick else "-"


def _details(suite: Suite, races: Races) -> str:
    """Every contender of every race: median, spread, ratio, and the variant that ran."""
    rows = []
    for race, records in races.items():
        yardstick = fastest(records, suite.yardsticks)
        for index, record in enumerate(records.values()):
            cells = ["", "", "" if record.broken else record.note]
            if record.status == "ok":
                notes = [record.variant, *(f"{k}={v:.6g}" for k, v in record.metrics.items())]
                cells = [f"±{record.spread:.0%}", _ratio(record, yardstick)]
                cells.append(", ".join(filter(None, notes)))
            rows.append(["" if index else race.label, record.name, median(suite, record), *cells])
    header = ["Case", "Contender", suite.unit, "Spread", f"/ {suite.yardstick_name}", "Notes"]
    return table(header, rows)


def _cell(suite: Suite, records: Mapping[str, Record], title: str, names: Sequence[str]) -> str:
    present, best = named(records, names), fastest(records, names)
    if best is None:
        return ", ".join(sorted({median(suite, record) for record in present})) or "-"
    which = f" {best.name}" * title.startswith("fastest")
    return median(suite, best) + which + "*" * any(record.broken for record in present)


def _compact(suite: Suite, races: Races) -> str:
    """One row for each race."""
    columns = {suite.yardstick_name: suite.yardsticks, **suite.columns}
    subject, subject_names = list(columns.items())[-1]
    rows = [
        [
            race.label,
            *(_cell(suite, records, *column) for column in columns.items()),
            _ratio(fastest(records, subject_names), fastest(records, suite.yardsticks)),
        ]
        for race, records in races.items()
    ]
    return table([f"Median, {suite.unit}", *columns, f"{subject} / {suite.yardstick_name}"], rows)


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
    rows = [[name, *(number(row.get(c)) for c in columns)] for name, row in figures.items()]
    return table([f"{title}, geometric mean", *columns], rows)


def _figure(name: str, value: float | None, limit: float | None) -> str:
    return f"{name} {number(value)}" + ("" if limit is None else f" (limit {number(limit)})")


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


def render(suite: Suite, results: Results, *, brief: bool) -> str:
    """The whole report: with the compact tables if `brief`, else with every figure.

    The most important part comes last, for terminals that keep only the end.
    """
    times = _compact if brief else _details
    tables = [f"### {name}\n\n{times(suite, races)}" for name, races in results.settings().items()]
    legend = ["`*`: another contender of that column was wrong or failed."] * brief
    ranks = rank(suite.schedules, results.races)
    sections = {
        "Times": "\n\n".join(legend + tables),
        "Overview": _grid(f"Time / {suite.yardstick_name}", means(suite, results)),
        "Schedules": _grid("Time / the best one's", ranks) if ranks else "",
        "Goals": "\n".join(_goals(suite, results)),
        "Outcomes": outcomes(results),
    }
    setup = "; ".join(f"{key} {value}" for key, value in results.setup.items())
    body = [f"## {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join([f"# {suite.name}", setup, *body]) + "\n"
