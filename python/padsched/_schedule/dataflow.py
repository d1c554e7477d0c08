"""A function's blocks, as the C++ analysis summarizes them, and which reads whose output."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

from tvm.s_tir import SBlock
from tvm.tirx import PrimFunc, Stmt

from padsched._base import ffi_api
from padsched._base.decisions import Refused
from padsched._base.records import mirrors, received
from padsched._primitives.partition import POLICY_KEY, Partition
from padsched._schedule import speed


@mirrors("InputSummary")
@dataclass(frozen=True)
class Input:
    buffer: Any
    taps: int
    interior_taps: int
    term_taps: int
    reuse: int
    stride: int
    is_gathered: bool
    is_elementwise: bool
    has_channels_last: bool
    is_transposed: bool
    is_summed_along_rows: bool
    row_axis: int


@mirrors("SlideSummary")
@dataclass(frozen=True)
class Slide:
    extent: int | None
    stride: int
    taps: int
    dilation: int


@mirrors("ConvolutionSummary")
@dataclass(frozen=True)
class Convolution:
    input: Any
    planes: int | None
    filters: int
    rows: Slide
    columns: Slide


@mirrors("BlockSummary")
@dataclass(frozen=True, eq=False)
class Stage:
    """See `BlockSummary` in the C++ library for the meaning of each field."""

    block: SBlock
    nest: Stmt
    name: str
    is_pad: bool
    is_unscheduled: bool
    is_single_store: bool
    is_independent: bool
    is_move: bool
    is_identity: bool
    is_resize: bool
    has_loaded_shifts: bool
    rounds_each_operation: bool
    has_slow_math: bool
    divides_by_sizes: bool
    terms: int | None
    reduces_whole_axes: bool
    convolution: Convolution | None
    slides_over: Any
    outputs: tuple[Any, ...]
    inputs: tuple[Input, ...]
    extents: tuple[int | None, ...]
    spatial_extents: tuple[int | None, ...]
    window_extents: tuple[int | None, ...]
    leading_axes: int
    cut_axes: tuple[int, ...]
    element_bits: int
    widest_bits: int

    @property
    def is_light(self) -> bool:
        """Whether it is one store for each element, or a reduction short enough to become that."""
        is_short = self.terms is not None and self.terms <= speed.MOST_LIGHT_TERMS
        return self.is_unscheduled and (self.is_single_store or is_short)

    def fits_in(self, size: int) -> bool:
        """Whether its output is of a fixed size, and has fewer bytes than `size`."""
        extents = self.spatial_extents
        return None not in extents and prod(n or 0 for n in extents) * self.element_bits < size * 8

    @property
    def is_brief(self) -> bool:
        """Whether it is over before a second thread would have woken."""
        least = speed.LEAST_PARALLEL_ITERATIONS
        return prod(least if n is None else n for n in self.extents) < least

    @property
    def interior_taps(self) -> int:
        """Of the input that the interior loads most often."""
        return max((use.interior_taps for use in self.inputs), default=1)

    @property
    def transposes(self) -> bool:
        """Whether it reads single elements of an input of its own size, across that one's rows."""
        return any(use.is_transposed and use.interior_taps * use.reuse == 1 for use in self.inputs)

    @property
    def is_crop(self) -> bool:
        """Whether it copies a box of one input, whose axes of one element it may repeat."""
        if not (self.is_move and len(self.inputs) == 1):
            return False
        use = self.inputs[0]
        is_plain = not (use.is_gathered or use.is_transposed) and use.stride <= 1
        return is_plain and len(use.buffer.shape) == len(self.extents)

    def use_of(self, producer: "Stage") -> Input | None:
        uses = (i for i in self.inputs if any(i.buffer.same_as(o) for o in producer.outputs))
        return next(uses, None)


class Dataflow:
    def __init__(
        self, function: PrimFunc, earlier: "Dataflow | None" = None, shared: Sequence[Any] = ()
    ) -> None:
        """`earlier` is the same function before a rewrite. What that left alone is not analysed.

        `shared` are the buffers that count as outputs because other sections use them.
        """
        self.shared: tuple[Any, ...] = earlier.shared if earlier else tuple(shared)
        self.function = ffi_api.unwrap_gradients(function)
        self._known: dict[tuple[Any, ...], Stage] = earlier._known if earlier else {}

    @cached_property
    def stages(self) -> list[Stage]:
        root = getattr(self.function.body, "block", None)
        places = [
            tuple(p) for p in ffi_api.blocks_in_nests(self.function) if not p[0].same_as(root)
        ]
        for block, nest in places:
            if (block, nest) not in self._known:
                summary = ffi_api.summarize_block(self.function, block)
                self._known[block, nest] = received(summary, nest=nest)
        return [self._known[place] for place in places]

    @property
    def pads(self) -> list[Stage]:
        return [stage for stage in self.stages if stage.is_pad]

    @property
    def gathers(self) -> list[Stage]:
        """The resizes and rolls that have a boundary, but no plain arithmetic to cut it by."""
        return [s for s in self.stages if s.is_unscheduled and (s.is_resize or s.has_loaded_shifts)]

    @property
    def copies(self) -> list[Stage]:
        """TOPI's convolutions pad their input even by nothing."""
        return [stage for stage in self.stages if stage.is_identity and not self.is_output(stage)]

    def named(self, name: str) -> Stage:
        return next(stage for stage in self.stages if stage.name == name)

    def consumers(self, stage: Stage) -> list[Stage]:
        return [other for other in self.stages if other is not stage and other.use_of(stage)]

    def uses(self, stage: Stage) -> list[tuple[Stage, Input]]:
        """Each consumer, and how it reads `stage`."""
        return [(other, use) for other in self.consumers(stage) if (use := other.use_of(stage))]

    def producers(self, stage: Stage) -> list[Stage]:
        return [other for other in self.stages if other is not stage and stage.use_of(other)]

    def _policies(self, stage: Stage) -> set[int]:
        """The codes of its axes and its loops."""
        loops = ffi_api.loops_around(self.function, stage.block)
        codes = [int(loop.annotations.get(POLICY_KEY, Partition.AUTO.value)) for loop in loops]
        return {*codes, *(Partition[n].value for n in ffi_api.axis_policies(stage.block))}

    def has_policies(self, stage: Stage) -> bool:
        return bool(self._policies(stage) - {Partition.AUTO.value})

    def insists_on_cuts(self, stage: Stage) -> bool:
        return Partition.ALWAYS.value in self._policies(stage)

    def is_output(self, stage: Stage) -> bool:
        kept = (*self.function.params, *self.shared)
        return any(out.same_as(buffer) for out in stage.outputs for buffer in kept)

    @property
    def has_unique_names(self) -> bool:
        return len({stage.name for stage in self.stages}) == len(self.stages)

    def can_schedule_pads(self) -> bool:
        """Whether every pad is light, and every block can be found by its name."""
        return self.has_unique_names and all(stage.is_light for stage in self.pads)

    @cached_property
    def size_assertions(self) -> list[Stmt]:
        """Raises `ScheduleError` for a block that reads out of bounds at any size."""
        checks = (ffi_api.check_reads(self.function, stage.block) for stage in self.stages)
        return [assertion for check in checks for assertion in check]

    def inlined(self, stage: Stage) -> "Dataflow":
        """With `stage` inlined wherever TVM's rules may do that, whether or not it pays."""
        if not (stage.is_unscheduled and stage.is_single_store) or self.is_output(stage):
            return self
        result = received(ffi_api.inline_block(self.function, stage.block))
        return self if isinstance(result, Refused) else Dataflow(result, self)
