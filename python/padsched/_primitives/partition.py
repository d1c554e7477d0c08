"""Directives that say which loops `PartitionLoops` and `decompose_padding` may cut."""

import enum

from tvm.s_tir import Schedule
from tvm.s_tir.schedule import LoopRV, SBlockRV

from padsched._base.lookup import check_schedule, find_block, handle_of, statement_of

# A stored format: traces and modules hold this key, and the values of `Partition`.
POLICY_KEY = "padsched.partition"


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


def partition(sch: Schedule, loop: LoopRV, policy: Partition | str) -> None:
    """Set the policy of `loop`, replacing any that it had.

    This only annotates. The cut is made by `tvm.compile(..., tir_pipeline="padsched")`, by
    `optimize` or by `decompose_padding`. TVM will not split or fuse an annotated loop, so set
    policies last.
    """
    check_schedule(sch)
    chosen = _parse_policy(policy)
    if not isinstance(loop, LoopRV):
        raise TypeError(f"expected a loop handle, got {type(loop).__name__}")
    if POLICY_KEY in statement_of(sch, loop).annotations:
        sch.unannotate(loop, POLICY_KEY)
    sch.annotate(loop, POLICY_KEY, chosen.value)


def disallow_partitioning(sch: Schedule, *loops: LoopRV | SBlockRV | str) -> None:
    """Set the policy NEVER on each loop. A block, or a block's name, stands for all its loops."""
    check_schedule(sch)
    # Every argument is checked before the first one is acted on.
    found = [
        statement_of(sch, item) if isinstance(item, LoopRV) else find_block(sch, item)
        for item in loops
    ]
    for item, place in zip(loops, found, strict=True):
        own = [item] if isinstance(item, LoopRV) else sch.get_loops(handle_of(sch, item, place))
        for loop in own:
            partition(sch, loop, Partition.NEVER)
