"""Finds what a tuner has to decide in one function."""

from contextlib import suppress
from dataclasses import dataclass

from tvm.s_tir import ScheduleError

from padsched._base import ffi_api
from padsched._base.decisions import Decisions
from padsched._schedule.budget import Budget
from padsched._schedule.choices import Storage
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.folding import fold_pads


@dataclass(frozen=True)
class Boundary:
    """A block with iterators that meet a pad's edge, now or once the pad is inlined into it."""

    stage: Stage
    spatial: tuple[int, ...]
    reducing: tuple[int, ...]


def find_boundaries(flow: Dataflow) -> list[Boundary]:
    """In the order of the blocks, so each pad precedes its consumers."""
    inlined = flow
    boundaries = []
    for stage in flow.stages:
        current = inlined.named(stage.name)
        if not current.is_pad:
            continue
        iterators = stage.block.iter_vars
        found = current.cut_axes
        spatial = tuple(i for i in found if iterators[i].iter_type == iterators[i].DataPar)
        boundaries.append(Boundary(stage, spatial, tuple(i for i in found if i not in spatial)))
        if current.is_unscheduled and current.is_single_store and not inlined.is_output(current):
            with suppress(ScheduleError):
                inlined = Dataflow(ffi_api.inline_block(inlined.function, current.block), inlined)
    return boundaries


def other_placements(flow: Dataflow, budget: Budget) -> dict[str, Storage]:
    """For each pad that can be either folded or stored, the one that `optimize` does not pick."""
    decisions = Decisions()
    folded = fold_pads(flow, flow.connected_to_pads(), decisions, budget)
    others = {}
    for placement in decisions.placements:
        if placement.is_folded:
            others[placement.block] = Storage.STORE
            continue
        pad = folded.named(placement.block)
        consumers = folded.consumers(pad)
        if consumers and not folded.is_output(pad):
            others[pad.name] = Storage.FOLD
    return others
