"""Stock MetaSchedule and padsched's, with the same function, search, runner and budget."""

import logging
import tempfile
from functools import cache

import padsched
import tvm
from tvm import te, topi
from tvm.s_tir import meta_schedule as ms

from bench.contenders.tvm_common import TARGET, compile_program, placeholder, topi_pad
from bench.spec import Program
from bench.suites.tuning import Search

# With fewer records than this, TVM's cost model answers at random, and evolution only costs time.
_WARM_UP_TRIALS = 100


def function_of(search: Search) -> tvm.tirx.PrimFunc:
    x = placeholder(search.pad, search.pad.shape)
    padded = topi_pad(x, search.pad)
    if search.group == "pad":
        return te.create_prim_func([x, padded])
    weights = te.placeholder(search.tasks()["main"].inputs[1].shape, "float32", "weights")
    convolve = topi.nn.conv2d_nchw if search.group == "dense" else topi.nn.depthwise_conv2d_nchw
    return te.create_prim_func([x, weights, convolve(padded, weights, 1, 0, 1)])


@cache
def _options(tuner: str, trials: int) -> dict[str, object]:
    if tuner == "padsched":
        builder = padsched.meta_schedule.LocalBuilder()
    else:  # TVM's default `f_build` spends its whole time limit on importing tensor intrinsics.
        builder = ms.builder.LocalBuilder(
            timeout_sec=180, f_build=lambda mod, target, _: tvm.tirx.build(mod, target=target)
        )
    runner = ms.runner.LocalRunner(evaluator_config=ms.runner.EvaluatorConfig(min_repeat_ms=80))
    at_random = {"strategy": "replay-trace", "cost_model": "random"}
    options = {"builder": builder, "runner": runner, "database": "memory"}
    return options | (at_random if trials < _WARM_UP_TRIALS else {})


def tuned(search: Search, threads: int, tuner: str) -> dict[str, Program]:
    """The winner of the `tuner` "stock" or "padsched". With "optimize", nothing is tuned."""
    machine = {"kind": "llvm", "mcpu": search.mcpu} if search.mcpu else TARGET.export()
    target, function = tvm.target.Target({**machine, "num-cores": threads}), function_of(search)
    if tuner == "optimize":
        return {"": compile_program(padsched.optimize(function, target), target)}
    api = padsched.meta_schedule if tuner == "padsched" else ms.tir_integration
    logging.getLogger("tvm.s_tir.meta_schedule").setLevel(logging.ERROR)  # Each run resets it.
    with tempfile.TemporaryDirectory() as logs:
        options = _options(tuner, search.trials)
        database = api.tune_tir(function, target, logs, search.trials, seed=search.seed, **options)
    return {"": compile_program(api.compile_tir(database, function, target).mod, target)}
