"""The back end for LLVM and C."""

from collections.abc import Iterable, Mapping, Sequence

from tvm.relax.backend.cpu_generic import pipeline
from tvm.s_tir import Schedule, ScheduleError
from tvm.s_tir.schedule import LoopRV
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.target import has_feature, triple_of
from padsched._schedule import speed
from padsched._schedule.backends.backend import Backend
from padsched._schedule.budget import Budget
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.machine import CPU_KINDS, Machine, machine_of
from padsched._schedule.rules.cpu.convolution import CONVOLUTION
from padsched._schedule.rules.cpu.gathers import RESIZE, ROLL
from padsched._schedule.rules.cpu.stock_primitives import LARGE_REDUCTION, OUTER_LOOPS
from padsched._schedule.rules.cpu.strips import STRIPS
from padsched._schedule.rules.cpu.vectors import VECTORS
from padsched._schedule.rules.cpu.windows import WINDOW

_CHOICES = {"vector_bytes": (0, 16, 32, 64, 128), "rows": (0, 1, 2, 4), "tasks": (0, 1, 8, 256)}
_STENCIL_CHOICES = {"interleave": (0, 1, 2, 4)}
_TILE_CHOICES = {"rows": (0, 1, 2, 3, 4), "interleave": (0, 1, 2, 3, 4), "tasks": (0, 1, 8, 32)}


class Cpu(Backend):
    label = "CPUs"
    target_kinds = CPU_KINDS
    rules = (CONVOLUTION, RESIZE, ROLL, STRIPS, VECTORS, WINDOW, LARGE_REDUCTION)
    thread_rules = (OUTER_LOOPS,)
    relax_pipeline = pipeline
    is_host = True

    def budget(self, flow: Dataflow, machine: Machine, choices: Choices) -> Budget:
        return Budget(
            taps=speed.MOST_UNROLLED_TAPS,
            cached_taps=speed.MOST_CACHED_TAPS,
            cached_bytes=machine.cache_share(speed.BUFFER_SHARE),
            width=speed.WIDEST_UNROLLED_WINDOW,
            dense_taps=speed.MOST_DENSE_TAPS,
            has_window_loops=True,
            has_convolutions=True,
            loads_rows=True,
            vector_bits=machine.vector_bits,
        )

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

    def schedule_unpadded(self, flow: Dataflow, machine: Machine) -> PrimFunc | None:
        """A pad that only crops, or repeats an axis of one element, takes any pointer too."""
        is_pad = len(flow.stages) == 1 and flow.stages[0].is_crop
        return ffi_api.with_unaligned_arguments(flow.function) if is_pad else None

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        if target.kind.name == "llvm" and "linux" in triple_of(target):
            function = ffi_api.with_cached_thread_count(function)
        return ffi_api.with_unaligned_arguments(function)

    def tunable_choices(self, flow: Dataflow) -> Mapping[str, Sequence[int]]:
        if any(stage.convolution for stage in flow.stages):
            return _TILE_CHOICES
        has_taps = any(use.taps > 1 for stage in flow.stages for use in stage.inputs)
        return _CHOICES | _STENCIL_CHOICES if has_taps else _CHOICES

    def tuning_attributes(self, target: Target) -> Mapping[str, int]:
        return {"num-cores": machine_of(target).cores}

    def schedule_plainly(self, sch: Schedule, stage: Stage, spatial: list[LoopRV]) -> None:
        if len(spatial) > 1 and stage.is_independent:
            sch.parallel(sch.fuse(*spatial[:-1]))
