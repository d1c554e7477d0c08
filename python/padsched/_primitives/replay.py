"""Replays traces that hold `decompose_padding`."""

from collections.abc import Sequence
from typing import Any

from tvm.s_tir import Schedule
from tvm.s_tir.schedule import Instruction, Trace

from padsched._base import ffi_api
from padsched._base.lookup import check_schedule, find_block
from padsched._primitives.decompose import DEFAULT_DEPTH, MARKER
from padsched._primitives.trace_json import check_trace, trace_from_json


def _apply(trace: Trace, sch: Schedule) -> None:
    def cut_at_marker(
        inst: Instruction, inputs: Sequence[Any], attrs: Sequence[Any], decision: Any
    ) -> Any:
        if inst.kind.name == "Annotate" and attrs[0] == MARKER:
            found, depth = find_block(sch, inputs[0]), int(inputs[1])
            ffi_api.decompose_padding(
                sch, found.function, found.block, None if depth == DEFAULT_DEPTH else depth
            )
        return decision

    trace.apply_to_schedule(sch, remove_postproc=False, decision_provider=cut_at_marker)


def replay(trace: Trace | Sequence[Any] | str, sch: Schedule) -> None:
    """Apply `trace` to `sch`, making each cut that `decompose_padding` recorded in it.

    `trace` is a `Trace`, its `as_json()` form, or that as JSON text. If it does not fit the
    schedule, the error is raised with `sch` unchanged.
    """
    check_schedule(sch)
    if isinstance(trace, Trace):
        # A copy, since it may be the very trace that replaying appends to.
        trace = Trace(list(trace.insts), dict(trace.decisions))
        check_trace(trace)
    else:
        trace = trace_from_json(trace)
    rehearsal = Schedule(sch.mod, enable_check=sch.state.enable_check)
    if (current := sch.func_working_on) is not None:
        rehearsal.work_on(current.name_hint)
    _apply(trace, rehearsal)
    _apply(trace, sch)
