"""Offers a function's stages to the rules, and keeps each rule's answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from padsched._base.decisions import Decline, GroupReport
from padsched._schedule.dataflow import Stage
from padsched._schedule.rules.rule import Match, Request, Rule

# By the name of a rule and those of its stages, why a kernel could not be built after all.
Failures = Mapping[tuple[str, ...], Decline]


@dataclass(frozen=True, eq=False)
class Group:
    """One stage, or a chain of them that runs as one."""

    stages: tuple[Stage, ...]
    rule: Rule | None
    """None if every rule has declined."""
    shape: Any
    declines: tuple[tuple[str, Decline], ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(stage.name for stage in self.stages)

    def declined(self, decline: Decline) -> "Group":
        assert self.rule is not None
        return replace(self, rule=None, declines=(*self.declines, (self.rule.name, decline)))

    def report(self) -> GroupReport:
        if self.rule is None:
            return GroupReport(self.names, None, "in the loops that it has", self.declines)
        return GroupReport(self.names, self.rule.name, self.rule.manner, self.declines)


def group_stages(
    requests: Sequence[Request], rules: Sequence[Rule], failures: Failures
) -> list[Group]:
    """In the order of their last stages."""
    declines: dict[Stage, list[tuple[str, Decline]]] = {request.stage: [] for request in requests}
    free = {stage.name for stage in declines}
    groups = {}
    for rule in rules:
        for request in reversed(requests) if rule.starts_from_last else requests:
            if request.stage.name not in free:
                continue
            answer = rule.match(replace(request, free=free))
            if isinstance(answer, Match):
                group = Group(answer.stages, rule, answer.shape, tuple(declines[request.stage]))
                answer = failures.get((rule.name, *group.names), answer)
            if isinstance(answer, Decline):
                declines[request.stage].append((rule.name, answer))
            else:
                groups[group.stages[-1]] = group
                free.difference_update(group.names)
    groups |= {s: Group((s,), None, None, tuple(declines[s])) for s in declines if s.name in free}
    return [groups[stage] for stage in declines if stage in groups]
