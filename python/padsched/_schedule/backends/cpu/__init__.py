"""The back end for LLVM and C."""

import os
from collections.abc import Iterable, Mapping, Sequence

from tvm.relax.backend.cpu_generic import pipeline
from tvm.s_tir import Schedule, ScheduleError
from tvm.s_tir.schedule import LoopRV
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.target import has_feature, triple_of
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
        is_risc = triple_of(target).startswith(("aarch64", "arm64", "riscv"))
        registers = 32 if is_risc or bits >= 512 else 16
        return Machine(vector_bits=bits, vector_registers=registers, cores=cores)

    def check_types(self, stages: Iterable[Stage], target: Target) -> None:
        """Without either extension, LLVM passes a half to TVM in the wrong register."""
        is_riscv = target.kind.name == "llvm" and triple_of(target).startswith("riscv")
        if not is_riscv or has_feature(target, "zfh", "zfhmin") or not has_feature(target, "f"):
            return
        for stage in stages:
            if not stage.is_move and "float16" in ffi_api.data_types(stage.block):
                raise ScheduleError(
                    f"cannot optimize block `{stage.name}`: it computes in float16, which TVM gets "
                    "wrong on RISC-V unless the target's `mattr` has `+zfh` or `+zfhmin`."
                )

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

    def schedule_unpadded(self, function: PrimFunc, target: Target) -> PrimFunc:
        """A pad that only crops, or repeats an axis of one element, takes any pointer too."""
        stages = Dataflow(function).stages
        is_pad = len(stages) == 1 and stages[0].is_crop
        return ffi_api.with_unaligned_arguments(function) if is_pad else function

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        if target.kind.name == "llvm" and "linux" in triple_of(target):
            function = ffi_api.with_cached_thread_count(function)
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
