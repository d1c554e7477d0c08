"""Chooses the stages of a function that padsched works on."""

import enum

from padsched._schedule import speed
from padsched._schedule.budget import Budget
from padsched._schedule.dataflow import Dataflow


class Scope(enum.Enum):
    """How much of a function its caller hands over."""

    PADS = enum.auto()
    """The pads, resizes and rolls, and the light stages that feed them or are fed by them."""
    KERNELS = enum.auto()
    """In a model: every light stage, each convolution, and whatever reads a pad or a copy."""
    THREADS = enum.auto()
    """In a model's function that has no pad: folds and threads, and no kernel."""
    ALL = enum.auto()
    """Every stage, which gives the benchmarks their floors."""
    CUTS = enum.auto()
    """No stage, as TVM's rules have tuned the loops."""


def _connected_to_pads(flow: Dataflow) -> set[str]:
    reached = flow.pads + flow.gathers
    for stage in reached:
        if stage.is_light or stage.convolution:
            neighbours = flow.producers(stage) + flow.consumers(stage)
            reached += [other for other in neighbours if other not in reached]
    return {stage.name for stage in reached}


def select(flow: Dataflow, scope: Scope) -> set[str]:
    if scope is Scope.CUTS or not flow.can_schedule_pads():
        return set()
    if scope is Scope.PADS:
        return _connected_to_pads(flow)
    if scope is Scope.ALL:
        return {stage.name for stage in flow.stages}
    if scope is Scope.THREADS:
        return {stage.name for stage in flow.stages if stage.is_single_store}
    sources = flow.copies + [pad for pad in flow.pads if pad.is_move]
    readers = [reader for source in sources for reader in flow.consumers(source)]
    return {s.name for s in flow.stages if s.is_light or s.convolution or s in readers}


def stage_for_stock_rules(flow: Dataflow, budget: Budget) -> str | None:
    """On a GPU, one that TVM's rules tile better. They then take the whole function."""
    for stage in flow.stages:
        if budget.shares_terms(stage):
            continue
        is_heavy = not stage.is_single_store and any(
            (use := stage.use_of(producer)) and use.reuse >= speed.HEAVY_REUSE
            for producer in flow.producers(stage)
        )
        if is_heavy or not ((stage.is_light or budget.tiles(stage)) and stage.spatial_extents):
            return stage.name
    return None
