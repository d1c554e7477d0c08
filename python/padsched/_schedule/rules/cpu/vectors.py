"""The CPU rule for a stage of one store: how it is spread over threads and vectors."""

from math import ceil, gcd

from padsched._base.decisions import Cause, Decline
from padsched._schedule import speed
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Stage
from padsched._schedule.kernel import CpuShape, RowShape, build_cpu_kernel
from padsched._schedule.machine import Machine
from padsched._schedule.rules.cpu.sharing import spread_over_threads, vector_lanes
from padsched._schedule.rules.rule import KernelRule, Match, Request

_AVX512_BITS = 512


def _row_loop(stage: Stage, lanes: int) -> int:
    """Short innermost axes join the row before them: an image's channels, or a whole tiny plane."""
    row = len(stage.extents) - 1
    elements = 1
    shares_weights = _wide_pixels(stage) > 1
    for axis in range(row, 0, -1):
        extent = stage.extents[axis]
        if not extent:
            break
        elements *= extent
        vectors = elements // gcd(elements, lanes) if elements < lanes else ceil(elements / lanes)
        loads = vectors * stage.interior_taps
        if loads > speed.MOST_LOADS_PER_STEP or vectors > speed.MOST_VECTORS_PER_STEP:
            break
        is_short = (stage.extents[-1] or lanes) < 2 * lanes
        if is_short or (shares_weights and elements == stage.extents[-1]):
            row = axis - 1
    return row


def _rows_per_step(stage: Stage, row_loop: int, machine: Machine, choices: Choices) -> int:
    """Adjacent rows of a stencil share most of their loads, if there are registers to hold them."""
    taps = stage.interior_taps
    if any(channels != 1 for channels in stage.extents[row_loop + 1 :]):
        return 1
    is_sparse = any(use.stride > speed.WIDEST_SHARING_STRIDE for use in stage.inputs)
    if choices.rows or is_sparse or not speed.LONG_SUM <= taps <= speed.MOST_TAPS_TO_SHARE:
        return choices.rows or 1
    if machine.vector_bits >= _AVX512_BITS:
        return speed.SHARING_ROWS
    is_wide = (stage.extents[-1] or 0) >= speed.WIDE_ROW
    return 2 if taps == speed.MOST_TAPS_TO_SHARE and is_wide else 1


def _wide_pixels(stage: Stage) -> int:
    taps = max((use.interior_taps for use in stage.inputs if use.has_channels_last), default=0)
    return speed.SHARING_PIXELS if taps >= speed.LONG_SUM else 1


def _interleaved(stage: Stage, lanes: int, rows: int, choices: Choices) -> int:
    """A long sum is bound by the latency of its additions, and by reloading its weights."""
    taps, row = stage.interior_taps, stage.extents[-1]
    if taps < speed.LONG_SUM or not stage.rounds_each_operation:
        return 1
    is_latency_bound = taps > speed.VERY_LONG_SUM or (row is not None and row <= 2 * lanes)
    if row and row < lanes and lanes % row and _wide_pixels(stage) > 1:
        is_latency_bound = (
            False  # A step of whole pixels, such as of RGB, has several sums already.
        )
    most = 2 * speed.MOST_INTERLEAVED if rows == 2 else speed.MOST_INTERLEAVED
    return choices.interleave or (most if is_latency_bound else speed.FEW_INTERLEAVED)


def _straight_steps(stage: Stage) -> int:
    if any(use.taps > speed.MOST_STRAIGHT_TAPS for use in stage.inputs):
        return 0
    return speed.STRAIGHT_STEPS if stage.interior_taps == 1 else 1


def _match(request: Request) -> Match | Decline:
    stage, machine, choices = request.stage, request.machine, request.choices
    if not (stage.is_single_store and stage.spatial_extents):
        return Decline(Cause.OTHER_KIND, "it is not one store for each element of a tensor")
    lanes = vector_lanes(request)
    row_loop = _row_loop(stage, lanes)
    rows_per_step = _rows_per_step(stage, row_loop, machine, choices)
    parallel_loops, chunk = spread_over_threads(request, row_loop, rows_per_step)
    row = RowShape(
        lanes=lanes,
        rows_per_step=rows_per_step,
        straight_steps=_straight_steps(stage),
        wide_pixels=_wide_pixels(stage),
    )
    shape = CpuShape(
        parallel_loops=parallel_loops,
        chunk=chunk,
        row_loop=row_loop,
        row=row,
        interleaved=_interleaved(stage, lanes, rows_per_step, choices),
        streamed_bytes=machine.streamed_bytes if stage.is_move else 0,
    )
    return Match((stage,), shape)


VECTORS = KernelRule(
    name="vectors",
    manner="a row at a time",
    match=_match,
    build=build_cpu_kernel,
    has_no_fallback=True,
)
