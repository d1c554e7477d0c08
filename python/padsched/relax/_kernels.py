"""Schedules the functions of a model that touch a pad."""

from collections.abc import Callable
from typing import Any

from tvm import IRModule
from tvm.s_tir import SBlockRealize, ScheduleError
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.decisions import Decisions
from padsched._base.lookup import prim_funcs
from padsched._base.tvm_version import IS_SCHEDULED
from padsched._schedule.backends import backend_of
from padsched._schedule.choices import check_choices
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.driver import optimize_function, schedule_stages
from padsched._schedule.marks import is_cut
from padsched._schedule.steps import STEPS_BETWEEN_PADS
from padsched._schedule.tuned import best_function
from padsched.relax._graph import is_reshape


def is_schedulable(function: Any) -> bool:
    return (
        isinstance(function, PrimFunc)
        and isinstance(function.body, SBlockRealize)
        and not is_cut(function)
        and not function.attrs.get(IS_SCHEDULED, False)
    )


def has_pad(flow: Dataflow) -> bool:
    """A concatenation and a reshape have boundaries too, but pad nothing."""
    pads = (s for s in flow.stages if s.is_pad and not (s.is_move and len(s.inputs) > 1))
    return any(pads) and not is_reshape(flow.function)


def _copies(flow: Dataflow) -> list[Stage]:
    """TOPI's convolutions pad their input even by nothing."""
    return [stage for stage in flow.stages if stage.is_identity and not flow.is_output(stage)]


def stages_to_schedule(flow: Dataflow) -> set[str]:
    """Every light block, and the heavy ones that read a pad or a copy, such as a convolution."""
    sources = _copies(flow) + [stage for stage in flow.stages if stage.is_pad and stage.is_move]
    readers = [reader for source in sources for reader in flow.consumers(source)]
    return {s.name for s in flow.stages if s.is_kernel or s.convolution or s in readers}


def schedule_function(function: PrimFunc, target: Target, decisions: Decisions) -> PrimFunc:
    """As `optimize`, but on a CPU also for a convolution whose pad is stored by another kernel.

    On a GPU such a function is left to TVM's rules, which inline its copy.
    """
    if is_cut(function) or not isinstance(function.body, SBlockRealize):
        return function
    flow = Dataflow(function)
    pads = [stage for stage in flow.stages if stage.is_pad]
    is_plain = is_schedulable(function) and flow.can_schedule_pads()
    if is_reshape(function):
        return function  # TVM turns it into a view.
    if backend_of(target).has_stock_schedules or not is_plain:
        return optimize_function(function, target, decisions) if pads else function
    if not (flow.size_assertions or pads or _copies(flow)):
        return function
    check_choices(function)
    return schedule_stages(flow, stages_to_schedule(flow), target, decisions)


def _schedule_other(function: PrimFunc, target: Target, decisions: Decisions) -> PrimFunc:
    if not is_schedulable(function) or is_reshape(function):
        return function
    flow = Dataflow(function)
    if any(stage.convolution for stage in flow.stages):
        return schedule_stages(flow, stages_to_schedule(flow), target, decisions)
    is_plain = flow.can_schedule_pads() and ffi_api.arguments_may_overlap(function) is False
    if not is_plain or all(stage.is_brief or not stage.is_unscheduled for stage in flow.stages):
        # It may be the one that reads the model's input, at any alignment.
        return backend_of(target).finish(function, target)
    wanted = {stage.name for stage in flow.stages if stage.is_single_store}
    return schedule_stages(flow, wanted, target, decisions, steps=STEPS_BETWEEN_PADS)


def _each_function(
    schedule: Callable[[PrimFunc, Target, Decisions], PrimFunc], mod: IRModule, target: Target
) -> IRModule:
    mod = mod.clone()
    for name, function in list(prim_funcs(mod)):
        try:
            scheduled = schedule(function, target, Decisions())
        except ScheduleError as error:
            raise ScheduleError(f"function `{name}`: {error}") from error
        if not scheduled.same_as(function):
            mod.update_func(mod.get_global_var(name), scheduled)
    return mod


def schedule_pads(mod: IRModule, target: Target) -> IRModule:
    return _each_function(schedule_function, mod, target)


def schedule_others(mod: IRModule, target: Target) -> IRModule:
    """The functions that `schedule_pads` has left, such as norms and activations."""
    return _each_function(_schedule_other, mod, target)


def apply_database(mod: IRModule, target: Target, database: Any) -> IRModule:
    """Each function that has a record, as it was timed."""
    mod = mod.clone()
    for name, function in list(prim_funcs(mod)):
        tuned = best_function(database, function, target) if is_schedulable(function) else None
        if tuned is not None:
            mod.update_func(mod.get_global_var(name), tuned)
    return mod
