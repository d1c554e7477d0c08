"""The back end for each kind of GPU."""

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
    relax_pipeline = pipeline

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        """A misaligned vector would cost the process its GPU."""
        function = ffi_api.with_passable_arguments(ffi_api.with_cuda_literals(function))
        lowered = with_vector_accesses(function) if _has_vectorized_loop(function) else function
        checks = ffi_api.alignment_checks(lowered)
        if not checks:
            return function
        # LLVM would drop a test of what the host code assumes.
        return ffi_api.with_unaligned_arguments(ffi_api.with_assertions(function, checks))


class OpenCl(Gpu):
    label = "OpenCL"
    target_kinds = ("opencl",)

    def has_type(self, dtype: str) -> bool:
        return _fills_bytes(dtype)

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        function = ffi_api.with_shallow_sums(ffi_api.with_opencl_selects(function))
        return super().finish(function, target)


class Metal(Gpu):
    label = "Metal"
    target_kinds = ("metal",)

    def has_type(self, dtype: str) -> bool:
        return _fills_bytes(dtype) and dtype != "float64"

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        return super().finish(ffi_api.with_shallow_sums(function), target)


class WebGpu(Gpu):
    label = "WebGPU"
    target_kinds = ("webgpu",)

    def has_type(self, dtype: str) -> bool:
        return dtype in ("float16", "float32", "int32", "uint32")

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        return super().finish(ffi_api.with_narrow_unsigned(function), target)
