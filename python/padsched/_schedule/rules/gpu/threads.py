"""The GPU rule for a stage of one store: how much of it a thread takes."""

from collections.abc import Sequence
from math import prod

from padsched._base import ffi_api
from padsched._base.decisions import Cause, Decline
from padsched._schedule import speed
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Stage
from padsched._schedule.kernel import GpuShape, build_gpu_kernel
from padsched._schedule.machine import Machine
from padsched._schedule.rules.rule import KernelRule, Match, Request

_WORD_BYTES = 4


def _power_of_two_up_to(limit: int) -> int:
    return 1 << (max(limit, 1).bit_length() - 1)


def block_threads(machine: Machine, choices: Choices, usual: int = speed.GPU_THREADS) -> int:
    return min(choices.threads or usual, int(machine.gpu.threads))


def widest_access(request: Request, stages: Sequence[Stage]) -> int:
    """In bytes."""
    is_widened = request.machine.widens_bfloat and any(
        "bfloat16" in ffi_api.data_types(stage.block) for stage in stages
    )
    most = speed.GPU_VECTOR_BYTES // (2 if is_widened else 1)
    return min(request.choices.vector_bytes or most, most)


def _default_lanes(stage: Stage, size: int | None) -> int:
    lanes = _power_of_two_up_to(speed.GPU_VECTOR_BYTES * 8 // stage.element_bits)
    is_small = size is not None and size < lanes * speed.GPU_ENOUGH_THREADS
    few = max(speed.GPU_SMALL_STENCIL_LANES, _WORD_BYTES * 8 // stage.element_bits)
    return min(lanes, few) if is_small and stage.interior_taps > 1 else lanes


def _has_ragged_bytes(stage: Stage) -> bool:
    """Whether it taps bytes, and its rows or theirs are not whole words."""
    tapped = max(stage.inputs, key=lambda use: use.interior_taps).buffer
    widths = [stage.extents[-1], getattr(tapped.shape[-1], "value", None)]
    return "int8" in str(tapped.dtype) and any((width or 1) % _WORD_BYTES for width in widths)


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
    shifted_lanes = min(lanes, elements, limits.vector_lanes)
    shifts = _has_ragged_bytes(stage) if taps > 1 else shifted_lanes >= speed.GPU_LANES_TO_SHIFT
    most_lanes = speed.GPU_MOST_STENCIL_LANES if taps > 1 else lanes
    lanes = min(lanes, elements, limits.vector_lanes, most_lanes)
    columns = lanes if (stage.extents[-1] or 1) % lanes == 0 else 1
    rows = min(choices.rows or speed.GPU_ROWS, elements // columns)
    if not choices.rows and size is not None:
        rows = min(rows, _power_of_two_up_to(size // (columns * speed.GPU_ENOUGH_THREADS)))
    shape = GpuShape(
        threads=block_threads(request.machine, choices),
        vector_bytes=widest_access(request, [stage]),
        lanes=lanes,
        rows=rows,
        is_stencil=taps > 1,
        shifted_lanes=shifted_lanes if shifts and shifted_lanes >= _WORD_BYTES else 0,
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
