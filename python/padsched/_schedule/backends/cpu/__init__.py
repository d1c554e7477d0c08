"""The back end for LLVM and C."""

import os
from collections.abc import Iterable, Mapping, Sequence

from tvm.relax.backend.cpu_generic import pipeline
from tvm.s_tir import Schedule
from tvm.s_tir.schedule import LoopRV
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._schedule.backends.backend import Backend, KernelRule, Machine
from padsched._schedule.backends.cpu.convolution import convolution_kernels
from padsched._schedule.backends.cpu.stock_primitives import (
    schedule_large_reduction,
    share_outer_loops,
)
from padsched._schedule.backends.cpu.strips import strip_kernels
from padsched._schedule.backends.cpu.vector_kernel import vector_kernel
from padsched._schedule.backends.cpu.window_kernel import window_kernel
from padsched._schedule.budget import Budget
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.kernel import Chain

_CHOICES = {"vector_bytes": (0, 16, 32, 64, 128), "rows": (0, 1, 2, 4), "tasks": (0, 1, 8, 256)}
_STENCIL_CHOICES = {"interleave": (0, 1, 2, 4)}
_TILE_CHOICES = {"rows": (0, 1, 2, 3, 4), "interleave": (0, 1, 2, 3, 4), "tasks": (0, 1, 8, 32)}


class Cpu(Backend):
    label = "CPUs"
    target_kinds = ("llvm", "c")
    tuner_key = "cpu"
    kernel_rules: tuple[KernelRule, ...] = (vector_kernel, window_kernel)
    budget = Budget(
        taps=36,
        cached_taps=49,
        width=17,
        dense_taps=16,
        has_window_loops=True,
        has_convolutions=True,
        loads_rows=True,
    )
    relax_pipeline = pipeline
    is_host = True

    def machine(self, target: Target) -> Machine:
        cores = max(int(target.attrs.get("num-cores", 0)), 0) or os.cpu_count() or 1
        bits = ffi_api.vector_bits(target)
        is_risc = str(target.attrs.get("mtriple", "")).startswith(("aarch64", "arm64", "riscv"))
        registers = 32 if is_risc or bits >= 512 else 16
        return Machine(vector_bits=bits, vector_registers=registers, cores=cores)

    def chain_kernels(
        self, flow: Dataflow, selected: set[str], machine: Machine, choices: Choices
    ) -> Iterable[Chain]:
        chains = list(convolution_kernels(flow, selected, machine, choices))
        left = selected - {stage.name for chain in chains for stage in chain.stages}
        return [*chains, *(strip_kernels(flow, left, machine) if choices == Choices() else ())]

    def schedule_stage(self, flow: Dataflow, stage: Stage) -> Dataflow:
        return schedule_large_reduction(flow, stage)

    def share_out(self, flow: Dataflow, stage: Stage) -> Dataflow:
        return share_outer_loops(flow, stage)

    def finish(self, function: PrimFunc) -> PrimFunc:
        return ffi_api.with_unaligned_arguments(function)

    def tunable_choices(self, flow: Dataflow) -> Mapping[str, Sequence[int]]:
        if any(stage.convolution for stage in flow.stages):
            return _TILE_CHOICES
        has_taps = any(use.taps > 1 for stage in flow.stages for use in stage.inputs)
        return _CHOICES | _STENCIL_CHOICES if has_taps else _CHOICES

    def tuning_attributes(self) -> Mapping[str, int]:
        return {"num-cores": os.cpu_count() or 1}

    def schedule_plainly(self, sch: Schedule, stage: Stage, spatial: list[LoopRV]) -> None:
        if len(spatial) > 1 and stage.is_independent:
            sch.parallel(sch.fuse(*spatial[:-1]))
