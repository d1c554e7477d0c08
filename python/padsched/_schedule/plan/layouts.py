"""Stores a buffer transposed where a window would otherwise gather each vector across its rows."""

from collections.abc import Set
from functools import partial

from tvm.s_tir import Schedule
from tvm.tirx import IndexMap

from padsched._base.decisions import Decline
from padsched._schedule import speed
from padsched._schedule.cost import iterations
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.rules.rule import with_primitives


def _axis_to_put_last(flow: Dataflow, stage: Stage) -> int | None:
    uses = flow.uses(stage)
    is_plain = stage.is_unscheduled and stage.is_single_store and not flow.has_policies(stage)
    if len(uses) != 1 or flow.is_output(stage) or not is_plain:
        return None
    window, use = uses[0]
    is_only_gather = all(own.is_transposed == (own is use) for own in window.inputs)
    if window.terms is None or window.convolution or use.is_gathered or not is_only_gather:
        return None
    # The transpose gathers each element once.
    pays = iterations(window) >= speed.HEAVY_REUSE * iterations(stage)
    is_in_order = use.row_axis < len(stage.extents) == len(use.buffer.shape)
    return use.row_axis if pays and is_in_order else None


def _put_last(stage: Stage, axis: int, sch: Schedule) -> None:
    rank = len(stage.extents)
    order = [*(other for other in range(rank) if other != axis), axis]
    moved = IndexMap.from_func(lambda *at: [at[other] for other in order], ndim=rank)
    sch.transform_layout(stage.name, ("write", 0), moved)
    sch.transform_block_layout(stage.name, moved)


def transpose_for_windows(flow: Dataflow, names: Set[str]) -> tuple[Dataflow, list[str]]:
    """Also gives those of `names` that it has transposed."""
    transposed = []
    for name in [stage.name for stage in flow.stages if stage.name in names]:
        stage = flow.named(name)
        if (axis := _axis_to_put_last(flow, stage)) is None:
            continue
        function = with_primitives(flow.function, partial(_put_last, stage, axis))
        if not isinstance(function, Decline):
            flow = Dataflow(function, flow)
            transposed.append(name)
    return flow, transposed
