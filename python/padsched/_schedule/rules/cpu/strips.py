"""The rule for a chain of filters, which runs a strip at a time with no whole image between."""

from dataclasses import replace

from tvm_ffi import Object

from padsched._base.decisions import Cause, Decline
from padsched._schedule import speed
from padsched._schedule.choices import Choices, Storage, storage_of
from padsched._schedule.dataflow import Stage
from padsched._schedule.kernel import StripShape, build_strips, check_strips
from padsched._schedule.rules.cpu.vectors import VECTORS
from padsched._schedule.rules.cpu.windows import WINDOW
from padsched._schedule.rules.rule import KernelRule, Match, Request, first_accepted


def _shape_in_chain(request: Request, stage: Stage, later: list[Stage]) -> Object | Decline:
    """The stages after it must be all that read its large buffer, and read it lightly."""
    flow, name = request.flow, f"`{stage.name}`"
    if later:
        consumers = flow.consumers(stage)
        if flow.is_output(stage) or not consumers or not set(consumers) <= set(later):
            return Decline(Cause.OTHER_KIND, f"{name} is needed whole")
        if storage_of(stage.block) == Storage.STORE:
            return Decline(Cause.CHOICE, f"the placement of {name} is `store`")
        if any(use.reuse >= speed.HEAVY_REUSE for _, use in flow.uses(stage)):
            return Decline(Cause.NO_GAIN, f"each element of {name} is read for many outputs")
        if stage.fits_in(request.budget.cached_bytes):
            return Decline(Cause.NO_GAIN, f"{name} stays in the cache as it is")
    for rule in (VECTORS, WINDOW) if stage.name in request.free else ():
        if isinstance(match := rule.match(replace(request, stage=stage)), Match):
            shape: Object = match.shape
            return shape
    return Decline(Cause.OTHER_KIND, f"{name} is no filter")


def _match(request: Request) -> Match | Decline:
    if request.choices != Choices():
        return Decline(Cause.CHOICE, "the tuner has shaped each stage on its own")
    stages = request.flow.stages
    chain: list[Stage] = []
    shapes: list[Object] = []
    end = Decline(Cause.OTHER_KIND, "no stage comes before it")
    for stage in stages[stages.index(request.stage) :: -1][: speed.LONGEST_CHAIN]:
        if isinstance(shape := _shape_in_chain(request, stage, chain), Decline):
            end = shape
            break
        chain, shapes = [stage, *chain], [shape, *shapes]
    size = request.machine.cache_share(speed.STRIP_SHARE)
    tails = [
        Match(tuple(chain[first:]), StripShape(stages=shapes[first:], bytes=size))
        for first in range(len(chain) - 1)
    ]
    return first_accepted(check_strips, request.flow, tails) if tails else end


STRIPS = KernelRule(
    name="strips",
    manner="a strip at a time, with no whole buffer between them",
    match=_match,
    build=build_strips,
    starts_from_last=True,
)
