"""The GPU schedule for what padsched has no kernel for: TVM's own rules, or a plain binding."""

from functools import partial
from math import prod

from tvm import IRModule
from tvm.ir import Var
from tvm.s_tir import SBlock, SBlockRealize, Schedule, ScheduleError, dlight
from tvm.s_tir.schedule import LoopRV
from tvm.target import Target
from tvm.tirx import For, IntImm, IterVar, PrimFunc, Stmt
from tvm_ffi import structural_walk

from padsched._base import ffi_api
from padsched._base.decisions import Decisions, Decline, Placement
from padsched._base.lookup import TVM_REFUSALS, loops_in
from padsched._base.tvm_version import IS_SCHEDULED
from padsched._schedule import speed
from padsched._schedule.budget import Budget
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.machine import Machine
from padsched._schedule.marks import marked_as_cut
from padsched._schedule.rules.rule import with_primitives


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


def _with_policies_obeyed(flow: Dataflow, scheduled: PrimFunc) -> PrimFunc:
    """TVM's rules inline a block together with its policies."""
    marked = [stage for stage in flow.stages if flow.has_policies(stage)]
    if not marked:
        return scheduled
    after = Dataflow(scheduled)
    kept = [stage for stage in after.stages if after.has_policies(stage)]
    lost = [s for s in marked if not any(other.name.startswith(s.name) for other in kept)]
    if not lost:
        return scheduled
    if not any(map(flow.insists_on_cuts, marked)):
        return marked_as_cut(scheduled)
    raise ScheduleError(
        f"cannot optimize block `{lost[0].name}` for a GPU: TVM's default schedule inlines it, and "
        "so loses its policy. Set the policy on its consumer's loops once you have bound them, or "
        "leave it at AUTO."
    )


def _tag_of(loop: For) -> str:
    return str(getattr(loop.thread_binding, "thread_tag", ""))


def _threads_along(loop: For) -> int:
    is_known = _tag_of(loop).startswith("threadIdx") and isinstance(loop.extent, IntImm)
    return int(loop.extent) if is_known else 1


def _threads_of(nest: Stmt) -> int:
    widest: dict[str, int] = {}
    for loop in loops_in(nest):
        widest[_tag_of(loop)] = max(widest.get(_tag_of(loop), 1), _threads_along(loop))
    return prod(widest.values())


def _launches_in_a_loop(function: PrimFunc) -> bool:
    """One of TVM's rules launches a kernel for each term of a whole tensor's total."""
    loops = loops_in(function.body)
    on_device = {inner for loop in loops if _tag_of(loop) for inner in loops_in(loop)}
    on_host = (
        loop for loop in loops if loop not in on_device and getattr(loop.extent, "value", None) != 1
    )
    return any(inner in on_device for loop in on_host for inner in loops_in(loop))


def _keeps_to(machine: Machine, function: PrimFunc) -> bool:
    if _launches_in_a_loop(function):
        return False
    limits, shared = machine.gpu, ffi_api.static_shared_bytes(function)
    nests = {nest for _, nest in ffi_api.blocks_in_nests(function)[1:]}
    threads = max(map(_threads_of, nests), default=1)
    return shared is not None and shared <= limits.shared_bytes and threads <= limits.threads


def default_schedule(function: PrimFunc, machine: Machine) -> PrimFunc:
    """What TVM's own GPU pipeline does with a function, by the first rule within the limits."""
    if _has_threads(function):
        return function
    target, gpu = machine.target, dlight.gpu
    if int(target.attrs.get("max_threads_per_block", 0)) > machine.gpu.threads:
        target = Target({**target.export(), "max_threads_per_block": machine.gpu.threads})
    for rule in gpu.Matmul(), gpu.GEMV(), gpu.Reduction(), gpu.GeneralReduction(), gpu.Fallback():
        result = _by_stock_rule(rule, function, target)
        if not result.same_as(function) and _keeps_to(machine, result):
            return result
    return function


def _by_stock_rule(rule: dlight.ScheduleRule, function: PrimFunc, target: Target) -> PrimFunc:
    """Some of TVM's rules fail a check on a padded index where they mean to decline."""
    try:
        with target:
            return dlight.ApplyDefaultSchedule(rule)(IRModule({"main": function}))["main"]
    except (AssertionError, ValueError, *TVM_REFUSALS):
        return function


def before_fallback(function: PrimFunc, machine: Machine) -> PrimFunc | None:
    """The function in plain loops, if its schedule is what TVM's last resort makes of those."""
    plain = ffi_api.restore_plain_loops(function) if IS_SCHEDULED in function.attrs else None
    if plain is None:
        return None
    plain = plain.without_attr(IS_SCHEDULED)
    again = _by_stock_rule(dlight.gpu.Fallback(), plain, machine.target)
    return plain if _loop_shapes(again) == _loop_shapes(function) else None


