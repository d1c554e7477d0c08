"""The rule for a dense convolution, with the pad before it and the arithmetic after it."""

from padsched._base.decisions import Cause, Decline
from padsched._schedule.dataflow import Stage
from padsched._schedule.kernel import build_convolution, check_convolution
from padsched._schedule.rules.cpu.convolution_shape import convolution_shape
from padsched._schedule.rules.rule import KernelRule, Match, Request, chains_around, first_accepted


def _reads_once(stage: Stage) -> bool:
    return all(use.interior_taps == 1 for use in stage.inputs)


def _match(request: Request) -> Match | Decline:
    if (found := request.stage.convolution) is None:
        return Decline(Cause.OTHER_KIND, "it is no dense convolution of float32 or float64")
    if (shape := convolution_shape(found, request)) is None:
        return Decline(Cause.LIMIT, "the input of its smallest tile is too large to copy")
    chains = chains_around(
        request,
        found.input,
        # Neighbouring tasks both compute the rows between them, so it has to be cheap.
        suits_before=lambda stage: _reads_once(stage) and not stage.has_slow_math,
        suits_after=lambda stage: _reads_once(stage) and not stage.is_pad,
    )
    return first_accepted(check_convolution, request.flow, (Match(c, shape) for c in chains))


CONVOLUTION = KernelRule(
    name="convolution",
    manner="as a dense convolution, in one pass",
    match=_match,
    build=build_convolution,
)
