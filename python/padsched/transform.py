"""TIR passes, and the TIR pipeline `"padsched"`."""

from typing import Any

import tvm
from tvm import tirx
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.target import target_of
from padsched._schedule.driver import cut_function

__all__ = ["BranchlessPadding", "PartitionLoops"]


def PartitionLoops() -> tvm.transform.Pass:
    """Cut loops in place, as their policies direct, into an interior and its edges.

    A function with a loop to cut comes back with its buffers placed and its blocks opaque, ready
    for `tvm.compile` but no longer for a `Schedule`. Any other comes back as it was. The target is
    the function's, or the current one, or else a CPU.

    Raises `ScheduleError` for a loop marked ALWAYS that has nothing to cut.
    """

    def run(function: PrimFunc, _mod: tvm.IRModule, _context: Any) -> PrimFunc:
        return cut_function(function, target_of(function)).function

    return tirx.transform.prim_func_pass(run, opt_level=0, name="padsched.PartitionLoops")


def BranchlessPadding() -> tvm.transform.Pass:
    """Rewrite each boundary index into its cheapest equal form, and cut nothing.

    Nested conditions become `min` and `max`, a remainder that wraps at most once becomes selects,
    and the remapping of an unpadded axis goes. An index is rewritten only where both forms are
    proved equal over its whole range. The result can still be scheduled.
    """
    return ffi_api.branchless_padding_pass()


def _pipeline() -> tuple[Any, ...]:
    stock, *finalizers = tirx.get_tir_pipeline("s_tir")
    return tvm.transform.Sequential([PartitionLoops(), stock]), *finalizers


tirx.register_tir_pipeline("padsched", _pipeline)
