"""What the back ends for GPUs have in common. `kinds` has each one's limits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tvm.relax.backend.gpu_generic import pipeline
from tvm.s_tir import SBlock, Schedule, ScheduleError
from tvm.s_tir.schedule import LoopRV
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.decisions import Decisions
from padsched._schedule.backends.backend import Backend, KernelRule, Machine
from padsched._schedule.backends.gpu.shared_tiles import transpose_kernel, window_chains
from padsched._schedule.backends.gpu.stock_schedule import default_schedule, schedule_by_default
from padsched._schedule.backends.gpu.thread_kernel import thread_kernel
from padsched._schedule.budget import Budget
from padsched._schedule.choices import Choices, Sharing
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.folding import has_heavy_consumer
from padsched._schedule.kernel import Chain, GpuLimits

_PLAIN_THREADS = 128


class Gpu(Backend):
    kernel_rules: tuple[KernelRule, ...] = (transpose_kernel, thread_kernel)
    # Up to 7x7, a thread's own rows and columns share enough of their loads.
    budget = Budget(untiled_taps=49)
    relax_pipeline = pipeline
    has_stock_schedules = True

    vector_lanes = 4
    """Of its widest vector type."""
    index_bits = 64
    grid_width = 2**22
    """The blocks along a grid's x. With their threads, they can be counted in 32 bits."""
    shared_bytes = 16 * 1024
    """For a target that does not say."""

    def machine(self, target: Target) -> Machine:
        threads = int(target.attrs["max_num_threads"])
        threads = min(threads, int(target.attrs.get("max_threads_per_block", threads)))
        limits = GpuLimits(
            threads=threads,
            vector_lanes=self.vector_lanes,
            index_bits=self.index_bits,
            grid_width=self.grid_width,
            shared_bytes=self.static_shared_bytes(target),
        )
        return Machine(gpu=limits)

    def static_shared_bytes(self, target: Target) -> int:
        """The most shared memory that a kernel may declare."""
        return int(target.attrs.get("max_shared_memory_per_block", self.shared_bytes))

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

    def budget_for(self, flow: Dataflow, choices: Choices) -> Budget:
        # A policy is about the loops of a thread, which a kernel with tiles does not have.
        if choices.shared == Sharing.NEVER or any(map(flow.has_policies, flow.stages)):
            return replace(self.budget, untiled_taps=None)
        if choices.shared == Sharing.ALWAYS:
            return replace(self.budget, untiled_taps=1)
        return self.budget

    def select(self, flow: Dataflow, wanted: set[str], choices: Choices) -> set[str]:
        """Every stage needs a launch. TVM's rules tile a heavy consumer, and inline its pad."""
        budget = self.budget_for(flow, choices)
        is_light = all((s.is_kernel or budget.tiles(s)) and s.spatial_extents for s in flow.stages)
        if is_light and not has_heavy_consumer(flow):
            return {stage.name for stage in flow.stages}
        return set()

    def chain_kernels(
        self, flow: Dataflow, selected: set[str], machine: Machine, choices: Choices
    ) -> Iterable[Chain]:
        budget = self.budget_for(flow, choices)
        windows = [stage for stage in flow.stages if stage.name in selected and budget.tiles(stage)]
        return window_chains(flow, windows, machine, choices)

    def schedule_whole(self, flow: Dataflow, target: Target, decisions: Decisions) -> PrimFunc:
        return schedule_by_default(flow, target, self.machine(target).gpu, decisions)

    def schedule_unpadded(self, function: PrimFunc, target: Target) -> PrimFunc:
        scheduled = default_schedule(function, target, self.machine(target).gpu)
        # The innermost first, so that an error names it.
        self._check_blocks(reversed(ffi_api.blocks(scheduled)[1:]))
        return scheduled

    def prepare_to_cut(self, function: PrimFunc) -> PrimFunc:
        return ffi_api.make_branchless(function)

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        return ffi_api.with_exact_literals(function)

    def tunable_choices(self, flow: Dataflow) -> Mapping[str, Sequence[int]]:
        choices = {
            "vector_bytes": (0, 4, 8, 16),
            "rows": (0, 1, 2, 4, 8),
            "threads": (0, 64, 128, 256, 512),
        }
        may_share = any(s.slides_over is not None or s.transposes for s in flow.stages)
        return {**choices, "shared": tuple(map(int, Sharing))} if may_share else choices

    def tuning_attributes(self) -> Mapping[str, int]:
        return {"max_threads_per_block": 256, "max_shared_memory_per_block": self.shared_bytes}

    def schedule_plainly(self, sch: Schedule, stage: Stage, spatial: list[LoopRV]) -> None:
        loop = sch.fuse(*spatial) if spatial else sch.add_unit_loop(sch.get_loops(stage.name)[0])
        blocks, threads = sch.split(loop, [None, _PLAIN_THREADS])
        sch.bind(blocks, "blockIdx.x")
        sch.bind(threads, "threadIdx.x")
