"""Times the first call of a compiled program in fresh processes, with and without a cache."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import torch

from bench import models
from bench.contenders.framework_models import eager_torch
from bench.spec import Program
from bench.suites.third_party import ThirdParty

# A second process is quick, and so is timed several times.
_WARM_RUNS = 3


def _seconds(problem: ThirdParty, backend: str, cache: str) -> float:
    command = [sys.executable, "-m", __name__, backend]
    environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache}
    given = pickle.dumps(problem)
    return float(subprocess.check_output(command, input=given, env=environment).split()[-1])


def both(problem: ThirdParty, threads: int) -> dict[str, Program]:
    """The figures are metrics. The program itself is eager torch's."""
    metrics = {}
    for name in ("Inductor", "padsched"):
        with tempfile.TemporaryDirectory() as cache:
            runs = [_seconds(problem, name.lower(), cache) for _ in range(1 + _WARM_RUNS)]
            metrics |= {f"{name}_cold_s": runs[0], f"{name}_warm_s": min(runs[1:])}
            metrics["regions"] = len([*Path(cache, "padsched").glob("*.so")])
    cold, warm = (metrics[f"padsched_{k}_s"] - metrics[f"Inductor_{k}_s"] for k in ("cold", "warm"))
    metrics |= {"cold_excess_s": cold / max(metrics["regions"], 1), "warm_excess_s": warm}
    return {"": replace(eager_torch(problem, threads)[""], metrics=metrics)}


def _first_call(problem: ThirdParty, backend: str) -> float:
    module, x = problem.module(), torch.rand(problem.shape)
    for axis in models.free_axes(x) if problem.symbolic else ():
        torch._dynamo.maybe_mark_dynamic(x, axis)
    start = time.perf_counter()
    problem.step(torch.compile(module, backend=backend))(x)
    return time.perf_counter() - start


if __name__ == "__main__":
    print(_first_call(pickle.load(sys.stdin.buffer), sys.argv[1]))
