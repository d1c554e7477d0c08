"""Makes the plan that `optimize`, the Relax passes, dlight, the tuner and `explain` all read."""

from dataclasses import dataclass, field, replace

from padsched._base import ffi_api
from padsched._base.decisions import Placement
from padsched._base.tvm_version import NO_ALIAS
from padsched._schedule.backends import backend_of, stock_gpu
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.machine import Machine
from padsched._schedule.plan.folding import fold_pads, folded_into
from padsched._schedule.plan.grouping import Failures, Group, group_stages
from padsched._schedule.plan.layouts import transpose_for_windows
from padsched._schedule.plan.selection import Scope, select, stage_for_stock_rules
from padsched._schedule.rules.rule import KernelRule, Request


@dataclass(frozen=True)
class Section:
    """A whole function, some loop nests of a long one, or the body of a time loop."""

    written: Dataflow
    folded: Dataflow
    placements: dict[str, Placement]
    """Of each stage that was considered, pad or not."""
    groups: tuple[Group, ...] = ()
    """Of the folded stages."""


@dataclass(frozen=True)
class Plan:
    flow: Dataflow
    machine: Machine
    choices: Choices
    scope: Scope
    failures: Failures = field(default_factory=dict)
    sections: tuple[Section, ...] = ()
    is_divided: bool = False
    """Whether the sections are parts of the function."""
    tests_overlap: bool = False
    """Whether each call tests for arguments that overlap, and then runs the function as written."""
    notes: tuple[str, ...] = ()

    @property
    def groups(self) -> list[Group]:
        return [group for section in self.sections for group in section.groups]

    @property
    def placements(self) -> dict[str, Placement]:
        return {name: p for section in self.sections for name, p in section.placements.items()}

    @property
    def keeps_loops(self) -> bool:
        """Whether they are a user's, a tuner's or those of TVM's rules, and are only cut."""
        return not self.groups and self.scope is not Scope.THREADS

    @property
    def cuts_loops(self) -> bool:
        """Kernels come cut. Beside them, other loops are cut only if one is marked ALWAYS."""
        built = {s for g in self.groups if isinstance(g.rule, KernelRule) for s in g.stages}
        flows = [section.folded for section in self.sections]
        return self.keeps_loops or any(
            flow.insists_on_cuts(s) for flow in flows for s in flow.stages if s not in built
        )

    def with_note(self, note: str) -> "Plan":
        return replace(self, notes=(*self.notes, note))


def _kept(flow: Dataflow, reason: str = "its loops stay as they are written") -> Section:
    return Section(flow, flow, {pad.name: Placement(pad.name, False, reason) for pad in flow.pads})


def _left_to_stock_rules(base: Plan, section: Section, reason: str) -> Plan:
    """They inline a pad into the next one. Only running them tells what else they do."""
    flow, placements = section.folded, dict(section.placements)
    if all(stage.is_unscheduled for stage in flow.stages):
        base = base.with_note(f"leaves the function to TVM's rules, as {reason}")
        for pad in flow.pads:
            readers = flow.consumers(pad)
            if pad.is_move and len(readers) == 1 and readers[0].is_pad and readers[0].is_move:
                placements[pad.name] = Placement(pad.name, True, f"`{readers[0].name}`")
    return replace(base, sections=(replace(section, placements=placements, groups=()),))


def _plan_section(base: Plan, flow: Dataflow, selected: set[str]) -> Section:
    machine, choices, backend = base.machine, base.choices, backend_of(base.machine.target)
    budget = backend.budget(flow, machine, choices)
    folded, placements = fold_pads(flow, selected, budget)
    is_threaded = base.scope is Scope.THREADS
    if budget.loads_rows and not is_threaded:
        folded, transposed = transpose_for_windows(folded, selected)
        for name in transposed:
            reason = "a window reads it across its rows, so it is transposed for whole vectors"
            placements[name] = Placement(name, False, reason)
    offered = [s for s in folded.stages if s.is_unscheduled and (is_threaded or s.name in selected)]
    requests = [Request(folded, stage, set(), machine, choices, budget) for stage in offered]
    rules = backend.thread_rules if is_threaded else backend.rules
    groups = group_stages(requests, rules, base.failures)
    for group in groups:
        for stage in group.stages:
            consumers = folded.consumers(stage)
            if consumers and set(consumers) <= set(group.stages) and not folded.is_output(stage):
                placements[stage.name] = folded_into(folded, stage, is_in_pieces=True)
    return Section(flow, folded, placements, tuple(groups))


