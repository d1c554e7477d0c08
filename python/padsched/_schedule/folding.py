"""Chooses which buffers around a pad are stored, and inlines the rest."""

from tvm.s_tir import ScheduleError

from padsched._base import ffi_api
from padsched._base.decisions import Decisions, Placement
from padsched._schedule.choices import Storage, storage_of
from padsched._schedule.dataflow import Dataflow, Stage

# From this many outputs for each padded element on, one copy costs less than the edge work that
# every one of them would repeat.
_HEAVY_REUSE = 4
_MOST_TAPS = 256


def has_heavy_consumer(flow: Dataflow) -> bool:
    """Whether a reduction reads each element of an earlier block for many outputs."""
    uses = (
        consumer.use_of(stage)
        for stage in flow.stages
        for consumer in flow.consumers(stage)
        if not consumer.is_single_store
    )
    return any(use is not None and use.reuse >= _HEAVY_REUSE for use in uses)


def _reason_to_store(flow: Dataflow, stage: Stage, pads: set[str]) -> str | None:
    consumers = flow.consumers(stage)
    if flow.is_output(stage) or not consumers:
        return "it is an output"
    if not (stage.is_unscheduled and stage.is_single_store):
        return "it is not one store in loops of its own"
    if not (stage.is_move or stage.rounds_each_operation):
        return "storing it rounds its values"
    storage = storage_of(stage.block)
    if storage == Storage.STORE:
        return "the tuner chose to"
    if stage.is_identity:
        return None
    loads = sum(use.taps for use in stage.inputs)
    for consumer in consumers:
        use = consumer.use_of(stage)
        assert use is not None
        if stage.is_move and flow.insists_on_cuts(consumer):
            continue
        if use.reuse >= _HEAVY_REUSE and storage != Storage.FOLD:
            return f"`{consumer.name}` reads each element for {use.reuse} outputs"
        if not consumer.is_kernel or use.taps * loads > _MOST_TAPS:
            return f"`{consumer.name}` is no small stencil in loops of its own"
        if use.is_gathered:
            return f"`{consumer.name}` gathers from it"
        if not stage.is_move and use.taps * use.reuse * len(consumers) > 1:
            return "its arithmetic would be repeated for each use"
        if consumer.name in pads and any(own.taps > 1 for own in stage.inputs):
            return "its taps would all inherit the next pad's boundary"
    return None


def fold_pads(flow: Dataflow, names: set[str], decisions: Decisions) -> Dataflow:
    """Inline what pays among the blocks in `names`, and unroll their small windows."""
    pads = {stage.name for stage in flow.stages if stage.is_pad}
    order = [stage for stage in flow.stages if stage.name in names]
    # Identity copies go first, so that each pad meets its real consumers and keeps its name.
    # Pads go next, so that arithmetic is inlined only into one that stays.
    for name in [s.name for s in sorted(order, key=lambda s: (not s.is_identity, not s.is_move))]:
        if flow.named(name).window is not None:
            flow = Dataflow(ffi_api.unroll_window(flow.function, flow.named(name).block), flow)
        stage = flow.named(name)
        reason = _reason_to_store(flow, stage, pads)
        into = ", ".join(f"`{consumer.name}`" for consumer in flow.consumers(stage))
        if reason is None:
            try:
                flow = Dataflow(ffi_api.inline_block(flow.function, stage.block), flow)
            except ScheduleError as refusal:
                reason = str(refusal).rstrip(".")
        if name in pads:
            decisions.placements.append(Placement(name, reason is None, reason or into))
    return flow
