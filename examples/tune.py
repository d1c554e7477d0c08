"""Tune a reflect-padded depthwise filter, and check the winner against numpy.

python examples/tune.py [--trials 24] [--work-dir DIR]

Run it again with the same directory, and it goes on from the records that are there.
"""

import argparse
import tempfile

import numpy as np
import padsched
import tvm
from tvm import te, topi
from tvm.s_tir import meta_schedule as ms

CHANNELS, SIZE = 32, 56


def padded_filter() -> tvm.tirx.PrimFunc:
    x = te.placeholder((1, CHANNELS, SIZE, SIZE), "float32", "x")
    weights = te.placeholder((CHANNELS, 1, 3, 3), "float32", "weights")
    padded = padsched.ops.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], "reflect")
    return te.create_prim_func(
        [x, weights, topi.nn.depthwise_conv2d_nchw(padded, weights, 1, 0, 1)]
    )


def check_and_time(mod: tvm.IRModule, target: tvm.target.Target) -> float:
    rng = np.random.default_rng(0)
    x = rng.random((1, CHANNELS, SIZE, SIZE), np.float32)
    weights = rng.random((CHANNELS, 1, 3, 3), np.float32)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    expected = np.einsum("nchwij,cij->nchw", windows, weights[:, 0])

    kernel = tvm.compile(mod, target).jit()
    tensors = [tvm.runtime.tensor(array) for array in (x, weights, np.zeros_like(x))]
    seconds = kernel.time_evaluator("main", tvm.cpu(), repeat=5, min_repeat_ms=20)(*tensors).median
    np.testing.assert_allclose(tensors[-1].numpy(), expected, rtol=1e-5)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=24)
    parser.add_argument("--work-dir", help="where records are kept (default: a temporary folder)")
    parser.add_argument(
        "--mcpu", help="a CPU that this machine can stand in for (default: its own)"
    )
    options = parser.parse_args()

    function = padded_filter()
    target = padsched.host_target()
    if options.mcpu:
        target = tvm.target.Target({"kind": "llvm", "mcpu": options.mcpu})
    with tempfile.TemporaryDirectory() as scratch:
        database = padsched.meta_schedule.tune_tir(
            function,
            target,
            options.work_dir or scratch,
            options.trials,
            num_trials_per_iter=12,
            strategy=ms.search_strategy.EvolutionarySearch(population_size=64),
        )
    tuned = padsched.meta_schedule.compile_tir(database, function, target)
    print(database.get_all_tuning_records()[0].trace)
    for label, mod in (("optimize", padsched.optimize(function, target)), ("tuned", tuned.mod)):
        print(f"{label}: {check_and_time(mod, target) * 1e6:.1f} us, and equal to numpy")


if __name__ == "__main__":
    main()
