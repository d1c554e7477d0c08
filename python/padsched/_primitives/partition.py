"""Directives that say which loops `PartitionLoops` and `decompose_padding` may cut."""

import enum
import operator
import sys
from typing import SupportsIndex

import numpy as np
from tvm.s_tir import Schedule, ScheduleError
from tvm.s_tir.schedule import LoopRV, SBlockRV

from padsched._base import ffi_api
from padsched._base.lookup import check_schedule, find_block

# A stored format: traces and modules hold these keys, and the values of `Partition`.
POLICY_KEY = "padsched.partition"
AXES_KEY = "padsched.partition_axes"


class Partition(enum.Enum):
    """What to do with a loop whose body has boundary logic."""

    NEVER = 0
    """This loop stays whole. Inner loops follow their own policy."""
    AUTO = 1
    """Cut where the cost model says that it pays, and not inside an outer loop's edge."""
    ALWAYS = 2
    """Cut, inside outer edges too. With nothing to cut, `PartitionLoops` raises an error."""


def _parse_policy(policy: object) -> Partition:
    if isinstance(policy, Partition):
        return policy
    if isinstance(policy, str) and policy.upper() in Partition.__members__:
        return Partition[policy.upper()]
    names = ", ".join(repr(member.name.lower()) for member in Partition)
    raise ValueError(f"unknown partition policy {policy!r}. Policies: {names}")


def _parse_axis(axis: object) -> int | str:
    if isinstance(axis, str):
        return axis
    if isinstance(axis, bool | np.bool_) or not isinstance(axis, SupportsIndex):
        raise TypeError(f"expected the position or name of an axis, got {type(axis).__name__}")
    position = operator.index(axis)
    if abs(position) > sys.maxsize:
        raise ScheduleError(f"axis {position} is out of range for any block.")
    return position


def partition(
    sch: Schedule,
    loop: LoopRV | SBlockRV | str,
    policy: Partition | str,
    axis: SupportsIndex | str | None = None,
) -> None:
    """Set the policy of a loop, or of one axis of a block, replacing any that it had.

    This only annotates. The cut is made by `tvm.compile(..., tir_pipeline="padsched")`, by
    `optimize` or by `decompose_padding`.

    TVM will not split or fuse an annotated loop, so set a loop's policy last. To set one first,
    give a block or its name in place of `loop`, and an `axis`: the name or the position of one of
    the block's iterators. The policy then holds for whichever loops come to walk that axis::

        partition(sch, "blur", "always", axis="w")
        sch.split(sch.get_loops("blur")[1], [None, 8])

    Raises `ScheduleError`, with the module and the trace unchanged, if the block has no such axis.
    """
    check_schedule(sch)
    code = _parse_policy(policy).value
    if isinstance(loop, LoopRV):
        if axis is not None:
            raise TypeError("a loop takes no `axis`. Leave it out, or give a block")
        ffi_api.set_loop_policy(sch, loop, code)
    elif not isinstance(loop, SBlockRV | str):
        raise TypeError(f"expected a loop handle or a block, got {type(loop).__name__}")
    elif axis is None:
        raise TypeError("a block needs an `axis`. Give one, or a loop handle in its place")
    else:
        ffi_api.set_axis_policy(sch, loop, code, _parse_axis(axis))


def disallow_partitioning(sch: Schedule, *loops: LoopRV | SBlockRV | str) -> None:
    """Set the policy NEVER on each loop. A block, or a block's name, stands for all its loops."""
    check_schedule(sch)
    # Every argument is checked before the first one is acted on.
    found = [
        ffi_api.statement_of(sch, item) if isinstance(item, LoopRV) else find_block(sch, item)
        for item in loops
    ]
    for item, place in zip(loops, found, strict=True):
        handle = sch.get_sblock(item, place.function_name) if isinstance(item, str) else item
        own = [handle] if isinstance(handle, LoopRV) else sch.get_loops(handle)
        for loop in own:
            partition(sch, loop, Partition.NEVER)
