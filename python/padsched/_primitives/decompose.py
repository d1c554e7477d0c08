"""`decompose_padding` for every pad mode."""

from typing import NamedTuple

from tvm.s_tir import Schedule, ScheduleError
from tvm.s_tir.schedule import LoopRV, SBlockRV

from padsched._base import ffi_api
from padsched._base.lookup import FoundBlock, find_block, handle_of, statement_of

# A stored format. The trace records a cut as this annotation, set and at once removed. Its value
# is the depth of `loop` among the block's loops.
MARKER = "padsched.decompose_padding"
DEFAULT_DEPTH = -1


class Pieces(NamedTuple):
    """The blocks that `decompose_padding` leaves. The edges are in the order in which they run."""

    interior: SBlockRV
    edges: tuple[SBlockRV, ...]


def _depth_of(sch: Schedule, found: FoundBlock, loop: LoopRV | None) -> int | None:
    if loop is None:
        return None
    if not isinstance(loop, LoopRV):
        raise TypeError(f"expected a loop handle, got {type(loop).__name__}")
    wanted = statement_of(sch, loop)
    loops = ffi_api.loops_around(found.function, found.block)
    for depth, candidate in enumerate(loops):
        if candidate.same_as(wanted):
            return depth
    names = ", ".join(f"`{candidate.loop_var.name}`" for candidate in loops) or "none"
    raise ScheduleError(
        f"cannot decompose block `{found.block.name_hint}`: loop `{wanted.loop_var.name}` is not "
        f"one of its loops. Its loops: {names}."
    )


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

    Loops above `loop` are shared by the pieces, and so is any loop that holds another block. `loop`
    defaults to the outermost one that walks a padded axis. `block` and its loops keep their handles
    and become the interior.

    Raises `ScheduleError`, with the module and the trace unchanged, if the block cannot be cut.
    """
    found = find_block(sch, block)
    depth = _depth_of(sch, found, loop)
    edge_names = ffi_api.decompose_padding(sch, found.function, found.block, depth)
    interior = handle_of(sch, block, found)
    sch.annotate(interior, MARKER, DEFAULT_DEPTH if depth is None else depth)
    sch.unannotate(interior, MARKER)
    edges = tuple(sch.get_sblock(str(name), found.function_name) for name in edge_names)
    return Pieces(interior, edges)


def can_decompose_padding(sch: Schedule, block: SBlockRV | str, loop: LoopRV | None = None) -> bool:
    """Whether `decompose_padding` would succeed. Changes neither the module nor the trace.

    A name that no block has, or a stale handle, is a mistake and raises `ScheduleError`.
    """
    found = find_block(sch, block)
    if isinstance(loop, LoopRV):
        statement_of(sch, loop)
    try:
        ffi_api.decompose_padding(None, found.function, found.block, _depth_of(sch, found, loop))
    except ScheduleError:
        return False
    return True
