"""The CPU rule for a window that is too large to unroll: a loop over a few accumulators."""

from padsched._base.decisions import Cause, Decline
from padsched._schedule import speed
from padsched._schedule.kernel import CpuShape, RowShape, build_cpu_kernel, check_cpu_kernel
from padsched._schedule.rules.cpu.sharing import (
    short_row_decline,
    spread_over_threads,
    vector_lanes,
)
from padsched._schedule.rules.rule import KernelRule, Match, Request, first_accepted


def _row_loop(extents: tuple[int | None, ...], lanes: int) -> int:
    """Innermost axes that fill no vector, such as an image's channels, join the row before them."""
    row, elements = len(extents) - 1, 1
    while row > 0 and (elements := elements * (extents[row] or lanes)) <= lanes // 2:
        row -= 1
    return row


def _match(request: Request) -> Match | Decline:
    stage, choices = request.stage, request.choices
    if stage.terms is None or not stage.spatial_extents:
        return Decline(Cause.OTHER_KIND, "it is no window of fixed size with one result")
    if any(use.is_transposed for use in stage.inputs):
        return Decline(Cause.NO_GAIN, "each vector would gather across the rows of an input")
    if (lanes := vector_lanes(request)) == 1:
        return Decline(Cause.NO_GAIN, "the target has no vectors of its type")
    if decline := short_row_decline(request):
        return decline
    row_loop = _row_loop(stage.spatial_extents, lanes)
    # Adjacent rows also fill the accumulators where a row is short.
    rows = choices.rows or speed.SHARING_ROWS
    parallel_loops, chunk = spread_over_threads(request, row_loop, rows)
    shape = CpuShape(
        parallel_loops=parallel_loops,
        chunk=chunk,
        row_loop=row_loop,
        row=RowShape(lanes=lanes, rows_per_step=rows, straight_steps=0, wide_pixels=1),
        interleaved=choices.interleave or speed.ACCUMULATORS,
        streamed_bytes=0,
    )
    return first_accepted(check_cpu_kernel, request.flow, [Match((stage,), shape)])


WINDOW = KernelRule(
    name="window",
    manner="as a loop over its window, for several outputs at a time",
    match=_match,
    build=build_cpu_kernel,
)
