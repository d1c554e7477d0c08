"""The facts of the machine that a target stands for. Those that it omits come from the host."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tvm.support import nvcc
from tvm.target import Target, codegen

from padsched._base import ffi_api
from padsched._base.records import native
from padsched._base.target import triple_of
from padsched._schedule import speed

CPU_KINDS = ("llvm", "c")
GpuLimits = native("GpuLimits")

_HOST_CACHES = Path("/sys/devices/system/cpu/cpu0/cache")


@dataclass(frozen=True)
class Machine:
    target: Target
    vector_bits: int = 0
    """0 where padsched should emit no vector types."""
    vector_registers: int = 16
    cores: int = 1
    cache_bytes: int = speed.CACHE_BYTES
    """Of one core's second-level cache."""
    streamed_bytes: int = 0
    """From this much output on, a copy writes past the caches. 0 where it never does."""
    gpu: Any = None
    """A `GpuLimits`."""
    widens_bfloat: bool = False
    """Whether TVM moves bfloat16 as CUDA's float32, whose vectors have at most 4 lanes."""

    def cache_share(self, share: float) -> int:
        """In bytes."""
        return int(min(self.cache_bytes, speed.CACHE_BYTES) * share)


@dataclass(frozen=True)
class GpuKind:
    """What every device of one kind offers, and a target has no attribute for."""

    vector_lanes: int = 4
    """Of its widest vector type."""
    index_bits: int = 64
    grid_width: int = 2**22
    """The blocks along a grid's x. With their threads, they can be counted in 32 bits."""
    shared_bytes: int = 16 * 1024
    threads: int = 256


_GPU_KINDS = {
    "cuda": GpuKind(vector_lanes=16, grid_width=2**31 - 1, shared_bytes=48 * 1024, threads=1024),
    "opencl": GpuKind(vector_lanes=16),
    # TVM's runtime folds a wider grid itself, and then runs one block too many.
    "webgpu": GpuKind(index_bits=32, grid_width=65535),
}


def gpu_kind(target: Target) -> GpuKind:
    return _GPU_KINDS.get(target.kind.name, GpuKind())


def _static_shared_bytes(target: Target) -> int:
    promised = gpu_kind(target).shared_bytes
    stated = int(target.attrs.get("max_shared_memory_per_block", promised))
    # What a CUDA device has beyond its promise is for dynamic shared memory alone.
    if target.kind.name == "cuda":
        return min(stated, promised)
    # TVM fills in twice what WebGPU promises.
    return promised if target.kind.name == "webgpu" and stated == 2 * promised else stated


def _gpu(target: Target) -> Machine:
    kind, threads = gpu_kind(target), int(target.attrs["max_num_threads"])
    limits = GpuLimits(
        threads=min(threads, int(target.attrs.get("max_threads_per_block", threads))),
        vector_lanes=kind.vector_lanes,
        index_bits=kind.index_bits,
        grid_width=kind.grid_width,
        shared_bytes=_static_shared_bytes(target),
    )
    is_cuda = target.kind.name == "cuda"
    widens = is_cuda and not nvcc.have_bf16(nvcc.get_target_compute_version(target))
    return Machine(target, gpu=limits, widens_bfloat=widens)


def _cache_bytes(target: Target, level: int, otherwise: int) -> int:
    size = _HOST_CACHES / f"index{level}" / "size"
    if target.attrs.get("mcpu") == codegen.llvm_get_system_cpu() and size.exists():
        return int(size.read_text().strip().removesuffix("K")) * 1024
    return otherwise


def _cpu(target: Target) -> Machine:
    bits = ffi_api.vector_bits(target)
    is_risc = triple_of(target).startswith(("aarch64", "arm64", "riscv"))
    last_cache = min(_cache_bytes(target, 3, speed.LAST_CACHE_BYTES), speed.LAST_CACHE_BYTES)
    streams = target.kind.name == "llvm" and triple_of(target).startswith("x86_64")
    return Machine(
        target,
        vector_bits=bits,
        vector_registers=32 if is_risc or bits >= 512 else 16,
        cores=max(int(target.attrs.get("num-cores", 0)), 0) or os.cpu_count() or 1,
        cache_bytes=_cache_bytes(target, 2, speed.CACHE_BYTES),
        # The input takes the other half.
        streamed_bytes=last_cache // 2 if streams else 0,
    )


def machine_of(target: Target) -> Machine:
    if target.kind.name in CPU_KINDS:
        return _cpu(target)
    return _gpu(target) if "max_num_threads" in target.attrs else Machine(target)
