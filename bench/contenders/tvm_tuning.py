"""Stock MetaSchedule and padsched's, with the same function, search, runner and budget."""

import logging
import os
import tempfile

import padsched
import tvm
from tvm import te, topi
from tvm.s_tir import meta_schedule as ms

from bench.contenders.tvm_common import placeholder, topi_pad
from bench.suites.tuning import Workload

# With fewer records than this, TVM's cost model answers at random, and evolution only costs time.
_WARM_UP_TRIALS = 100


def function_of(workload: Workload) -> tvm.tirx.PrimFunc:
    x = placeholder(workload.pad, workload.pad.shape)
    padded = topi_pad(x, workload.pad)
    if workload.consumer is None:
        return te.create_prim_func([x, padded])
    weights = te.placeholder(workload.task().inputs[1].shape, "float32", "weights")
    dense = workload.consumer == "dense"
    convolve = topi.nn.conv2d_nchw if dense else topi.nn.depthwise_conv2d_nchw
    return te.create_prim_func([x, weights, convolve(padded, weights, 1, 0, 1)])


class Tuners:
    def __init__(self, mcpu: str | None, trials: int) -> None:
        machine = {"kind": "llvm", "mcpu": mcpu} if mcpu else padsched.host_target().export()
        self.target = tvm.target.Target({**machine, "num-cores": os.cpu_count()})
        self._trials = trials
        timing = ms.runner.EvaluatorConfig(min_repeat_ms=80)
        self._options = {"runner": ms.runner.LocalRunner(evaluator_config=timing)}
        if trials < _WARM_UP_TRIALS:
            self._options |= {"strategy": "replay-trace", "cost_model": "random"}
        self._builder = padsched.meta_schedule.LocalBuilder()
        # TVM's default `f_build` spends its whole time limit on importing tensor intrinsics.
        self._stock_builder = ms.builder.LocalBuilder(
            timeout_sec=180, f_build=lambda mod, target, _: tvm.tirx.build(mod, target=target)
        )

    def stock(self, function: tvm.tirx.PrimFunc, seed: int) -> tvm.IRModule:
        database = self._tune(ms.tune_tir, self._stock_builder, function, seed)
        return ms.tir_integration.compile_tir(database, function, self.target).mod

    def padsched(self, function: tvm.tirx.PrimFunc, seed: int) -> tvm.IRModule:
        database = self._tune(padsched.meta_schedule.tune_tir, self._builder, function, seed)
        return padsched.meta_schedule.compile_tir(database, function, self.target).mod

    def _tune(self, tune, builder, function: tvm.tirx.PrimFunc, seed: int) -> ms.Database:
        # Each run resets the level.
        logging.getLogger("tvm.s_tir.meta_schedule").setLevel(logging.ERROR)
        options = {**self._options, "builder": builder, "database": "memory", "seed": seed}
        with tempfile.TemporaryDirectory() as logs:
            return tune(function, self.target, logs, self._trials, **options)
