"""Two plain copies of a pad's output bytes, run on TVM's threads and timed as padsched is."""

import math
from functools import cache

import numpy as np
import tvm
from tvm.script import tirx as T

from bench.contenders.tvm_common import VECTOR_BYTES, compile_program
from bench.cpu.memory import ALIGNMENT
from bench.spec import Program
from bench.suites.pads import Pad


def _size(pad: Pad) -> int:
    return math.prod(pad.out_shape) * np.dtype(pad.dtype).itemsize


def memcpy(pad: Pad, threads: int) -> dict[str, Program]:
    """One call of the C library's memcpy on each thread."""
    return _memcpy(_size(pad), threads)


def loop(pad: Pad, threads: int) -> dict[str, Program]:
    """Aligned vector loads and stores."""
    return _loop(_size(pad))


def memcpy_function(size: int, dtype: str, chunk: int) -> tvm.tirx.PrimFunc:
    """Copies `size` elements, with one parallel call of memcpy for each `chunk` of them."""
    tasks, itemsize = math.ceil(size / chunk), np.dtype(dtype).itemsize

    @T.prim_func(s_tir=True)
    def main(source: T.Buffer((size,), dtype), out: T.Buffer((size,), dtype)) -> None:
        with T.sblock("root"):
            for i in T.parallel(tasks):
                T.call_extern(
                    "handle",
                    "memcpy",
                    T.address_of(out[i * chunk]),
                    T.address_of(source[i * chunk]),
                    T.Cast("uint64", itemsize * T.min(chunk, size - i * chunk)),
                )

    return main


@cache
def _memcpy(size: int, threads: int) -> dict[str, Program]:
    chunk = math.ceil(size / threads / ALIGNMENT) * ALIGNMENT
    return {"": compile_program(memcpy_function(size, "uint8", chunk))}


@cache
def _loop(size: int) -> dict[str, Program]:
    vectors, tail = divmod(size, VECTOR_BYTES)

    # The buffers are not declared noalias, or LLVM would turn the loop into memcpy.
    @T.prim_func(s_tir=True)
    def main(source: T.Buffer((size,), "uint8"), out: T.Buffer((size,), "uint8")) -> None:
        for i in T.parallel(vectors):
            for j in T.vectorized(VECTOR_BYTES):
                out[i * VECTOR_BYTES + j] = source[i * VECTOR_BYTES + j]
        for j in range(tail):
            out[size - tail + j] = source[size - tail + j]

    return {"": compile_program(main)}
