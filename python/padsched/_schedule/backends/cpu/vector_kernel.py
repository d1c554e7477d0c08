"""The CPU rule for a stage of one store: how it is spread over threads and vectors."""

from math import ceil, gcd, prod

from padsched._schedule.backends.backend import KernelRequest, Machine
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Stage
from padsched._schedule.kernel import WHOLE_STAGE, CpuShape, Kernel, RowShape, build_cpu_kernel

# Below this many bytes loaded, waking a second thread takes longer than it saves.
_LEAST_PARALLEL_BYTES = 128 * 1024
_TASKS_PER_CORE = 8
_TASK_BYTES = 32 * 1024
# What a symbolic size is taken to be when sizing tasks.
_TYPICAL_SIZE = 512
# Limits on the code for one step along a row, which covers whole pixels.
_MOST_VECTORS_PER_STEP = 24
_MOST_LOADS_PER_STEP = 160
# A copy of a row this short costs less than the set-up of a loop of symbolic extent.
_STRAIGHT_STEPS = 8
_MOST_STRAIGHT_TAPS = 3 * 3
# A task that takes part of a row takes a multiple of this, so that it has whole vectors.
_ROW_CHUNK_ELEMENTS = 64
# From this many taps on, a stencil is bound by its arithmetic and not by memory.
_LONG_SUM = 6
_VERY_LONG_SUM = 12
_FEW_INTERLEAVED = 2
_MOST_INTERLEAVED = 4
# AVX-512 has 32 registers, which hold the loads that this many rows of a 5x5 window share.
_AVX512_BITS = 512
_MOST_TAPS_TO_SHARE = 5 * 5
_SHARING_ROWS = 4
_SHARING_PIXELS = 2


def _lanes(stage: Stage, machine: Machine, choices: Choices) -> int:
    if choices.vector_bytes and machine.vector_bits:
        return max(choices.vector_bytes * 8 // stage.widest_bits, 1)
    lanes = machine.vector_bits // stage.widest_bits
    # Narrow data that is widened for arithmetic takes two registers, so that its stores fill more.
    return max(lanes * 2 if stage.widest_bits > stage.element_bits else lanes, 1)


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
    has_registers = taps <= _MOST_TAPS_TO_SHARE and machine.vector_bits >= _AVX512_BITS
    return choices.rows or (_SHARING_ROWS if taps >= _LONG_SUM and has_registers else 1)


def _wide_pixels(stage: Stage) -> int:
    """With channels last, adjacent pixels share their weights."""
    shares = any(use.steady_taps >= _LONG_SUM and use.has_channels_last for use in stage.inputs)
    return _SHARING_PIXELS if shares else 1


def _interleaved(stage: Stage, lanes: int, choices: Choices) -> int:
    """A long sum is bound by the latency of its additions, and by reloading its weights."""
    taps, row = stage.steady_taps, stage.extents[-1]
    if taps < _LONG_SUM or not stage.rounds_each_operation:
        return 1
    is_latency_bound = taps > _VERY_LONG_SUM or (row is not None and row <= 2 * lanes)
    return choices.interleave or (_MOST_INTERLEAVED if is_latency_bound else _FEW_INTERLEAVED)


def _straight_steps(stage: Stage) -> int:
    """Each class of row lengths repeats the edges, which is too much code past a 3x3 window."""
    if any(use.taps > _MOST_STRAIGHT_TAPS for use in stage.inputs):
        return 0
    return _STRAIGHT_STEPS if stage.steady_taps == 1 else 1


def _threads(
    stage: Stage, row_loop: int, unit: int, machine: Machine, choices: Choices
) -> tuple[int, int]:
    """The number of outer loops that run in parallel, and the chunk of the next one, if any."""
    sizes = [_TYPICAL_SIZE if extent is None else max(extent, 1) for extent in stage.extents]
    loads = sum(use.steady_taps for use in stage.inputs)
    element_bytes = stage.element_bits // 8 * max(loads // 2, 1)
    total_bytes = prod(sizes) * element_bytes
    is_small = None not in stage.extents and total_bytes < _LEAST_PARALLEL_BYTES
    if choices.tasks == 1 or (is_small and not choices.tasks):
        return 0, 0
    wanted = choices.tasks or _TASKS_PER_CORE * machine.cores
    task_bytes = ceil(total_bytes / choices.tasks) if choices.tasks else _TASK_BYTES
    # The loop over rows stays serial, so that no row pays for taking a task index apart.
    chunked = row_loop - 1 if any(extent != 1 for extent in stage.extents[:row_loop]) else row_loop
    tasks = 1
    for depth, extent in enumerate(stage.extents[:chunked]):
        tasks *= extent or 1
        if tasks >= wanted:
            return depth + 1, 0
    rows = stage.extents[chunked]
    if chunked < row_loop and rows and tasks * rows < wanted:
        chunked = row_loop
    step_bytes = max(prod(sizes[chunked + 1 :]) * element_bytes, 1)
    unit = (
        unit if chunked < row_loop else max(_ROW_CHUNK_ELEMENTS // prod(sizes[row_loop + 1 :]), 1)
    )
    if chunked < row_loop and rows and None in stage.extents[row_loop:]:
        # The rows may be of any length, so a task must not take all of them.
        step_bytes = max(step_bytes, _TASK_BYTES * wanted // (tasks * rows))
    return chunked, ceil(task_bytes / step_bytes / unit) * unit


def vector_kernel(request: KernelRequest) -> Kernel | None:
    stage, machine, choices = request.stage, request.machine, request.choices
    if not (stage.is_single_store and stage.spatial_extents):
        return None
    lanes = _lanes(stage, machine, choices)
    row_loop = _row_loop(stage, lanes)
    rows_per_step = _rows_per_step(stage, row_loop, machine, choices)
    parallel_loops, chunk = _threads(stage, row_loop, rows_per_step, machine, choices)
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
        interleaved=_interleaved(stage, lanes, choices),
    )
    return build_cpu_kernel(request.flow, stage, WHOLE_STAGE, shape)
