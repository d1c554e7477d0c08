"""Finds the chains of filters that are best run a strip at a time, with no whole image between."""

from collections.abc import Iterator
from contextlib import suppress

from tvm.s_tir import ScheduleError
from tvm_ffi import Object

from padsched._schedule.backends.backend import KernelRequest, Machine
from padsched._schedule.backends.cpu.vector_kernel import vector_shape
from padsched._schedule.backends.cpu.window_kernel import window_shape
from padsched._schedule.budget import HEAVY_REUSE
from padsched._schedule.choices import Choices, Storage, storage_of
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.kernel import Chain, Kernel, build_strip_kernel

# The rows that are computed twice add up along a chain.
_LONGEST_CHAIN = 6


def _passes_on(flow: Dataflow, stage: Stage, later: list[Stage]) -> bool:
    """Whether the stages after it are all that read its large buffer, and read it lightly."""
    consumers = flow.consumers(stage)
    if flow.is_output(stage) or not consumers or storage_of(stage.block) == Storage.STORE:
        return False
    uses = [consumer.use_of(stage) for consumer in consumers if consumer in later]
    is_light = all(use is not None and use.reuse < HEAVY_REUSE for use in uses)
    return len(uses) == len(consumers) and is_light and not stage.fits_in_cache


def _longest_kernel(
    flow: Dataflow, chain: list[Stage], shapes: dict[Stage, Object | None]
) -> tuple[list[Stage], Kernel | None]:
    for first in range(len(chain) - 1):
        stages = chain[first:]
        with suppress(ScheduleError):
            return stages, build_strip_kernel(flow, stages, [shapes[stage] for stage in stages])
    return chain[-1:], None


def strip_kernels(flow: Dataflow, selected: set[str], machine: Machine) -> Iterator[Chain]:
    shapes = {}
    for stage in flow.stages:
        request = KernelRequest(flow, stage, machine, Choices())
        is_offered = stage.name in selected and stage.is_unscheduled
        shapes[stage] = (vector_shape(request) or window_shape(request)) if is_offered else None
    pending = list(flow.stages)
    while pending:
        chain = [pending[-1]]
        for stage in reversed(pending[-_LONGEST_CHAIN:-1]):
            if None in (shapes[stage], shapes[chain[-1]]) or not _passes_on(flow, stage, chain):
                break
            chain.insert(0, stage)
        stages, kernel = _longest_kernel(flow, chain, shapes)
        del pending[-len(stages) :]
        if kernel is not None:
            yield Chain(stages, kernel, "a strip at a time, with no whole buffer between them")
