"""What a rule is offered, and what it answers."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from itertools import product
from typing import Any

from tvm.s_tir import Schedule
from tvm.tirx import PrimFunc

from padsched._base.decisions import Cause, Decline
from padsched._base.lookup import TVM_REFUSALS
from padsched._schedule.budget import Budget
from padsched._schedule.choices import Choices, Storage, storage_of
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.kernel import Builder, Query
from padsched._schedule.machine import Machine

_Test = Callable[[Stage], bool]


@dataclass(frozen=True)
class Request:
    """An unscheduled stage, after folding."""

    flow: Dataflow
    stage: Stage
    free: Set[str]
    """The stages that no rule has taken yet, which a match may add to this one."""
    machine: Machine
    choices: Choices
    budget: Budget


@dataclass(frozen=True)
class Match:
    stages: tuple[Stage, ...]
    """The one that was offered, or a chain that holds it."""
    shape: Any = None


@dataclass(frozen=True, kw_only=True)
class Rule:
    name: str
    manner: str
    """How its stages run, for `explain`."""
    match: Callable[[Request], Match | Decline]
    starts_from_last: bool = False
    """Whether it is offered the stages in reverse, so that each keeps those before it."""


@dataclass(frozen=True, kw_only=True)
class KernelRule(Rule):
    """Replaces the loops of its stages with a kernel."""

    build: Builder
    has_no_fallback: bool = False
    """Whether its builder refuses only what the user must change, such as an idle ALWAYS."""


@dataclass(frozen=True, kw_only=True)
class LoopRule(Rule):
    """Schedules the loops of one stage with stock primitives."""

    schedule: Callable[[Stage, Any, Schedule], None]


def first_accepted(query: Query, flow: Dataflow, candidates: Iterable[Match]) -> Match | Decline:
    """Or the library's reason against the last."""
    for match in candidates:
        if (refused := query(flow, match.stages, match.shape)) is None:
            return match
    assert refused is not None
    return refused.as_decline()


def chains_around(
    request: Request, source: Any, suits_before: _Test, suits_after: _Test
) -> list[tuple[Stage, ...]]:
    """A window with the stage that computes `source`, and one that reads its sums. Longest first.

    `suits_before` and `suits_after` say which stages of one store the rule wants in each place.
    """
    flow, window = request.flow, request.stage

    def options(stages: list[Stage], suits: _Test) -> list[tuple[Stage, ...]]:
        return [(s,) for s in stages if s.name in request.free and s.is_single_store and suits(s)]

    sources = [
        stage
        for stage in flow.producers(window)
        if any(map(source.same_as, stage.outputs)) and storage_of(stage.block) != Storage.STORE
    ]
    before, after = options(sources, suits_before), options(flow.consumers(window), suits_after)
    return [(*first, window, *last) for first, last in product([*before, ()], [*after, ()])]


def with_primitives(function: PrimFunc, apply: Callable[[Schedule], None]) -> PrimFunc | Decline:
    """TVM has no query for whether a primitive applies, so its refusal becomes a value here."""
    try:
        apply(sch := Schedule(function))
    except TVM_REFUSALS:
        return Decline(Cause.REFUSAL, "TVM's primitives refuse its loops")
    return sch.mod["main"]
