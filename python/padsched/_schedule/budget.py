"""How much code one kernel may have. A build takes time in proportion to it."""

from dataclasses import dataclass

from padsched._base.ffi_api import is_dense_convolution
from padsched._schedule.dataflow import Stage
from padsched._schedule.speed import HEAVY_REUSE, MOST_LIGHT_TERMS


@dataclass(frozen=True)
class Budget:
    taps: int = MOST_LIGHT_TERMS
    """Of a window that is unrolled into one store."""
    cached_taps: int = MOST_LIGHT_TERMS
    """The same, for a stage of under `cached_bytes`, which would not be run in strips."""
    cached_bytes: int = 0
    width: int = MOST_LIGHT_TERMS
    """Along any one axis of it."""
    dense_taps: int = MOST_LIGHT_TERMS
    """Of a dense convolution of symbolic size."""
    has_window_loops: bool = False
    """Whether a rule takes the windows that are not unrolled."""
    has_convolutions: bool = False
    """Whether a rule takes a dense convolution as it is, along with its pad."""
    loads_rows: bool = False
    """Whether a tap is one vector load, so long as it reads consecutive elements."""
    vector_bits: int = 0
    """For the estimate of a fold's time. 0 for a target that has no such estimate."""
    untiled_taps: int | None = None
    """The most of a sliding window that does not go through shared memory. None for no limit."""
    ordered_terms: int | None = None
    """The most of a reduction over whole axes that threads do not share. None for no limit."""
    shares_taps: bool = False
    """Whether a thread's taps share the arithmetic of a stage that is folded into them."""

    def shares_terms(self, stage: Stage) -> bool:
        if self.ordered_terms is None or not stage.reduces_whole_axes:
            return False
        return stage.terms is None or stage.terms > self.ordered_terms

    def tiles(self, stage: Stage) -> bool:
        is_large = self.untiled_taps is not None and (stage.terms or 0) > self.untiled_taps
        is_light = all(
            use.reuse < HEAVY_REUSE for use in stage.inputs if use.buffer.same_as(stage.slides_over)
        )
        is_window = stage.slides_over is not None and not self.shares_terms(stage)
        return is_large and is_window and is_light

    def leaves_whole(self, stage: Stage) -> bool:
        return (self.has_convolutions and stage.convolution is not None) or self.tiles(stage)

    def taps_of(self, stage: Stage) -> int:
        filters = min((use.reuse for use in stage.inputs), default=0)
        if None in stage.extents and is_dense_convolution(filters, 1, stage.terms or 1):
            return self.dense_taps
        return self.cached_taps if stage.fits_in(self.cached_bytes) else self.taps

    def unrolls(self, stage: Stage) -> bool:
        if stage.terms is None or self.leaves_whole(stage) or self.shares_terms(stage):
            return False
        is_narrow = all((extent or 0) <= self.width for extent in stage.window_extents)
        return stage.terms <= self.taps_of(stage) and is_narrow
