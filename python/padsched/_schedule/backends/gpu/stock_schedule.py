"""The GPU schedule for what padsched has no kernel for: TVM's own rules, or a plain binding."""

from contextlib import suppress

from tvm import IRModule
from tvm.s_tir import SBlock, Schedule, ScheduleError, dlight
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.decisions import Decisions, Placement
from padsched._base.lookup import TVM_REFUSALS
from padsched._schedule.dataflow import Dataflow

_THREADS = 256


def _is_bound(function: PrimFunc, block: SBlock) -> bool:
    return any(loop.thread_binding is not None for loop in ffi_api.loops_around(function, block))


def _has_threads(function: PrimFunc) -> bool:
    return any(_is_bound(function, block) for block in ffi_api.blocks(function))


def _check_policies_are_kept(scheduled: PrimFunc) -> None:
    """Some of TVM's rules replace a block's iterators, even those that have policies."""
    for block in ffi_api.blocks(scheduled):
        try:
            ffi_api.axis_policies(block)
        except ScheduleError as error:
            raise ScheduleError(
                f"cannot optimize block `{block.name_hint}` for a GPU: TVM's default schedule "
                "replaces an axis that has a policy. Bind its loops yourself, or leave it at AUTO."
            ) from error


def default_schedule(function: PrimFunc, target: Target) -> PrimFunc:
    """What TVM's own GPU pipeline does with a function."""
    if _has_threads(function):
        return function
    gpu = dlight.gpu
    for rule in gpu.Matmul(), gpu.GEMV(), gpu.Reduction(), gpu.GeneralReduction(), gpu.Fallback():
        # Some rules fail a check on a padded index where they mean to decline.
        with suppress(AssertionError, ValueError, *TVM_REFUSALS), target:
            result = dlight.ApplyDefaultSchedule(rule)(IRModule({"main": function}))["main"]
            if not result.same_as(function) and not ffi_api.has_symbolic_shared_buffer(result):
                return result
    return function


def _bind_outer_loops(function: PrimFunc, name: str) -> PrimFunc:
    """Spread as many outer loops of a block over threads as TVM finds independent."""
    for count in range(len(Schedule(function).get_loops(name)), 0, -1):
        with suppress(*TVM_REFUSALS):
            sch = Schedule(function)
            blocks, threads = sch.split(sch.fuse(*sch.get_loops(name)[:count]), [None, _THREADS])
            sch.bind(blocks, "blockIdx.x")
            sch.bind(threads, "threadIdx.x")
            # TVM cannot analyse some loops that it has fused from symbolic sizes.
            if ffi_api.can_plan_buffers(sch.mod["main"]):
                return Schedule(sch.mod).mod["main"]
    raise ScheduleError(
        f"cannot optimize block `{name}` for a GPU: TVM cannot spread its outer loop over threads. "
        "Pass the function unscheduled, or bind its loops before you set their policies."
    )


def _bind_every_block(function: PrimFunc) -> PrimFunc:
    for name in [str(block.name_hint) for block in ffi_api.blocks(function)[1:]]:
        block = next(b for b in ffi_api.blocks(function) if b.name_hint == name)
        if ffi_api.loops_around(function, block) and not _is_bound(function, block):
            function = _bind_outer_loops(function, name)
    return function


def _safe_for_stock_rules(flow: Dataflow) -> PrimFunc:
    """They inline, and then simplify `(2 - i) % 4` wrongly. Only such a function is changed."""
    inlined = flow
    for stage in flow.stages:
        if stage.is_unscheduled and stage.is_single_store and not flow.is_output(stage):
            with suppress(ScheduleError):
                block = inlined.named(stage.name).block
                inlined = Dataflow(ffi_api.inline_block(inlined.function, block), inlined)
    pinned = ffi_api.pin_reversed_divisions(inlined.function)
    return flow.function if pinned.body.same_as(inlined.function.body) else pinned


def schedule_by_default(flow: Dataflow, target: Target, decisions: Decisions) -> PrimFunc:
    """TVM's schedule, unless the user bound the loops."""
    function = flow.function
    reason = "its loops keep the schedule that they have"
    scheduled = function
    if not _has_threads(function):
        reason = "TVM's default schedule places it"
        scheduled = default_schedule(_safe_for_stock_rules(flow), target)
        _check_policies_are_kept(scheduled)
    if not _has_threads(scheduled):
        scheduled = _bind_every_block(function)
    kept = {str(block.name_hint) for block in ffi_api.blocks(scheduled)}
    for pad in flow.stages:
        if pad.is_pad:
            is_folded = pad.name not in kept
            place = "its consumer, under TVM's default schedule" if is_folded else reason
            decisions.placements.append(Placement(pad.name, is_folded, place))
    return scheduled
