"""The GPU rule for a stage of one store: how much of it a thread takes."""

from math import prod

from padsched._base.decisions import Cause, Decline
from padsched._schedule import speed
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Stage
from padsched._schedule.kernel import GpuShape, build_gpu_kernel
from padsched._schedule.machine import Machine
from padsched._schedule.rules.rule import KernelRule, Match, Request


def _power_of_two_up_to(limit: int) -> int:
    return 1 << (max(limit, 1).bit_length() - 1)


def block_threads(machine: Machine, choices: Choices) -> int:
    return min(choices.threads or speed.GPU_THREADS, int(machine.gpu.threads))


def widest_access(choices: Choices) -> int:
    """In bytes."""
    return min(choices.vector_bytes or speed.GPU_VECTOR_BYTES, speed.GPU_VECTOR_BYTES)


def _default_lanes(stage: Stage, size: int | None) -> int:
    lanes = _power_of_two_up_to(speed.GPU_VECTOR_BYTES * 8 // stage.element_bits)
    is_small = size is not None and size < lanes * speed.GPU_ENOUGH_THREADS
    return (
        min(lanes, speed.GPU_SMALL_STENCIL_LANES) if is_small and stage.interior_taps > 1 else lanes
    )


def _match(request: Request) -> Match | Decline:
    stage, choices = request.stage, request.choices
    if not stage.is_single_store:
        return Decline(Cause.OTHER_KIND, "it is not one store for each element of a tensor")
    taps = stage.interior_taps
    size = None if None in stage.extents else prod(extent or 0 for extent in stage.extents)
    elements = _power_of_two_up_to(speed.GPU_MOST_TAPS_PER_THREAD // taps)
    lanes = _default_lanes(stage, size)
    if choices.vector_bytes:
        lanes = _power_of_two_up_to(choices.vector_bytes * 8 // stage.element_bits)
    limits = request.machine.gpu
    most_lanes = speed.GPU_MOST_STENCIL_LANES if taps > 1 else lanes
    lanes = min(lanes, elements, limits.vector_lanes, most_lanes)
    columns = lanes if (stage.extents[-1] or 1) % lanes == 0 else 1
    rows = min(choices.rows or speed.GPU_ROWS, elements // columns)
    if not choices.rows and size is not None:
        rows = min(rows, _power_of_two_up_to(size // (columns * speed.GPU_ENOUGH_THREADS)))
    shape = GpuShape(
        threads=block_threads(request.machine, choices),
        vector_bytes=widest_access(choices),
        lanes=lanes,
        rows=rows,
        is_stencil=taps > 1,
        shifts_words=lanes >= speed.GPU_LANES_TO_SHIFT,
        limits=limits,
    )
    return Match((stage,), shape)


THREADS = KernelRule(
    name="threads",
    manner="with a few elements for each thread",
    match=_match,
    build=build_gpu_kernel,
    has_no_fallback=True,
)
