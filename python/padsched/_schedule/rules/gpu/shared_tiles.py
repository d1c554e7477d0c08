"""The GPU rules that go through shared memory: for large windows, and for transposes."""

from tvm_ffi import Object

from padsched._base.decisions import Cause, Decline
from padsched._schedule import kernel, speed
from padsched._schedule.choices import Sharing
from padsched._schedule.rules.gpu.threads import block_threads, widest_access
from padsched._schedule.rules.rule import KernelRule, Match, Request, chains_around, first_accepted


def _shape(request: Request) -> Object:
    vector_bytes = widest_access(request.choices)
    shape: Object = kernel.GpuShape(
        threads=block_threads(request.machine, request.choices),
        vector_bytes=vector_bytes,
        lanes=min(max(vector_bytes * 8 // request.stage.element_bits, 1), speed.GPU_TILE_COLUMNS),
        rows=request.choices.rows or speed.GPU_TILE_ROWS,
        is_stencil=True,
        shifts_words=False,
        limits=request.machine.gpu,
    )
    return shape


def _match_window(request: Request) -> Match | Decline:
    stage = request.stage
    if not request.budget.tiles(stage):
        return Decline(Cause.OTHER_KIND, "it is no large window that slides over its input")
    chains = chains_around(request, stage.slides_over, lambda _: True, lambda _: True)
    matches = (Match(chain, _shape(request)) for chain in chains)
    return first_accepted(kernel.check_window_tiles, request.flow, matches)


def _match_transpose(request: Request) -> Match | Decline:
    stage, sharing = request.stage, request.choices.shared
    if not (stage.is_single_store and stage.transposes):
        return Decline(Cause.OTHER_KIND, "it is no transpose")
    if sharing == Sharing.NEVER:
        return Decline(Cause.CHOICE, "the tuner chose no shared memory")
    if sharing == Sharing.AUTO and stage.fits_in(speed.GPU_LEAST_TILED_TRANSPOSE_BYTES):
        return Decline(Cause.NO_GAIN, "it is small enough to stay in the caches")
    match = Match((stage,), _shape(request))
    return first_accepted(kernel.check_transpose_tiles, request.flow, [match])


WINDOW_TILES = KernelRule(
    name="window tiles",
    manner="through a tile of shared memory",
    match=_match_window,
    build=kernel.build_window_tiles,
    starts_from_last=True,
)
TRANSPOSE_TILES = KernelRule(
    name="transpose tiles",
    manner="as a transpose in shared memory",
    match=_match_transpose,
    build=kernel.build_transpose_tiles,
)
