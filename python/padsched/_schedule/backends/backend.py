"""What differs between kinds of target. A back end overrides what differs from `Backend`."""

from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType

from tvm.s_tir import Schedule
from tvm.s_tir.schedule import LoopRV
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base.decisions import Decisions
from padsched._schedule.budget import Budget
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Dataflow, Stage
from padsched._schedule.machine import Machine
from padsched._schedule.rules.rule import Rule


class Backend:
    """As it stands, a target for which padsched cuts loops, and schedules nothing."""

    label = ""
    target_kinds: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    """Each in turn is offered the stages that those before it have left."""
    thread_rules: tuple[Rule, ...] = ()
    """The same, for a function that is not worth the time that kernels take to build."""
    relax_pipeline: ModuleType
    """TVM's own."""
    is_host = False
    """Whether kernels run in the caller's process, on memory that it can address."""
    has_stock_schedules = False
    """Whether TVM's rules schedule what padsched leaves. They take whole functions."""

    def budget(self, flow: Dataflow, machine: Machine, choices: Choices) -> Budget:
        return Budget()

    def check_types(self, stages: Iterable[Stage], target: Target) -> None:
        """Refuse a type that the target lacks."""

    def schedule_whole(self, flow: Dataflow, machine: Machine, decisions: Decisions) -> PrimFunc:
        """For a function that has a pad, and gets no kernel."""
        return flow.function

    def schedule_unpadded(self, flow: Dataflow, machine: Machine) -> PrimFunc | None:
        """None leaves the function as it is."""
        return None

    def finish(self, function: PrimFunc, target: Target) -> PrimFunc:
        """What the target's code generator and runtime need of a scheduled function."""
        return function

    def tunable_choices(self, flow: Dataflow) -> Mapping[str, Sequence[int]]:
        """Candidates for fields of `Choices`. The first of each is the default."""
        return {}

    def tuning_attributes(self, target: Target) -> Mapping[str, int]:
        """Defaults for the target attributes that TVM's rules raise an error without."""
        return {}

    def schedule_plainly(self, sch: Schedule, stage: Stage, spatial: list[LoopRV]) -> None:
        """What a tuned trace does with a stage's outer loops where padsched is not installed."""
