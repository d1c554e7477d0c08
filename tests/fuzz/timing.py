"""Times a program under `optimize`, beside the same function under stock TVM with no schedule."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import padsched
import tvm

from tests.fuzz import routes
from tests.fuzz.program import Program
from tests.fuzz.sandbox import Send
from tests.fuzz.verdicts import Verdict

_MOST_RATIO = 2
# A smaller loss is within what a call itself varies by.
_LEAST_LOSS_SECONDS = 1e-6
_ROUNDS = 7
_ROUND_SECONDS = 1e-3


def is_timed(program: Any) -> bool:
    """A stock step may be what costs the time, and overlapping arguments run as written."""
    return program.route == "optimize" and not program.before and program.aliasing != "real"


def verdict_on(ours: float, stock: float) -> Verdict:
    if ours <= max(_MOST_RATIO * stock, stock + _LEAST_LOSS_SECONDS):
        return Verdict("right")
    detail = f"{ours * 1e6:.1f} us, and {stock * 1e6:.1f} us with no schedule"
    return Verdict("slower", f"{ours / stock:.1f} times the time", detail)


def send_verdict(program: Program, send: Send) -> None:
    """On the best of several rounds in turn, since noise only adds time."""
    program = replace(program, llvm_level=3, is_wild=False)
    if not (cases := routes.cases(program)):
        return
    function, target = program.function(), routes.target_of(program)
    values = [*cases[0].inputs, *(output.values for output in cases[0].outputs)]
    arguments = [tvm.runtime.tensor(v) if isinstance(v, np.ndarray) else v for v in values]
    timers = []
    for mod in (padsched.optimize(function, target), function):
        (built := tvm.compile(mod, target).jit())["main"](*arguments)
        start = time.perf_counter()
        built["main"](*arguments)
        calls = int(_ROUND_SECONDS / (time.perf_counter() - start)) + 1
        timers.append(built.time_evaluator("main", tvm.cpu(), number=calls))
    rounds = [[timer(*arguments).mean for timer in timers] for _ in range(_ROUNDS)]
    send(verdict_on(*np.min(rounds, axis=0)))
