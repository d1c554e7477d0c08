"""The user's say in what `optimize` does with a pad."""

from tvm.s_tir import Schedule
from tvm.s_tir.schedule import SBlockRV

from padsched._base.lookup import find_block
from padsched._schedule.choices import PLACEMENT_KEY, Storage


def place(sch: Schedule, block: SBlockRV | str, placement: str) -> None:
    """Have `optimize` `"fold"` a block into its consumers, `"store"` it, or decide: `"auto"`.

    This only annotates, and replaces any earlier placement. `"fold"` overrules the estimates of
    speed. A block is still stored if a fold would change a value or make a kernel too large, and
    `explain` then says why.
    """
    found = find_block(sch, block)
    if not isinstance(placement, str) or placement.upper() not in Storage.__members__:
        names = ", ".join(repr(member.name.lower()) for member in Storage)
        raise ValueError(f"unknown placement {placement!r}. Placements: {names}")
    handle = sch.get_sblock(block, found.function_name) if isinstance(block, str) else block
    if PLACEMENT_KEY in found.block.annotations:
        sch.unannotate(handle, PLACEMENT_KEY)
    if (storage := Storage[placement.upper()]) != Storage.AUTO:
        sch.annotate(handle, PLACEMENT_KEY, int(storage))
