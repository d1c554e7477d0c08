"""A GPU schedule in which padsched has no part."""

from contextlib import suppress

import tvm
from tvm.s_tir import Schedule, dlight

from tests.fuzz.steps import leaf_blocks

_THREADS = 64


def _with_plain_binding(mod: tvm.IRModule) -> tvm.IRModule:
    """A thread for each element of each block."""
    sch = Schedule(mod)
    for block in leaf_blocks(sch):
        count = sum(it.iter_type == it.DataPar for it in sch.get(block).iter_vars)
        loops = sch.get_loops(block)[:count] or [sch.add_unit_loop(block)]
        blocks, threads = sch.split(sch.fuse(*loops), [None, _THREADS])
        sch.bind(blocks, "blockIdx.x")
        sch.bind(threads, "threadIdx.x")
    return sch.mod


def schedule(mod: tvm.IRModule, target: tvm.target.Target) -> tvm.IRModule:
    """By the rules of TVM's own GPU pipeline, or by a plain binding if they raise or decline."""
    gpu = dlight.gpu
    for rule in gpu.Matmul(), gpu.GEMV(), gpu.Reduction(), gpu.GeneralReduction(), gpu.Fallback():
        with suppress(Exception), target:
            scheduled = dlight.ApplyDefaultSchedule(rule)(mod.clone())
            if "tirx.is_scheduled" in scheduled["main"].attrs:
                return scheduled
    return _with_plain_binding(mod)
