"""Runs the interior of a reflect-padded convolution through a vector multiply-add intrinsic."""

import numpy as np
import padsched
import tvm
from numpy.lib.stride_tricks import sliding_window_view
from tvm import te, topi
from tvm.s_tir import Schedule, TensorIntrin
from tvm.script import tirx as T

IMAGE, FILTERS, LANES = (1, 4, 18, 34), (8, 4, 3, 3), 8


@T.prim_func(s_tir=True)
def as_loop(x: T.handle, w: T.handle, y: T.handle):
    row = T.match_buffer(x, (LANES,), "float32", offset_factor=1, align=4)
    weight = T.match_buffer(w, (1,), "float32", offset_factor=1, align=4)
    sums = T.match_buffer(y, (LANES,), "float32", offset_factor=1, align=4)
    with T.sblock("root"):
        T.reads(sums[0:LANES], row[0:LANES], weight[0])
        T.writes(sums[0:LANES])
        for i in range(LANES):
            with T.sblock("update"):
                v = T.axis.spatial(LANES, i)
                sums[v] = sums[v] + row[v] * weight[0]


@T.prim_func(s_tir=True)
def as_vector(x: T.handle, w: T.handle, y: T.handle):
    row = T.match_buffer(x, (LANES,), "float32", offset_factor=1, align=4)
    weight = T.match_buffer(w, (1,), "float32", offset_factor=1, align=4)
    sums = T.match_buffer(y, (LANES,), "float32", offset_factor=1, align=4)
    with T.sblock("root"):
        T.reads(sums[0:LANES], row[0:LANES], weight[0])
        T.writes(sums[0:LANES])
        for i in T.vectorized(LANES):
            sums[i] = T.call_llvm_pure_intrin("float32", "llvm.fmuladd", row[i], weight[0], sums[i])


def main() -> None:
    TensorIntrin.register("multiply_add", as_loop, as_vector, override=True)
    x, w = te.placeholder(IMAGE, name="x"), te.placeholder(FILTERS, name="w")
    y = topi.nn.conv2d_nchw(padsched.ops.pad(x, {2: 1, 3: 1}, "reflect"), w, 1, 0, 1)
    sch = Schedule(te.create_prim_func([x, w, y]))
    sch.compute_inline("pad")
    sch.compute_inline("pad_temp")

    # From here on, the interior is scheduled as a convolution without a pad would be.
    interior = padsched.decompose_padding(sch, "conv2d_nchw").interior
    *_, column, channel, window_row, window_column = sch.get_loops(interior)
    step, lanes = sch.split(column, [None, LANES])
    sch.reorder(step, channel, window_row, window_column, lanes)
    sch.decompose_reduction(interior, channel)
    sch.tensorize(lanes, "multiply_add")

    image, filters = (np.random.rand(*shape).astype("float32") for shape in (IMAGE, FILTERS))
    padded = np.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)], "reflect")
    expected = np.einsum("nchwab,fcab->nfhw", sliding_window_view(padded, (3, 3), (2, 3)), filters)
    out = tvm.runtime.empty(expected.shape)
    kernel = tvm.compile(sch.mod, padsched.host_target())
    kernel(tvm.runtime.tensor(image), tvm.runtime.tensor(filters), out)
    np.testing.assert_allclose(out.numpy(), expected, rtol=1e-5)
    print(f"{sch.mod.script().count('call_llvm_pure_intrin')} intrinsic, and numpy's values")


if __name__ == "__main__":
    main()
