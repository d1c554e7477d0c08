"""`optimize`: the tuned schedule for functions that pad."""

from typing import Any

from tvm import IRModule
from tvm.s_tir import SBlockRealize
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched import _ffi_api
from padsched._cpu import schedule_blocks
from padsched._dataflow import Dataflow
from padsched._decisions import Decisions, Placement
from padsched._lookup import as_module, prim_funcs
from padsched._lowering import is_cut, marked_as_cut, partition_loops
from padsched._target import as_target, is_cpu


def optimize_function(function: PrimFunc, target: Target, decisions: Decisions) -> PrimFunc:
    if is_cut(function) or not isinstance(function.body, SBlockRealize):
        return function
    flow = Dataflow(function)
    assertions = [
        assertion
        for stage in flow.stages
        for assertion in _ffi_api.check_reads(function, stage.block)
    ]
    pads = [stage for stage in flow.stages if stage.is_pad]
    if not pads and not assertions:
        return function
    has_unique_names = len({stage.name for stage in flow.stages}) == len(flow.stages)
    if has_unique_names and all(
        pad.is_unscheduled and (pad.is_single_store or pad.window) for pad in pads
    ):
        function = schedule_blocks(flow, flow.connected_to_pads(), target, decisions)
    else:
        reason = "its loops keep the schedule that they have"
        decisions.placements += [Placement(pad.name, False, reason) for pad in pads]
        function = partition_loops(function, target, decisions)
    function = _ffi_api.prepend(function, assertions)
    return marked_as_cut(function).with_attr("tirx.is_scheduled", True)


def optimize(func_or_mod: PrimFunc | IRModule, target: Any) -> IRModule:
    """Schedule and cut each function that has a pad, for plain `tvm.compile`.

    A pad is folded into a consumer that is bound by memory, and stored for one that reuses it
    heavily. Each kernel is spread over threads and covered with vectors. Policies set with
    `partition` are obeyed, and a pad that is already scheduled only has its loops cut. Functions
    without a pad come back as they are, and a lone `PrimFunc` becomes `"main"`.

    Raises `ScheduleError` for a pad that reads out of bounds. If that depends on symbolic sizes,
    the function checks them when it is called, and raises `ValueError`.
    """
    mod = as_module(func_or_mod).clone()
    target = as_target(target)
    if not is_cpu(target):
        raise ValueError(f"optimize has schedules for CPU targets only, not for {target.kind.name}")
    for name, function in list(prim_funcs(mod)):
        mod.update_func(mod.get_global_var(name), optimize_function(function, target, Decisions()))
    return mod
