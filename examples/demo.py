"""Decomposes a reflect pad, checks it against numpy, and times it beside stock TVM and a copy."""

import os
import statistics

import numpy as np
import padsched
import tvm
from tvm import te, topi
from tvm.s_tir import Schedule

SHAPE = (1, 64, 56, 56)
WIDTHS = [0, 0, 1, 1]
TARGET = padsched.host_target()


def median_microseconds(calls: dict[str, tuple[tvm.IRModule, list]]) -> dict[str, float]:
    """Timed in turns, so that a noisy moment hits every contender alike."""
    timers = {
        name: tvm.compile(mod, TARGET).jit().time_evaluator("main", tvm.cpu(), number=100)
        for name, (mod, _) in calls.items()
    }
    rounds = [{name: timers[name](*calls[name][1]).mean for name in calls} for _ in range(15)]
    return {name: statistics.median(times[name] for times in rounds) * 1e6 for name in calls}


def main() -> None:
    os.environ["TVM_NUM_THREADS"] = "1"  # One thread, for every contender.
    x = te.placeholder(SHAPE, name="x")
    stock = te.create_prim_func([x, topi.nn.reflect_pad(x, WIDTHS, name="pad")])

    sch = Schedule(stock)
    # Given the innermost loop, each row becomes left edge, copy, right edge.
    padsched.decompose_padding(sch, "pad", sch.get_loops("pad")[-1])
    print(padsched.explain(stock), end="\n\n")
    print("Cut row by row:")
    print(sch.mod["main"].script(), end="\n\n")

    data = np.random.default_rng(0).random(SHAPE, np.float32)
    expected = np.pad(data, [(width, width) for width in WIDTHS], "reflect")
    source, output = tvm.runtime.tensor(data), tvm.runtime.empty(expected.shape)
    pads = {
        "stock TVM": stock,
        "decompose_padding": sch.mod,
        "optimize": padsched.optimize(stock, TARGET),
    }
    for mod in pads.values():
        output.copyfrom(np.full_like(expected, np.nan))
        tvm.compile(mod, TARGET)(source, output)
        np.testing.assert_array_equal(output.numpy(), expected)
    print("Each result equals numpy.pad. On one thread:")

    flat = te.placeholder((expected.size,))
    copy = te.create_prim_func([flat, te.compute(flat.shape, lambda i: flat[i])])
    calls = {name: (mod, [source, output]) for name, mod in pads.items()}
    calls["plain copy"] = (copy, [tvm.runtime.tensor(expected.ravel()) for _ in range(2)])
    times = median_microseconds(calls)
    for name, time in times.items():
        print(f"  {name:18}{time:8.1f} us  {time / times['plain copy']:5.2f}x")


if __name__ == "__main__":
    main()
