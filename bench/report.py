"""Results as text. The tables are Markdown, aligned so that they read well on a terminal too."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import geometric_mean

from bench.results import Record, Results, fastest
from bench.spec import Suite
from bench.targets import judge


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _micros(record: Record) -> str:
    micros = record.median * 1e6
    return f"{micros:.0f}" if micros >= 100 else f"{micros:.1f}"


def _ratio(record: Record | None, yardstick: Record | None) -> str:
    return f"{record.median / yardstick.median:.2f}x" if record and yardstick else "-"


def details(suite: Suite, results: Results) -> str:
    """Every contender of every race: median, spread, ratio, and the variant that ran."""
    sections = []
    for setting, races in results.settings().items():
        rows = []
        for race, records in races.items():
            yardstick = fastest(records, suite.yardsticks)
            for index, record in enumerate(records.values()):
                if record.status == "ok":
                    notes = [record.variant, *(f"{k}={v:.6g}" for k, v in record.metrics.items())]
                    cells = [_micros(record), f"±{record.spread:.0%}", _ratio(record, yardstick)]
                    cells.append(", ".join(filter(None, notes)))
                elif record.broken:
                    cells = [record.status.upper(), "", "", ""]
                else:
                    cells = [record.status, "", "", record.note]
                rows.append(["" if index else race.label, record.name, *cells])
        header = ["Case", "Contender", "us", "Spread", f"/ {suite.yardstick_name}", "Notes"]
        sections.append(f"### {setting}\n\n{table(header, rows)}")
    return "\n\n".join(sections)


def _cell(records: Mapping[str, Record], names: Sequence[str], say_which: bool) -> str:
    present = [records[name] for name in names if name in records]
    broken = sorted({record.status.upper() for record in present if record.broken})
    best = fastest(records, names)
    if best is None:
        return ", ".join(broken) or ("n/a" if present else "-")
    return _micros(best) + (f" {best.name}" if say_which else "") + ("*" if broken else "")


def compact(suite: Suite, results: Results) -> str:
    """One row for each race, to paste into the docs. The last column is the one judged."""
    columns = {suite.yardstick_name: suite.yardsticks, **suite.columns}
    subject, subject_names = list(columns.items())[-1]
    sections = ["Medians in us. `*`: another contender of that column was wrong or failed."]
    for setting, races in results.settings().items():
        rows = [
            [
                race.label,
                *(_cell(records, v, k.startswith("fastest")) for k, v in columns.items()),
                _ratio(fastest(records, subject_names), fastest(records, suite.yardsticks)),
            ]
            for race, records in races.items()
        ]
        header = ["Case", *columns, f"{subject} / {suite.yardstick_name}"]
        sections.append(f"### {setting}\n\n{table(header, rows)}")
    return "\n\n".join(sections)


def overview(suite: Suite, results: Results) -> str:
    """Each contender's geometric mean over the cases that it and the yardstick completed."""
    settings = results.settings().values()
    rows = []
    for name in dict.fromkeys(name for records in results.races.values() for name in records):
        row = [name]
        for races in settings:
            pairs = [(fastest(r, [name]), fastest(r, suite.yardsticks)) for r in races.values()]
            ratios = [ours.median / base.median for ours, base in pairs if ours and base]
            row.append(f"{geometric_mean(ratios):.2f}x ({len(ratios)})" if ratios else "-")
        rows.append(row)
    return table([f"Time / {suite.yardstick_name}, geomean (cases)", *results.settings()], rows)


def code_costs(results: Results) -> str:
    """Run time, compile time and code size of the contenders that report them."""
    sections = []
    for setting, races in results.settings().items():
        rows = [
            [
                race.label,
                record.name,
                _micros(record),
                f"{record.metrics['compile_ms']:.0f}",
                f"{record.metrics['code_bytes']:.0f}",
            ]
            for race, records in races.items()
            for record in records.values()
            if record.status == "ok" and "code_bytes" in record.metrics
        ]
        if rows:
            header = ["Case", "Contender", "Run, us", "Compile, ms", "Code, bytes"]
            sections.append(f"### {setting}\n\n{table(header, rows)}")
    return "\n\n".join(sections)


