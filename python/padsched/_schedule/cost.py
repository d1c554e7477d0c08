"""Estimates a stage's time on a CPU, in operations, so that the plan can compare its choices.

Only ratios of estimates mean anything. A choice is given up if it loses by a clear margin.
"""

from math import nan, prod

from padsched._base.decisions import Refused
from padsched._schedule import speed
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.kernel import count_row_work


def iterations(stage: Stage) -> int:
    return prod(speed.TYPICAL_SIZE if extent is None else extent for extent in stage.extents)


def _of_kernel(flow: Dataflow, stage: Stage, vector_bits: int) -> float:
    """Each element also costs its store, and a later load. NaN where it has no kernel."""
    lanes = max(vector_bits // max(stage.widest_bits, 1), 1)
    if isinstance(work := count_row_work(flow, [stage], lanes), Refused):
        return nan
    scalar = work.scalar_share * (work.operations + work.logic)
    each = scalar + (1 - work.scalar_share) * work.operations / lanes
    return iterations(stage) * (each + stage.element_bits / speed.BITS_PER_OPERATION)


def loss_of_fold(before: Dataflow, after: Dataflow, stage: Stage, vector_bits: int) -> float | None:
    """The ratio of the times of the stages that the fold of `stage` changes, if it loses.

    A window is judged by the size of its code instead, in `plan/folding.py`.
    """
    consumers = before.consumers(stage)
    if not all(each.is_single_store for each in consumers):
        return None
    stored = sum(_of_kernel(before, each, vector_bits) for each in (stage, *consumers))
    folded = sum(_of_kernel(after, after.named(each.name), vector_bits) for each in consumers)
    return folded / stored if folded > speed.CLEAR_LOSS * stored > 0 else None


def loss_of_row_vectors(stage: Stage, lanes: int) -> float | None:
    """Over the loops as written, in which LLVM fills its vectors from a window of integers."""
    is_integer = "int" in str(stage.outputs[0].ty.dtype)
    if not (is_integer and stage.window_extents) or stage.cut_axes:
        return None
    along_row = min(stage.spatial_extents[-1] or lanes, lanes)
    along_window = min(stage.window_extents[-1] or lanes, lanes)
    is_consecutive = all(use.is_summed_along_rows for use in stage.inputs)
    loses = is_consecutive and along_window > speed.CLEAR_LOSS * along_row > 0
    return along_window / along_row if loses else None
