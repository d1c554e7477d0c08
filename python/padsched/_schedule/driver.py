"""The driver that `optimize`, the Relax pipeline, the dlight rule and the tuner all call."""

from collections.abc import Callable, Sequence, Set
from typing import Any

from tvm import IRModule
from tvm.s_tir import SBlockRealize
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.decisions import Decisions
from padsched._base.lookup import as_module, prim_funcs
from padsched._base.target import as_target
from padsched._schedule.backends import backend_of, require_schedules
from padsched._schedule.choices import Choices, Scheduler, check_choices, choices_of, scheduler_of
from padsched._schedule.cutting import partition_loops
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.marks import is_cut
from padsched._schedule.steps import (
    STEPS,
    STEPS_AFTER_SECTIONS,
    STEPS_AFTER_TUNING,
    STEPS_OF_SECTION,
    Job,
)
from padsched._schedule.watch import show_step

_Steps = Sequence[Callable[[PrimFunc, Job], PrimFunc]]


def _run(steps: _Steps, function: PrimFunc, job: Job) -> PrimFunc:
    for step in steps:
        before, function = function, step(function, job)
        show_step(step.__name__, before, function)
    return function


def schedule_stages(
    flow: Dataflow,
    wanted: Set[str],
    target: Target,
    decisions: Decisions,
    *,
    choices: Choices | None = None,
    steps: _Steps = STEPS,
) -> PrimFunc:
    """Take a function through the steps, to work on the stages named in `wanted`."""
    function, backend = flow.function, backend_of(target)
    can_select = wanted and flow.can_schedule_pads()
    choices = choices or choices_of(function)
    selected = backend.select(flow, set(wanted), choices) if can_select else set()
    return _run(steps, function, Job(flow, target, backend, choices, decisions, selected))


def _schedule_in_sections(
    function: PrimFunc, target: Target, decisions: Decisions, choices: Choices | None
) -> PrimFunc | None:
    """None for a function that is short, or that needs a step which must see all of it."""
    backend = backend_of(target)
    sections = ffi_api.split_into_sections(function) if backend.is_host else ()
    flows = [Dataflow(section, shared=shared) for section, shared in sections]
    if not any(stage.is_pad for flow in flows for stage in flow.stages):
        return None
    for flow in flows:
        if not flow.can_schedule_pads() or any(map(flow.insists_on_cuts, flow.stages)):
            return None
    assertions = [assertion for flow in flows for assertion in flow.size_assertions]
    done = []
    for flow in flows:
        wanted = flow.connected_to_pads() | {s.name for s in flow.stages if s.is_kernel}
        done.append(
            schedule_stages(
                flow, wanted, target, decisions, choices=choices, steps=STEPS_OF_SECTION
            )
        )
    job = Job(flows[0], target, backend, Choices(), decisions, set(), assertions)
    return _run(STEPS_AFTER_SECTIONS, ffi_api.join_sections(done), job)


def optimize_function(
    function: PrimFunc, target: Target, decisions: Decisions, choices: Choices | None = None
) -> PrimFunc:
    if is_cut(function) or not isinstance(function.body, SBlockRealize):
        return function
    check_choices(function)
    if (scheduler := scheduler_of(function)) is not None:
        plain = ffi_api.restore_plain_loops(function) if scheduler == Scheduler.PADSCHED else None
        if plain is None:
            flow = Dataflow(function)
            return schedule_stages(flow, set(), target, decisions, steps=STEPS_AFTER_TUNING)
        function = plain
    marked = ffi_api.unwrap_gradients(ffi_api.mark_window_loops(function))
    if (scheduled := _schedule_in_sections(marked, target, decisions, choices)) is not None:
        return scheduled
    flow = Dataflow(marked)
    if not flow.size_assertions and not any(stage.is_pad for stage in flow.stages):
        return backend_of(target).schedule_unpadded(function, target)
    return schedule_stages(flow, flow.connected_to_pads(), target, decisions, choices=choices)


def cut_function(function: PrimFunc, target: Target, decisions: Decisions) -> PrimFunc:
    """Carry out the directives of `function`, be they a user's or a tuner's."""
    if scheduler_of(function) is not None:
        return optimize_function(function, target, decisions)
    cut = partition_loops(function, target, decisions)
    if cut.same_as(function):
        return function
    # A cut interior is vectorized, where the loop as written may have taken any pointer.
    backend = backend_of(target)
    return ffi_api.with_unaligned_arguments(cut if backend.is_host else backend.finish(cut, target))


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
    mod = as_module(func_or_mod).clone()
    target = as_target(target)
    require_schedules(target, "optimize")
    for name, function in list(prim_funcs(mod)):
        mod.update_func(mod.get_global_var(name), optimize_function(function, target, Decisions()))
    return mod
