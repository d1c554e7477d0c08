"""A padded stencil in Halide, under a few schedules."""

import math
from functools import reduce
from operator import add
from typing import NamedTuple

import halide as hl
import numpy as np

from bench.contenders.halide_common import (
    TARGET,
    bounded_input,
    compile_program,
    declare,
    parallelize,
)
from bench.spec import Program
from bench.suites.stencils import SHIFT, Stencil


class Tiling(NamedTuple):
    """Vector width, rows computed together, and whether the pad is staged in a small buffer."""

    lanes: int
    rows: int = 1
    staged: bool = False

    def __str__(self) -> str:
        return f"{self.lanes} lanes, {self.rows} rows" + ", staged" * self.staged


def _define(stencil: Stencil, loops: list[hl.Var]) -> tuple[hl.Func, hl.Func, list[hl.ImageParam]]:
    """The output, the padded input that it reads, and the arguments."""
    pad = stencil.pad
    x, bounded = bounded_input(pad)
    padded = hl.Func("padded")
    padded[loops[::-1]] = bounded[loops[::-1]]
    weights = hl.ImageParam(x.type(), len(stencil.weight_shape), "weights")
    declare(weights, stencil.weight_shape)
    wide = hl.UInt(16) if stencil.integer else x.type()

    terms = []
    for tap in np.ndindex(stencil.window):
        index = list(loops)
        for axis, offset in zip(pad.axes, tap, strict=True):
            index[axis] = loops[axis] * stencil.stride + (offset - pad.widths[axis][0])
        term = hl.cast(wide, padded[index[::-1]])
        if stencil.op == "filter":
            at = [*tap, loops[-1], 0] if pad.channels_last else [loops[1], 0, *tap]
            term *= hl.cast(wide, weights[at[::-1]])
        terms.append(term)
    value = reduce(hl.max if stencil.op == "max" else add, terms)
    if stencil.op == "avg":
        value /= len(terms)
    out = hl.Func("out")
    out[loops[::-1]] = hl.cast(x.type(), value >> SHIFT) if stencil.integer else value
    declare(out.output_buffer(), stencil.out_shape, pad.symbolic_axes)
    return out, padded, [x, weights] if stencil.op == "filter" else [x]


def _compile(stencil: Stencil, threads: int, tiling: Tiling) -> Program:
    loops = [hl.Var(f"i{axis}") for axis in range(len(stencil.out_shape))]
    out, padded, inputs = _define(stencil, loops)
    extents = list(stencil.out_shape)
    x, y, lane, row = loops[-1], loops[-2], hl.Var("lane"), hl.Var("row")
    out.split(x, x, lane, tiling.lanes, hl.TailStrategy.ShiftInwards).vectorize(lane)
    if tiling.rows > 1:
        out.split(y, y, row, tiling.rows, hl.TailStrategy.ShiftInwards)
        out.reorder(lane, row, x, y).unroll(row)
        extents[-2] = math.ceil(extents[-2] / tiling.rows)
    if threads > 1:
        parallelize(out, loops, extents, threads)
    if not tiling.staged:
        return compile_program(out, inputs)
    # One padded plane at a time. Its scalar loops are cut at the very edge; LLVM vectorizes them.
    padded.compute_at(out, loops[1]).store_in(hl.MemoryType.Stack)
    return compile_program(out, inputs, TARGET.with_feature(hl.TargetFeature.EnableLLVMLoopOpt))


def stencil(stencil: Stencil, threads: int) -> dict[str, Program]:
    """Taps unrolled, with the boundary condition inlined or, for small planes, staged."""
    row = stencil.out_shape[-1]
    lanes = TARGET.natural_vector_size(hl.UInt(8) if stencil.integer else hl.Float(32))
    while lanes > row:
        lanes //= 2
    # Neighbouring rows share loads, but unrolling them multiplies the code of a large window.
    rows = 1 if len(stencil.window) == 1 else 4 if stencil.window[0] == 3 else 2
    tilings = [Tiling(lanes), Tiling(lanes // 2), Tiling(lanes, rows)]
    if row <= 128 and not stencil.pad.channels_last:
        tilings[0] = Tiling(lanes, min(rows, 2), staged=True)
        tilings[2] = Tiling(lanes, rows if stencil.window[0] == 3 else 1)
    return {str(tiling): _compile(stencil, threads, tiling) for tiling in dict.fromkeys(tilings)}
