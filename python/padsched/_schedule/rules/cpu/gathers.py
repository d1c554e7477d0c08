"""The CPU rules for a resize by any scale, and for a roll whose shifts are in a tensor."""

from padsched._base.decisions import Cause, Decline
from padsched._schedule import kernel, speed
from padsched._schedule.rules.cpu.sharing import vector_lanes
from padsched._schedule.rules.cpu.vectors import VECTORS
from padsched._schedule.rules.rule import KernelRule, Match, Request, first_accepted


def _match_resize(request: Request) -> Match | Decline:
    stage = request.stage
    if not stage.is_resize:
        return Decline(Cause.OTHER_KIND, "it works out no coordinates in floating point")
    elements = 0 if stage.is_brief else speed.TASK_BYTES * 8 // stage.element_bits
    match = Match((stage,), kernel.ResizeShape(task_elements=elements, lanes=vector_lanes(request)))
    return first_accepted(kernel.check_resize, request.flow, [match])


def _match_roll(request: Request) -> Match | Decline:
    if not request.stage.has_loaded_shifts:
        return Decline(Cause.OTHER_KIND, "it loads no shift from a tensor")
    if isinstance(match := VECTORS.match(request), Decline):
        return match
    return first_accepted(kernel.check_shifts, request.flow, [match])


RESIZE = KernelRule(
    name="resize",
    manner="from tables of its indices and weights",
    match=_match_resize,
    build=kernel.build_resize,
)
ROLL = KernelRule(
    name="roll",
    manner="a row at a time, with each shift loaded once",
    match=_match_roll,
    build=kernel.build_shifts,
)
