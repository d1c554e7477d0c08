"""The back end for LLVM and C."""

import os
from collections.abc import Iterable, Mapping, Sequence

from tvm.relax.backend.cpu_generic import pipeline
from tvm.s_tir import Schedule
from tvm.s_tir.schedule import LoopRV
from tvm.target import Target

from padsched._base import ffi_api
from padsched._schedule.backends.backend import Backend, KernelRule, Machine
from padsched._schedule.backends.cpu.large_reduction import schedule_large_reduction
from padsched._schedule.backends.cpu.strips import strip_kernels
from padsched._schedule.backends.cpu.vector_kernel import vector_kernel
from padsched._schedule.backends.cpu.window_kernel import window_kernel
from padsched._schedule.budget import Budget
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.kernel import Kernel

_CHOICES = {"vector_bytes": (0, 16, 32, 64, 128), "rows": (0, 1, 2, 4), "tasks": (0, 1, 8, 256)}
_STENCIL_CHOICES = {"interleave": (0, 1, 2, 4)}


class Cpu(Backend):
    label = "CPUs"
    target_kinds = ("llvm", "c")
    tuner_key = "cpu"
    kernel_rules: tuple[KernelRule, ...] = (vector_kernel, window_kernel)
    budget = Budget(taps=36, cached_taps=49, width=17, dense_taps=16, has_window_loops=True)
    relax_pipeline = pipeline
    is_host = True

    def machine(self, target: Target) -> Machine:
        cores = max(int(target.attrs.get("num-cores", 0)), 0) or os.cpu_count() or 1
        return Machine(vector_bits=ffi_api.vector_bits(target), cores=cores)

    def chain_kernels(
        self, flow: Dataflow, selected: set[str], machine: Machine
    ) -> Iterable[tuple[list[Stage], Kernel]]:
        return strip_kernels(flow, selected, machine)

    def schedule_stage(self, flow: Dataflow, stage: Stage) -> Dataflow:
        return schedule_large_reduction(flow, stage)

    def tunable_choices(self, flow: Dataflow) -> Mapping[str, Sequence[int]]:
        has_taps = any(use.taps > 1 for stage in flow.stages for use in stage.inputs)
        return _CHOICES | _STENCIL_CHOICES if has_taps else _CHOICES

    def tuning_attributes(self) -> Mapping[str, int]:
        return {"num-cores": os.cpu_count() or 1}

    def schedule_plainly(self, sch: Schedule, stage: Stage, spatial: list[LoopRV]) -> None:
        if len(spatial) > 1 and stage.is_independent:
            sch.parallel(sch.fuse(*spatial[:-1]))
