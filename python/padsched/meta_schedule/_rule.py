"""The schedule rule. It only annotates, binds and threads, so its traces need nothing but TVM."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import tvm_ffi
from tvm import IRModule
from tvm.ir.utils import derived_object
from tvm.s_tir import Schedule
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.schedule import LoopRV, SBlockRV
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.lookup import TVM_REFUSALS, find_block, prim_funcs
from padsched._base.target import as_target
from padsched._base.tvm_version import block_rule_name
from padsched._primitives.partition import AXES_KEY, POLICY_KEY, Partition
from padsched._schedule.backends import backend_of
from padsched._schedule.backends.backend import Backend
from padsched._schedule.budget import Budget
from padsched._schedule.choices import (
    PLACEMENT_KEY,
    PREFIX,
    SCHEDULE_KEY,
    UNCUT_KEY,
    Choices,
    Scheduler,
    Storage,
    scheduler_of,
)
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.machine import machine_of
from padsched._schedule.marks import is_cut
from padsched._schedule.plan.planner import Plan, plan
from padsched.meta_schedule._boundaries import Boundary, find_boundaries, other_placements

_RULE_KEY = "schedule_rule"
_RULE_NAME = "padsched"
_NO_RULE = "None"
_SCRATCH_KEY = "padsched.scratch"

_AUTO, _NEVER, _WHERE_POSSIBLE = Partition.AUTO.value, Partition.NEVER.value, 3
# The first candidate of each decision is what `optimize` does, and is drawn this often.
_DEFAULT_SHARE = 0.6
_POLICIES = (_AUTO, _NEVER, _WHERE_POSSIBLE)


def _sample(sch: Schedule, candidates: Sequence[int]) -> Any:
    others = len(candidates) - 1
    shares = [_DEFAULT_SHARE] + [(1 - _DEFAULT_SHARE) / others] * others
    return sch.sample_categorical([int(candidate) for candidate in candidates], shares)


def _root(sch: Schedule, function: PrimFunc) -> SBlockRV:
    return sch.get_sblock(function.body.block.name_hint)


def _touch(sch: Schedule, flow: Dataflow, value: Any) -> None:
    """Annotate a block and undo it, which shows in the trace but not in the module."""
    block = sch.get_sblock(flow.stages[0].name)
    sch.annotate(block, _SCRATCH_KEY, value)
    sch.unannotate(block, _SCRATCH_KEY)


def _claim(sch: Schedule, flow: Dataflow, scheduler: Scheduler) -> Schedule:
    # If a schedule's first edit is to its root, TVM makes later ones in the original function too.
    _touch(sch, flow, 0)
    sch.annotate(_root(sch, flow.function), SCHEDULE_KEY, scheduler.value)
    return sch


def _sample_policy(sch: Schedule, flow: Dataflow) -> Any:
    policy = _sample(sch, _POLICIES)
    # TVM prunes a sample from a trace if only lists use it.
    _touch(sch, flow, policy)
    return policy


def _take_policies(sch: Schedule, flow: Dataflow) -> dict[str, dict[int, int]]:
    """Remove the policies that the user set, on which stock rules fail, and return them."""
    taken: dict[str, dict[int, int]] = {}
    for stage in flow.stages:
        codes = dict(enumerate(map(int, stage.block.annotations.get(POLICY_KEY, []))))
        if codes:
            sch.unannotate(sch.get_sblock(stage.name), POLICY_KEY)
        if AXES_KEY in stage.block.annotations:
            names = ffi_api.axis_policies(stage.block)
            codes = {axis: Partition[name].value for axis, name in enumerate(names)}
            sch.unannotate(sch.get_sblock(stage.name), AXES_KEY)
        for depth, loop in enumerate(ffi_api.loops_around(flow.function, stage.block)):
            if stage.is_unscheduled and POLICY_KEY in loop.annotations:
                codes[depth] = int(loop.annotations[POLICY_KEY])
                sch.unannotate(sch.get_loops(stage.name)[depth], POLICY_KEY)
        taken[stage.name] = {depth: code for depth, code in codes.items() if code != _AUTO}
    return taken


def _set_policies(
    sch: Schedule, flow: Dataflow, boundaries: Sequence[Boundary], pick: Callable[[], Any]
) -> None:
    """A consumer shares its pad's decisions, so that they count however the pad is placed."""
    picked: dict[str, dict[int, Any]] = {}
    shared: list[Any] = []
    for boundary in boundaries:
        if boundary.stage.is_pad or len(shared) != len(boundary.spatial):
            shared = [pick() for _ in boundary.spatial]
        picked[boundary.stage.name] = dict(zip(boundary.spatial, shared, strict=True))
        picked[boundary.stage.name] |= {depth: pick() for depth in boundary.reducing}
    given = _take_policies(sch, flow)
    for stage in flow.stages:
        if codes := picked.get(stage.name, {}) | given[stage.name]:
            policies = [codes.get(depth, _AUTO) for depth in range(len(stage.block.iter_vars))]
            sch.annotate(sch.get_sblock(stage.name), POLICY_KEY, policies)


