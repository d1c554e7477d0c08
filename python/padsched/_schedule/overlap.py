"""Gives a function whose arguments may overlap the speed of one whose arguments do not."""

from collections.abc import Callable

from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.decisions import Decisions
from padsched._schedule.dataflow import Dataflow

_NO_ALIAS = "tirx.noalias"


def with_disjoint_arguments(
    flow: Dataflow, schedule: Callable[[Dataflow], PrimFunc], decisions: Decisions
) -> PrimFunc:
    """`schedule`'s result, behind a run-time test if nothing promises that it is safe."""
    may_overlap = ffi_api.arguments_may_overlap(flow.function)
    if may_overlap is None:
        decisions.notes.append("leaves it as it is: its arguments have layouts, and may overlap")
        return flow.function
    if not may_overlap:
        return schedule(flow)
    decisions.notes.append(
        "tests in each call whether the arguments overlap, as the function lacks `tirx.noalias`. "
        "If they do, it runs as written: it stores each pad, and folds and cuts nothing"
    )
    fast = schedule(Dataflow(flow.function.with_attr(_NO_ALIAS, True)))
    return ffi_api.with_fallback(fast.without_attr(_NO_ALIAS), flow.function)
