"""Carries out a plan. `STEPS` has the order, and each step returns the function's next form."""

import os
import sys
from dataclasses import dataclass, field
from functools import partial

from tvm import IRModule
from tvm.ir.transform import PassContext, module_pass
from tvm.s_tir import ScheduleError
from tvm.tirx import PrimFunc, Stmt
from tvm_ffi import structural_equal

from padsched._base import ffi_api
from padsched._base.decisions import Decisions, Decline, Refused
from padsched._base.records import received
from padsched._base.tvm_version import NO_ALIAS
from padsched._schedule.backends import backend_of
from padsched._schedule.backends.backend import Backend
from padsched._schedule.choices import choices_of
from padsched._schedule.kernel import Kernel
from padsched._schedule.machine import Machine
from padsched._schedule.marks import is_cut, marked_as_scheduled
from padsched._schedule.plan.grouping import Group
from padsched._schedule.plan.planner import Plan, plan
from padsched._schedule.plan.selection import Scope
from padsched._schedule.rules.rule import KernelRule, LoopRule, with_primitives


@dataclass(frozen=True)
class Built:
    function: PrimFunc
    decisions: Decisions = field(default_factory=Decisions)


@dataclass
class _Job:
    plan: Plan
    backend: Backend
    kernels: dict[Group, Kernel]
    decisions: Decisions = field(default_factory=Decisions)
    sections: list[PrimFunc] = field(default_factory=list)
    """The present form of each of the plan's, until they are joined for good."""
    assertions: list[Stmt] = field(default_factory=list)

    def joined(self, otherwise: PrimFunc) -> PrimFunc:
        if self.plan.is_divided:
            return ffi_api.join_sections(self.plan.flow.function, self.sections)
        return self.sections[0] if self.sections else otherwise


def partition_loops(function: PrimFunc, machine: Machine, decisions: Decisions) -> PrimFunc:
    if is_cut(function) or choices_of(function).uncut:
        return function
    result, nests = ffi_api.partition_loops(function, machine.vector_bits)
    decisions.add_nests(received(nests))
    return function if result.same_as(function) else result


def fold(function: PrimFunc, job: _Job) -> PrimFunc:
    for section in job.plan.sections:
        job.sections.append(section.folded.function)
        names = [pad.name for pad in section.written.pads if pad.name in section.placements]
        job.decisions.placements |= {name: section.placements[name] for name in names}
    return job.joined(function)


def schedule_rest(function: PrimFunc, job: _Job) -> PrimFunc:
    """Before the kernels go in, since stock primitives need every block to have its iterators."""
    for number, section in enumerate(job.plan.sections):
        if job.plan.keeps_loops:
            scheduled = job.backend.schedule_whole(section.folded, job.plan.machine, job.decisions)
            job.sections[number] = scheduled
        for group in section.groups:
            if isinstance(group.rule, LoopRule):
                apply = partial(group.rule.schedule, group.stages[0], group.shape)
                if isinstance(result := with_primitives(job.sections[number], apply), Decline):
                    group = group.declined(result)
                else:
                    job.sections[number] = result
            job.decisions.groups.append(group.report())
    return job.joined(function)


def install_kernels(function: PrimFunc, job: _Job) -> PrimFunc:
    for number, section in enumerate(job.plan.sections):
        for group in filter(job.kernels.__contains__, section.groups):
            function, kernel = job.sections[number], job.kernels[group]
            named = {str(block.name_hint): block for block in ffi_api.blocks(function)}
            blocks = [named[name] for name in group.names]
            has_vectors = job.plan.machine.vector_bits > 0
            code = ffi_api.with_vector_math(kernel.code) if has_vectors else kernel.code
            job.sections[number] = ffi_api.install_kernel(function, blocks, code)
            job.decisions.add_nests(kernel.nests)
    return job.joined(function)


def cut(function: PrimFunc, job: _Job) -> PrimFunc:
    if not job.plan.cuts_loops:
        return function
    if job.plan.keeps_loops and not job.backend.is_host:
        function = ffi_api.make_branchless(function)
    return partition_loops(function, job.plan.machine, job.decisions)


def keep_values_exact(function: PrimFunc, job: _Job) -> PrimFunc:
    """A fold may have reached a block that is no kernel."""
    return function if job.plan.scope is Scope.CUTS else ffi_api.keep_values_exact(function)


def fit_offsets(function: PrimFunc, job: _Job) -> PrimFunc:
    """For int32 sizes. A GPU is slower with wide offsets, so its stock loops check instead."""
    if job.backend.is_host:
        function = ffi_api.with_wide_offsets(function)
    job.assertions += ffi_api.overflow_checks(function)
    return function


def guard_overlap(function: PrimFunc, job: _Job) -> PrimFunc:
    if not job.plan.tests_overlap:
        return function
    return ffi_api.with_fallback(function.without_attr(NO_ALIAS), job.plan.flow.function)


def check_sizes(function: PrimFunc, job: _Job) -> PrimFunc:
    return ffi_api.with_assertions(function, job.assertions) if job.assertions else function


def finish(function: PrimFunc, job: _Job) -> PrimFunc:
    return job.backend.finish(function, job.plan.machine.target)


def mark(function: PrimFunc, job: _Job) -> PrimFunc:
    return marked_as_scheduled(function)


STEPS = (
    fold,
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


def _kernels(planned: Plan) -> dict[Group, Kernel] | Plan:
    """Or a new plan, if one meets a limit that shows only as its addresses are worked out."""
    kernels = {}
    for section in planned.sections:
        for group in section.groups:
            if not isinstance(rule := group.rule, KernelRule):
                continue
            kernel = rule.build(section.folded, group.stages, group.shape)
            if not isinstance(kernel, Refused):
                kernels[group] = kernel
                continue
            if rule.has_no_fallback and not kernel.is_overflow:
                raise ScheduleError(f"cannot optimize block `{group.names[-1]}`: {kernel.reason}.")
            failures = {**planned.failures, (rule.name, *group.names): kernel.as_decline()}
            return plan(planned.flow, planned.machine, planned.choices, planned.scope, failures)
    return kernels


def _show_step(name: str, before: PrimFunc, after: PrimFunc) -> None:
    """To pass instruments, a step that is already done: skipping one could change values."""
    label = f"padsched.step.{name}"
    is_printing = os.environ.get("PADSCHED_PRINT_IR", "") not in ("", "0")
    if is_printing and not structural_equal(before, after):
        print(f"# after {label}\n{after.script()}\n", file=sys.stderr)
    if PassContext.current().instruments:
        shown = module_pass(lambda *_: IRModule({"main": after}), opt_level=0, name=label)
        shown(IRModule({"main": before}))


def build(planned: Plan) -> Built:
    """Refuses a read that is out of bounds at any size, and a type that the target lacks."""
    backend, assertions = backend_of(planned.machine.target), []
    for section in planned.sections:
        assertions += section.written.size_assertions
        # A fold may have done away with a buffer of such a type.
        backend.check_types(section.folded.stages, planned.machine.target)
    if isinstance(kernels := _kernels(planned), Plan):
        return build(kernels)
    job = _Job(planned, backend, kernels, Decisions(notes=list(planned.notes)), [], assertions)
    function = planned.flow.function
    for step in STEPS:
        before, function = function, step(function, job)
        _show_step(step.__name__, before, function)
    return Built(function, job.decisions)