def _outer_spatial_loops(sch: Schedule, stage: Stage) -> list[LoopRV]:
    return list(sch.get_loops(stage.name)[: stage.leading_axes])


def _sampled_kernels(mod: IRModule, planned: Plan, budget: Budget) -> Schedule:
    flow, backend = planned.flow, backend_of(planned.machine.target)
    sch = _claim(Schedule(mod, seed=1), flow, Scheduler.PADSCHED)
    # A small window is unrolled, which leaves it no loop to cut.
    boundaries = [replace(boundary, reducing=()) for boundary in find_boundaries(flow)]
    if any(map(budget.leaves_whole, flow.stages)):
        boundaries = []  # A policy would cost a convolution its kernel.
    _set_policies(sch, flow, boundaries, lambda: _sample_policy(sch, flow))
    for name, others in other_placements(planned).items():
        sch.annotate(sch.get_sblock(name), PLACEMENT_KEY, _sample(sch, (Storage.AUTO, *others)))
    for name, candidates in backend.tunable_choices(flow).items():
        sch.annotate(_root(sch, flow.function), PREFIX + name, _sample(sch, candidates))
    return sch


def _kernel_spaces(mod: IRModule, flow: Dataflow, target: Target) -> list[Schedule]:
    """`optimize`'s choice, the same with nothing cut, and the space around the two.

    Each is a new schedule. `PostOrderApply` has no handle into it, so no other rule touches it.
    """
    backend, machine = backend_of(target), machine_of(target)
    if not backend.rules or not all(stage.is_unscheduled for stage in flow.stages):
        return []
    default, uncut = spaces = [_claim(Schedule(mod), flow, Scheduler.PADSCHED) for _ in range(2)]
    _set_policies(default, flow, [], lambda: _AUTO)
    _set_policies(uncut, flow, find_boundaries(flow), lambda: _NEVER)
    uncut.annotate(_root(uncut, flow.function), UNCUT_KEY, 1)
    # The time of any other heavy consumer is decided by its tiling, which TVM's rules explore.
    budget = backend.budget(flow, machine, Choices())
    if all(stage.is_light or budget.leaves_whole(stage) for stage in flow.stages):
        spaces.append(_sampled_kernels(mod, plan(flow, machine, Choices()), budget))
    try:
        for sch in spaces:
            for stage in flow.stages:
                backend.schedule_plainly(sch, stage, _outer_spatial_loops(sch, stage))
    except TVM_REFUSALS:
        return []  # A block whose iterations depend on each other.
    return spaces