def _loop_shapes(function: PrimFunc) -> list[tuple[str, str]]:
    return [(str(loop.extent), _tag_of(loop)) for loop in loops_in(function.body)]


def normalizes_rows(flow: Dataflow, machine: Machine, budget: Budget) -> bool:
    """Whether TVM's rule gives each of many rows a block that reduces it and uses the total.

    The row then stays in the cache, as in a softmax, where padsched would pass over it again.
    """
    reductions = [stage for stage in flow.stages if budget.shares_terms(stage)]
    if not reductions:
        return False
    rows, results = (
        prod(n or speed.GPU_ENOUGH_BLOCKS for n in stage.spatial_extents)
        for stage in (reductions[0], flow.stages[-1])
    )
    if not speed.GPU_ENOUGH_BLOCKS <= rows < results:
        return False
    scheduled = _by_stock_rule(dlight.gpu.GeneralReduction(), flow.function, machine.target)
    return not scheduled.same_as(flow.function) and _keeps_to(machine, scheduled)


def shares_totals(scheduled: PrimFunc) -> bool:
    """Whether several threads run along an axis that some block reduces."""
    threads = {loop.loop_var for loop in loops_in(scheduled.body) if _threads_along(loop) > 1}
    reduced: list[Var] = []

    def note(realize: SBlockRealize) -> None:
        for iterator, value in zip(realize.block.iter_vars, realize.iter_values, strict=True):
            if iterator.iter_type == IterVar.CommReduce:
                structural_walk(value, (Var, reduced.append))

    structural_walk(scheduled.body, (SBlockRealize, note))
    return not threads.isdisjoint(reduced)


def bind_to_threads(sch: Schedule, loop: LoopRV, threads: int) -> None:
    outer, inner = sch.split(loop, [None, threads])
    sch.bind(outer, "blockIdx.x")
    sch.bind(inner, "threadIdx.x")


def _bind_outer_loops(function: PrimFunc, name: str, most_threads: int) -> PrimFunc:
    """Spread as many outer loops of a block over threads as TVM finds independent."""

    def bind(count: int, sch: Schedule) -> None:
        fused = sch.fuse(*sch.get_loops(name)[:count])
        bind_to_threads(sch, fused, min(speed.GPU_PLAIN_THREADS, most_threads))

    for count in range(len(Schedule(function).get_loops(name)), 0, -1):
        bound = with_primitives(function, partial(bind, count))
        # TVM cannot analyse some loops that it has fused from symbolic sizes.
        if not isinstance(bound, Decline) and ffi_api.can_plan_buffers(bound):
            return bound
    raise ScheduleError(
        f"cannot optimize block `{name}` for a GPU: TVM cannot spread its outer loop over threads. "
        "Pass the function unscheduled, or bind its loops before you set their policies."
    )


def _bind_every_block(function: PrimFunc, most_threads: int) -> PrimFunc:
    for name in [str(block.name_hint) for block in ffi_api.blocks(function)[1:]]:
        block = next(b for b in ffi_api.blocks(function) if b.name_hint == name)
        if ffi_api.loops_around(function, block) and not _is_bound(function, block):
            function = _bind_outer_loops(function, name, most_threads)
    return function


def _safe_for_stock_rules(flow: Dataflow) -> PrimFunc:
    """They inline, and then simplify `(2 - i) % 4` wrongly. Only such a function is changed."""
    inlined = flow
    for stage in flow.stages:
        inlined = inlined.inlined(inlined.named(stage.name))
    pinned = ffi_api.pin_reversed_divisions(inlined.function)
    return flow.function if pinned.body.same_as(inlined.function.body) else pinned


def schedule_by_default(flow: Dataflow, machine: Machine, decisions: Decisions) -> PrimFunc:
    """TVM's schedule, unless the user bound the loops. It has the last word on the pads left."""
    if _has_threads(flow.function):
        return flow.function
    scheduled = default_schedule(_safe_for_stock_rules(flow), machine)
    _check_policies_are_kept(scheduled)
    if _has_threads(scheduled):
        scheduled = _with_policies_obeyed(flow, scheduled)
    else:
        scheduled = _bind_every_block(flow.function, machine.gpu.threads)
    kept = {str(block.name_hint) for block in ffi_api.blocks(scheduled)}
    for pad in flow.pads:
        decisions.placements[pad.name] = (
            Placement(pad.name, False, "TVM's default schedule places it")
            if pad.name in kept
            else Placement(pad.name, True, "its consumer, under TVM's default schedule")
        )
    return scheduled
