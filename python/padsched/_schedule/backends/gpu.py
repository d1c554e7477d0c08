"""What the back ends for GPUs have in common. `gpu_kinds` has the rest."""

from collections.abc import Iterable, Mapping, Sequence

from tvm.relax.backend.gpu_generic import pipeline
from tvm.s_tir import SBlock, Schedule, ScheduleError
from tvm.s_tir.schedule import LoopRV
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.decisions import Decisions
from padsched._schedule import speed
from padsched._schedule.backends import stock_gpu
from padsched._schedule.backends.backend import Backend
from padsched._schedule.budget import Budget
from padsched._schedule.choices import Choices, Sharing
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.machine import Machine, gpu_kind
from padsched._schedule.rules.gpu.boxes import BOXES
from padsched._schedule.rules.gpu.threads import THREADS
from padsched._schedule.rules.gpu.transposes import TRANSPOSE_TILES


class Gpu(Backend):
    rules = (TRANSPOSE_TILES, BOXES, THREADS)
    relax_pipeline = pipeline
    has_stock_schedules = True

    def has_type(self, dtype: str) -> bool:
        return True

    def check_types(self, stages: Iterable[Stage], target: Target) -> None:
        self._check_blocks(stage.block for stage in stages)

    def _check_blocks(self, blocks: Iterable[SBlock]) -> None:
        for block in blocks:
            for dtype in ffi_api.data_types(block):
                if not self.has_type(dtype):
                    raise ScheduleError(
                        f"cannot optimize block `{block.name_hint}`: it uses {dtype}, "
                        f"which {self.label} does not have."
                    )

    def budget(self, flow: Dataflow, machine: Machine, choices: Choices) -> Budget:
        # A policy is about the loops of a thread, which a kernel with tiles does not have.
        if any(map(flow.has_policies, flow.stages)):
            return Budget()
        taps = {Sharing.AUTO: speed.GPU_MOST_UNTILED_TAPS, Sharing.NEVER: None, Sharing.ALWAYS: 1}
        return Budget(
            untiled_taps=taps[Sharing(choices.shared)],
            ordered_terms=speed.GPU_MOST_ORDERED_TERMS,
            shares_taps=True,
        )

    def schedule_whole(self, flow: Dataflow, machine: Machine, decisions: Decisions) -> PrimFunc:
        return stock_gpu.schedule_by_default(flow, machine, decisions)

    def schedule_unpadded(self, flow: Dataflow, machine: Machine) -> PrimFunc:
        scheduled = stock_gpu.default_schedule(flow.function, machine)
        # The innermost first, so that an error names it.
        self._check_blocks(reversed(ffi_api.blocks(scheduled)[1:]))
        return scheduled

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        return ffi_api.with_passable_arguments(ffi_api.with_exact_literals(function))

    def tunable_choices(self, flow: Dataflow) -> Mapping[str, Sequence[int]]:
        choices = {
            "vector_bytes": (0, 4, 8, 16),
            "rows": (0, 1, 2, 4, 8),
            "threads": (0, 64, 128, 256, 512),
        }
        may_share = any(s.slides_over is not None or s.transposes for s in flow.stages)
        return {**choices, "shared": tuple(map(int, Sharing))} if may_share else choices

    def tuning_attributes(self, target: Target) -> Mapping[str, int]:
        kind = gpu_kind(target)
        return {
            "max_threads_per_block": kind.threads,
            "max_shared_memory_per_block": kind.shared_bytes,
        }

    def schedule_plainly(self, sch: Schedule, stage: Stage, spatial: list[LoopRV]) -> None:
        loop = sch.fuse(*spatial) if spatial else sch.add_unit_loop(sch.get_loops(stage.name)[0])
        stock_gpu.bind_to_threads(sch, loop, speed.GPU_THREADS)