def _sections(base: Plan, flow: Dataflow) -> tuple[Section, ...]:
    """A long function is planned in parts, in linear time. So is one with a time loop."""
    parts = ffi_api.split_into_sections(flow.function)
    flows = [Dataflow(function, shared=shared) for function, shared in parts]
    if not any(flow.pads or flow.gathers for flow in flows):
        return ()
    if any(not f.can_schedule_pads() or any(map(f.insists_on_cuts, f.stages)) for f in flows):
        return ()
    return tuple(
        _plan_section(base, f, select(f, base.scope) | {s.name for s in f.stages if s.is_light})
        for f in flows
    )


def _plan_for_host(base: Plan) -> Plan:
    flow, planned = base.flow, base
    may_overlap = ffi_api.arguments_may_overlap(flow.function)
    if may_overlap:
        flow = Dataflow(flow.function.with_attr(NO_ALIAS, True))
        planned = replace(base, tests_overlap=True).with_note(
            "tests in each call whether the arguments overlap, as the function lacks "
            f"`{NO_ALIAS}`. If they do, it runs as written: it stores each pad, "
            "and folds and cuts nothing"
        )
    if sections := _sections(planned, flow):
        return replace(planned, sections=sections, is_divided=True)
    selected = select(base.flow, base.scope)
    kept = replace(base, sections=(_kept(base.flow),))
    if not selected and base.scope is not Scope.THREADS:
        return kept
    if may_overlap is None:
        return kept.with_note("folds nothing: its arguments have layouts, and may overlap")
    return replace(planned, sections=(_plan_section(planned, flow, selected),))


def _plan_for_device(base: Plan) -> Plan:
    """Every stage needs a launch, so the rules take all of them or none."""
    backend, machine = backend_of(base.machine.target), base.machine
    # TVM's last resort leaves a whole reduction to each thread, which is no user's choice.
    if (plain := stock_gpu.before_fallback(base.flow.function, machine)) is not None:
        again = _plan_for_device(replace(base, flow=Dataflow(plain)))
        if any(s.reduces_whole_axes for group in again.groups for s in group.stages):
            return again
    flow = Dataflow(ffi_api.with_plain_nests(base.flow.function), base.flow)
    if base.scope is Scope.PADS and not (flow.pads or flow.gathers):
        return replace(base, sections=(_kept(base.flow),))
    budget = backend.budget(flow, machine, base.choices)
    if heavy := stage_for_stock_rules(flow, budget):
        reason = f"padsched has no GPU rule for `{heavy}`"
        return _left_to_stock_rules(base, _kept(base.flow, reason), reason)
    if not flow.has_unique_names:
        return replace(base, sections=(_kept(base.flow),))
    if stock_gpu.normalizes_rows(base.flow, machine, budget):
        reason = "they use each row's total in the kernel that finds it"
        return _left_to_stock_rules(base, _kept(base.flow, reason), reason)
    section = _plan_section(base, flow, {stage.name for stage in flow.stages})
    for group in section.groups:
        if group.rule is None:
            reasons = "; ".join(f"{rule}: {decline.reason}" for rule, decline in group.declines)
            reason = f"no rule takes `{group.names[0]}` ({reasons})"
            return _left_to_stock_rules(base, section, reason)
    return replace(base, sections=(section,))


def plan(
    flow: Dataflow,
    machine: Machine,
    choices: Choices,
    scope: Scope = Scope.PADS,
    failures: Failures | None = None,
) -> Plan:
    """What is folded, and which rule runs each stage that is left, in what shape."""
    base = Plan(flow, machine, choices, scope, failures or {})
    if scope is Scope.CUTS:
        return base
    return _plan_for_host(base) if backend_of(machine.target).is_host else _plan_for_device(base)
