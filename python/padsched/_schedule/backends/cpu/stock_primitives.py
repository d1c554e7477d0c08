"""Stock primitives for the stages that get no kernel."""

from contextlib import suppress

from tvm.error import InternalError
from tvm.s_tir import Schedule
from tvm.s_tir.schedule import LoopRV

from padsched._base.lookup import TVM_REFUSALS
from padsched._schedule.dataflow import Dataflow, Stage

_ENOUGH_TASKS = 32
_SUMS_TOGETHER = 4


def _fuse_outermost(sch: Schedule, loops: list[LoopRV]) -> LoopRV:
    """As many of `loops` as TVM can fuse. It throws on some mixes of symbolic extents."""
    for count in range(len(loops), 1, -1):
        with suppress(InternalError):
            return sch.fuse(*loops[:count])
    return loops[0]


def schedule_large_reduction(flow: Dataflow, stage: Stage) -> Dataflow:
    """Threads outside and rows inside, for a consumer such as an integer convolution."""
    if not stage.is_independent:
        return flow
    sch = Schedule(flow.function)
    loops = sch.get_loops(stage.name)
    is_spatial = [it.iter_type == it.DataPar for it in stage.block.iter_vars]
    spatial = [loop for loop, flag in zip(loops, is_spatial, strict=True) if flag]
    reducing = [loop for loop, flag in zip(loops, is_spatial, strict=True) if not flag]
    if len(spatial) < 2 or not reducing:
        return flow
    try:
        sch.reorder(*spatial[:-1], *reducing, spatial[-1])
        sch.parallel(_fuse_outermost(sch, spatial[:-1]))
        sch.decompose_reduction(stage.name, reducing[0])
    except TVM_REFUSALS:
        return flow  # Such as for loops with policies, which TVM does not fuse.
    return Dataflow(sch.mod["main"], flow)


def _interleave_sums(sch: Schedule, stage: Stage, depth: int) -> None:
    """One sum waits for each of its additions in turn, so several run side by side."""
    *outer, last = sch.get_loops(stage.name)[:depth]
    rest = sch.get_loops(stage.name)[depth:]
    last, together = sch.split(last, [None, _SUMS_TOGETHER])
    sch.reorder(*rest, together)
    sch.unroll(together)
    sch.parallel(_fuse_outermost(sch, [*outer, last]))
    sch.decompose_reduction(stage.name, rest[0])


def share_outer_loops(flow: Dataflow, stage: Stage) -> Dataflow:
    """The innermost loop stays whole for LLVM's vectorizer, and a reduction keeps its order."""
    is_spatial = [it.iter_type == it.DataPar for it in stage.block.iter_vars]
    leading = [*is_spatial, False].index(False)
    depth, tasks = 0, 1
    while depth < min(leading, len(is_spatial) - 1) and tasks < _ENOUGH_TASKS:
        depth, tasks = depth + 1, tasks * (stage.extents[depth] or 1)
    if all(extent == 1 for extent in stage.extents[:depth]):
        return flow
    sums = stage.extents[leading - 1] or 1
    sch = Schedule(flow.function)
    try:
        if not all(is_spatial) and sums % (2 * _SUMS_TOGETHER) == 0:
            _interleave_sums(sch, stage, leading)
        else:
            sch.parallel(_fuse_outermost(sch, sch.get_loops(stage.name)[:depth]))
    except TVM_REFUSALS:
        return flow
    return Dataflow(sch.mod["main"], flow)
