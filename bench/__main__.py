"""Run padsched's benchmarks on the CPU. `--cases` is matched against "case, mode, sizes".

Each suite leaves its samples (JSON), its cases (CSV), its report and a chart. The exit status is 1
if a contender was wrong or failed, and 2 if nothing could be run. A missed goal is not an error.
`python -m bench cuda` and `python -m bench publish` have a `--help` of their own.
"""

import argparse
import math
import re
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from bench import options, publish, runner
from bench.cpu import race
from bench.cuda import command as cuda
from bench.results import Results, ResultsFile
from bench.spec import BenchError
from bench.suites import DEFAULT_SUITES, SUITES, boundaries, tuning

_COMMANDS = {"cuda": cuda.main, "publish": publish.main}
_CPU_SUITES = [name for name in SUITES if name != "cuda"]


def _parser() -> argparse.ArgumentParser:
    parser = options.parser("python -m bench", __doc__)
    add, names = parser.add_argument, ", ".join(_CPU_SUITES)
    add("suites", nargs="*", metavar="suite", help=f"{names} (default: all but the last two)")
    add("--threads", nargs="+", type=options.count, metavar="N", help="default: 1 2")
    add("--rounds", type=options.count, metavar="N", help="default: 9; 3 if quick, and for build")
    add("--out", type=Path, default=runner.RESULTS_FOLDER, help="default: %(default)s")
    add("--render", type=Path, metavar="JSON", help="report on this file and run nothing")
    add("--mcpu", nargs="+", help="the CPUs to build for, or the one to tune for")
    add("--device", default="cpu", help="of torch, for `boundaries` (default: %(default)s)")
    add("--trials", type=int, default=tuning.TRIALS, help="for each tuner, case and seed")
    add("--seeds", type=options.count, default=tuning.SEEDS, help="of each tuner")
    return parser


def _prepare(name: str, pool: race.Pool, args: argparse.Namespace) -> runner.Prepared:
    if name == "build":
        from bench.cpu import builds  # Loads TVM, which no other suite does in this process.

        return builds.prepare(args.cases, args.mcpu or ["haswell", "znver4"], args.rounds or 3)
    suite = SUITES[name]
    if name == "tuning":
        suite = tuning.suite(args.trials, args.seeds, args.mcpu and args.mcpu[0])
    if name == "boundaries":
        suite = boundaries.suite(args.device)
    problems = [
        problem
        for problem in suite.problems
        if re.search(args.cases, race.of(problem, threads=1).title)
        and (not args.quick or args.cases or suite.quick(problem))
    ]
    matching = [c.name for c in suite.contenders if re.search(args.contenders, c.name)]
    contenders = [c for c in suite.contenders if c.name in (*matching, *suite.yardsticks)]
    suite = replace(suite, problems=problems if matching else [], contenders=contenders)
    rounds = args.rounds or (3 if args.quick else 9)
    return race.prepare(replace(suite, threads=args.threads or suite.threads), pool, rounds)


def _run(args: argparse.Namespace) -> int:
    if args.render:
        runner.conclude(Results.load(args.render), args.render)
        return 0
    if unknown := [name for name in args.suites if name not in _CPU_SUITES]:
        raise BenchError(f"no suite named {unknown[0]!r}; choose from {', '.join(_CPU_SUITES)}")
    if args.trials < 2:
        raise BenchError("--trials must be at least 2")
    is_broken, deadline = False, time.monotonic() + (args.budget or math.inf)
    with closing(race.Pool()) as pool:
        prepared = [_prepare(name, pool, args) for name in args.suites or DEFAULT_SUITES]
        if not (runs := [(results, steps) for results, steps in prepared if results.races]):
            raise BenchError("--quick, --cases and --contenders leave nothing to do")
        for results, steps in runs:
            output = ResultsFile(args.out / f"{results.suite}.json")
            is_finished = runner.run(results, steps, output, deadline)
            runner.conclude(results, output.path)
            is_broken |= results.broken
            if not is_finished:
                break
    return int(is_broken)


def main(arguments: Sequence[str]) -> int:
    try:
        if arguments and arguments[0] in _COMMANDS:
            return _COMMANDS[arguments[0]](arguments[1:])
        return _run(_parser().parse_args(arguments))
    except (BenchError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
