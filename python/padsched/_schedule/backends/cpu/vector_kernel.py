"""The CPU rule for a stage of one store: how it is spread over threads and vectors."""

from math import ceil, gcd

from tvm.s_tir import ScheduleError
from tvm_ffi import Object

from padsched._schedule.backends.backend import KernelRequest, Machine
from padsched._schedule.backends.cpu.sharing import spread_over_threads, vector_lanes
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Stage
from padsched._schedule.kernel import WHOLE_STAGE, CpuShape, Kernel, RowShape, build_cpu_kernel

# Limits on the code for one step along a row, which covers whole pixels.
_MOST_VECTORS_PER_STEP = 24
_MOST_LOADS_PER_STEP = 160
# A copy of a row this short costs less than the set-up of a loop of symbolic extent.
_STRAIGHT_STEPS = 8
_MOST_STRAIGHT_TAPS = 3 * 3
# From this many taps on, a stencil is bound by its arithmetic and not by memory.
_LONG_SUM = 6
_VERY_LONG_SUM = 12
_FEW_INTERLEAVED = 2
_MOST_INTERLEAVED = 4
# AVX-512 has 32 registers, which hold the loads that this many rows of a 5x5 window share.
_AVX512_BITS = 512
_MOST_TAPS_TO_SHARE = 5 * 5
_SHARING_ROWS = 4
_WIDEST_SHARING_STRIDE = 2
_SHARING_PIXELS = 2
# With fewer registers, two rows of that window gain if few of their vectors are edges.
_WIDE_ROW = 256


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
        if vectors * stage.steady_taps > _MOST_LOADS_PER_STEP or vectors > _MOST_VECTORS_PER_STEP:
            break
        if (stage.extents[-1] or lanes) < 2 * lanes or (
            shares_weights and elements == stage.extents[-1]
        ):
            row = axis - 1
    return row


def _rows_per_step(stage: Stage, row_loop: int, machine: Machine, choices: Choices) -> int:
    """Adjacent rows of a stencil share most of their loads, if there are registers to hold them."""
    taps = stage.steady_taps
    has_channels = any(extent != 1 for extent in stage.extents[row_loop + 1 :])
    if has_channels:
        return 1
    is_sparse = any(use.stride > _WIDEST_SHARING_STRIDE for use in stage.inputs)
    if choices.rows or is_sparse or not _LONG_SUM <= taps <= _MOST_TAPS_TO_SHARE:
        return choices.rows or 1
    if machine.vector_bits >= _AVX512_BITS:
        return _SHARING_ROWS
    is_wide = (stage.extents[-1] or 0) >= _WIDE_ROW
    return 2 if taps == _MOST_TAPS_TO_SHARE and is_wide else 1


def _wide_pixels(stage: Stage) -> int:
    """With channels last, adjacent pixels share their weights."""
    shares = any(use.steady_taps >= _LONG_SUM and use.has_channels_last for use in stage.inputs)
    return _SHARING_PIXELS if shares else 1


def _interleaved(stage: Stage, lanes: int, rows: int, choices: Choices) -> int:
    """A long sum is bound by the latency of its additions, and by reloading its weights."""
    taps, row = stage.steady_taps, stage.extents[-1]
    if taps < _LONG_SUM or not stage.rounds_each_operation:
        return 1
    is_latency_bound = taps > _VERY_LONG_SUM or (row is not None and row <= 2 * lanes)
    most = 2 * _MOST_INTERLEAVED if rows == 2 else _MOST_INTERLEAVED
    return choices.interleave or (most if is_latency_bound else _FEW_INTERLEAVED)


def _straight_steps(stage: Stage) -> int:
    """Each class of row lengths repeats the edges, which is too much code past a 3x3 window."""
    if any(use.taps > _MOST_STRAIGHT_TAPS for use in stage.inputs):
        return 0
    return _STRAIGHT_STEPS if stage.steady_taps == 1 else 1


def vector_shape(request: KernelRequest) -> Object | None:
    stage, machine, choices = request.stage, request.machine, request.choices
    if not (stage.is_single_store and stage.spatial_extents):
        return None
    lanes = vector_lanes(stage, machine, choices)
    row_loop = _row_loop(stage, lanes)
    rows_per_step = _rows_per_step(stage, row_loop, machine, choices)
    parallel_loops, chunk = spread_over_threads(stage, row_loop, rows_per_step, machine, choices)
    row = RowShape(
        lanes=lanes,
        rows_per_step=rows_per_step,
        straight_steps=_straight_steps(stage),
        wide_pixels=_wide_pixels(stage),
    )
    shape: Object = CpuShape(
        parallel_loops=parallel_loops,
        chunk=chunk,
        row_loop=row_loop,
        row=row,
        interleaved=_interleaved(stage, lanes, rows_per_step, choices),
    )
    return shape


def vector_kernel(request: KernelRequest) -> Kernel | None:
    if (shape := vector_shape(request)) is None:
        return None
    try:
        return build_cpu_kernel(request.flow, request.stage, WHOLE_STAGE, shape)
    except ScheduleError as refusal:
        # Several sizes that are long sums multiply out to more terms than an address may have.
        if "index arithmetic exceeds" in str(refusal):
            return None
        raise
