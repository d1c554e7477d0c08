"""What Halide's pads and stencils share. Halide lists dimensions innermost first."""

import math
from collections.abc import Collection, Sequence
from functools import partial

import halide as hl
import numpy as np

from bench.cpu.memory import ALIGNMENT
from bench.spec import Call, Program, python_call
from bench.suites.pads import Pad

TARGET = (
    hl.get_host_target()
    .with_feature(hl.TargetFeature.NoAsserts)
    .with_feature(hl.TargetFeature.NoBoundsQuery)
)
# Halide only moves float16 here, and does that best as integers.
TYPES = {"float32": hl.Float(32), "float16": hl.UInt(16), "uint8": hl.UInt(8)}
BOUNDARIES = {
    "reflect": hl.BoundaryConditions.mirror_interior,
    "replicate": hl.BoundaryConditions.repeat_edge,
    "symmetric": hl.BoundaryConditions.mirror_image,
    "circular": hl.BoundaryConditions.repeat_image,
}
# Halide hands out tasks one at a time under a lock, so they should be few.
TASKS_PER_THREAD = 4


def declare(buffer: hl.OutputImageParam, shape: Sequence[int], free: Collection[int] = ()) -> None:
    """Promise an aligned, dense buffer of `shape`, except for the sizes of the `free` axes."""
    buffer.set_host_alignment(ALIGNMENT)
    stride = 1
    for index, axis in enumerate(reversed(range(len(shape)))):
        dim = buffer.dim(index).set_min(0).set_stride(stride)
        if axis not in free:
            dim.set_extent(shape[axis])
        stride = stride * (dim.extent() if axis in free else shape[axis])


def bounded_input(pad: Pad) -> tuple[hl.ImageParam, hl.Func]:
    """The input, and the input extended past its padded axes by the pad's mode."""
    rank = len(pad.shape)
    x = hl.ImageParam(TYPES[pad.dtype], rank, "x")
    declare(x, pad.shape, pad.symbolic_axes)
    bounds = [
        hl.Range(0, x.dim(index).extent()) if rank - 1 - index in pad.axes else hl.Range()
        for index in range(rank)
    ]
    if pad.mode == "constant":
        return x, hl.BoundaryConditions.constant_exterior(x, hl.cast(x.type(), 0), bounds)
    return x, BOUNDARIES[pad.mode](x, bounds)


def parallelize(
    func: hl.Func, loops: Sequence[hl.Var], extents: Sequence[int], threads: int
) -> None:
    """Cut the outermost long loop (both lists run outermost first) into a few tasks."""
    tasks = TASKS_PER_THREAD * threads
    axis = next(axis for axis, extent in enumerate(extents) if extent >= tasks)
    task = hl.Var("task")
    size = math.ceil(extents[axis] / tasks)
    func.split(loops[axis], task, loops[axis], size, hl.TailStrategy.GuardWithIf)
    func.reorder(loops[axis], *reversed(loops[:axis]), task)
    # Left to itself Halide cuts this loop, and its first and last task are then edge throughout.
    func.parallel(task).partition(task, hl.Partition.Never)


def compile_program(
    func: hl.Func, inputs: Sequence[hl.ImageParam], target: hl.Target = TARGET
) -> Program:
    """Compile to a Callable, which is Halide's cheapest way in from Python."""
    compiled = func.compile_to_callable(list(inputs), target)

    def bind(*arrays: np.ndarray) -> Call:
        buffers = [hl.Buffer(a.view(np.uint16) if a.dtype == np.float16 else a) for a in arrays]
        return python_call(partial(compiled, *buffers))

    return Program(bind)
