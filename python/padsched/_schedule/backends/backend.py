"""All that depends on the kind of target. A back end overrides what differs from `Backend`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from tvm.s_tir import Schedule
from tvm.s_tir.schedule import LoopRV
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base.decisions import Decisions, Placement
from padsched._schedule.budget import Budget
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.kernel import Chain, Kernel


@dataclass(frozen=True)
class Machine:
    vector_bits: int = 0
    """0 where padsched should emit no vector types."""
    vector_registers: int = 16
    cores: int = 1
    gpu: Any = None
    """A `GpuLimits`."""


@dataclass(frozen=True)
class KernelRequest:
    """An unscheduled stage, after folding."""

    flow: Dataflow
    stage: Stage
    machine: Machine
    choices: Choices


# Returns None to leave the stage to the next rule.
KernelRule = Callable[[KernelRequest], Kernel | None]


class Backend:
    """As it stands, a target for which padsched cuts loops, and schedules nothing."""

    label = ""
    target_kinds: tuple[str, ...] = ()
    tuner_key = "gpu"
    """The target key under which MetaSchedule looks up a block's rule."""
    kernel_rules: tuple[KernelRule, ...] = ()
    """The first that returns a kernel has the stage."""
    budget = Budget()
    relax_pipeline: ModuleType
    """TVM's own."""
    is_host = False
    """Whether kernels run in the caller's process, on memory that it can address."""
    has_stock_schedules = False
    """Whether TVM's pipeline schedules what padsched leaves. Its rules take whole functions."""

    def machine(self, target: Target) -> Machine:
        return Machine()

    def check_types(self, stages: Iterable[Stage], target: Target) -> None:
        """Refuse a type that the target lacks."""

    def budget_for(self, flow: Dataflow, choices: Choices) -> Budget:
        return self.budget

    def select(self, flow: Dataflow, wanted: set[str], choices: Choices) -> set[str]:
        """The stages to fold and to offer to the rules, if the caller asks for `wanted`."""
        return wanted

    def chain_kernels(
        self, flow: Dataflow, selected: set[str], machine: Machine, choices: Choices
    ) -> Iterable[Chain]:
        """Kernels that each compute several stages in a row. The rules are offered the rest."""
        return ()

    def schedule_stage(self, flow: Dataflow, stage: Stage) -> Dataflow:
        """For a selected stage that no rule takes."""
        return flow

    def share_out(self, flow: Dataflow, stage: Stage) -> Dataflow:
        """Gives threads to a stage whose spatial iterations may run in any order."""
        return flow

    def schedule_whole(self, flow: Dataflow, target: Target, decisions: Decisions) -> PrimFunc:
        """For a function that has a pad, and in which nothing is selected."""
        reason = "its loops keep the schedule that they have"
        decisions.placements += [Placement(s.name, False, reason) for s in flow.stages if s.is_pad]
        return flow.function

    def schedule_unpadded(self, function: PrimFunc, target: Target) -> PrimFunc:
        return function

    def prepare_to_cut(self, function: PrimFunc) -> PrimFunc:
        """For loops that a user, a tuner or TVM has scheduled."""
        return function

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        """What the target's code generator and runtime need of a scheduled function."""
        return function

    def tunable_choices(self, flow: Dataflow) -> Mapping[str, Sequence[int]]:
        """Candidates for fields of `Choices`. The first of each is the default."""
        return {}

    def tuning_attributes(self) -> Mapping[str, int]:
        """Defaults for the target attributes that TVM's rules raise an error without."""
        return {}

    def schedule_plainly(self, sch: Schedule, stage: Stage, spatial: list[LoopRV]) -> None:
        """What a tuned trace does with a stage's outer loops where padsched is not installed."""
