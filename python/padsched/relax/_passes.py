"""The Relax passes, one by one."""

from collections.abc import Callable
from typing import Any

import tvm
from tvm import IRModule
from tvm.s_tir.meta_schedule import Database
from tvm.target import Target

from padsched._base.target import as_target
from padsched._schedule.backends import require_schedules
from padsched._schedule.tuned import check_database
from padsched.relax._fuse import fuse_pads
from padsched.relax._kernels import apply_database, schedule_each, schedule_padded
from padsched.relax._outcomes import Outcomes
from padsched.relax._pads.find import find_pads
from padsched.relax._pads.legalize import legalize_pads
from padsched.relax._pads.simplify import simplify_pads


def as_pass(name: str, transform: Callable[[IRModule], IRModule]) -> tvm.transform.Pass:
    label = f"padsched.relax.{name}"
    return tvm.transform.module_pass(lambda mod, _: transform(mod), opt_level=0, name=label)


def checked_target(target: Any) -> Target:
    """Without a `target`, it is the current one, or else a CPU."""
    chosen = as_target(target or Target.current(allow_none=True) or "llvm")
    require_schedules(chosen, "padsched")
    return chosen


def check_arguments(target: Any, database: Any) -> None:
    if target is not None:
        checked_target(target)
    if database is not None:
        check_database(database)


def FindPads() -> tvm.transform.Pass:
    """Turn what is proved to be a pad into `relax.nn.pad`, and leave all else as it is.

    It finds a `call_tir` of a pad, a `take` whose indices are a pad's, a concatenation of a tensor
    and its edges, and a chain of slices and `slice_scatter`s that adds up to one. Run it before
    `LegalizeOps`.

    Raises `ScheduleError`, naming the function, for a pad that reads out of bounds.
    """
    return as_pass("FindPads", find_pads)


def SimplifyPads() -> tvm.transform.Pass:
    """Cancel a pad against a slice that removes it, and merge pads of different axes.

    Transposes on both sides of a pad become one, or none.
    """
    return as_pass("SimplifyPads", lambda mod: simplify_pads(mod, Outcomes()))


def LegalizePads() -> tvm.transform.Pass:
    """Lower each `relax.nn.pad` through `padsched.ops.pad`. Run it before `LegalizeOps`.

    `FuseOps` leaves the result alone, for `FusePads` to place. Raises `ValueError` for an unknown
    mode, and for a pad that has nothing to pad with.
    """
    return as_pass("LegalizePads", legalize_pads)


def FusePads() -> tvm.transform.Pass:
    """Merge each pad into its consumer, and its producer into it, where that removes a buffer.

    Run it after `FuseTIR`, and follow it with `SchedulePads`, which does the folding. What folds
    depends on the current target, or else is as for a CPU.
    """

    def run(mod: IRModule) -> IRModule:
        return fuse_pads(mod, Outcomes(), Target.current(allow_none=True) or Target("llvm"))

    return as_pass("FusePads", run)


def SchedulePads(target: Any = None, database: Database | None = None) -> tvm.transform.Pass:
    """Schedule and cut each function that pads, and drop the copy that a convolution starts with.

    A function that has a record in `database` gets that schedule instead. Without a `target`, it
    is the current one, or else a CPU. On a GPU, follow it with dlight for the other functions.
    """
    check_arguments(target, database)

    def run(mod: IRModule) -> IRModule:
        chosen = checked_target(target)
        tuned = mod if database is None else apply_database(mod, chosen, database)
        return schedule_each(schedule_padded, chosen, tuned)

    return as_pass("SchedulePads", run)
