"""A lone pad in TVM: three stock schedules, and padsched, which also has its gradient.

padsched is imported where it is used, so that the stock contenders run without it.
"""

import time
from dataclasses import replace

import numpy as np
import tvm
from tvm import te
from tvm.s_tir import Schedule

from bench.contenders.tvm_common import (
    TARGET,
    VECTOR_BYTES,
    compile_kernel,
    outer_count,
    parallelize,
    placeholder,
    topi_pad,
)
from bench.spec import Kernel, NotApplicableError
from bench.suites.gradients import Gradient
from bench.suites.pads import Pad


def _func(pad: Pad, form: str = "topi") -> tvm.tirx.PrimFunc:
    x = placeholder(pad, pad.out_shape if form == "gradient" else pad.shape)
    if form == "topi":
        return te.create_prim_func([x, topi_pad(x, pad)])
    import padsched

    op = padsched.ops.pad_grad if form == "gradient" else padsched.ops.pad
    return te.create_prim_func([x, op(x, pad.widths, pad.mode)])


def optimized(pad: Pad, threads: int, form: str) -> dict[str, Kernel]:
    """`optimize` on the pad as `form`, "padsched" or "topi", writes it, or its "gradient"."""
    import padsched

    mod = padsched.optimize(_func(pad, form), TARGET)
    metrics = {"temporaries": mod.script().count("alloc_buffer(")}
    return {"": replace(compile_kernel(mod), metrics=metrics)}


def either_way(pad: Pad, threads: int) -> dict[str, Kernel]:
    """`optimize` on a pad or on its gradient, whichever the problem is."""
    return optimized(pad, threads, "gradient" if isinstance(pad, Gradient) else "padsched")


def unscheduled(pad: Pad, threads: int) -> dict[str, Kernel]:
    """TOPI's pad as it comes. It runs on one thread."""
    return {"": compile_kernel(_func(pad))}


def vectorized(pad: Pad, threads: int) -> dict[str, Kernel]:
    """Outer loops parallel, and the innermost vectorized by TVM or left to LLVM."""
    lanes = min(VECTOR_BYTES // np.dtype(pad.dtype).itemsize, pad.out_shape[-1])
    kernels = {}
    for by_tvm in (True, False):
        sch = Schedule(_func(pad))
        inner = parallelize(sch, sch.get_loops(sch.get_sblock("pad")), pad.out_shape)
        if by_tvm:
            sch.vectorize(sch.split(inner, [None, lanes])[1])
        kernels[f"{lanes} lanes" if by_tvm else "LLVM's vectors"] = compile_kernel(sch.mod)
    return kernels


def cut_by_hand(pad: Pad, threads: int) -> dict[str, Kernel]:
    """Padded axes cut in three by `loop_partition`. LLVM vectorizes the pieces.

    A piece does not start at zero, which TVM's parallel loops must, so only the loops outside
    the cuts are parallel. Cutting just the last padded axis leaves more of those.
    """
    if pad.symbolic:
        raise NotApplicableError("loop_partition refuses symbolic extents")
    kernels = {}
    for axes in dict.fromkeys((tuple(pad.axes), tuple(pad.axes[-1:]))):
        sch = Schedule(_func(pad))
        loops = sch.get_loops(sch.get_sblock("pad"))
        count = outer_count(pad.out_shape[: axes[0]]) or axes[0]
        sch.parallel(sch.fuse(*loops[:count]))
        for axis in reversed(axes):
            sch.loop_partition(loops[axis], [pad.widths[axis][0], pad.shape[axis], None])
        kernels[f"{len(axes)} of {len(pad.axes)} axes cut"] = compile_kernel(sch.mod)
    return kernels


def time_decompose(pad: Pad) -> list[float]:
    """Seconds that `decompose_padding` takes on fresh schedules."""
    import padsched

    func = _func(pad, "padsched")
    samples = []
    for _ in range(9):
        sch = Schedule(func)
        start = time.perf_counter()
        padsched.decompose_padding(sch, "pad")
        samples.append(time.perf_counter() - start)
    return samples
