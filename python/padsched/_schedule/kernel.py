"""Kernel builders: each takes a stage and a region of it, and returns a statement."""

from collections.abc import Sequence
from dataclasses import dataclass

from tvm.tirx import PrimFunc, Stmt
from tvm_ffi import Object

from padsched._base import ffi_api
from padsched._base.decisions import Decisions, NestReport
from padsched._base.records import mirrors, native, received
from padsched._schedule.dataflow import Dataflow, Stage

# docs/architecture.md lists their fields.
KernelRegion = native("KernelRegion")
RowShape = native("RowShape")
CpuShape = native("CpuShape")
ConvolutionShape = native("ConvolutionShape")
GpuLimits = native("GpuLimits")
GpuShape = native("GpuShape")

WHOLE_STAGE = KernelRegion(ranges=[], outer_loops=[])


@mirrors("Kernel")
@dataclass(frozen=True)
class Kernel:
    code: Stmt
    nests: tuple[NestReport, ...] = ()


@dataclass(frozen=True)
class Chain:
    """A kernel that computes several stages, and stores only what the last one does."""

    stages: list[Stage]
    kernel: Kernel
    manner: str
    """How it runs them, for `explain`."""
    folds_pads: bool = False


def build_cpu_kernel(flow: Dataflow, stage: Stage, region: Object, shape: Object) -> Kernel:
    kernel: Kernel = received(ffi_api.build_cpu_kernel(flow.function, stage.block, region, shape))
    return kernel


def build_gpu_kernel(flow: Dataflow, stage: Stage, region: Object, shape: Object) -> Kernel:
    kernel: Kernel = received(ffi_api.build_gpu_kernel(flow.function, stage.block, region, shape))
    return kernel


def build_strip_kernel(
    flow: Dataflow, stages: Sequence[Stage], shapes: Sequence[Object | None]
) -> Kernel:
    blocks = [stage.block for stage in stages]
    kernel: Kernel = received(ffi_api.build_strip_kernel(flow.function, blocks, shapes))
    return kernel


def build_convolution_kernel(
    flow: Dataflow, stages: Sequence[Stage], convolution: Stage, shape: Object
) -> Kernel:
    blocks, position = [stage.block for stage in stages], stages.index(convolution)
    kernel: Kernel = received(
        ffi_api.build_convolution_kernel(flow.function, blocks, position, shape)
    )
    return kernel


def build_window_tiles(
    flow: Dataflow, stages: Sequence[Stage], window: Stage, shape: Object
) -> Kernel:
    blocks, position = [stage.block for stage in stages], stages.index(window)
    kernel: Kernel = received(ffi_api.build_window_tiles(flow.function, blocks, position, shape))
    return kernel


def build_transpose_tiles(flow: Dataflow, stage: Stage, shape: Object) -> Kernel:
    kernel: Kernel = received(ffi_api.build_transpose_tiles(flow.function, stage.block, shape))
    return kernel


def install(
    flow: Dataflow, stages: Sequence[Stage], kernel: Kernel, decisions: Decisions
) -> PrimFunc:
    """Put `kernel`, which computes all of `stages`, in the place of the last of them."""
    decisions.add_nests(kernel.nests)
    blocks = [stage.block for stage in stages]
    return ffi_api.install_kernel(flow.function, blocks, kernel.code)
