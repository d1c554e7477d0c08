"""How a stage's elements are shared out among threads and the lanes of a vector."""

from math import ceil, prod

from padsched._schedule.backends.backend import Machine
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Stage

CACHE_LINE_BITS = 512
# Below this many bytes loaded, waking a second thread takes longer than it saves.
_LEAST_PARALLEL_BYTES = 128 * 1024
_TASKS_PER_CORE = 8
_TASK_BYTES = 32 * 1024
# What a symbolic size is taken to be when sizing tasks.
_TYPICAL_SIZE = 512
# A task that takes part of a row takes a multiple of this, so that it has whole vectors.
_ROW_CHUNK_ELEMENTS = 64


def vector_lanes(stage: Stage, machine: Machine, choices: Choices) -> int:
    if choices.vector_bytes and machine.vector_bits:
        return max(choices.vector_bytes * 8 // stage.widest_bits, 1)
    bits = machine.vector_bits
    if bits >= CACHE_LINE_BITS and stage.is_move and None in stage.extents[-1:]:
        # A row of unknown length is often short, and such wide stores would each span two lines.
        bits //= 2
    lanes = bits // stage.widest_bits
    # Narrow data that is widened for arithmetic takes two registers, so that its stores fill more.
    return max(lanes * 2 if stage.widest_bits > stage.element_bits else lanes, 1)


def spread_over_threads(
    stage: Stage, row_loop: int, unit: int, machine: Machine, choices: Choices
) -> tuple[int, int]:
    """The number of outer loops that run in parallel, and the chunk of the next one, if any."""
    extents = stage.spatial_extents
    sizes = [_TYPICAL_SIZE if extent is None else max(extent, 1) for extent in extents]
    loads = sum(use.steady_taps for use in stage.inputs)
    element_bytes = stage.element_bits // 8 * max(loads // 2, 1)
    total_bytes = prod(sizes) * element_bytes
    is_small = None not in extents and total_bytes < _LEAST_PARALLEL_BYTES
    if choices.tasks == 1 or (is_small and not choices.tasks):
        return 0, 0
    wanted = choices.tasks or _TASKS_PER_CORE * machine.cores
    task_bytes = ceil(total_bytes / choices.tasks) if choices.tasks else _TASK_BYTES
    # The loop over rows stays serial, so that no row pays for taking a task index apart.
    chunked = row_loop - 1 if any(extent != 1 for extent in extents[:row_loop]) else row_loop
    tasks = 1
    for depth, extent in enumerate(extents[:chunked]):
        tasks *= extent or 1
        if tasks >= wanted:
            return depth + 1, 0
    rows = extents[chunked]
    if chunked < row_loop and rows and tasks * rows < wanted:
        chunked = row_loop
    step_bytes = max(prod(sizes[chunked + 1 :]) * element_bytes, 1)
    unit = (
        unit if chunked < row_loop else max(_ROW_CHUNK_ELEMENTS // prod(sizes[row_loop + 1 :]), 1)
    )
    if chunked < row_loop and rows and None in extents[row_loop:]:
        # The rows may be of any length, so a task must not take all of them.
        step_bytes = max(step_bytes, _TASK_BYTES * wanted // (tasks * rows))
    return chunked, ceil(task_bytes / step_bytes / unit) * unit
