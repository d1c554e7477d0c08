"""The GPU schedule as a rule for `tvm.s_tir.dlight.ApplyDefaultSchedule`."""

from tvm.s_tir import Schedule
from tvm.s_tir.dlight import ScheduleRule
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base.decisions import Decisions
from padsched._schedule.backends import backend_of
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.driver import optimize_function

__all__ = ["Pad"]


class Pad(ScheduleRule):  # type: ignore[misc]
    """Gives a pad, or a pad and the window that reads it, the schedule of `optimize`.

    It passes over CPUs, functions without a pad, and functions with a heavy consumer such
    as a dense convolution. List it first: TVM's own rules would take a pad too.
    """

    def apply(self, func: PrimFunc, target: Target, tunable: bool) -> Schedule | None:
        backend = backend_of(target)
        if not isinstance(func, PrimFunc) or not backend.has_stock_schedules:
            return None
        flow = Dataflow(func)
        wanted = flow.connected_to_pads()
        if not wanted or not backend.select(flow, wanted, Choices()):
            return None
        return Schedule(optimize_function(func, target, Decisions()))
