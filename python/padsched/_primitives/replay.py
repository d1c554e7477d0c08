"""Replays traces that hold `decompose_padding`."""

from collections.abc import Sequence
from typing import Any

from tvm.s_tir import Schedule
from tvm.s_tir.schedule import Trace

from padsched._base import ffi_api
from padsched._base.lookup import check_schedule
from padsched._primitives.trace_json import trace_from_json


def replay(trace: Trace | Sequence[Any] | str, sch: Schedule) -> None:
    """Apply `trace` to `sch`, making each cut that `decompose_padding` recorded in it.

    `trace` is a `Trace`, its `as_json()` form, or that as JSON text. If it does not fit the
    schedule, the error is raised with `sch` unchanged.
    """
    check_schedule(sch)
    ffi_api.replay(trace if isinstance(trace, Trace) else trace_from_json(trace), sch)
