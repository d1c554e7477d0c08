"""A padded stencil in TVM: a stock schedule, padsched under each policy, and the floors."""

from collections.abc import Callable

import padsched
import tvm
from tvm import te, topi
from tvm.s_tir import Schedule

from bench.contenders.tvm_common import (
    TARGET,
    VECTOR_BYTES,
    compile_measured,
    compile_program,
    padsched_pad,
    parallelize,
    placeholder,
    topi_pad,
)
from bench.schedules import schedule_kernels
from bench.spec import NotApplicableError, Program
from bench.suites.pads import Pad
from bench.suites.stencils import SHIFT, Stencil


def _filter(stencil: Stencil, padded: te.Tensor, weights: te.Tensor) -> te.Tensor:
    if len(stencil.window) == 1:
        batch, channels, length = padded.shape
        k = te.reduce_axis((0, stencil.window[0]), "k")
        return te.compute(
            (batch, channels, length - (stencil.window[0] - 1)),
            lambda n, c, i: te.sum(padded[n, c, i + k] * weights[c, 0, k], axis=k),
            name="fir",
        )
    nhwc = stencil.pad.channels_last
    convolve = topi.nn.depthwise_conv2d_nhwc if nhwc else topi.nn.depthwise_conv2d_nchw
    if not stencil.integer:
        return convolve(padded, weights, stencil.stride, 0, 1)
    total = convolve(padded, weights, stencil.stride, 0, 1, out_dtype="uint16")
    shift = tvm.tirx.const(SHIFT, "uint16")
    return te.compute(total.shape, lambda *i: (total(*i) >> shift).astype("uint8"), name="narrow")


def _func(
    stencil: Stencil, make_pad: Callable[[te.Tensor, Pad], te.Tensor] | None
) -> tvm.tirx.PrimFunc:
    """The stencil on `make_pad`'s result or, without one, on an input that is already padded."""
    pad = stencil.pad
    x = placeholder(pad, pad.shape if make_pad else pad.out_shape)
    padded = make_pad(x, pad) if make_pad else x
    if stencil.op == "filter":
        weights = te.placeholder(stencil.weight_shape, pad.dtype, "weights")
        return te.create_prim_func([x, weights, _filter(stencil, padded, weights)])
    strides = (stencil.stride,) * 2
    out = topi.nn.pool2d(padded, stencil.window, strides, (1, 1), (0, 0, 0, 0), stencil.op)
    return te.create_prim_func([x, out])


def padded_function(stencil: Stencil) -> tvm.tirx.PrimFunc:
    """The stencil on padsched's own pad."""
    return _func(stencil, padsched_pad)


def _consumer(stencil: Stencil) -> str:
    """The name of the block that reduces over the window."""
    if stencil.op == "filter":
        return "fir" if len(stencil.window) == 1 else "DepthwiseConv2d"
    return {"max": "pool_max", "avg": "pool_sum"}[stencil.op]


def _without_identity_copy(stencil: Stencil, func: tvm.tirx.PrimFunc) -> Schedule:
    """TOPI's convolutions copy their input even when they pad it by nothing."""
    sch = Schedule(func)
    if _consumer(stencil) == "DepthwiseConv2d":
        sch.compute_inline(sch.get_sblock("PaddedInput"))
    return sch


def optimized(stencil: Stencil, threads: int, *policies: str) -> dict[str, Program]:
    """`padsched.optimize`: left to itself, or with policies for the row and column loops."""
    axes = stencil.pad.axes
    if len(axes) == 1 and policies:
        if policies[0] != "never":
            raise NotApplicableError("one axis has no row loop to cut")
        policies = policies[1:]

    func = padded_function(stencil)
    if policies:
        sch = Schedule(func)
        loops = sch.get_loops(sch.get_sblock(_consumer(stencil)))
        for axis, policy in zip(axes, policies, strict=True):
            padsched.partition(sch, loops[axis], policy)
        func = sch.mod
    return {"": compile_measured(lambda: padsched.optimize(func, TARGET))}


def partitioned(stencil: Stencil, threads: int, *policies: str) -> dict[str, Program]:
    """`PartitionLoops` on a user's schedule: pad inlined, taps unrolled, vectors left to LLVM."""
    func = padded_function(stencil)
    sch = _without_identity_copy(stencil, func)
    sch.compute_inline("pad")
    loops = sch.get_loops(_consumer(stencil))
    for tap in loops[-len(stencil.window) :]:
        sch.unroll(tap)
    for axis, policy in zip(stencil.pad.axes, policies, strict=True):
        padsched.partition(sch, loops[axis], policy)
    with TARGET:
        return {"": compile_measured(lambda: padsched.transform.PartitionLoops()(sch.mod))}


def padsched_floor(stencil: Stencil, threads: int) -> dict[str, Program]:
    """padsched's own schedule, with no boundary to handle."""
    func = _without_identity_copy(stencil, _func(stencil, None)).mod["main"]
    return {"": compile_program(schedule_kernels(func, TARGET))}


def _stock_schedule(stencil: Stencil, pad_is: str, lanes: int | None) -> tvm.IRModule:
    sch = _without_identity_copy(stencil, _func(stencil, None if pad_is == "absent" else topi_pad))
    if pad_is == "inlined":
        sch.compute_inline(sch.get_sblock("pad"))
    elif pad_is == "stored":
        parallelize(sch, sch.get_loops(sch.get_sblock("pad")), stencil.pad.out_shape)

    # Accumulate in registers, and store each output once.
    window = sch.get_sblock(_consumer(stencil))
    store = next(iter(sch.get_consumers(window)), None) or sch.cache_write(window, 0, "local")
    x = parallelize(sch, sch.get_loops(store), stencil.out_shape)
    if lanes:
        x, lane = sch.split(x, [None, lanes])
        sch.vectorize(lane)
    sch.compute_at(window, x)
    loops = sch.get_loops(window)
    taps = loops[-len(stencil.window) :]
    if lanes:
        lane = loops[-len(taps) - 1]
        sch.reorder(*taps, lane)
        sch.vectorize(lane)
    for tap in taps:
        sch.unroll(tap)
    return sch.mod


def stock(stencil: Stencil, threads: int, pad_is: str) -> dict[str, Program]:
    """Taps unrolled, x vectorized, outer loops parallel. `pad_is` stored, inlined or absent."""
    programs = {"LLVM's vectors": compile_program(_stock_schedule(stencil, pad_is, None))}
    # TVM scalarizes a vector loop that has a tail, so its own vectors must divide the row.
    if not stencil.symbolic or stencil.pad.channels_last:
        row, widest = stencil.out_shape[-1], VECTOR_BYTES // (2 if stencil.integer else 4)
        widths = [n for n in (widest, widest // 2) if row % n == 0][:1]
        if row <= 4 * widest:
            widths.append(row)
        for lanes in widths:
            programs[f"{lanes} lanes"] = compile_program(_stock_schedule(stencil, pad_is, lanes))
    return programs
