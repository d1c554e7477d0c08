"""Run padsched's benchmarks, or render the report of an earlier run.

Each suite leaves its samples (.json), compact tables (.md), every figure (.txt) and a chart
(.png, .svg). The exit status is 1 if a contender was wrong or failed; a missed target is not an
error. `python -m bench cuda`, `tuning` and `build` have arguments of their own, which follow the
word: see their `--help`.
"""

import argparse
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from tqdm import tqdm

from bench import chart, report
from bench.pool import Pool
from bench.results import Results, describe_machine
from bench.runner import run_probe, run_problem
from bench.spec import Suite
from bench.suites import SUITES

# Imported on demand: two load TVM, which a machine with a GPU may lack.
_COMMANDS = {"cuda": "bench.cuda.__main__", "tuning": "bench.tuning", "build": "bench.build"}


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    sizes = ["static", "symbolic"]
    add("suites", nargs="*", metavar="suite", help=f"{', '.join(SUITES)} (default: all)")
    add("--cases", nargs="+", metavar="TEXT", help="only cases whose name contains one of these")
    add("--contenders", nargs="+", metavar="TEXT", help="likewise; the copy or floor always runs")
    add("--modes", nargs="+", metavar="MODE", help="only these pad modes")
    add("--sizes", nargs="+", choices=sizes, default=sizes, help="default: both")
    add("--threads", nargs="+", type=_positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--rounds", type=_positive, metavar="N", help="samples of each (default: 9, quick: 3)")
    add("--quick", action="store_true", help="few rounds and, unless --cases is given, few cases")
    add("--brief", action="store_true", help="print the compact tables, not every figure")
    add("--out", type=Path, default=Path("bench-results"), help="default: bench-results")
    add("--render", type=Path, metavar="JSON", help="report on this file and run nothing")
    return parser


def _matches(name: str, patterns: Sequence[str] | None) -> bool:
    return not patterns or any(pattern.lower() in name.lower() for pattern in patterns)


def _select(suite: Suite, args: argparse.Namespace) -> Suite:
    problems = [
        problem
        for problem in suite.problems
        if _matches(problem.case, args.cases)
        and (not args.modes or problem.mode in args.modes)
        and ("symbolic" if problem.symbolic else "static") in args.sizes
        and (not args.quick or args.cases or suite.quick(problem))
    ]
    contenders = [
        contender
        for contender in suite.contenders
        if contender.name in suite.yardsticks or _matches(contender.name, args.contenders)
    ]
    probes = [probe for probe in suite.probes if _matches(probe.name, args.cases)]
    return replace(suite, problems=problems, contenders=contenders, probes=probes)


def _run(suite: Suite, pool: Pool, args: argparse.Namespace) -> Results:
    results = Results(suite.name, describe_machine())
    rounds = args.rounds or (3 if args.quick else 9)
    try:
        with tqdm(suite.problems, desc=suite.name, unit="problem") as progress:
            for problem in progress:
                broken = len(results.broken())
                progress.set_postfix_str(f"{problem.case}, {problem.mode}; {broken} broken")
                results.races |= run_problem(pool, problem, suite.contenders, args.threads, rounds)
        results.probes = [run_probe(pool, probe) for probe in suite.probes]
    finally:  # An interrupted run can still be rendered.
        results.save(args.out / f"{suite.name}.json")
    return results


def _publish(results: Results, args: argparse.Namespace) -> None:
    suite = SUITES[results.suite]
    stem = args.out / suite.name
    brief, full = (report.render(suite, results, brief=flag) for flag in (True, False))
    stem.with_suffix(".md").write_text(brief, encoding="utf-8")
    stem.with_suffix(".txt").write_text(full, encoding="utf-8")
    print(brief if args.brief else full)
    if results.races:
        for suffix in (".png", ".svg"):
            chart.draw(suite, results, stem.with_suffix(suffix))
    print(f"Wrote {stem}.*\n")


def main(arguments: Sequence[str]) -> int:
    if arguments and arguments[0] in _COMMANDS:
        return int(import_module(_COMMANDS[arguments[0]]).main(arguments[1:]))
    parser = _parser()
    args = parser.parse_args(arguments)
    if unknown := [name for name in args.suites if name not in SUITES]:
        parser.error(f"no suite named {unknown[0]!r}; choose from {', '.join(SUITES)}")
    args.out.mkdir(parents=True, exist_ok=True)
    if args.render:
        try:
            results = Results.load(args.render)
        except (OSError, ValueError, KeyError, TypeError) as error:
            parser.error(f"cannot read results from {args.render}: {error!r}")
        _publish(results, args)
        return 0

    suites = [_select(SUITES[name], args) for name in args.suites or SUITES]
    suites = [suite for suite in suites if suite.problems or (args.cases and suite.probes)]
    if not suites:
        parser.error("no case matches the filters")
    names = [contender.name for suite in suites for contender in suite.contenders]
    for pattern in args.contenders or ():
        if not any(_matches(name, [pattern]) for name in names):
            parser.error(f"no contender's name contains {pattern!r}")
    broken = False
    with closing(Pool(max(args.threads))) as pool:
        for suite in suites:
            results = _run(suite, pool, args)
            _publish(results, args)
            broken |= bool(results.broken())
    return int(broken)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
