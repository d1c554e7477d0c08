"""How much code one kernel may have. A build takes time in proportion to it."""

from dataclasses import dataclass

from padsched._schedule.dataflow import MOST_LIGHT_TERMS, Stage

# From this many outputs for each padded element on, one copy costs less than the edge work that
# every one of them would repeat.
HEAVY_REUSE = 4


@dataclass(frozen=True)
class Budget:
    taps: int = MOST_LIGHT_TERMS
    """Of a window that is unrolled into one store."""
    cached_taps: int = MOST_LIGHT_TERMS
    """The same, for a stage so small that it would not be run in strips."""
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
    untiled_taps: int | None = None
    """The most of a sliding window that does not go through shared memory. None for no limit."""

    def tiles(self, stage: Stage) -> bool:
        is_large = self.untiled_taps is not None and (stage.terms or 0) > self.untiled_taps
        is_light = all(
            use.reuse < HEAVY_REUSE for use in stage.inputs if use.buffer.same_as(stage.slides_over)
        )
        return is_large and stage.slides_over is not None and is_light

    def leaves_whole(self, stage: Stage) -> bool:
        return (self.has_convolutions and stage.convolution is not None) or self.tiles(stage)

    def taps_of(self, stage: Stage) -> int:
        is_dense = bool(stage.inputs) and all(use.reuse >= HEAVY_REUSE for use in stage.inputs)
        if is_dense and None in stage.extents:
            return self.dense_taps
        return self.cached_taps if stage.fits_in_cache else self.taps

    def unrolls(self, stage: Stage) -> bool:
        if stage.terms is None or self.leaves_whole(stage):
            return False
        is_narrow = all((extent or 0) <= self.width for extent in stage.window_extents)
        return stage.terms <= self.taps_of(stage) and is_narrow
