"""The back end for CUDA."""

from collections.abc import Mapping, Sequence

from tvm.relax.backend.cuda import pipeline
from tvm.s_tir import Schedule
from tvm.s_tir.schedule import LoopRV
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.decisions import Decisions
from padsched._schedule.backends.backend import Backend, KernelRule, Machine
from padsched._schedule.backends.cuda.stock_schedule import default_schedule, schedule_by_default
from padsched._schedule.backends.cuda.thread_kernel import thread_kernel
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.folding import has_heavy_consumer

_PLAIN_THREADS = 128


class Cuda(Backend):
    label = "CUDA"
    target_kinds = ("cuda",)
    tuner_key = "cuda"
    kernel_rules: tuple[KernelRule, ...] = (thread_kernel,)
    relax_pipeline = pipeline
    has_stock_schedules = True

    def machine(self, target: Target) -> Machine:
        return Machine(threads_per_block=int(target.attrs["max_num_threads"]))

    def select(self, flow: Dataflow, wanted: set[str]) -> set[str]:
        """Every stage needs a launch. TVM's rules tile a heavy consumer, and inline its pad."""
        is_light = all(stage.is_kernel and stage.spatial_extents for stage in flow.stages)
        if is_light and not has_heavy_consumer(flow):
            return {stage.name for stage in flow.stages}
        return set()

    def schedule_whole(self, flow: Dataflow, target: Target, decisions: Decisions) -> PrimFunc:
        return schedule_by_default(flow, target, decisions)

    def schedule_unpadded(self, function: PrimFunc, target: Target) -> PrimFunc:
        return default_schedule(function, target)

    def prepare_to_cut(self, function: PrimFunc) -> PrimFunc:
        return ffi_api.make_branchless(function)

    def tunable_choices(self, flow: Dataflow) -> Mapping[str, Sequence[int]]:
        return {
            "vector_bytes": (0, 4, 8, 16),
            "rows": (0, 1, 2, 4, 8),
            "threads": (0, 64, 128, 256, 512),
        }

    def tuning_attributes(self) -> Mapping[str, int]:
        # What every CUDA device offers.
        return {"max_threads_per_block": 1024, "max_shared_memory_per_block": 48 * 1024}

    def schedule_plainly(self, sch: Schedule, stage: Stage, spatial: list[LoopRV]) -> None:
        loop = sch.fuse(*spatial) if spatial else sch.add_unit_loop(sch.get_loops(stage.name)[0])
        blocks, threads = sch.split(loop, [None, _PLAIN_THREADS])
        sch.bind(blocks, "blockIdx.x")
        sch.bind(threads, "threadIdx.x")
