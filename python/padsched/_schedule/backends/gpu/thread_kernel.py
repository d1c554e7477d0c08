"""The GPU rule for a stage of one store: how much of it a thread takes."""

from math import prod

from padsched._schedule.backends.backend import KernelRequest, Machine
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Stage
from padsched._schedule.kernel import WHOLE_STAGE, GpuShape, Kernel, build_gpu_kernel

_THREADS = 128
_VECTOR_BYTES = 16
_ROWS = 4
_MOST_STENCIL_LANES = 8
# A stencil too small to fill the GPU is bound by the latency of one thread.
_SMALL_STENCIL_LANES = 2
# The taps of all the elements of one thread. More would run out of registers.
_MOST_TAPS_PER_THREAD = 400
# The indices of this many single loads take longer than memory does.
_LANES_TO_SHIFT = 16
# About half of what the largest GPUs hold at once. A small stencil takes fewer rows to reach it.
_ENOUGH_THREADS = 2**17


def _power_of_two_up_to(limit: int) -> int:
    return 1 << (max(limit, 1).bit_length() - 1)


def block_threads(machine: Machine, choices: Choices) -> int:
    return min(choices.threads or _THREADS, int(machine.gpu.threads))


def widest_access(choices: Choices) -> int:
    """In bytes."""
    return min(choices.vector_bytes or _VECTOR_BYTES, _VECTOR_BYTES)


def _default_lanes(stage: Stage, size: int | None) -> int:
    lanes = _power_of_two_up_to(_VECTOR_BYTES * 8 // stage.element_bits)
    is_small = size is not None and size < lanes * _ENOUGH_THREADS
    return min(lanes, _SMALL_STENCIL_LANES) if is_small and stage.steady_taps > 1 else lanes


def thread_kernel(request: KernelRequest) -> Kernel | None:
    stage, choices = request.stage, request.choices
    if not stage.is_single_store:
        return None
    taps = stage.steady_taps
    size = None if None in stage.extents else prod(extent or 0 for extent in stage.extents)
    elements = _power_of_two_up_to(_MOST_TAPS_PER_THREAD // taps)
    lanes = _default_lanes(stage, size)
    if choices.vector_bytes:
        lanes = _power_of_two_up_to(choices.vector_bytes * 8 // stage.element_bits)
    limits = request.machine.gpu
    lanes = min(lanes, elements, limits.vector_lanes, _MOST_STENCIL_LANES if taps > 1 else lanes)
    columns = lanes if (stage.extents[-1] or 1) % lanes == 0 else 1
    rows = min(choices.rows or _ROWS, elements // columns)
    if not choices.rows and size is not None:
        rows = min(rows, _power_of_two_up_to(size // (columns * _ENOUGH_THREADS)))
    shape = GpuShape(
        threads=block_threads(request.machine, choices),
        vector_bytes=widest_access(choices),
        lanes=lanes,
        rows=rows,
        is_stencil=taps > 1,
        shifts_words=lanes >= _LANES_TO_SHIFT,
        limits=limits,
    )
    return build_gpu_kernel(request.flow, stage, WHOLE_STAGE, shape)
