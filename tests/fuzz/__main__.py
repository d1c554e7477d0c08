"""Checks generated programs against numpy and stock TVM, and prints a small one for each fault."""

import argparse
import itertools
import multiprocessing
import os
import sys
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from dataclasses import fields

from tests.fuzz import routes
from tests.fuzz.check import check_all
from tests.fuzz.generate import ROUTES, generate, host_cpus
from tests.fuzz.program import Program
from tests.fuzz.shrink import shrink
from tests.fuzz.stages import Pad

_BATCH = 30
_SCRIPT = """# seed {seed}: {symptom}. {detail}
from math import inf, nan
from tests.fuzz.check import check
from tests.fuzz.program import Program
from tests.fuzz.stages import *
program = Program({arguments})
print(program.function(), check(program))
"""


def _script(program, verdict):
    values = ((field, getattr(program, field.name)) for field in fields(program))
    return _SCRIPT.format(
        seed=program.seed,
        symptom=verdict.symptom,
        detail=" ".join(verdict.detail.split())[-300:],
        arguments=", ".join(f"{f.name}={value!r}" for f, value in values if value != f.default),
    )


def _report(program, verdict, shown):
    if verdict.kind == "slow":
        return _script(program, verdict)  # Each step of shrinking would take the whole budget.
    return _script(*shrink(program, verdict)) if verdict.kind in shown else ""


def _check_seeds(seeds, route, shown):
    programs = [generate(seed, host_cpus(), route) for seed in seeds]
    return [
        (program.route, verdict.kind, _report(program, verdict, shown))
        for program, verdict in zip(programs, check_all(programs), strict=True)
    ]


def _results(seeds, options):
    """In the order in which they finish, until the seeds or the time run out."""
    deadline = time.monotonic() + options.minutes * 60
    shown = ("ours", "tvm") if options.show_tvm else ("ours",)
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        running = set()
        while time.monotonic() < deadline and (batch := list(itertools.islice(seeds, _BATCH))):
            running.add(pool.submit(_check_seeds, batch, options.route, shown))
            if len(running) == options.jobs:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (result for future in done for result in future.result())
        yield from (result for future in running for result in future.result())


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    add = parser.add_argument
    add(
        "--seed",
        type=int,
        default=int(time.time()),
        help="of the first program (default: the time)",
    )
    add("--count", type=int, help="stop after so many programs")
    add("--minutes", type=float, help="stop after so long (default: 10, without --count)")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="default: one for each core")
    add("--route", choices=list(ROUTES), help="take only this way through padsched")
    add("--show-tvm", action="store_true", help="print the programs that stock TVM gets wrong too")
    options = parser.parse_args()
    if options.minutes is None:
        options.minutes = 10 if options.count is None else float("inf")
    if options.seed < 0 or options.jobs < 1:
        parser.error("--seed must be at least 0, and --jobs at least 1")
    return options


def main():
    options = _options()
    print(f"# from seed {options.seed}, on {', '.join(host_cpus())}", flush=True)
    # Each program's process starts as a copy of this one, and so with LLVM already set up.
    routes.build(
        Program((9,), "float32", (Pad(0, ((1, 1),), "reflect"),), cpu=host_cpus()[0]), True
    )
    kinds, by_route = Counter(), Counter()

    def summary():
        counts = ", ".join(
            f"{kinds[kind]} {kind}" for kind in ("right", "skipped", "slow", "tvm", "ours")
        )
        return f"# {kinds.total()} programs: {counts}"

    seeds = itertools.islice(itertools.count(options.seed), options.count)
    try:
        for route, kind, report in _results(seeds, options):
            kinds[kind] += 1
            by_route[route] += 1
            if report or kinds.total() % 500 == 0:
                print(report or summary(), flush=True)
    except KeyboardInterrupt:
        print("# interrupted")
    print("# by route:", ", ".join(f"{count} {route}" for route, count in by_route.most_common()))
    print(summary())
    return 1 if kinds["ours"] else 0


if __name__ == "__main__":
    sys.exit(main())
