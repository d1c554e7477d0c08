"""The CPU rule for a window that is too large to unroll: a loop over a few accumulators."""

from tvm.s_tir import ScheduleError
from tvm_ffi import Object

from padsched._schedule.backends.backend import KernelRequest
from padsched._schedule.backends.cpu.sharing import spread_over_threads, vector_lanes
from padsched._schedule.kernel import WHOLE_STAGE, CpuShape, Kernel, RowShape, build_cpu_kernel

# Enough to hide the latency of an addition on two ports, and half of AVX2's registers.
_ACCUMULATORS = 8
# Adjacent rows share their loads, and fill the accumulators where a row is short.
_ROWS = 4


def _row_loop(extents: tuple[int | None, ...], lanes: int) -> int:
    """Innermost axes that fill no vector, such as an image's channels, join the row before them."""
    row, elements = len(extents) - 1, 1
    while row > 0 and (elements := elements * (extents[row] or lanes)) <= lanes // 2:
        row -= 1
    return row


def window_shape(request: KernelRequest) -> Object | None:
    stage, machine, choices = request.stage, request.machine, request.choices
    extents = stage.spatial_extents
    if stage.terms is None or not extents or any(use.is_transposed for use in stage.inputs):
        return None
    lanes = vector_lanes(stage, machine, choices)
    if lanes == 1:
        return None
    row_loop = _row_loop(extents, lanes)
    rows = choices.rows or _ROWS
    parallel_loops, chunk = spread_over_threads(stage, row_loop, rows, machine, choices)
    shape: Object = CpuShape(
        parallel_loops=parallel_loops,
        chunk=chunk,
        row_loop=row_loop,
        row=RowShape(lanes=lanes, rows_per_step=rows, straight_steps=0, wide_pixels=1),
        interleaved=choices.interleave or _ACCUMULATORS,
    )
    return shape


def window_kernel(request: KernelRequest) -> Kernel | None:
    if (shape := window_shape(request)) is None:
        return None
    try:
        return build_cpu_kernel(request.flow, request.stage, WHOLE_STAGE, shape)
    except ScheduleError:
        return None
