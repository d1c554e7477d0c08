"""A lone pad in TVM: three stock schedules, and padsched, which also has its gradient."""

from dataclasses import replace

import numpy as np
import padsched
import tvm
from tvm import te
from tvm.s_tir import Schedule

from bench.contenders.tvm_common import (
    TARGET,
    VECTOR_BYTES,
    compile_program,
    outer_count,
    parallelize,
    placeholder,
    topi_pad,
)
from bench.spec import NotApplicableError, Program
from bench.suites.pads import Pad


def topi_function(pad: Pad) -> tvm.tirx.PrimFunc:
    x = placeholder(pad, pad.shape)
    return te.create_prim_func([x, topi_pad(x, pad)])


def padsched_function(pad: Pad) -> tvm.tirx.PrimFunc:
    """The pad or its gradient, whichever the problem is."""
    is_gradient = pad.group == "gradient"
    x = placeholder(pad, pad.out_shape if is_gradient else pad.shape)
    op = padsched.ops.pad_grad if is_gradient else padsched.ops.pad
    return te.create_prim_func([x, op(x, pad.widths, pad.mode)])


def _optimize(function: tvm.tirx.PrimFunc) -> dict[str, Program]:
    mod = padsched.optimize(function, TARGET)
    metrics = {"temporaries": mod.script().count("alloc_buffer(")}
    return {"": replace(compile_program(mod), metrics=metrics)}


def optimized(pad: Pad, threads: int) -> dict[str, Program]:
    return _optimize(padsched_function(pad))


def optimized_topi(pad: Pad, threads: int) -> dict[str, Program]:
    return _optimize(topi_function(pad))


def unscheduled(pad: Pad, threads: int) -> dict[str, Program]:
    """TOPI's pad as it comes. It runs on one thread."""
    return {"": compile_program(topi_function(pad))}


def vectorized(pad: Pad, threads: int) -> dict[str, Program]:
    """Outer loops parallel, and the innermost vectorized by TVM or left to LLVM."""
    lanes = min(VECTOR_BYTES // np.dtype(pad.dtype).itemsize, pad.out_shape[-1])
    programs = {}
    for by_tvm in (True, False):
        sch = Schedule(topi_function(pad))
        inner = parallelize(sch, sch.get_loops(sch.get_sblock("pad")), pad.out_shape)
        if by_tvm:
            sch.vectorize(sch.split(inner, [None, lanes])[1])
        programs[f"{lanes} lanes" if by_tvm else "LLVM's vectors"] = compile_program(sch.mod)
    return programs


def cut_by_hand(pad: Pad, threads: int) -> dict[str, Program]:
    """Padded axes cut in three by `loop_partition`. LLVM vectorizes the pieces.

    A piece does not start at zero, which TVM's parallel loops must, so only the loops outside
    the cuts are parallel. Cutting just the last padded axis leaves more of those.
    """
    if pad.symbolic:
        raise NotApplicableError("loop_partition refuses symbolic extents")
    programs = {}
    for axes in dict.fromkeys((tuple(pad.axes), tuple(pad.axes[-1:]))):
        sch = Schedule(topi_function(pad))
        loops = sch.get_loops(sch.get_sblock("pad"))
        count = outer_count(pad.out_shape[: axes[0]]) or axes[0]
        sch.parallel(sch.fuse(*loops[:count]))
        for axis in reversed(axes):
            sch.loop_partition(loops[axis], [pad.widths[axis][0], pad.shape[axis], None])
        programs[f"{len(axes)} of {len(pad.axes)} axes cut"] = compile_program(sch.mod)
    return programs