def _stock_spaces(sch: Schedule, flow: Dataflow, backend: Backend) -> list[Schedule]:
    """Sampled policies on blocks that the other rules go on to tile, inline and place."""
    _claim(sch, flow, Scheduler.TVM)
    _set_policies(sch, flow, find_boundaries(flow), lambda: _sample_policy(sch, flow))
    # On a CPU, RandomComputeLocation samples where a pad goes. On a GPU, it is always inlined.
    storable = [
        stage
        for stage in flow.stages
        if stage.is_pad
        and stage.is_unscheduled
        and flow.consumers(stage)
        and _RULE_KEY not in stage.block.annotations
    ]
    if backend.is_host or not storable:
        return [sch]
    stored = sch.copy()
    for stage in storable:
        stored.annotate(stored.get_sblock(stage.name), _RULE_KEY, _NO_RULE)
    return [sch, stored]


def _is_open(flow: Dataflow) -> bool:
    """Whether it has a pad that is still to be decided, and that a trace can name."""
    return (
        bool(flow.pads)
        and len({stage.name for stage in flow.stages}) == len(flow.stages)
        and scheduler_of(flow.function) is None
        and not is_cut(flow.function)
    )


def _design_spaces(
    sch: Schedule, block: SBlockRV, target: Target, unscheduled: IRModule | None
) -> list[Schedule]:
    """The whole function's spaces. `unscheduled` is its module before any other rule ran."""
    flow = Dataflow(find_block(sch, block).function)
    if not _is_open(flow):
        return [sch]
    spaces = []
    if unscheduled is not None and len(functions := dict(prim_funcs(unscheduled))) == 1:
        original = Dataflow(next(iter(functions.values())))
        spaces = _kernel_spaces(unscheduled, original, target) if _is_open(original) else []
    # For a pad on its own, the other rules have nothing to add.
    if spaces and all(stage.is_pad and stage.is_move for stage in flow.stages):
        return spaces
    return spaces + _stock_spaces(sch, flow, backend_of(target))


def _is_untouched(sch: Schedule) -> bool:
    return all(inst.kind.name == "GetSBlock" for inst in sch.trace.insts)


@derived_object
class PartitionPadding(ms.schedule_rule.PyScheduleRule):  # type: ignore[misc]
    """Samples which of a pad's loops to cut, whether to store the pad, and the kernel's shape.

    Put it first among the rules. A function without a pad passes through unchanged. The choices
    take effect in `LocalBuilder`, in `compile_tir` and in the TIR pipeline `"padsched"`.
    """

    def __init__(self) -> None:
        self._target: Target | None = None
        self._mod: IRModule | None = None

    def _initialize_with_tune_context(self, context: ms.TuneContext) -> None:
        if context.target is None:
            raise ValueError("PartitionPadding needs a TuneContext that has a target")
        self._target = as_target(context.target)
        self._mod = context.mod

    def apply(self, sch: Schedule, block: SBlockRV) -> list[Schedule]:
        if self._target is None:
            raise ValueError("PartitionPadding must be part of a TuneContext before it is applied")
        found = find_block(sch, block)
        if not ffi_api.summarize_block(found.function, found.block).is_pad:
            return [sch]
        unscheduled = sch.mod if _is_untouched(sch) else self._mod
        return _design_spaces(sch, block, self._target, unscheduled)

    def clone(self) -> ms.ScheduleRule:
        rule = PartitionPadding()
        rule._target, rule._mod = self._target, self._mod
        return rule


def _apply_attribute(target: Any, sch: Schedule, block: SBlockRV) -> list[Schedule]:
    unscheduled = sch.mod if _is_untouched(sch) else None
    # Every other rule skips a block for as long as it has the attribute.
    sch.unannotate(block, _RULE_KEY)
    return _design_spaces(sch, block, Target(target), unscheduled)


# TVM looks the attribute up under each of the target's keys, and passes no target. The spaces are
# the same for all targets with one key.
_TARGET_OF_KEY = {"cpu": "llvm", "cuda": {"kind": "cuda", "arch": "sm_80"}, "gpu": "opencl"}
for _key, _target in _TARGET_OF_KEY.items():
    _apply = partial(_apply_attribute, _target)
    tvm_ffi.register_global_func(block_rule_name(_key, _RULE_NAME), _apply, override=True)
