"""The library's kernel builders, and its queries of whether each can take some stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tvm.tirx import Stmt
from tvm_ffi import Object

from padsched._base import ffi_api
from padsched._base.decisions import NestReport, Refused
from padsched._base.records import mirrors, native, received
from padsched._schedule.dataflow import Dataflow, Stage

# The headers of src/cpp/kernel/ explain their fields.
StagePart = native("StagePart")
RowShape = native("RowShape")
CpuShape = native("CpuShape")
StripShape = native("StripShape")
ResizeShape = native("ResizeShape")
ConvolutionShape = native("ConvolutionShape")
GpuShape = native("GpuShape")


@mirrors("Kernel")
@dataclass(frozen=True)
class Kernel:
    """A statement that computes some stages, and stores only what is used beyond them."""

    code: Stmt
    nests: tuple[NestReport, ...] = ()


@mirrors("RowWork")
@dataclass(frozen=True)
class RowWork:
    operations: int
    logic: int
    scalar_share: float


Query = Callable[[Dataflow, Sequence[Stage], Object], Refused | None]
Builder = Callable[[Dataflow, Sequence[Stage], Object], Kernel | Refused]


def _on_stages(function: Callable[..., Any]) -> Any:
    def call(flow: Dataflow, stages: Sequence[Stage], *arguments: Object) -> Any:
        return received(function(flow.function, [stage.block for stage in stages], *arguments))

    return call


def build_cpu_kernel(flow: Dataflow, stages: Sequence[Stage], shape: Object) -> Kernel | Refused:
    return build_cpu_part(flow, stages, shape, StagePart(ranges=[], outer_loops=[]))


# It takes a `StagePart` after the shape, for a rule that puts loops of its own around the kernel.
build_cpu_part: Callable[..., Kernel | Refused] = _on_stages(ffi_api.build_cpu_kernel)

count_row_work: Callable[..., RowWork | Refused] = _on_stages(ffi_api.count_row_work)
check_cpu_kernel: Query = _on_stages(ffi_api.check_cpu_kernel)
check_shifts: Query = _on_stages(ffi_api.check_shifts)
build_shifts: Builder = _on_stages(ffi_api.build_shifts)
check_resize: Query = _on_stages(ffi_api.check_resize)
build_resize: Builder = _on_stages(ffi_api.build_resize)
check_strips: Query = _on_stages(ffi_api.check_strips)
build_strips: Builder = _on_stages(ffi_api.build_strips)
check_convolution: Query = _on_stages(ffi_api.check_convolution)
build_convolution: Builder = _on_stages(ffi_api.build_convolution)
build_gpu_kernel: Builder = _on_stages(ffi_api.build_gpu_kernel)
check_boxes: Query = _on_stages(ffi_api.check_boxes)
build_boxes: Builder = _on_stages(ffi_api.build_boxes)
check_transpose_tiles: Query = _on_stages(ffi_api.check_transpose_tiles)
build_transpose_tiles: Builder = _on_stages(ffi_api.build_transpose_tiles)
