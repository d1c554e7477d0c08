"""Judge a run's records against the targets for an H100, rank the candidates, and print both."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from bench import spec
from bench.report import table
from bench.results import BROKEN
from bench.targets import decide

Record = Mapping[str, Any]

SUBJECT = "padsched"
COPIES = ("copy (memcpy)", "copy (kernel)")
FLOORS = ("floor (padsched)", "floor (TVM)")
STOCK = ("TVM constant", "TVM nested", "TVM branchless")
TORCH = ("torch eager", "torch.compile")
RIVALS = (*STOCK, *TORCH)


@dataclass(frozen=True, kw_only=True)
class Target(spec.Target):
    """One limit, `geomean` or `worst`, on padsched's times in a `group` of cases.

    With `against_mode`, the baselines are taken from the group's case of that mode, and all of
    padsched's schedules for it count among them.
    """

    subject: str = SUBJECT
    group: str
    against_mode: str | None = None


TARGETS = [
    Target(
        "small: within 5% of the fastest constant pad",
        RIVALS,
        worst=1.05,
        group="small",
        against_mode="constant",
    ),
    Target("large: 90% of the copy's bandwidth", COPIES, worst=1 / 0.9, group="large"),
    Target("large: 1.5x torch eager in geometric mean", TORCH[:1], geomean=1 / 1.5, group="large"),
    Target("large: behind no contender", RIVALS, worst=1.0, group="large"),
    Target("filters: within 10% of an input padded beforehand", FLOORS, worst=1.1, group="filter"),
    Target("gradients: 80% of the copy's bandwidth", COPIES, worst=1 / 0.8, group="gradient"),
    Target("gradients: 2x torch's atomic backward", TORCH[:1], worst=1 / 2, group="gradient"),
    Target("transposes: 90% of the copy's bandwidth", COPIES, worst=1 / 0.9, group="transpose"),
    Target("transposes: 1.5x torch eager", TORCH[:1], worst=1 / 1.5, group="transpose"),
    Target("large windows: behind no contender", RIVALS, worst=1.0, group="window"),
]


def _by_case(records: Iterable[Record]) -> dict[str, dict[str, Record]]:
    cases: dict[str, dict[str, Record]] = defaultdict(dict)
    for record in records:
        cases[record["case"]][record["contender"]] = record
    return cases


def _fastest(case: Mapping[str, Record], names: Iterable[str]) -> float | None:
    times = [case[name]["median_us"] for name in names if name in case]
    return min(filter(None, times), default=None)


def judge(target: Target, records: Sequence[Record]) -> dict[str, Any]:
    """A target is missed if padsched is slow or broken, and incomplete if a time is lacking."""
    group = [r for r in records if r["group"] == target.group]
    cases = _by_case(group)
    ratios, lacking, broken = {}, [], False
    for label, case in cases.items():
        others, names = case, target.baselines
        if target.against_mode:
            others = {r["contender"]: r for r in group if r["mode"] == target.against_mode}
            names += tuple(name for name in others if name.startswith(SUBJECT))
        for source, name in [(case, SUBJECT), *((others, name) for name in names)]:
            status = source[name]["status"] if name in source else "absent"
            if status not in ("ok", "n/a"):
                lacking.append(f"{label}: {name} ({status})")
            broken |= source is case and name == SUBJECT and status in BROKEN
        time, baseline = _fastest(case, [SUBJECT]), _fastest(others, names)
        if time and baseline:
            ratios[label] = time / baseline
    verdict = decide(target, ratios, lacking, broken)
    return {
        "target": target.title,
        "outcome": verdict.outcome,
        "ratio": verdict.geomean if target.geomean else verdict.worst,
        "limit": target.geomean or target.worst,
        "worst_case": verdict.worst_case,
        "lacking": lacking,
    }


def rank(records: Sequence[Record]) -> dict[str, dict[str, float | None]]:
    """For each of padsched's schedules and each group, its time over the best one's in each case.

    The figure is a geometric mean, or None unless the schedule has a time in each of those cases.
    """
    ours = [record for record in records if record["contender"].startswith(SUBJECT)]
    ratios: dict[str, dict[str, list[float | None]]] = defaultdict(lambda: defaultdict(list))
    for case in _by_case(ours).values():
        if best := _fastest(case, case):
            for name, record in case.items():
                for group in ("all", record["group"]):
                    ratios[name][group].append(record["median_us"] and record["median_us"] / best)
    return {
        name: {group: geometric_mean(r) if all(r) else None for group, r in groups.items()}
        for name, groups in ratios.items()
    }


def conclusions(records: Sequence[Record]) -> dict[str, Any]:
    return {"verdicts": [judge(t, records) for t in TARGETS], "candidates": rank(records)}


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _times(records: Sequence[Record]) -> str:
    columns = {"copy": COPIES, "floor": FLOORS, **{name: (name,) for name in (*RIVALS, SUBJECT)}}
    rows = []
    for label, case in _by_case(records).items():
        ours = [name for name in case if name.startswith(SUBJECT)]
        cells = [_fastest(case, names) for names in (*columns.values(), ours)]
        rows.append([label, *map(_figure, cells)])
    return table(["median, us", *columns, "best candidate"], rows)


def _candidates(ranks: Mapping[str, Mapping[str, float | None]]) -> str:
    groups = list(dict.fromkeys(group for figures in ranks.values() for group in figures))
    names = sorted(ranks, key=lambda name: ranks[name]["all"] or float("inf"))
    rows = [[name, *(_figure(ranks[name].get(group)) for group in groups)] for name in names]
    return table(["time over the best schedule's", *groups], rows)


def _verdicts(verdicts: Sequence[Record]) -> str:
    rows = [
        [v["target"], v["outcome"], _figure(v["ratio"]), _figure(v["limit"]), v["worst_case"] or ""]
        for v in verdicts
    ]
    return table(["target on an H100", "outcome", "time ratio", "limit", "worst case"], rows)


def render(results: Mapping[str, Any]) -> str:
    """The most important part comes last, for terminals that keep only the end."""
    records = results["records"]
    problems = [
        f"{r['status']}: {r['case']}, {r['contender']}: {' '.join(r['detail'].split())[:200]}"
        for r in records
        if r["status"] in BROKEN
    ]
    skipped = Counter(r["detail"] for r in records if r["status"] == "skipped")
    problems += [f"{count} skipped: {reason}" for reason, count in skipped.items()]
    parts = ["\n".join(problems)]
    if not results["dry_run"]:
        parts += [_times(records), _candidates(results["candidates"])]
        parts.append(_verdicts(results["verdicts"]))
    counts = Counter(record["status"] for record in records)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    parts.append(f"{tally} on {results['device']['name']}, in {results['seconds']:.0f} s")
    return "\n\n".join(filter(None, parts))
