"""How a stage's elements are shared out among threads and the lanes of a vector."""

from math import ceil, prod

from padsched._base.decisions import Cause, Decline
from padsched._schedule import speed
from padsched._schedule.cost import loss_of_row_vectors
from padsched._schedule.rules.rule import Request


def vector_lanes(request: Request) -> int:
    stage, machine, choices = request.stage, request.machine, request.choices
    if choices.vector_bytes and machine.vector_bits:
        return max(choices.vector_bytes * 8 // stage.widest_bits, 1)
    bits = machine.vector_bits
    if bits >= speed.CACHE_LINE_BITS and stage.is_move and None in stage.extents[-1:]:
        # A row of unknown length is often short, and such wide stores would each span two lines.
        bits //= 2
    lanes = bits // stage.widest_bits
    # Narrow data that is widened for arithmetic takes two registers, so that its stores fill more.
    return max(lanes * 2 if stage.widest_bits > stage.element_bits else lanes, 1)


def short_row_decline(request: Request) -> Decline | None:
    """For a reduction whose rows are much shorter than its window's."""
    has_one_result = request.stage.element_bits > 0
    if has_one_result and (loss := loss_of_row_vectors(request.stage, vector_lanes(request))):
        return Decline(Cause.NO_GAIN, f"its short rows would take about {loss:.1f} times as long")
    return None


def spread_over_threads(request: Request, row_loop: int, unit: int) -> tuple[int, int]:
    """The number of outer loops that run in parallel, and the chunk of the next one, if any."""
    stage, machine, choices = request.stage, request.machine, request.choices
    extents = stage.spatial_extents
    sizes = [speed.TYPICAL_SIZE if extent is None else max(extent, 1) for extent in extents]
    loads = sum(use.interior_taps for use in stage.inputs)
    element_bytes = stage.element_bits // 8 * max(loads // 2, 1)
    total_bytes = prod(sizes) * element_bytes
    is_small = None not in extents and total_bytes < speed.LEAST_PARALLEL_BYTES
    if choices.tasks == 1 or (is_small and not choices.tasks):
        return 0, 0
    wanted = choices.tasks or speed.TASKS_PER_CORE * machine.cores
    task_bytes = ceil(total_bytes / choices.tasks) if choices.tasks else speed.TASK_BYTES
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
        unit
        if chunked < row_loop
        else max(speed.ROW_CHUNK_ELEMENTS // prod(sizes[row_loop + 1 :]), 1)
    )
    if chunked < row_loop and rows and None in extents[row_loop:]:
        # The rows may be of any length, so a task must not take all of them.
        step_bytes = max(step_bytes, speed.TASK_BYTES * wanted // (tasks * rows))
    return chunked, ceil(task_bytes / step_bytes / unit) * unit
