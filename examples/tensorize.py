"""Turns the interior of a reflect pad into `memcpy`, and the edges of a zero pad into `memset`."""

import numpy as np
import padsched
import tvm
from tvm import te
from tvm.s_tir import Schedule, TensorIntrin
from tvm.script import tirx as T

SHAPE, WIDTH = (30, 60), 2


def memcpy(length: int) -> str:
    """Register a copy of `length` floats, and return its name."""

    @T.prim_func(s_tir=True)
    def loop(a: T.handle, b: T.handle):
        source = T.match_buffer(a, (length,), "float32", offset_factor=1, align=4)
        target = T.match_buffer(b, (length,), "float32", offset_factor=1, align=4)
        with T.sblock("root"):
            T.reads(source[0:length])
            T.writes(target[0:length])
            for i in range(length):
                with T.sblock("copy"):
                    v = T.axis.spatial(length, i)
                    target[v] = source[v]

    @T.prim_func(s_tir=True)
    def call(a: T.handle, b: T.handle):
        source = T.match_buffer(a, (length,), "float32", offset_factor=1, align=4)
        target = T.match_buffer(b, (length,), "float32", offset_factor=1, align=4)
        with T.sblock("root"):
            T.reads(source[0:length])
            T.writes(target[0:length])
            T.call_extern(
                "handle",
                "memcpy",
                target.access_ptr("w"),
                source.access_ptr("r"),
                T.int64(4 * length),
            )

    TensorIntrin.register(f"memcpy{length}", loop, call, override=True)
    return f"memcpy{length}"


def memset(length: int) -> str:
    """Register a fill of `length` floats with zeros, and return its name."""

    @T.prim_func(s_tir=True)
    def loop(b: T.handle):
        target = T.match_buffer(b, (length,), "float32", offset_factor=1, align=4)
        with T.sblock("root"):
            T.reads()
            T.writes(target[0:length])
            for i in range(length):
                with T.sblock("fill"):
                    v = T.axis.spatial(length, i)
                    target[v] = T.float32(0)

    @T.prim_func(s_tir=True)
    def call(b: T.handle):
        target = T.match_buffer(b, (length,), "float32", offset_factor=1, align=4)
        with T.sblock("root"):
            T.reads()
            T.writes(target[0:length])
            T.call_extern("handle", "memset", target.access_ptr("w"), 0, T.int64(4 * length))

    TensorIntrin.register(f"memset{length}", loop, call, override=True)
    return f"memset{length}"


def main() -> None:
    data = np.random.rand(*SHAPE).astype("float32")
    for mode in ("reflect", "constant"):
        x = te.placeholder(SHAPE, name="x")
        sch = Schedule(te.create_prim_func([x, padsched.ops.pad(x, WIDTH, mode)]))
        pieces = padsched.decompose_padding(sch, "pad")
        sch.tensorize(sch.get_loops(pieces.interior)[-1], memcpy(SHAPE[-1]))
        if mode == "constant":
            for edge in pieces.edges:
                row = sch.get_loops(edge)[-1]
                sch.tensorize(row, memset(int(sch.get(row).extent)))

        expected = np.pad(data, WIDTH, mode)
        out = tvm.runtime.tensor(np.full_like(expected, np.nan))
        tvm.compile(sch.mod, "llvm")(tvm.runtime.tensor(data), out)
        np.testing.assert_array_equal(out.numpy(), expected)
        text = sch.mod.script()
        print(f"{mode}: {text.count('memcpy')} memcpy, {text.count('memset')} memset, as numpy.pad")


if __name__ == "__main__":
    main()