def _figure(name: str, value: float | None, limit: float | None) -> str:
    text = f"{name} {'-' if value is None else f'{value:.3f}x'}"
    return text if limit is None else f"{text} (limit {limit:g}x)"


def _target_lines(suite: Suite, results: Results) -> Iterator[str]:
    for target in suite.targets:
        verdicts = {name: judge(target, races) for name, races in results.settings().items()}
        if any(verdicts.values()):
            yield f"- {target.title}"
        for setting, verdict in verdicts.items():
            if verdict:
                yield (
                    f"  - {verdict.outcome.upper()}, {setting}: "
                    f"{_figure('geomean', verdict.geomean, target.geomean)}, "
                    f"{_figure('worst', verdict.worst, target.worst)}"
                    + (f" on {verdict.worst_case}" if verdict.worst_case else "")
                    + (f"; figures lacking for {', '.join(verdict.absent)}" * bool(verdict.absent))
                )


def _ceiling_lines(suite: Suite, results: Results) -> Iterator[str]:
    for ceiling in suite.ceilings:
        ran = {
            race: r[ceiling.subject] for race, r in results.races.items() if ceiling.subject in r
        }
        values = {race: r.metrics[ceiling.metric] for race, r in ran.items() if r.status == "ok"}
        over = [race for race, value in values.items() if value > ceiling.limit]
        if over:
            first = f"{over[0].label}, {over[0].setting}"
            yield f"- {ceiling.title}: MISSED in {len(over)} of {len(ran)}, first on {first}"
        elif ran:
            outcome = "INCOMPLETE" if any(record.broken for record in ran.values()) else "MET"
            yield f"- {ceiling.title}: {outcome}, holds in {len(values)} of {len(ran)}"


def _probe_lines(suite: Suite, results: Results) -> Iterator[str]:
    limits = {probe.name: probe.limit for probe in suite.probes}
    for record in results.probes:
        if record.status != "ok":
            yield f"- {record.name}: MISSED, {record.status}"
        elif (limit := limits.get(record.name)) is not None:
            yield (
                f"- {record.name}: {'MET' if record.median < limit else 'MISSED'}, "
                f"{record.median * 1e3:.2f} ms ±{record.spread:.0%} (limit {limit * 1e3:g} ms)"
            )


def summary(suite: Suite, results: Results) -> str:
    """Each target with its measured figure, and whether it is met."""
    parts = (_target_lines, _ceiling_lines, _probe_lines)
    return "\n".join(line for part in parts for line in part(suite, results))


def failures(results: Results) -> str:
    """What was wrong or failed, one line for each distinct cause."""
    places: dict[str, list[str]] = {}
    for where, record in results.broken():
        note = " ".join(record.note.split())
        if len(note) > 400:  # TVM prints the whole program before it gives the reason.
            note = f"{note[:150]} ... {note[-250:]}"
        places.setdefault(f"{record.name} {record.status.upper()}: {note}", []).append(where)
    return "\n".join(
        f"- {cause} [{first}{f', and {len(rest)} more' if rest else ''}]"
        for cause, (first, *rest) in places.items()
    )


def render(suite: Suite, results: Results, *, brief: bool) -> str:
    """The whole report: with the compact tables if `brief`, else with every figure."""
    sections = {
        "Times": compact(suite, results) if brief else details(suite, results),
        "Code size and compile time": code_costs(results) if brief else "",
        "Overview": overview(suite, results),
        "Targets": summary(suite, results),
        "Wrong or failed": failures(results),
    }
    machine = ", ".join(f"{key} {value}" for key, value in results.machine.items())
    body = [f"## {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join([f"# {suite.name}", machine, *body]) + "\n"
