"""Two plain copies of a pad's output bytes, run on TVM's threads and timed as padsched is."""

import math
from functools import cache

import numpy as np
from tvm.script import tirx as T

from bench.contenders.tvm_common import VECTOR_BYTES, compile_kernel
from bench.memory import ALIGNMENT
from bench.spec import Kernel
from bench.suites.pads import Pad


def _size(pad: Pad) -> int:
    return math.prod(pad.out_shape) * np.dtype(pad.dtype).itemsize


def memcpy(pad: Pad, threads: int) -> dict[str, Kernel]:
    """One call of the C library's memcpy on each thread."""
    return _memcpy(_size(pad), threads)


def loop(pad: Pad, threads: int) -> dict[str, Kernel]:
    """Aligned vector loads and stores."""
    return _loop(_size(pad))


@cache
def _memcpy(size: int, threads: int) -> dict[str, Kernel]:
    chunk = math.ceil(size / threads / ALIGNMENT) * ALIGNMENT
    tasks = math.ceil(size / chunk)

    @T.prim_func(s_tir=True)
    def main(source: T.Buffer((size,), "uint8"), out: T.Buffer((size,), "uint8")) -> None:
        for i in T.parallel(tasks):
            T.call_extern(
                "handle",
                "memcpy",
                T.address_of(out[i * chunk]),
                T.address_of(source[i * chunk]),
                T.Cast("uint64", T.min(chunk, size - i * chunk)),
            )

    return {"": compile_kernel(main)}


@cache
def _loop(size: int) -> dict[str, Kernel]:
    vectors, tail = divmod(size, VECTOR_BYTES)

    # The buffers are not declared noalias, or LLVM would turn the loop into memcpy.
    @T.prim_func(s_tir=True)
    def main(source: T.Buffer((size,), "uint8"), out: T.Buffer((size,), "uint8")) -> None:
        for i in T.parallel(vectors):
            for j in T.vectorized(VECTOR_BYTES):
                out[i * VECTOR_BYTES + j] = source[i * VECTOR_BYTES + j]
        for j in range(tail):
            out[size - tail + j] = source[size - tail + j]

    return {"": compile_kernel(main)}
