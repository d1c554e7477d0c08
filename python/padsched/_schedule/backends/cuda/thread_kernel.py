"""The CUDA schedule: how much of each kernel a thread takes."""

from dataclasses import dataclass
from math import prod

from tvm.target import Target
from tvm.tirx import PrimFunc
from tvm_ffi import Object

from padsched._base.decisions import Decisions
from padsched._schedule.backends.cuda.stock_schedule import schedule_by_default
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.folding import fold_pads, has_heavy_consumer
from padsched._schedule.kernel import WHOLE_STAGE, GpuShape, build_gpu_kernel, install

_THREADS = 256
_VECTOR_BYTES = 16
# The taps of all the elements of one thread. More would run out of registers.
_MOST_TAPS_PER_THREAD = 400
# About half of what the largest GPUs hold at once. A small stencil takes fewer rows to reach it.
_ENOUGH_THREADS = 2**17


@dataclass(frozen=True)
class GpuChoices:
    """What is left out is chosen for each kernel."""

    threads: int | None = None
    vector_bytes: int | None = None
    rows: int | None = None


DEFAULT_CHOICES = GpuChoices()
# What the benchmarks race against each other.
CANDIDATES = {
    "default": DEFAULT_CHOICES,
    "128 threads": GpuChoices(threads=128),
    "512 threads": GpuChoices(threads=512),
    "8 bytes": GpuChoices(vector_bytes=8),
    "32 bytes": GpuChoices(vector_bytes=32),
    "1 row": GpuChoices(rows=1),
    "8 rows": GpuChoices(rows=8),
}


def _power_of_two_up_to(limit: int) -> int:
    return 1 << (max(limit, 1).bit_length() - 1)


def _shape(stage: Stage, target: Target, choices: GpuChoices) -> Object:
    taps = stage.steady_taps
    vector_bytes = choices.vector_bytes or _VECTOR_BYTES
    elements = _power_of_two_up_to(_MOST_TAPS_PER_THREAD // taps)
    lanes = min(_power_of_two_up_to(vector_bytes * 8 // stage.element_bits), elements)
    if taps > 1:
        lanes = min(lanes, 8)
    columns = lanes if (stage.extents[-1] or 1) % lanes == 0 else 1
    rows = min(choices.rows or 4, elements // columns)
    if choices.rows is None and None not in stage.extents:
        size = prod(extent or 0 for extent in stage.extents)
        rows = min(rows, _power_of_two_up_to(size // (columns * _ENOUGH_THREADS)))
    return GpuShape(
        threads=min(choices.threads or _THREADS, int(target.attrs["max_num_threads"])),
        vector_bytes=min(vector_bytes, _VECTOR_BYTES),
        lanes=lanes,
        rows=rows,
        is_stencil=taps > 1,
    )


def is_light(flow: Dataflow) -> bool:
    """Whether the whole function is bound by memory, and so takes this schedule."""
    return all(stage.is_kernel for stage in flow.stages) and not has_heavy_consumer(flow)


def schedule_blocks(
    flow: Dataflow,
    names: set[str],
    target: Target,
    decisions: Decisions,
    choices: GpuChoices = DEFAULT_CHOICES,
) -> PrimFunc:
    """Fold the blocks among `names`, and make one launch of each block that remains.

    A function with a heavy consumer is left to TVM's rules, which tile it and inline the pad.
    """
    if not is_light(flow):
        return schedule_by_default(flow.function, target, decisions)
    flow = fold_pads(flow, names | {s.name for s in flow.stages if s.window}, decisions)
    if not all(stage.is_single_store for stage in flow.stages):
        return schedule_by_default(flow.function, target, decisions)
    for name in [stage.name for stage in flow.stages]:
        stage = flow.named(name)
        shape = _shape(stage, target, choices)
        flow = install(flow, [stage], build_gpu_kernel(flow, stage, WHOLE_STAGE, shape), decisions)
    return flow.function


def schedule_kernels(function: PrimFunc, target: Target) -> PrimFunc:
    """The same schedule for every block, padded or not. The benchmarks' floor uses it."""
    flow = Dataflow(function)
    return schedule_blocks(flow, {stage.name for stage in flow.stages}, target, Decisions())
