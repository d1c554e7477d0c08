"""`decompose_padding` for every pad mode."""

from typing import NamedTuple

from tvm.s_tir import Schedule
from tvm.s_tir.schedule import LoopRV, SBlockRV

from padsched._base import ffi_api
from padsched._base.lookup import check_block, check_schedule


class Pieces(NamedTuple):
    """The blocks that `decompose_padding` leaves. The edges are in the order in which they run."""

    interior: SBlockRV
    edges: tuple[SBlockRV, ...]


def _check_types(sch: object, block: object, loop: object) -> None:
    check_schedule(sch)
    check_block(block)
    if loop is not None and not isinstance(loop, LoopRV):
        raise TypeError(f"expected a loop handle, got {type(loop).__name__}")


def decompose_padding(sch: Schedule, block: SBlockRV | str, loop: LoopRV | None = None) -> Pieces:
    """Split a padded block into an in-bound copy and edge blocks.

    Before::

        for i in range(10):
            pad[i] = x[7 - abs(7 - abs(i - 1))]

    After::

        for i in range(1):  # pad_axis0_before
            pad[i] = x[1 - i]
        for i in range(8):  # pad
            pad[i + 1] = x[i]
        for i in range(1):  # pad_axis0_after
            pad[i + 9] = x[6 - i]

    The pieces share the loops above `loop`, and any that holds another block. `loop` defaults to
    the outermost that walks a padded axis, or for a reduction, whose spatial axes are cut, to the
    first. `block` and its loops keep their handles and become the interior.

    Raises `ScheduleError`, with the module and the trace unchanged, if the block cannot be cut.
    """
    _check_types(sch, block, loop)
    interior, edges = ffi_api.decompose_and_record(sch, block, loop)
    return Pieces(interior, tuple(edges))


def can_decompose_padding(sch: Schedule, block: SBlockRV | str, loop: LoopRV | None = None) -> bool:
    """Whether `decompose_padding` would succeed. Changes neither the module nor the trace.

    A name that no block has, or a stale handle, is a mistake and raises `ScheduleError`.
    """
    _check_types(sch, block, loop)
    return ffi_api.can_decompose_padding(sch, block, loop)
