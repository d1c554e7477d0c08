"""The CPU schedule: how each kernel is spread over threads and vectors."""

from contextlib import suppress
from math import ceil, gcd, prod

from tvm.error import InternalError
from tvm.s_tir import Schedule
from tvm.s_tir.schedule import LoopRV
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.decisions import Decisions
from padsched._base.lookup import TVM_REFUSALS
from padsched._base.target import core_count, vector_bits
from padsched._schedule.choices import Choices, choices_of
from padsched._schedule.cutting import partition_loops
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.folding import fold_pads
from padsched._schedule.kernel import WHOLE_STAGE, CpuShape, RowShape, build_cpu_kernel, install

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


def _lanes(stage: Stage, target: Target, choices: Choices) -> int:
    if choices.vector_bytes and vector_bits(target):
        return max(choices.vector_bytes * 8 // stage.widest_bits, 1)
    lanes = vector_bits(target) // stage.widest_bits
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


def _rows_per_step(stage: Stage, row_loop: int, target: Target, choices: Choices) -> int:
    """Adjacent rows of a stencil share most of their loads, if there are registers to hold them."""
    taps = stage.steady_taps
    has_channels = any(extent != 1 for extent in stage.extents[row_loop + 1 :])
    if has_channels:
        return 1
    return choices.rows or (4 if 6 <= taps <= 25 and vector_bits(target) >= 512 else 1)


def _wide_pixels(stage: Stage) -> int:
    """With channels last, adjacent pixels share their weights."""
    return 2 if any(use.steady_taps >= 6 and use.has_channels_last for use in stage.inputs) else 1


def _interleaved(stage: Stage, lanes: int, choices: Choices) -> int:
    """A long sum is bound by the latency of its additions, and by reloading its weights."""
    taps, row = stage.steady_taps, stage.extents[-1]
    if taps < 6 or not stage.rounds_each_operation:
        return 1
    return choices.interleave or (4 if taps > 12 or (row is not None and row <= 2 * lanes) else 2)


def _straight_steps(stage: Stage) -> int:
    """Each class of row lengths repeats the edges, which is too much code past a 3x3 window."""
    if any(use.taps > 9 for use in stage.inputs):
        return 0
    return _STRAIGHT_STEPS if stage.steady_taps == 1 else 1


def _threads(
    stage: Stage, row_loop: int, unit: int, target: Target, choices: Choices
) -> tuple[int, int]:
    """The number of outer loops that run in parallel, and the chunk of the next one, if any."""
    sizes = [_TYPICAL_SIZE if extent is None else max(extent, 1) for extent in stage.extents]
    loads = sum(use.steady_taps for use in stage.inputs)
    element_bytes = stage.element_bits // 8 * max(loads // 2, 1)
    total_bytes = prod(sizes) * element_bytes
    is_small = None not in stage.extents and total_bytes < _LEAST_PARALLEL_BYTES
    if choices.tasks == 1 or (is_small and not choices.tasks):
        return 0, 0
    wanted = choices.tasks or _TASKS_PER_CORE * core_count(target)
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
    unit = unit if chunked < row_loop else max(64 // prod(sizes[row_loop + 1 :]), 1)
    if chunked < row_loop and rows and None in stage.extents[row_loop:]:
        # The rows may be of any length, so a task must not take all of them.
        step_bytes = max(step_bytes, _TASK_BYTES * wanted // (tasks * rows))
    return chunked, ceil(task_bytes / step_bytes / unit) * unit


def _build_kernel(flow: Dataflow, stage: Stage, target: Target, decisions: Decisions) -> Dataflow:
    choices = choices_of(flow.function)
    lanes = _lanes(stage, target, choices)
    row_loop = _row_loop(stage, lanes)
    rows_per_step = _rows_per_step(stage, row_loop, target, choices)
    parallel_loops, chunk = _threads(stage, row_loop, rows_per_step, target, choices)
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
    return install(flow, [stage], build_cpu_kernel(flow, stage, WHOLE_STAGE, shape), decisions)


def _fuse_outermost(sch: Schedule, loops: list[LoopRV]) -> LoopRV:
    """As many of `loops` as TVM can fuse. It throws on some mixes of symbolic extents."""
    for count in range(len(loops), 1, -1):
        with suppress(InternalError):
            return sch.fuse(*loops[:count])
    return loops[0]


def _schedule_large_reduction(flow: Dataflow, stage: Stage) -> Dataflow:
    """Threads outside and rows inside, for a consumer such as a dense convolution."""
    if not stage.is_independent:
        return flow
    sch = Schedule(flow.function)
    loops = sch.get_loops(stage.name)
    is_spatial = [it.iter_type == it.DataPar for it in stage.block.iter_vars]
    spatial = [loop for loop, flag in zip(loops, is_spatial, strict=True) if flag]
    reducing = [loop for loop, flag in zip(loops, is_spatial, strict=True) if not flag]
    if len(spatial) < 2 or not reducing:
        return flow
    try:
        sch.reorder(*spatial[:-1], *reducing, spatial[-1])
        sch.parallel(_fuse_outermost(sch, spatial[:-1]))
        sch.decompose_reduction(stage.name, reducing[0])
    except TVM_REFUSALS:
        return flow  # Such as for loops with policies, which TVM does not fuse.
    return Dataflow(sch.mod["main"], flow)


def schedule_blocks(
    flow: Dataflow, names: set[str], target: Target, decisions: Decisions
) -> PrimFunc:
    """Fold, thread, vectorize and cut the unscheduled blocks among `names`."""
    flow = fold_pads(flow, names, decisions)
    remaining = [stage for stage in flow.stages if stage.name in names and stage.is_unscheduled]
    # Stock primitives go first, while every block still has its iterators.
    for stage in remaining:
        if not stage.is_single_store:
            flow = _schedule_large_reduction(flow, flow.named(stage.name))
    for stage in remaining:
        if stage.is_single_store:
            flow = _build_kernel(flow, flow.named(stage.name), target, decisions)
    function = flow.function
    if any(flow.insists_on_cuts(stage) for stage in flow.stages):
        function = partition_loops(function, target, decisions)
    # A fold may have reached a block that is no kernel.
    return ffi_api.keep_values_exact(function)


def schedule_kernels(function: PrimFunc, target: Target) -> PrimFunc:
    """The same schedule for every block, padded or not. The benchmarks' floor uses it."""
    flow = Dataflow(function)
    return schedule_blocks(flow, {stage.name for stage in flow.stages}, target, Decisions())
