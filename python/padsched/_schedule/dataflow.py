"""A function's blocks, as the C++ analysis summarizes them, and which reads whose output."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import tvm_ffi
from tvm.s_tir import SBlock
from tvm.tirx import FloorDiv, IntImm, PrimFunc, Stmt

from padsched._base import ffi_api
from padsched._base.records import mirrors, received
from padsched._primitives.partition import POLICY_KEY, Partition

MOST_LIGHT_TERMS = 256
_CACHE_BYTES = 256 * 1024
_BRIEF_ITERATIONS = 32 * 1024


@mirrors("InputSummary")
@dataclass(frozen=True)
class Input:
    buffer: Any
    taps: int
    steady_taps: int
    reuse: int
    stride: int
    is_gathered: bool
    has_channels_last: bool
    is_transposed: bool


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
    rounds_each_operation: bool
    has_slow_math: bool
    terms: int | None
    convolution: Convolution | None
    slides_over: Any
    outputs: tuple[Any, ...]
    inputs: tuple[Input, ...]
    extents: tuple[int | None, ...]
    cut_axes: tuple[int, ...]
    element_bits: int
    widest_bits: int

    @property
    def is_kernel(self) -> bool:
        """Whether it is one store for each element, or a reduction light enough to become that."""
        is_light = self.terms is not None and self.terms <= MOST_LIGHT_TERMS
        return self.is_unscheduled and (self.is_single_store or is_light)

    @property
    def window_extents(self) -> tuple[int | None, ...]:
        pairs = zip(self.block.iter_vars, self.extents, strict=True)
        return tuple(extent for it, extent in pairs if it.iter_type != it.DataPar)

    @property
    def spatial_extents(self) -> tuple[int | None, ...]:
        """What a kernel's region and shape count axes by. `extents` has the reducing ones too."""
        pairs = zip(self.block.iter_vars, self.extents, strict=True)
        return tuple(extent for it, extent in pairs if it.iter_type == it.DataPar)

    @property
    def fits_in_cache(self) -> bool:
        """Whether its output is of a fixed size, and so small that a core keeps it."""
        sizes = [_CACHE_BYTES * 8 if size is None else size for size in self.spatial_extents]
        return prod(sizes) * self.element_bits < _CACHE_BYTES * 8

    @property
    def is_brief(self) -> bool:
        """Whether it is over before a second thread would have woken."""
        return prod(_BRIEF_ITERATIONS if n is None else n for n in self.extents) < _BRIEF_ITERATIONS

    @property
    def steady_taps(self) -> int:
        """Of the input that the interior loads most often."""
        return max((use.steady_taps for use in self.inputs), default=1)

    @property
    def transposes(self) -> bool:
        """Whether it reads single elements of an input of its own size, across that one's rows."""
        return any(use.is_transposed and use.steady_taps * use.reuse == 1 for use in self.inputs)

    @property
    def is_crop(self) -> bool:
        """Whether it copies a box of one input, whose axes of one element it may repeat."""
        if not (self.is_move and len(self.inputs) == 1):
            return False
        use = self.inputs[0]
        is_plain = not (use.is_gathered or use.is_transposed) and use.stride <= 1
        return is_plain and len(use.buffer.shape) == len(self.extents)

    @cached_property
    def divides_by_sizes(self) -> bool:
        """As a reshape of symbolic size does, to find each element."""
        divisors: list[Any] = []
        tvm_ffi.structural_walk(self.block.body, (FloorDiv, lambda node: divisors.append(node.b)))
        return any(not isinstance(divisor, IntImm) for divisor in divisors)

    def convolves(self, producer: "Stage") -> bool:
        """Whether it is a dense convolution, and `producer` computes its input."""
        found = self.convolution
        return found is not None and any(map(found.input.same_as, producer.outputs))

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
        known = {(stage.block, stage.nest): stage for stage in earlier.stages} if earlier else {}
        self.function = function = ffi_api.unwrap_gradients(function)
        root = getattr(function.body, "block", None)
        self.stages: list[Stage] = [
            known.get((block, nest))
            or received(ffi_api.summarize_block(function, block), nest=nest)
            for block, nest in ffi_api.blocks_in_nests(function)
            if not block.same_as(root)
        ]

    def named(self, name: str) -> Stage:
        return next(stage for stage in self.stages if stage.name == name)

    def consumers(self, stage: Stage) -> list[Stage]:
        return [other for other in self.stages if other is not stage and other.use_of(stage)]

    def producers(self, stage: Stage) -> list[Stage]:
        return [other for other in self.stages if other is not stage and stage.use_of(other)]

    def _loop_policies(self, stage: Stage) -> list[int]:
        loops = ffi_api.loops_around(self.function, stage.block)
        return [int(loop.annotations.get(POLICY_KEY, Partition.AUTO.value)) for loop in loops]

    def has_policies(self, stage: Stage) -> bool:
        """Whether one of its axes or loops is not left at AUTO."""
        if any(name != Partition.AUTO.name for name in ffi_api.axis_policies(stage.block)):
            return True
        return any(code != Partition.AUTO.value for code in self._loop_policies(stage))

    def insists_on_cuts(self, stage: Stage) -> bool:
        """Whether one of its axes or loops is marked ALWAYS."""
        if Partition.ALWAYS.name in ffi_api.axis_policies(stage.block):
            return True
        return Partition.ALWAYS.value in self._loop_policies(stage)

    def is_output(self, stage: Stage) -> bool:
        kept = (*self.function.params, *self.shared)
        return any(out.same_as(buffer) for out in stage.outputs for buffer in kept)

    def can_schedule_pads(self) -> bool:
        """Whether every pad is a kernel, and every block can be found by its name."""
        has_unique_names = len({stage.name for stage in self.stages}) == len(self.stages)
        return has_unique_names and all(stage.is_kernel for stage in self.stages if stage.is_pad)

    @cached_property
    def size_assertions(self) -> list[Stmt]:
        """Raises `ScheduleError` for a block that reads out of bounds at any size."""
        checks = (ffi_api.check_reads(self.function, stage.block) for stage in self.stages)
        return [assertion for check in checks for assertion in check]

    def connected_to_pads(self) -> set[str]:
        """The pads, and the kernels that feed them or are fed by them, directly or not."""
        reached = [stage for stage in self.stages if stage.is_pad]
        for stage in reached:
            if stage.is_kernel or stage.convolution:
                neighbours = self.producers(stage) + self.consumers(stage)
                reached += [other for other in neighbours if other not in reached]
        return {stage.name for stage in reached}
