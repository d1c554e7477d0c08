"""`compile_tir`: a module as its fastest records were timed."""

from typing import Any

from tvm import IRModule
from tvm.s_tir import Schedule
from tvm.s_tir import meta_schedule as ms
from tvm.tirx import PrimFunc

from padsched._base.lookup import as_module, prim_funcs
from padsched._base.tvm_version import as_workload
from padsched._schedule.tuned import best_function


def compile_tir(database: ms.Database, mod: IRModule | PrimFunc, target: Any) -> Schedule | None:
    """The fastest recorded schedule of `mod`, already cut, or None if it has no record.

    Pass the result's `mod` to plain `tvm.compile`. The cut is no instruction, so its `trace` is
    empty. In a module of several functions, each that has a record is replaced.
    """
    if not isinstance(database, ms.Database):
        raise TypeError(f"expected a MetaSchedule Database, got {type(database).__name__}")
    result = (as_workload(mod) if isinstance(mod, PrimFunc) else as_module(mod)).clone()
    has_record = False
    for name, function in list(prim_funcs(result)):
        if (best := best_function(database, function, target)) is not None:
            result.update_func(result.get_global_var(name), best)
            has_record = True
    return Schedule(result, enable_check=False) if has_record else None
