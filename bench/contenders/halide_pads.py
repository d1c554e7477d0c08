"""A pad in Halide: a boundary condition, which its compiler partitions."""

import halide as hl

from bench.contenders.halide_common import (
    TARGET,
    TYPES,
    bounded_input,
    compile_program,
    declare,
    parallelize,
)
from bench.spec import Program
from bench.suites.pads import Pad


def _compile(pad: Pad, threads: int, lanes: int | None) -> Program:
    x, bounded = bounded_input(pad)
    loops = [hl.Var(f"i{axis}") for axis in range(len(pad.shape))]
    source = [loop - before for loop, (before, _) in zip(loops, pad.widths, strict=True)]
    out = hl.Func("out")
    out[loops[::-1]] = bounded[source[::-1]]
    declare(out.output_buffer(), pad.out_shape, pad.symbolic_axes)

    extents = list(pad.out_shape)
    if pad.channels_last and extents[-1] <= 4:  # Interleaved colour: vectors run along x.
        out.unroll(loops.pop())
        extents.pop()
    if lanes:
        out.split(loops[-1], loops[-1], lane := hl.Var("lane"), lanes).vectorize(lane)
        extents[-1] = -(-extents[-1] // lanes)
    if threads > 1:
        parallelize(out, loops, extents, threads)
    # A row's index is mapped once per row. Cutting there would leave the edge rows uncut.
    for axis in pad.axes[:-1] if pad.mode != "constant" else ():
        out.partition(loops[axis], hl.Partition.Never)
    target = TARGET if lanes else TARGET.with_feature(hl.TargetFeature.EnableLLVMLoopOpt)
    return compile_program(out, [x], target)


def pad(pad: Pad, threads: int) -> dict[str, Program]:
    """Halide's vectors, or scalar loops that are cut exactly at the edge and left to LLVM.

    A vector that touches an edge becomes a gather, so short rows get narrower ones.
    """
    lanes = TARGET.natural_vector_size(TYPES[pad.dtype])
    while not pad.channels_last and lanes > 4 and 4 * lanes > pad.out_shape[-1]:
        lanes //= 2
    return {
        f"{lanes} lanes": _compile(pad, threads, lanes),
        "LLVM's vectors": _compile(pad, threads, None),
    }
