"""Judge times against speed targets, on the CPU and on CUDA."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from bench.results import Race, Record, fastest
from bench.spec import Target


@dataclass(frozen=True)
class Verdict:
    """How a target fared over some races.

    `outcome` is "missed" if a limit is passed or the subject was wrong or failed, "incomplete"
    if the figures hold but some are lacking, as `absent` says, and otherwise "met". The figures
    are None where nothing could be compared.
    """

    outcome: str
    geomean: float | None
    worst: float | None
    worst_case: str | None
    absent: Sequence[str]


def decide(
    target: Target, ratios: Mapping[str, float], absent: Sequence[str], broken: bool
) -> Verdict:
    """`ratios` are the subject's times over its baseline's, by case. `broken` is of the subject."""
    if not ratios:
        return Verdict("missed" if broken else "incomplete", None, None, None, absent)
    geomean, worst_case = geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
    limits = ((geomean, target.geomean), (ratios[worst_case], target.worst))
    slow = any(limit is not None and figure > limit for figure, limit in limits)
    outcome = "missed" if broken or slow else "incomplete" if absent else "met"
    return Verdict(outcome, geomean, ratios[worst_case], worst_case, absent)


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
    return decide(target, ratios, sorted(absent), target.subject in absent)
