"""The ways in which padsched cuts a function whose block `y` reads the block `pad`."""

import numpy as np
import padsched
from devices import OPENCL, on_device, require
from gpu import CUDA, on_cpu, shares_memory
from support import HOST
from tvm import te
from tvm.s_tir import Schedule


def inlined(function):
    sch = Schedule(function)
    sch.compute_inline("pad")
    return sch


def partitioned(function, axis=0):
    sch = inlined(function)
    padsched.partition(sch, sch.get_loops("y")[axis], "always")
    return padsched.transform.PartitionLoops()(sch.mod)


def decomposed(function):
    sch = inlined(function)
    padsched.decompose_padding(sch, "y")
    return sch.mod


def for_cuda(function):
    mod = padsched.optimize(function, CUDA)
    if not shares_memory(mod):
        return on_cpu(mod)
    require(OPENCL)
    return on_device(mod, OPENCL)


ROUTES = {
    "optimize": lambda function: padsched.optimize(function, HOST),
    "cuda": for_cuda,
    "partition": partitioned,
    "decompose": decomposed,
}


def three_taps(x, formula, mode, fill=0):
    """`formula` of three rows in a row, of which the first two may be padding."""
    source = te.placeholder(x.shape, x.dtype.name, "x")
    p = padsched.ops.pad(source, {0: (2, 0)}, mode, fill)
    y = te.compute(x.shape, lambda i, j: formula(p[i, j], p[i + 1, j], p[i + 2, j]), "y")
    rows = np.full_like(x[:2], fill) if mode == "constant" else x[[0, 0]]
    padded = np.concatenate([rows, x])
    return te.create_prim_func([source, y]), (padded[:-2], padded[1:-1], padded[2:])
