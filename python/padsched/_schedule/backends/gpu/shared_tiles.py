"""The GPU kernels that go through shared memory: for large windows, and for transposes."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from tvm.s_tir import ScheduleError
from tvm_ffi import Object

from padsched._schedule.backends.backend import KernelRequest, Machine
from padsched._schedule.backends.gpu.thread_kernel import block_threads, widest_access
from padsched._schedule.choices import Choices, Sharing, Storage, storage_of
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.kernel import (
    Chain,
    GpuShape,
    Kernel,
    build_transpose_tiles,
    build_window_tiles,
)

# Adjacent columns share the loads of their windows, and rows those of the weights.
_COLUMNS = 4
_ROWS = 2


def _shape(stage: Stage, machine: Machine, choices: Choices) -> Object:
    vector_bytes = widest_access(choices)
    shape: Object = GpuShape(
        threads=block_threads(machine, choices),
        vector_bytes=vector_bytes,
        lanes=min(max(vector_bytes * 8 // stage.element_bits, 1), _COLUMNS),
        rows=choices.rows or _ROWS,
        is_stencil=True,
        shifts_words=False,
        limits=machine.gpu,
    )
    return shape


def transpose_kernel(request: KernelRequest) -> Kernel | None:
    stage, choices = request.stage, request.choices
    # A small transpose stays in the caches, where a barrier costs more than stray loads.
    is_wanted = choices.shared == Sharing.ALWAYS or (not choices.shared and not stage.fits_in_cache)
    if not (is_wanted and stage.is_single_store and stage.transposes):
        return None
    try:
        return build_transpose_tiles(request.flow, stage, _shape(stage, request.machine, choices))
    except ScheduleError:
        return None


def _chains_around(flow: Dataflow, window: Stage, free: list[Stage]) -> Iterator[list[Stage]]:
    """The longest first. The builder refuses those that it cannot run as one."""
    sources = [
        stage
        for stage in flow.producers(window)
        if stage.outputs[0].same_as(window.slides_over) and storage_of(stage.block) != Storage.STORE
    ]
    before, after = (
        [[stage] for stage in stages if stage in free] + [[]]
        for stages in (sources, flow.consumers(window))
    )
    return ([*source, window, *last] for source, last in product(before, after))


def window_chains(
    flow: Dataflow, windows: list[Stage], machine: Machine, choices: Choices
) -> list[Chain]:
    """From the last window on, so that each keeps the pad before it."""
    chains: list[Chain] = []
    free = [stage for stage in flow.stages if stage.is_single_store]
    for window in reversed(windows):
        for stages in _chains_around(flow, window, free):
            with suppress(ScheduleError):
                kernel = build_window_tiles(flow, stages, window, _shape(window, machine, choices))
                chains.append(
                    Chain(stages, kernel, "through a tile of shared memory", folds_pads=True)
                )
                free = [stage for stage in free if stage not in stages]
                break
    return chains
