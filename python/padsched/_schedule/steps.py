"""What happens to a function that pads. `STEPS` has the order."""

from dataclasses import dataclass, field
from itertools import pairwise

from tvm.target import Target
from tvm.tirx import PrimFunc, Stmt

from padsched._base import ffi_api
from padsched._base.decisions import Decisions, Placement
from padsched._base.tvm_version import NO_ALIAS
from padsched._schedule.backends.backend import Backend, KernelRequest
from padsched._schedule.choices import Choices
from padsched._schedule.cutting import partition_loops
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.folding import fold_pads
from padsched._schedule.kernel import Chain, Kernel, install
from padsched._schedule.marks import marked_as_scheduled


@dataclass
class Job:
    """One function on its way through the steps, each of which returns the function's next form."""

    flow: Dataflow
    target: Target
    backend: Backend
    choices: Choices
    decisions: Decisions
    selected: set[str]
    """The stages to work on. With none, the loops stay as they are, or as TVM schedules them."""
    assertions: list[Stmt] = field(default_factory=list)
    kernels: dict[tuple[str, ...], Kernel] = field(default_factory=dict)
    """By the stages that each computes."""
    as_written: PrimFunc | None = None
    """What to run if the arguments overlap."""

    def stages_left(self) -> set[str]:
        """Those selected that no kernel computes."""
        return self.selected.difference(*self.kernels)

    def analyse(self, function: PrimFunc) -> Dataflow:
        if not function.same_as(self.flow.function):
            self.flow = Dataflow(function, self.flow)
        return self.flow


def check_reads(function: PrimFunc, job: Job) -> PrimFunc:
    """Refuses a read that is out of bounds at any size. It must see the pads before they fold."""
    job.assertions = job.flow.size_assertions
    return function


def assume_disjoint(function: PrimFunc, job: Job) -> PrimFunc:
    """Where a test at run time can make up for the promise that the arguments do not overlap."""
    if not (job.selected and job.backend.is_host):
        return function
    may_overlap = ffi_api.arguments_may_overlap(function)
    if may_overlap is None:
        job.decisions.notes.append("folds nothing: its arguments have layouts, and may overlap")
        job.selected = set()
    if not may_overlap:
        return function
    job.decisions.notes.append(
        f"tests in each call whether the arguments overlap, as the function lacks `{NO_ALIAS}`. "
        "If they do, it runs as written: it stores each pad, and folds and cuts nothing"
    )
    job.as_written, job.flow = function, Dataflow(function.with_attr(NO_ALIAS, True))
    return job.flow.function


def fold(function: PrimFunc, job: Job) -> PrimFunc:
    flow = job.analyse(function)
    budget = job.backend.budget_for(flow, job.choices)
    job.flow = fold_pads(flow, job.selected, job.decisions, budget)
    return job.flow.function


def check_types(function: PrimFunc, job: Job) -> PrimFunc:
    """After the fold, which may have done away with a buffer of a type that the target lacks."""
    job.backend.check_types(job.analyse(function).stages, job.target)
    return function


def _report(chain: Chain, decisions: Decisions) -> None:
    names = ", ".join(f"`{stage.name}`" for stage in chain.stages)
    decisions.notes.append(f"runs {names} {chain.manner}")
    if not chain.folds_pads:
        return
    for pad, reader in pairwise(chain.stages):
        folded = Placement(pad.name, True, f"`{reader.name}`")
        decisions.placements = [folded if p.block == pad.name else p for p in decisions.placements]


def build_kernels(function: PrimFunc, job: Job) -> PrimFunc:
    """They are installed later: stock primitives need every block to have its iterators."""
    flow, machine = job.analyse(function), job.backend.machine(job.target)
    chains = list(job.backend.chain_kernels(flow, job.selected, machine, job.choices))
    for chain in chains:
        job.kernels[tuple(stage.name for stage in chain.stages)] = chain.kernel
    left = job.stages_left()
    for stage in flow.stages:
        if stage.name in left and stage.is_unscheduled:
            request = KernelRequest(flow, stage, machine, job.choices)
            if kernel := next(filter(None, (r(request) for r in job.backend.kernel_rules)), None):
                job.kernels[(stage.name,)] = kernel
    if job.backend.has_stock_schedules and sum(map(len, job.kernels)) < len(flow.stages):
        job.selected, job.kernels = set(), {}
        # TVM's rules now place the pads that are left.
        job.decisions.placements = [p for p in job.decisions.placements if p.is_folded]
        return function
    for chain in chains:
        _report(chain, job.decisions)
    return function


