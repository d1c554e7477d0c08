"""Stencils over padded inputs, and ways to look at what became of them."""

import functools
import itertools
import operator

import numpy as np
import padsched
import tvm
import tvm_ffi
from support import assert_same_bits, call
from tvm import s_tir, te, tirx

POLICY_KEY = "padsched.partition"
WHERE_POSSIBLE = 3


def correlate(padded, weights, strides=None, dilations=None, unrolled=False, name="out"):
    """Slide `weights` over the last axes of `padded`."""
    window = [int(extent) for extent in weights.shape]
    rank = len(window)
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    batch, sizes = list(padded.shape)[:-rank], list(padded.shape)[-rank:]
    shape = [
        (size - (taps - 1) * dilation - 1) // stride + 1
        for size, taps, stride, dilation in zip(sizes, window, strides, dilations, strict=True)
    ]

    def tap(at, offsets):
        moves = zip(at[-rank:], strides, offsets, dilations, strict=True)
        return padded(*at[:-rank], *[i * s + k * d for i, s, k, d in moves]) * weights(*offsets)

    def element(*at):
        if unrolled:
            taps = [tap(at, offsets) for offsets in itertools.product(*map(range, window))]
            return functools.reduce(operator.add, taps)
        axes = [te.reduce_axis((0, taps), f"k{i}") for i, taps in enumerate(window)]
        return te.sum(tap(at, axes), axes)

    return te.compute([*batch, *shape], element, name)


def same_pad(x, window, mode, value=0, name="pad"):
    """The pad of the last axes under which a filter keeps the size of `x`."""
    widths = [(0, 0)] * (x.ndim - len(window)) + [(k // 2, (k - 1) // 2) for k in window]
    return padsched.ops.pad(x, widths, mode, value, name)


def filter_function(shape, window=(3, 3), mode="reflect", dtype="float32", **options):
    """`main(x, w, out)`, with the blocks `pad` and `out`."""
    x, w = te.placeholder(shape, dtype, "x"), te.placeholder(window, dtype, "w")
    return te.create_prim_func([x, w, correlate(same_pad(x, window, mode), w, **options)])


def inlined(function, *names):
    sch = s_tir.Schedule(function)
    for name in names or ["pad"]:
        sch.compute_inline(name)
    return sch


def set_policies(sch, loops, policies):
    for loop, policy in zip(loops, policies, strict=True):
        if policy == WHERE_POSSIBLE:
            sch.annotate(loop, POLICY_KEY, WHERE_POSSIBLE)
        elif policy is not None:
            padsched.partition(sch, loop, policy)


def cut_everywhere(sch, block="out"):
    loops = sch.get_loops(block)
    set_policies(sch, loops, [WHERE_POSSIBLE] * len(loops))


def cut(mod):
    return padsched.transform.PartitionLoops()(mod)


def collect(root, kind):
    found = []
    root = root["main"].body if isinstance(root, tvm.IRModule) else root
    tvm_ffi.structural_walk(root, (kind, found.append))
    return found


def stores(root, name="out"):
    return [store for store in collect(root, tirx.BufferStore) if store.buffer.name == name]


def scalar_stores(mod):
    return [store for store in collect(mod, tirx.BufferStore) if store.value.ty.dtype == "float32"]


def bodies(root, name="out"):
    """The stores to `name` that read something, which leaves out a reduction's `init`."""
    return [store for store in stores(root, name) if collect(store.value, tvm.ir.TensorLoad)]


def is_steady(store):
    """Whether the value is free of boundary logic, beyond what locates the stored element."""
    kinds = (tirx.Min, tirx.Max, tirx.Select, tirx.FloorMod, tirx.Mod)
    locating = {str(choice) for choice in collect(store.indices, kinds)}
    choices = {str(choice) for choice in collect(store.value, kinds)} - locating
    calls = collect(store.value, tvm.ir.Call)
    return not choices and not any("if_then_else" in str(call.op) for call in calls)


def loops_named(root, name):
    return [loop for loop in collect(root, tirx.For) if loop.loop_var.name == name]


def loops_of_kind(root, kind):
    return [loop for loop in collect(root, tirx.For) if loop.kind == kind]


def allocated_names(root):
    planned = [buffer for block in collect(root, s_tir.SBlock) for buffer in block.alloc_buffers]
    return {b.name for b in planned + [a.buffer for a in collect(root, tirx.AllocBuffer)]}


def outcome(obj, tool="PartitionLoops", **options):
    (found,) = [o for o in padsched.explain(obj, **options).outcomes if o.tool == tool]
    return found


def decisions(obj, tool="PartitionLoops", **options):
    return {d.loop: d for nest in outcome(obj, tool, **options).nests for d in nest.loops}


def static_shape(buffer):
    return tuple(int(extent) for extent in buffer.shape)


def random_values(shape, dtype="float32", seed=0, whole=False):
    """Floats whose sum depends on its order, or whole ones, which no FMA rounds differently."""
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind != "f":
        return rng.integers(0, 256, shape).astype(dtype)
    return (rng.integers(1, 9, shape) if whole else rng.standard_normal(shape)).astype(dtype)


def assert_same_values(actual, expected):
    """The same bits, except that arithmetic may pass on the payload of either NaN."""
    if expected.dtype.kind == "f":
        actual, expected = (np.where(np.isnan(a), np.nan, a) for a in (actual, expected))
    assert_same_bits(actual, expected)


def assert_equivalent(function, mod, cases=None, target="llvm", values=random_values, **options):
    """Require from `mod` what stock TVM makes of `function`, whose last parameter is its output.

    Each case lists the shapes of all parameters. A static function needs none.
    """
    buffers = [param.ty for param in function.params]
    dtypes = [str(buffer.dtype) for buffer in buffers]
    reference, kernel = tvm.compile(function, "llvm"), tvm.compile(mod, target, **options)
    for *shapes, out in cases or [[static_shape(buffer) for buffer in buffers]]:
        inputs = [values(shape, dtypes[i], i) for i, shape in enumerate(shapes)]
        expected = call(reference, inputs, out, dtypes[-1])
        assert_same_values(call(kernel, inputs, out, dtypes[-1]), expected)


def assert_cut_is_right(function, sch, cases=None):
    assert_equivalent(function, sch.mod, cases, tir_pipeline="padsched")
