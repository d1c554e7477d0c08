"""Judge results against a suite's speed targets."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import geometric_mean

from bench.results import Race, Record, fastest
from bench.spec import Target


@dataclass(frozen=True)
class Verdict:
    """How a target fared over some races.

    `outcome` is "missed" if a limit is passed or the subject was wrong or failed, "incomplete"
    if the figures hold but a baseline was broken or not run, and otherwise "met". The figures
    are None where nothing could be compared.
    """

    outcome: str
    geomean: float | None = None
    worst: float | None = None
    worst_case: str = ""
    absent: tuple[str, ...] = ()


def judge(target: Target, races: Mapping[Race, Mapping[str, Record]]) -> Verdict | None:
    """The verdict, or None if the target concerns none of `races`."""
    ratios: dict[str, float] = {}
    absent: set[str] = set()
    for race, records in races.items():
        subject = records.get(target.subject)
        if subject is None or subject.status == "n/a" or target.sizes not in (None, race.sizes):
            continue
        names = (target.subject, *target.baselines)
        absent.update(name for name in names if name not in records or records[name].broken)
        baseline = fastest(records, target.baselines)
        if baseline and not subject.broken:
            ratios[f"{race.label} against {baseline.name}"] = subject.median / baseline.median
    if not ratios and not absent:
        return None
    outcome = "missed" if target.subject in absent else "incomplete" if absent else "met"
    if not ratios:
        return Verdict(outcome, absent=tuple(sorted(absent)))
    geomean = geometric_mean(ratios.values())
    worst_case = max(ratios, key=ratios.__getitem__)
    for figure, limit in ((geomean, target.geomean), (ratios[worst_case], target.worst)):
        if limit is not None and figure > limit:
            outcome = "missed"
    return Verdict(outcome, geomean, ratios[worst_case], worst_case, tuple(sorted(absent)))