def schedule_rest(function: PrimFunc, job: Job) -> PrimFunc:
    if not job.selected:
        return job.backend.schedule_whole(job.analyse(function), job.target, job.decisions)
    for stage in job.analyse(function).stages:
        if stage.name in job.stages_left() and stage.is_unscheduled:
            job.flow = job.backend.schedule_stage(job.flow, job.flow.named(stage.name))
    return job.flow.function


def share_out(function: PrimFunc, job: Job) -> PrimFunc:
    """Threads alone, for a function that is not worth the time that kernels take to build."""
    for stage in job.analyse(function).stages:
        # TVM would take minutes over quotients of a fused loop's own quotients.
        is_worth_it = not (stage.is_brief or stage.divides_by_sizes)
        if stage.is_unscheduled and stage.is_independent and is_worth_it:
            job.flow = job.backend.share_out(job.flow, job.flow.named(stage.name))
    return job.flow.function


def install_kernels(function: PrimFunc, job: Job) -> PrimFunc:
    for names, kernel in job.kernels.items():
        flow = job.analyse(function)
        function = install(flow, [flow.named(name) for name in names], kernel, job.decisions)
    return function


def cut(function: PrimFunc, job: Job) -> PrimFunc:
    """Kernels come cut. Beside them, other loops are cut only if one is marked ALWAYS."""
    if not job.selected:
        function = job.backend.prepare_to_cut(function)
    elif not any(map(job.analyse(function).insists_on_cuts, job.flow.stages)):
        return function
    return partition_loops(function, job.target, job.decisions)


def keep_values_exact(function: PrimFunc, job: Job) -> PrimFunc:
    """A fold may have reached a block that is no kernel."""
    return ffi_api.keep_values_exact(function)


def fit_offsets(function: PrimFunc, job: Job) -> PrimFunc:
    """For int32 sizes. A GPU is slower with wide offsets, so its stock loops check instead."""
    if job.backend.is_host:
        function = ffi_api.with_wide_offsets(function)
    job.assertions = [*job.assertions, *ffi_api.overflow_checks(function)]
    return function


def guard_overlap(function: PrimFunc, job: Job) -> PrimFunc:
    if job.as_written is None:
        return function
    return ffi_api.with_fallback(function.without_attr(NO_ALIAS), job.as_written)


def check_sizes(function: PrimFunc, job: Job) -> PrimFunc:
    return ffi_api.with_assertions(function, job.assertions) if job.assertions else function


def finish(function: PrimFunc, job: Job) -> PrimFunc:
    return job.backend.finish(function, job.target)


def mark(function: PrimFunc, job: Job) -> PrimFunc:
    return marked_as_scheduled(function)


STEPS = (
    check_reads,
    assume_disjoint,
    fold,
    check_types,
    build_kernels,
    schedule_rest,
    install_kernels,
    cut,
    keep_values_exact,
    fit_offsets,
    guard_overlap,
    check_sizes,
    finish,
    mark,
)
# For a long function: those that each of its sections takes, and then the whole.
STEPS_OF_SECTION = (fold, check_types, build_kernels, schedule_rest, install_kernels)
STEPS_AFTER_SECTIONS = (keep_values_exact, fit_offsets, check_sizes, finish, mark)
# For a function of a padded model that has no pad itself.
STEPS_BETWEEN_PADS = (fold, check_types, share_out, keep_values_exact, finish, mark)
# For a function whose loops TVM's rules have tuned.
STEPS_AFTER_TUNING = (cut, finish, mark)
