"""Turns the records of a tuning database back into the code that was timed."""

from typing import Any

import tvm_ffi
from tvm import IRModule
from tvm.s_tir import Schedule
from tvm.s_tir import meta_schedule as ms
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base.target import as_target
from padsched._base.tvm_version import as_workload
from padsched._schedule.driver import cut_function
from padsched._schedule.marks import marked_as_scheduled

_MACHINE_ATTRS = ("mtriple", "mcpu", "mattr", "arch")


def check_database(database: object) -> None:
    if not isinstance(database, ms.Database):
        raise TypeError(f"expected a MetaSchedule Database, got {type(database).__name__}")


def is_same_machine(a: Target, b: Target) -> bool:
    return a.kind.name == b.kind.name and all(
        str(a.attrs.get(key)) == str(b.attrs.get(key)) for key in _MACHINE_ATTRS
    )


def valid_records(database: ms.Database, workload: IRModule) -> list[ms.database.TuningRecord]:
    """Those that ran, fastest first. A loose module equality finds other programs' too."""
    if not database.has_workload(workload):
        return []
    records = database.get_top_k(database.commit_workload(workload), len(database))
    return [
        record
        for record in records
        if tvm_ffi.structural_equal(record.workload.mod, workload, skip_tensor_content=True)
    ]


def _best_record(
    database: ms.Database, workload: IRModule, target: Target
) -> ms.database.TuningRecord | None:
    # TVM's own query ignores the target, and would hand a GPU's schedule to a CPU.
    if isinstance(database, ms.database.JSONDatabase | ms.database.MemoryDatabase):
        records = valid_records(database, workload)
    else:
        # Unions of databases answer only this.
        records = [database.query_tuning_record(workload, target, "main")]
    usable = [r for r in records if r and (not r.target or r.target.kind.name == target.kind.name)]
    same = [r for r in usable if r.target and is_same_machine(r.target, target)]
    return next(iter(same or usable), None)


def _apply(record: ms.database.TuningRecord, function: PrimFunc, target: Target) -> PrimFunc:
    # Held in a variable: a schedule that alone owns its module edits `function`'s body in place.
    workload = as_workload(function)
    sch = Schedule(workload)
    record.trace.apply_to_schedule(sch, remove_postproc=False)
    # The record's target also has the number of cores that the kernel was shaped for.
    if record.target and is_same_machine(record.target, target):
        target = record.target
    cut = cut_function(sch.mod["main"], target).function
    if "global_symbol" not in function.attrs:
        cut = cut.without_attr("global_symbol")
    return marked_as_scheduled(cut)


def best_function(database: ms.Database, function: PrimFunc, target: Any) -> PrimFunc | None:
    """`function` as its fastest record was timed: scheduled and cut. None if it has no record."""
    target = as_target(target)
    record = _best_record(database, as_workload(function), target)
    return None if record is None else _apply(record, function, target)
