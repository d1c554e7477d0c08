"""The GPU schedule as a rule for `tvm.s_tir.dlight.ApplyDefaultSchedule`."""

from tvm.s_tir import Schedule
from tvm.s_tir.dlight import ScheduleRule
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._schedule.backends import backend_of
from padsched._schedule.build import build
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.driver import is_open, plan_function

__all__ = ["Pad"]


class Pad(ScheduleRule):  # type: ignore[misc]
    """Gives a pad, or a pad and the window that reads it, the schedule of `optimize`.

    It passes over CPUs, functions without a pad, and functions with a heavy consumer such
    as a dense convolution. List it first: TVM's own rules would take a pad too.
    """

    def apply(self, func: PrimFunc, target: Target, tunable: bool) -> Schedule | None:
        if not (is_open(func) and backend_of(target).has_stock_schedules):
            return None
        planned = plan_function(Dataflow(func), target)
        return Schedule(build(planned).function) if planned.groups else None
