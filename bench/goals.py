"""Judge results against a suite's goals."""

import math
from dataclasses import dataclass
from statistics import geometric_mean

from bench.results import Races, Record, fastest, named
from bench.spec import Goal


@dataclass(frozen=True)
class Verdict:
    """How a goal fared over some races.

    `outcome` is "missed" if a limit is passed or the subject was wrong or failed, "incomplete"
    if the figures hold but the contenders in `lacking` have too few, and otherwise "met". The
    figures are None where nothing could be compared.
    """

    outcome: str
    lacking: list[str]
    geomean: float | None = None
    worst: float | None = None
    worst_case: str | None = None


def _figure(goal: Goal, record: Record) -> float:
    return record.metrics[goal.metric] if goal.metric else record.median


def judge(goal: Goal, races: Races) -> Verdict | None:
    """The verdict, or None if the goal concerns none of `races`."""
    figures: dict[str, float] = {}
    lacking: set[str] = set()
    is_broken = False
    for race, records in races.items():
        subject = records.get(goal.subject)
        if subject is None or subject.status == "n/a" or goal.sizes not in (None, race.sizes):
            continue
        if goal.groups and race.group not in goal.groups:
            continue
        rivals = races.get(race._replace(mode=goal.against_mode or race.mode), {})
        lacking.update(name for name in goal.baselines if not named(rivals, [name]))
        present = [subject, *named(rivals, goal.baselines)]
        lacking.update(record.name for record in present if record.status not in ("ok", "n/a"))
        is_broken |= subject.broken
        if subject.status != "ok":
            continue
        if not goal.baselines:
            figures[race.label] = _figure(goal, subject)
        elif baseline := fastest(rivals, goal.baselines):
            ratio = _figure(goal, subject) / _figure(goal, baseline)
            figures[f"{race.label} against {baseline.name}"] = ratio
    if not figures:
        outcome = "missed" if is_broken else "incomplete"
        return Verdict(outcome, sorted(lacking)) if lacking else None
    geomean = geometric_mean(figures.values()) if min(figures.values()) > 0 else 0
    worst_case = max(figures, key=figures.__getitem__)
    limits = ((geomean, goal.geomean), (figures[worst_case], goal.worst))
    is_over = any(limit is not None and figure > limit for figure, limit in limits)
    outcome = "missed" if is_broken or is_over else "incomplete" if lacking else "met"
    return Verdict(outcome, sorted(lacking), geomean, figures[worst_case], worst_case)


def rank(schedules: str, races: Races) -> dict[str, dict[str, float | None]]:
    """For each contender that `schedules` names and each group, its time over the best one's.

    The figure is a geometric mean, or None unless the contender has a time in each of those races.
    The best comes first.
    """
    ratios: dict[str, dict[str, list[float | None]]] = {}
    for race, records in races.items():
        if best := fastest(records, [schedules]):
            for record in named(records, [schedules]):
                ratio = record.median / best.median if record.status == "ok" else None
                for group in ("all", race.group):
                    ratios.setdefault(record.name, {}).setdefault(group, []).append(ratio)
    ranks = {
        name: {group: geometric_mean(each) if all(each) else None for group, each in groups.items()}
        for name, groups in ratios.items()
    }
    return dict(sorted(ranks.items(), key=lambda item: item[1]["all"] or math.inf))
