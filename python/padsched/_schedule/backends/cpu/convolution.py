"""Finds each dense convolution, with the pad before it and the arithmetic after it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from tvm.s_tir import ScheduleError

from padsched._schedule.backends.backend import KernelRequest, Machine
from padsched._schedule.backends.cpu.convolution_shape import convolution_shape
from padsched._schedule.choices import Choices, Storage, storage_of
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.kernel import Chain, build_convolution_kernel


def _is_light(stage: Stage) -> bool:
    return stage.is_single_store and all(use.steady_taps == 1 for use in stage.inputs)


def _source(flow: Dataflow, stage: Stage, free: set[str]) -> list[Stage]:
    """Neighbouring tasks both compute the rows between them, so it has to be cheap."""
    return [
        producer
        for producer in flow.producers(stage)
        if producer.name in free
        and stage.convolves(producer)
        and _is_light(producer)
        and not producer.has_slow_math
        and storage_of(producer.block) != Storage.STORE
    ][:1]


def _epilogue(flow: Dataflow, stage: Stage, free: set[str]) -> list[Stage]:
    return [c for c in flow.consumers(stage) if c.name in free and _is_light(c) and not c.is_pad][
        :1
    ]


def _longest_chain(request: KernelRequest, free: set[str]) -> Chain | None:
    flow, stage = request.flow, request.stage
    if (shape := convolution_shape(request)) is None:
        return None
    for before, after in product(
        (_source(flow, stage, free), []), (_epilogue(flow, stage, free), [])
    ):
        stages = [*before, stage, *after]
        with suppress(ScheduleError):
            kernel = build_convolution_kernel(flow, stages, stage, shape)
            return Chain(stages, kernel, "as a dense convolution, in one pass", folds_pads=True)
    return None


def convolution_kernels(
    flow: Dataflow, selected: set[str], machine: Machine, choices: Choices
) -> Iterator[Chain]:
    free = set(selected)
    for stage in flow.stages:
        if stage.name in free and (
            chain := _longest_chain(KernelRequest(flow, stage, machine, choices), free)
        ):
            free -= {taken.name for taken in chain.stages}
            yield chain
