"""Chooses which buffers around a pad are stored, and inlines the rest."""

from padsched._base import ffi_api
from padsched._base.decisions import Placement, Refused
from padsched._base.records import received
from padsched._schedule.budget import Budget
from padsched._schedule.choices import Storage, storage_of
from padsched._schedule.cost import loss_of_fold
from padsched._schedule.dataflow import Dataflow, Input, Stage
from padsched._schedule.speed import HEAVY_REUSE, LONG_ROW, MOST_LIGHT_TERMS


def _fits(stage: Stage, consumer: Stage, use: Input, budget: Budget) -> bool:
    """Whether the consumer's kernel can hold a copy of `stage` at each of its taps."""
    if budget.shares_terms(consumer):
        return use.term_taps * sum(own.taps for own in stage.inputs) <= MOST_LIGHT_TERMS
    if consumer.terms is None or budget.unrolls(consumer):
        loads = use.taps * sum(own.taps for own in stage.inputs)
        most = budget.taps_of(consumer) if use.taps > 1 else MOST_LIGHT_TERMS
        return consumer.is_light and loads <= most
    if not (budget.has_window_loops and stage.is_move and stage.extents):
        return False
    # In a window that stays a loop, the edges of a row would be scalar.
    has_whole_rows = len(stage.extents) - 1 not in stage.cut_axes
    is_free = has_whole_rows and (stage.extents[-1] or LONG_ROW) >= LONG_ROW
    return (is_free and not use.is_transposed) or storage_of(stage.block) == Storage.FOLD


def _is_tapped(flow: Dataflow, stage: Stage, pads: set[str], budget: Budget) -> bool:
    """Whether a stencil reads it several times, directly or through pads that it would fold."""
    for consumer, use in flow.uses(stage):
        if consumer.is_move and consumer.name in pads:
            if _is_tapped(flow, consumer, pads, budget):
                return True
        elif use.taps > 1 and use.reuse < HEAVY_REUSE and not budget.leaves_whole(consumer):
            return True
    return False


def _repeats_arithmetic(flow: Dataflow, stage: Stage, consumer: Stage, budget: Budget) -> bool:
    use = consumer.use_of(stage)
    assert use is not None
    is_cheap = not stage.has_slow_math and all(own.taps == 1 for own in stage.inputs)
    taps = 1 if budget.shares_taps and is_cheap else use.taps
    return taps * use.reuse * len(flow.consumers(stage)) > 1


def _reason_to_store(flow: Dataflow, stage: Stage, pads: set[str], budget: Budget) -> str | None:
    consumers = flow.consumers(stage)
    if flow.is_output(stage) or not consumers:
        return "it is an output"
    if not (stage.is_unscheduled and stage.is_single_store):
        return "it is not one store in loops of its own"
    if not (stage.is_move or stage.rounds_each_operation):
        return "storing it rounds its values"
    storage = storage_of(stage.block)
    if storage == Storage.STORE:
        return "its placement is `store`"
    if stage.is_identity:
        return None
    is_scattered = any(own.is_gathered or (own.stride, own.reuse) == (0, 1) for own in stage.inputs)
    is_costly = is_scattered and budget.loads_rows and stage.name not in pads
    is_forced = storage == Storage.FOLD
    if is_costly and not is_forced and _is_tapped(flow, stage, pads, budget):
        return "each tap of a stencil would gather its elements one by one"
    for consumer, use in flow.uses(stage):
        if stage.outputs[0].ty.dtype == "uint64" and not consumer.is_move:
            return "TVM's uint64 arithmetic wraps around only on values that it cannot see"
        if stage.is_move and flow.insists_on_cuts(consumer):
            continue
        if stage in flow.gathers and budget.loads_rows and not use.is_elementwise and not is_forced:
            return f"`{consumer.name}` would have to gather it element by element"
        if stage.is_pad and consumer.divides_by_sizes:
            # TVM would take minutes to simplify the pad's tests of those quotients.
            return f"`{consumer.name}` divides by a symbolic size"
        if budget.leaves_whole(consumer):
            kind = "large window" if budget.tiles(consumer) else "dense convolution"
            return f"`{consumer.name}` is a {kind}"
        feeds_convolution = budget.has_convolutions and any(
            map(budget.leaves_whole, flow.consumers(consumer))
        )
        if stage.has_slow_math and consumer.is_pad and feeds_convolution:
            return "a convolution would repeat its arithmetic wherever two tasks overlap"
        if use.reuse >= HEAVY_REUSE and not is_forced:
            return f"`{consumer.name}` reads each element for {use.reuse} outputs"
        if not _fits(stage, consumer, use, budget):
            if consumer.is_light or consumer.terms:
                return f"`{consumer.name}` would repeat it at {consumer.terms or use.taps} taps"
            return f"`{consumer.name}` is no unscheduled window of fixed size with one result"
        if use.is_gathered:
            return f"`{consumer.name}` gathers from it"
        if not (stage.is_move or is_forced) and _repeats_arithmetic(flow, stage, consumer, budget):
            return "its arithmetic would be repeated for each use"
        if consumer.name in pads and any(own.taps > 1 for own in stage.inputs):
            return "its taps would all inherit the next pad's boundary"
    return None


def _fold(flow: Dataflow, name: str, pads: set[str], budget: Budget) -> tuple[Dataflow, Placement]:
    if budget.unrolls(flow.named(name)):
        flow = Dataflow(ffi_api.unroll_window(flow.function, flow.named(name).block), flow)
    stage = flow.named(name)
    if (reason := _reason_to_store(flow, stage, pads, budget)) is not None:
        return flow, Placement(name, False, reason)
    folded = received(ffi_api.fold_block(flow.function, stage.block))
    if isinstance(folded, Refused):
        return flow, Placement(name, False, folded.reason)
    after = Dataflow(folded, flow)
    is_asked_for = storage_of(stage.block) == Storage.FOLD or any(
        map(flow.insists_on_cuts, flow.consumers(stage))
    )
    is_estimated = budget.vector_bits and not (is_asked_for or stage.is_identity)
    if is_estimated and (loss := loss_of_fold(flow, after, stage, budget.vector_bits)):
        return flow, Placement(name, False, f"a fold would take about {loss:.1f} times as long")
    return after, folded_into(flow, stage)


def folded_into(flow: Dataflow, stage: Stage, *, is_in_pieces: bool = False) -> Placement:
    into = ", ".join(f"`{consumer.name}`" for consumer in flow.consumers(stage))
    return Placement(stage.name, True, into, is_in_pieces)


def fold_pads(
    flow: Dataflow, names: set[str], budget: Budget
) -> tuple[Dataflow, dict[str, Placement]]:
    """Inline what pays among the blocks in `names`, and unroll their small windows."""
    placements: dict[str, Placement] = {}
    count = None
    # Inlining one block can leave another with a single consumer, and so free to be inlined.
    while count != len(flow.stages):
        count = len(flow.stages)
        pads = {stage.name for stage in flow.pads}
        # Identity copies go first, so that each pad meets its real consumers and keeps its name.
        # Pads go next, so that arithmetic is inlined only into one that stays.
        for stage in sorted(flow.stages, key=lambda s: (not s.is_identity, not s.is_move)):
            if stage.name in names:
                flow, placements[stage.name] = _fold(flow, stage.name, pads, budget)
    return flow, placements
