"""`explain`: what padsched sees in a program, and what it would do with it."""

from typing import Any

from tvm import IRModule
from tvm.s_tir import Schedule
from tvm.s_tir.schedule import SBlockRV
from tvm.tirx import PrimFunc

from padsched._lookup import all_blocks, find_block, missing_block, prim_funcs
from padsched._regions import report_blocks
from padsched._report import Report


def explain(
    obj: Schedule | PrimFunc | IRModule, block: SBlockRV | str | None = None, *, target: Any = None
) -> Report:
    mod = obj.mod if isinstance(obj, Schedule) else obj
    if isinstance(mod, PrimFunc): mod = IRModule({"main": mod})
    return Report(tuple(r for n, f in prim_funcs(mod) for r in report_blocks(n, f, block)))
