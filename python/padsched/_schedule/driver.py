"""Takes one function through its plan, for `optimize` and for the passes and rules built on it."""

from typing import Any

from tvm import IRModule
from tvm.s_tir import SBlockRealize
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.decisions import Decisions
from padsched._base.lookup import as_module, map_functions
from padsched._base.target import as_target
from padsched._schedule.backends import backend_of, require_schedules
from padsched._schedule.build import Built, build, partition_loops
from padsched._schedule.choices import Choices, Scheduler, check_choices, choices_of, scheduler_of
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.machine import machine_of
from padsched._schedule.marks import is_cut
from padsched._schedule.plan.planner import Plan, plan
from padsched._schedule.plan.selection import Scope


def is_open(function: Any) -> bool:
    """Whether it is a function of blocks that padsched has not yet cut."""
    has_blocks = isinstance(function, PrimFunc) and isinstance(function.body, SBlockRealize)
    return has_blocks and not is_cut(function)


def plan_function(
    flow: Dataflow, target: Target, choices: Choices | None = None, scope: Scope = Scope.PADS
) -> Plan:
    """Reads what a tuner or a user has left on the function, and plans it."""
    function = flow.function
    check_choices(function)
    if (scheduler := scheduler_of(function)) is not None:
        plain = ffi_api.restore_plain_loops(function) if scheduler == Scheduler.PADSCHED else None
        function, scope = (function, Scope.CUTS) if plain is None else (plain, scope)
    if scope is not Scope.CUTS:
        function = ffi_api.mark_window_loops(function)
    if not function.body.same_as(flow.function.body):
        flow = Dataflow(function)
    return plan(flow, machine_of(target), choices or choices_of(function), scope)


def optimize_function(function: PrimFunc, target: Target, choices: Choices | None = None) -> Built:
    if not is_open(function):
        return Built(function)
    flow = Dataflow(function)
    planned = plan_function(flow, target, choices)
    parts = [section.written for section in planned.sections]
    has_gathers = backend_of(target).is_host and any(part.gathers for part in parts)
    has_pads = any(part.pads or part.size_assertions for part in parts)
    if planned.scope is Scope.CUTS or has_pads or has_gathers:
        return build(planned)
    scheduled = backend_of(target).schedule_unpadded(flow, planned.machine)
    return Built(function if scheduled is None else scheduled)


def cut_function(function: PrimFunc, target: Target) -> Built:
    """Carry out the directives of `function`, be they a user's or a tuner's."""
    if scheduler_of(function) is not None:
        return optimize_function(function, target)
    decisions, backend = Decisions(), backend_of(target)
    cut = partition_loops(function, machine_of(target), decisions)
    if cut.same_as(function):
        return Built(function, decisions)
    # A cut interior is vectorized, where the loop as written may have taken any pointer.
    cut = ffi_api.with_unaligned_arguments(cut if backend.is_host else backend.finish(cut, target))
    return Built(cut, decisions)


def optimize(func_or_mod: PrimFunc | IRModule, target: Any) -> IRModule:
    """Schedule and cut each function that has a pad, for plain `tvm.compile`.

    A pad is folded into a consumer that is bound by memory, and stored for one that reuses it
    heavily. Each kernel is spread over threads and covered with vectors. Policies set with
    `partition` are obeyed, and a pad that is already scheduled only has its loops cut. A lone
    `PrimFunc` becomes `"main"`.

    `target` is a CPU, or a `cuda`, `opencl`, `metal` or `webgpu` GPU. Functions without a pad come
    back as they are for a CPU, and with TVM's default schedule for a GPU.

    Raises `ScheduleError` for a type that the target lacks, and for a pad that reads out of bounds.
    If that depends on symbolic sizes, the function checks them when it is called, and raises
    `ValueError`.
    """
    mod, target = as_module(func_or_mod), as_target(target)
    require_schedules(target, "optimize")
    return map_functions(mod, lambda function: optimize_function(function, target).function)
