"""The GPU rule for a chain, for outputs of one input, for a large window and for a reduction."""

from collections.abc import Sequence
from typing import Any

from padsched._base.decisions import Cause, Decline
from padsched._schedule import speed
from padsched._schedule.choices import Sharing, Storage, storage_of
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.kernel import GpuShape, build_boxes, check_boxes
from padsched._schedule.rules.gpu.threads import block_threads, widest_access
from padsched._schedule.rules.rule import KernelRule, Match, Request, first_accepted


def _offer(request: Request, stages: Sequence[Stage]) -> Match | Decline:
    machine, choices = request.machine, request.choices
    vector_bytes = widest_access(request, stages)
    lanes = vector_bytes * 8 // max(stage.element_bits for stage in stages)
    shape = GpuShape(
        threads=block_threads(machine, choices, speed.GPU_BOX_THREADS),
        vector_bytes=vector_bytes,
        lanes=max(min(lanes, speed.GPU_MOST_STENCIL_LANES, machine.gpu.vector_lanes), 1),
        rows=choices.rows or speed.GPU_ROWS,
        is_stencil=True,
        shifted_lanes=0,
        limits=machine.gpu,
    )
    return first_accepted(check_boxes, request.flow, [Match(tuple(stages), shape)])


def _sources(flow: Dataflow) -> dict[Stage, set[Any]]:
    """The buffers that each stage is computed from, at any distance, and its own."""
    sources: dict[Stage, set[Any]] = {}
    for stage in flow.stages:
        earlier = (sources.get(producer, set()) for producer in flow.producers(stage))
        sources[stage] = {*stage.outputs, *(use.buffer for use in stage.inputs)}.union(*earlier)
    return sources


def _can_run(request: Request, stage: Stage) -> bool:
    return (
        stage.is_single_store or request.budget.tiles(stage) or request.budget.shares_terms(stage)
    )


def _may_join(request: Request, stage: Stage) -> bool:
    is_free = stage.name in request.free and storage_of(stage.block) != Storage.STORE
    return is_free and _can_run(request, stage) and request.choices.shared != Sharing.NEVER


def _related(request: Request) -> list[Stage]:
    """The earlier stages that could join it, and feed it or share a source. The latest first."""
    flow, sources = request.flow, _sources(request.flow)
    shared, found = sources[request.stage], []
    for stage in reversed(flow.stages[: flow.stages.index(request.stage)]):
        if sources[stage] & shared and _may_join(request, stage):
            shared = shared | sources[stage]
            found.append(stage)
    return found[: speed.GPU_MOST_BOX_STAGES - 1]


def _match(request: Request) -> Match | Decline:
    """Takes all related stages, or else each that the library accepts with those taken so far."""
    last = request.stage
    if not _can_run(request, last):
        return Decline(Cause.OTHER_KIND, "it is no filter, and no reduction over whole axes")
    related = _related(request)
    if not related and last.is_single_store:
        return Decline(Cause.OTHER_KIND, "no other stage can run with it")
    best = _offer(request, [*reversed(related), last])
    if isinstance(best, Match) or not related:
        return best
    group = [last]
    for stage in related:
        if isinstance(answer := _offer(request, [stage, *group]), Match):
            best, group = answer, [stage, *group]
    return best if len(group) > 1 or last.is_single_store else _offer(request, group)


BOXES = KernelRule(
    name="boxes",
    manner="in one pass, with a box for each block of threads",
    match=_match,
    build=build_boxes,
    starts_from_last=True,
)
