"""The rules for stages that get no kernel, which keep a reduction's order."""

from tvm.s_tir import Schedule
from tvm.s_tir.schedule import LoopRV
from tvm.tirx import IntImm

from padsched._base.decisions import Cause, Decline
from padsched._schedule import speed
from padsched._schedule.dataflow import Stage
from padsched._schedule.rules.cpu.sharing import short_row_decline
from padsched._schedule.rules.rule import LoopRule, Match, Request

_DEPENDENT = Decline(Cause.REFUSAL, "its iterations may depend on each other")


def _fuse_outermost(sch: Schedule, loops: list[LoopRV]) -> LoopRV:
    """Up to a fixed extent that follows two symbolic ones, on which TVM's `fuse` may throw."""
    symbolic = 0
    for count, loop in enumerate(loops):
        if not isinstance(sch.get(loop).extent, IntImm):
            symbolic += 1
        elif symbolic > 1:
            loops = loops[:count]
            break
    return sch.fuse(*loops) if len(loops) > 1 else loops[0]


def _match_reduction(request: Request) -> Match | Decline:
    stage = request.stage
    if len(stage.spatial_extents) < 2 or not stage.window_extents:
        return Decline(Cause.OTHER_KIND, "it is no reduction with two spatial axes")
    return (short_row_decline(request) or Match((stage,))) if stage.is_independent else _DEPENDENT


def _schedule_reduction(stage: Stage, _: None, sch: Schedule) -> None:
    pairs = list(zip(sch.get_loops(stage.name), stage.block.iter_vars, strict=True))
    *outer, row = (loop for loop, it in pairs if it.iter_type == it.DataPar)
    reducing = [loop for loop, it in pairs if it.iter_type != it.DataPar]
    sch.reorder(*outer, *reducing, row)
    sch.parallel(_fuse_outermost(sch, outer))
    sch.decompose_reduction(stage.name, reducing[0])


def _match_outer_loops(request: Request) -> Match | Decline:
    """Its shape is the number of loops that threads share. The innermost stays whole for LLVM."""
    stage = request.stage
    if not stage.is_independent:
        return _DEPENDENT
    if stage.divides_by_sizes:
        return Decline(Cause.LIMIT, "TVM would take minutes over the quotients of a fused loop")
    depth, tasks = 0, 1
    while depth < min(stage.leading_axes, len(stage.extents) - 1) and tasks < speed.PLAIN_TASKS:
        depth, tasks = depth + 1, tasks * (stage.extents[depth] or 1)
    if stage.is_brief or all(extent == 1 for extent in stage.extents[:depth]):
        return Decline(Cause.NO_GAIN, "it has too little work for a second thread")
    return Match((stage,), depth)


def _schedule_outer_loops(stage: Stage, depth: int, sch: Schedule) -> None:
    loops, leading = sch.get_loops(stage.name), stage.leading_axes
    if not stage.window_extents or (stage.extents[leading - 1] or 1) % (2 * speed.MOST_INTERLEAVED):
        sch.parallel(_fuse_outermost(sch, loops[:depth]))
        return
    last, together = sch.split(loops[leading - 1], [None, speed.MOST_INTERLEAVED])
    sch.reorder(*loops[leading:], together)
    sch.unroll(together)
    sch.parallel(_fuse_outermost(sch, [*loops[: leading - 1], last]))
    sch.decompose_reduction(stage.name, loops[leading])


LARGE_REDUCTION = LoopRule(
    name="large reduction",
    manner="with threads outside its sum and a row inside",
    match=_match_reduction,
    schedule=_schedule_reduction,
)
OUTER_LOOPS = LoopRule(
    name="outer loops",
    manner="with threads on its outer loops",
    match=_match_outer_loops,
    schedule=_schedule_outer_loops,
)
