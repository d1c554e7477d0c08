"""The back end for each kind of GPU."""

from collections.abc import Mapping

from tvm import DataType
from tvm.relax.backend.cuda import pipeline
from tvm.target import Target
from tvm.tirx import ForKind, PrimFunc

from padsched._base import ffi_api
from padsched._base.lookup import loops_in
from padsched._base.tvm_version import with_vector_accesses
from padsched._schedule.backends.gpu import Gpu


def _fills_bytes(dtype: str) -> bool:
    return int(DataType(dtype).bits) >= 8


def _has_vectorized_loop(function: PrimFunc) -> bool:
    return any(loop.kind == ForKind.VECTORIZED for loop in loops_in(function.body))


class Cuda(Gpu):
    label = "CUDA"
    target_kinds = ("cuda",)
    tuner_key = "cuda"
    relax_pipeline = pipeline
    vector_lanes = 16
    grid_width = 2**31 - 1
    shared_bytes = 48 * 1024

    def static_shared_bytes(self, target: Target) -> int:
        """What a device has beyond 48 kB is for dynamic shared memory alone."""
        return min(super().static_shared_bytes(target), self.shared_bytes)

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        """A misaligned vector would cost the process its GPU."""
        lowered = with_vector_accesses(function) if _has_vectorized_loop(function) else function
        checks = ffi_api.alignment_checks(lowered)
        if not checks:
            return function
        # LLVM would drop a test of what the host code assumes.
        return ffi_api.with_unaligned_arguments(ffi_api.with_assertions(function, checks))

    def tuning_attributes(self) -> Mapping[str, int]:
        # What every CUDA device offers.
        return {**super().tuning_attributes(), "max_threads_per_block": 1024}


class OpenCl(Gpu):
    label = "OpenCL"
    target_kinds = ("opencl",)
    vector_lanes = 16

    def has_type(self, dtype: str) -> bool:
        return _fills_bytes(dtype)

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        return super().finish(ffi_api.with_opencl_selects(function), target)


class Metal(Gpu):
    label = "Metal"
    target_kinds = ("metal",)

    def has_type(self, dtype: str) -> bool:
        return _fills_bytes(dtype) and dtype != "float64"


class WebGpu(Gpu):
    label = "WebGPU"
    target_kinds = ("webgpu",)
    index_bits = 32
    # TVM's runtime folds a wider grid itself, and then runs one block too many.
    grid_width = 65535

    def has_type(self, dtype: str) -> bool:
        return dtype in ("float16", "float32", "int32", "uint32")

    def static_shared_bytes(self, target: Target) -> int:
        """TVM fills in 32 kB, which is twice what WebGPU promises."""
        stated = super().static_shared_bytes(target)
        return self.shared_bytes if stated == 2 * self.shared_bytes else stated

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        return super().finish(ffi_api.with_narrow_unsigned(function), target)
