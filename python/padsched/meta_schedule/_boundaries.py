"""Finds what a tuner has to decide in one function."""

from dataclasses import dataclass

from padsched._schedule.choices import Storage, storage_of
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.plan.planner import Plan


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
        inlined = inlined.inlined(current)
    return boundaries


def other_placements(planned: Plan) -> dict[str, list[Storage]]:
    """For each pad that can be either folded or stored, what the plan does not do with it."""
    flow, others = planned.flow, {}
    for pad in flow.pads:
        placement = planned.placements.get(pad.name)
        if placement is None or flow.is_output(pad) or not flow.consumers(pad):
            continue
        if storage_of(pad.block) != Storage.AUTO:
            continue  # The user has placed it.
        others[pad.name] = [Storage.STORE] if placement.is_folded else []
        if placement.is_in_pieces or not placement.is_folded:
            others[pad.name].append(Storage.FOLD)
    return others
