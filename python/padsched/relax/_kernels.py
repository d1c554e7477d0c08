"""Schedules the functions of a model that touch a pad."""

from collections.abc import Callable
from math import prod
from typing import Any

from tvm import IRModule
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.lookup import map_functions
from padsched._base.tvm_version import IS_SCHEDULED
from padsched._schedule.backends import backend_of, stock_gpu
from padsched._schedule.build import Built, build
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.driver import is_open, plan_function
from padsched._schedule.machine import machine_of
from padsched._schedule.plan.selection import Scope
from padsched._schedule.rules.gpu.boxes import BOXES
from padsched._schedule.speed import GPU_ENOUGH_BLOCKS, GPU_LONG_TOTAL
from padsched._schedule.tuned import best_function
from padsched.relax._graph import is_reshape


def is_schedulable(function: Any) -> bool:
    return is_open(function) and not function.attrs.get(IS_SCHEDULED, False)


def has_pad(flow: Dataflow) -> bool:
    """A concatenation and a reshape have boundaries too, but pad nothing."""
    pads = (pad for pad in flow.pads if not (pad.is_move and len(pad.inputs) > 1))
    return any(pads) and not is_reshape(flow.function)


def schedule_padded(function: PrimFunc, target: Target) -> Built:
    """As `optimize`, but on a CPU also for a convolution whose pad is stored by another kernel.

    On a GPU such a function is left to TVM's rules, which inline its copy.
    """
    if not is_open(function) or is_reshape(function):
        return Built(function)  # TVM turns a reshape into a view.
    flow = Dataflow(function)
    is_ours = backend_of(target).is_host and is_schedulable(function) and flow.can_schedule_pads()
    if not (flow.pads or (is_ours and (flow.copies or flow.gathers or flow.size_assertions))):
        return Built(function)
    return build(plan_function(flow, target, scope=Scope.KERNELS if is_ours else Scope.PADS))


def _has_few_long_totals(stage: Stage) -> bool:
    totals = prod(n or GPU_ENOUGH_BLOCKS for n in stage.spatial_extents)
    terms = prod(n or GPU_LONG_TOTAL for n in stage.window_extents)
    return stage.reduces_whole_axes and totals < GPU_ENOUGH_BLOCKS and terms >= GPU_LONG_TOTAL


def _schedule_reduction(flow: Dataflow, target: Target) -> Built:
    """By TVM's rules, unless they leave each total to one thread, or few long ones to a block each.

    TVM's own pass would end at a rule that throws, as one does on the mean of a whole tensor.
    """
    stock = backend_of(target).schedule_unpadded(flow, machine_of(target))
    if any(map(_has_few_long_totals, flow.stages)) or not stock_gpu.shares_totals(stock):
        planned = plan_function(flow, target, scope=Scope.ALL)
        if any(group.rule is BOXES for group in planned.groups):
            return build(planned)
    return Built(stock)


def schedule_other(function: PrimFunc, target: Target) -> Built:
    """One that `schedule_padded` has left, such as a norm or an activation."""
    if not is_schedulable(function) or is_reshape(function):
        return Built(function)
    flow, backend = Dataflow(function), backend_of(target)
    if backend.has_stock_schedules:
        reduces = any(stage.reduces_whole_axes for stage in flow.stages)
        return _schedule_reduction(flow, target) if reduces else Built(function)
    if any(stage.convolution for stage in flow.stages):
        return build(plan_function(flow, target, scope=Scope.KERNELS))
    is_plain = flow.can_schedule_pads() and ffi_api.arguments_may_overlap(function) is False
    if not is_plain or all(stage.is_brief or not stage.is_unscheduled for stage in flow.stages):
        # It may be the one that reads the model's input, at any alignment.
        return Built(backend.finish(function, target))
    return build(plan_function(flow, target, scope=Scope.THREADS))


def schedule_each(schedule: Callable[..., Built], target: Target, mod: IRModule) -> IRModule:
    return map_functions(mod, lambda function: schedule(function, target).function)


def apply_database(mod: IRModule, target: Target, database: Any) -> IRModule:
    """Each function that has a record, as it was timed."""
    return map_functions(
        mod, lambda f: best_function(database, f, target) if is_schedulable(f) else None
    )
