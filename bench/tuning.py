"""Tune with stock MetaSchedule and with padsched, then time the winners side by side."""

import argparse
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean, median

import padsched
import tvm

from bench.check import mismatch, poison
from bench.contenders.tvm_tuning import Tuners, function_of
from bench.spec import Task
from bench.suites.tuning import LEAST_MEMORY_BOUND_SPEEDUP, MOST_BEHIND, WORKLOADS, Workload

_ROUNDS = 15
_SECONDS_PER_ROUND = 0.01

# Seconds per run, by contender: one figure for each seed.
Times = Mapping[str, Sequence[float]]


def race(mods: Mapping[str, Sequence[tvm.IRModule]], task: Task, target: object) -> Times:
    """Check each module, then time them in turns, so that drift favours none."""
    out = task.expected.copy()
    tensors = [tvm.runtime.tensor(array) for array in (*task.inputs, out)]
    timers = {}
    for name, winners in mods.items():
        for seed, mod in enumerate(winners):
            kernel = tvm.compile(mod, target).jit()
            poison(out, task)
            tensors[-1].copyfrom(out)
            once = kernel.time_evaluator("main", tvm.cpu(), number=3)(*tensors).mean
            if problem := mismatch(tensors[-1].numpy(), task):
                raise SystemExit(f"{name} is wrong: {problem}")
            number = max(round(_SECONDS_PER_ROUND / once), 1)
            timers[name, seed] = kernel.time_evaluator("main", tvm.cpu(), number=number)
    rounds = [{key: timer(*tensors).mean for key, timer in timers.items()} for _ in range(_ROUNDS)]
    return {
        name: [median(times[name, seed] for times in rounds) for seed in range(len(winners))]
        for name, winners in mods.items()
    }


def _speedup(times: Times, baseline: str) -> float:
    return geometric_mean(times[baseline]) / geometric_mean(times["padsched"])


def _row(workload: Workload, times: Times) -> str:
    spans = [
        f"{geometric_mean(seeds) * 1e6:.1f} ({min(seeds) * 1e6:.1f} to {max(seeds) * 1e6:.1f})"
        for seeds in (times["stock"], times["padsched"])
    ]
    ratios = [f"{_speedup(times, baseline):.2f}x" for baseline in ("stock", "optimize")]
    cells = [workload.label, *spans, f"{times['optimize'][0] * 1e6:.1f}", *ratios]
    return f"| {' | '.join(cells)} |"


def verdicts(results: Mapping[Workload, Times]) -> list[str]:
    """Each case counts with its geometric mean over the seeds."""
    figures = []
    if bound := [_speedup(t, "stock") for w, t in results.items() if w.is_memory_bound]:
        title = "memory-bound cases against stock, geometric mean"
        figures.append((title, geometric_mean(bound), LEAST_MEMORY_BOUND_SPEEDUP))
    for baseline in ("stock", "optimize"):
        worst = min(_speedup(times, baseline) for times in results.values())
        figures.append((f"worst case against {baseline}", worst, 1 / MOST_BEHIND))
    return [
        f"{'met' if figure >= least else 'missed'}: {title} is {figure:.2f}x (target {least:.2f}x)"
        for title, figure, least in figures
    ]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench tuning", description=__doc__)
    parser.add_argument("--trials", type=int, default=8, help="for each tuner, case and seed")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the cases whose label contains this")
    parser.add_argument("--mcpu", help="default: this machine, with the features that it has")
    parser.add_argument("--out", type=Path, default=Path("bench-results/tuning.json"))
    options = parser.parse_args(arguments)
    workloads = [workload for workload in WORKLOADS if options.only in workload.label]
    if not workloads:
        parser.error(f"no case matches. Cases: {'; '.join(w.label for w in WORKLOADS)}")
    if options.trials < 2 or options.seeds < 1:
        parser.error("--trials must be at least 2, and --seeds at least 1")

    tuners, seeds = Tuners(options.mcpu, options.trials), range(1, options.seeds + 1)
    setup = {
        "mcpu": str(tuners.target.attrs["mcpu"]),
        "cores": os.cpu_count(),
        "trials": options.trials,
    }
    options.out.parent.mkdir(parents=True, exist_ok=True)
    print(f"{setup}. Microseconds: the mean of {options.seeds} seeds, and their range.\n")
    print("| case | stock | padsched | optimize | against stock | against optimize |")
    print("|---" * 6 + "|", flush=True)
    results = {}
    for workload in workloads:
        function = function_of(workload)
        mods = {
            "stock": [tuners.stock(function, seed) for seed in seeds],
            "padsched": [tuners.padsched(function, seed) for seed in seeds],
            "optimize": [padsched.optimize(function, tuners.target)],
        }
        results[workload] = race(mods, workload.task(), tuners.target)
        print(_row(workload, results[workload]), flush=True)
        seconds = {done.label: times for done, times in results.items()}
        options.out.write_text(json.dumps({**setup, "seconds": seconds}, indent=1))
    print("", *verdicts(results), sep="\n")
    return 0


if __name__ == "__main__":
    main()
