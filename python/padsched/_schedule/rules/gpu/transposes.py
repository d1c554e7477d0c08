"""The GPU rule for a transpose, which goes through shared memory."""

from padsched._base.decisions import Cause, Decline
from padsched._schedule import speed
from padsched._schedule.choices import Sharing
from padsched._schedule.kernel import GpuShape, build_transpose_tiles, check_transpose_tiles
from padsched._schedule.rules.gpu.threads import block_threads, widest_access
from padsched._schedule.rules.rule import KernelRule, Match, Request, first_accepted


def _match(request: Request) -> Match | Decline:
    stage, choices = request.stage, request.choices
    if not (stage.is_single_store and stage.transposes):
        return Decline(Cause.OTHER_KIND, "it is no transpose")
    if choices.shared == Sharing.NEVER:
        return Decline(Cause.CHOICE, "the tuner chose no shared memory")
    if choices.shared == Sharing.AUTO and stage.fits_in(speed.GPU_LEAST_TILED_TRANSPOSE_BYTES):
        return Decline(Cause.NO_GAIN, "it is small enough to stay in the caches")
    shape = GpuShape(
        threads=block_threads(request.machine, choices),
        vector_bytes=widest_access(request, [stage]),
        lanes=1,
        rows=1,
        is_stencil=False,
        shifted_lanes=0,
        limits=request.machine.gpu,
    )
    return first_accepted(check_transpose_tiles, request.flow, [Match((stage,), shape)])


TRANSPOSE_TILES = KernelRule(
    name="transpose tiles",
    manner="as a transpose in shared memory",
    match=_match,
    build=build_transpose_tiles,
)
