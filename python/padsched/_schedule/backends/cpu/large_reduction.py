"""Stock primitives for a reduction that is too large to unroll."""

from contextlib import suppress

from tvm.error import InternalError
from tvm.s_tir import Schedule
from tvm.s_tir.schedule import LoopRV

from padsched._base.lookup import TVM_REFUSALS
from padsched._schedule.dataflow import Dataflow, Stage


def _fuse_outermost(sch: Schedule, loops: list[LoopRV]) -> LoopRV:
    """As many of `loops` as TVM can fuse. It throws on some mixes of symbolic extents."""
    for count in range(len(loops), 1, -1):
        with suppress(InternalError):
            return sch.fuse(*loops[:count])
    return loops[0]


def schedule_large_reduction(flow: Dataflow, stage: Stage) -> Dataflow:
    """Threads outside and rows inside, for a consumer such as a dense convolution."""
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
