"""`optimize`: the tuned schedule for functions that pad."""

from typing import Any

from tvm import IRModule
from tvm.s_tir import SBlockRealize
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.decisions import Decisions, Placement
from padsched._base.lookup import as_module, prim_funcs
from padsched._base.target import as_target, is_cpu, is_cuda
from padsched._schedule.backends.cpu import vector_kernel as _cpu
from padsched._schedule.backends.cuda import thread_kernel as _gpu
from padsched._schedule.backends.cuda.stock_schedule import default_schedule, schedule_by_default
from padsched._schedule.choices import Scheduler, check_choices, choices_of, scheduler_of
from padsched._schedule.cutting import is_cut, marked_as_scheduled, partition_loops
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.overlap import with_disjoint_arguments


def _schedule(
    flow: Dataflow, target: Target, decisions: Decisions, choices: _gpu.GpuChoices
) -> PrimFunc:
    if flow.can_schedule_pads():
        names = flow.connected_to_pads()
        if is_cuda(target):
            return _gpu.schedule_blocks(flow, names, target, decisions, choices)
        return with_disjoint_arguments(
            flow, lambda flow: _cpu.schedule_blocks(flow, names, target, decisions), decisions
        )
    if is_cuda(target):
        return schedule_by_default(flow.function, target, decisions)
    reason = "its loops keep the schedule that they have"
    decisions.placements += [Placement(s.name, False, reason) for s in flow.stages if s.is_pad]
    return partition_loops(flow.function, target, decisions)


def _cut_as_tuned(function: PrimFunc, target: Target, decisions: Decisions) -> PrimFunc:
    if is_cuda(target):
        function = ffi_api.make_branchless(function)
    return marked_as_scheduled(partition_loops(function, target, decisions))


def optimize_function(
    function: PrimFunc,
    target: Target,
    decisions: Decisions,
    choices: _gpu.GpuChoices = _gpu.DEFAULT_CHOICES,
) -> PrimFunc:
    if is_cut(function) or not isinstance(function.body, SBlockRealize):
        return function
    check_choices(function)
    if (scheduler := scheduler_of(function)) is not None:
        plain = ffi_api.restore_plain_loops(function) if scheduler == Scheduler.PADSCHED else None
        if plain is None:
            return _cut_as_tuned(function, target, decisions)
        function, tuned = plain, choices_of(plain)
        choices = _gpu.GpuChoices(
            tuned.threads or None, tuned.vector_bytes or None, tuned.rows or None
        )
    flow = Dataflow(function)
    assertions = flow.size_assertions()
    if not assertions and not any(stage.is_pad for stage in flow.stages):
        return default_schedule(function, target) if is_cuda(target) else function
    function = ffi_api.with_assertions(_schedule(flow, target, decisions, choices), assertions)
    return marked_as_scheduled(function)


def cut_function(function: PrimFunc, target: Target, decisions: Decisions) -> PrimFunc:
    """Carry out the directives of `function`, be they a user's or a tuner's."""
    cut = partition_loops if scheduler_of(function) is None else optimize_function
    return cut(function, target, decisions)


def optimize(func_or_mod: PrimFunc | IRModule, target: Any) -> IRModule:
    """Schedule and cut each function that has a pad, for plain `tvm.compile`.

    A pad is folded into a consumer that is bound by memory, and stored for one that reuses it
    heavily. Each kernel is spread over threads and covered with vectors. Policies set with
    `partition` are obeyed, and a pad that is already scheduled only has its loops cut. A lone
    `PrimFunc` becomes `"main"`.

    `target` is a CPU or CUDA. Functions without a pad come back as they are for a CPU, and with
    TVM's default schedule for CUDA.

    Raises `ScheduleError` for a pad that reads out of bounds. If that depends on symbolic sizes,
    the function checks them when it is called, and raises `ValueError`.
    """
    mod = as_module(func_or_mod).clone()
    target = as_target(target)
    if not (is_cpu(target) or is_cuda(target)):
        raise ValueError(f"optimize has schedules for CPUs and CUDA, not for {target.kind.name}")
    for name, function in list(prim_funcs(mod)):
        mod.update_func(mod.get_global_var(name), optimize_function(function, target, Decisions()))
    return mod
