"""The CUDA benchmarks. Without a command: `export`, then `run`."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.cuda import bundle, counts, report, runner
from bench.cuda.bundle import BenchError, Bundle
from bench.cuda.cases import CASES, QUICK, Case
from bench.cuda.results_file import ResultsFile
from bench.results import BROKEN

_RESULTS = Path("bench-results")
# A dry run leaves out cases that move more than this.
_DRY_RUN_BYTES = 8 << 20
# Everyone but torch.compile and padsched's other candidates, which take most of the time.
_QUICK_CONTENDERS = r"^(?!torch\.compile|padsched )"
# Leaves time to start Python and to print the report, within a minute.
_QUICK_BUDGET = 55


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from error


def _seconds(text: str) -> float:
    if not 0 < float(text) <= 86400:
        raise argparse.ArgumentTypeError(f"{text} is not a number of seconds within a day")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench cuda", description=__doc__)
    add = parser.add_argument
    add(
        "command",
        nargs="?",
        choices=("export", "run", "counts"),
        help="export: write a bundle (needs TVM); run: time a bundle (needs a GPU, nvcc, torch "
        "and CuPy); counts: print static counts (needs TVM and nvcc)",
    )
    add("bundle", nargs="?", type=Path, default=_RESULTS / "cuda-bundle", help="its folder")
    add("--quick", action="store_true", help="the main cases and contenders, in a minute")
    add("--cases", type=_pattern, default="", help="a regular expression for 'group: name'")
    add("--contenders", type=_pattern, help="a regular expression for their names")
    add("--output", type=Path, default=_RESULTS / "cuda.json", help="default: %(default)s")
    add("--cache", type=Path, default=_RESULTS / "cuda-cache", help="for compiled kernels")
    add(
        "--budget",
        type=_seconds,
        help=f"default: {runner.Limits.budget} s, quick {_QUICK_BUDGET} s",
    )
    add("--dry-run", action="store_true", help="check the small cases on the CPU, without times")
    return parser


def _is_wanted(case: Case, options: argparse.Namespace) -> bool:
    if options.dry_run and case.task.bytes_moved > _DRY_RUN_BYTES:
        return False
    if options.quick and case not in QUICK:
        return False
    return bool(re.search(options.cases, f"{case.group}: {case.label}"))


def _selected(whole: Bundle, options: argparse.Namespace) -> Bundle:
    entries = [
        entry
        for entry in whole.entries
        if _is_wanted(entry.case, options) and re.search(options.contenders, entry.contender)
    ]
    if not entries:
        raise BenchError("--quick, --cases, --contenders and --dry-run leave nothing to do")
    if options.quick:
        entries.sort(key=lambda entry: QUICK.index(entry.case))
    return replace(whole, entries=entries)


def _build(options: argparse.Namespace) -> Bundle:
    try:
        from bench.cuda import export
    except ImportError as error:
        raise BenchError(f"only `run` works without TVM and padsched: {error}") from error
    cases = [case for case in (QUICK if options.quick else CASES) if _is_wanted(case, options)]
    processes = min(len(os.sched_getaffinity(0)), 8)
    return _selected(export.build(cases, options.contenders, processes), options)


def _export(options: argparse.Namespace) -> bool:
    bundle.check_destination(options.bundle)
    built = _build(options)
    bundle.write(built, options.bundle)
    failures = [entry for entry in built.entries if entry.status == "failed"]
    for entry in failures:
        print(f"failed: {entry.case.label}, {entry.contender}: {entry.detail}")
    size = sum(path.stat().st_size for path in options.bundle.rglob("*"))
    print(f"wrote {options.bundle} ({size / 1e6:.1f} MB); its run.py runs it")
    return not failures


def _run(options: argparse.Namespace) -> bool:
    selected = _selected(bundle.read(options.bundle), options)
    output, limits = ResultsFile(options.output), runner.Limits(options.budget)
    results = runner.run(selected, options.cache, limits, options.dry_run, output.write)
    if not options.dry_run:
        results |= report.conclusions(results["records"])
    output.write(results)
    print(f"{report.render(results)}; details in {options.output}")
    return not any(record["status"] in BROKEN for record in results["records"])


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    """With the defaults that depend on other options."""
    options = _parser().parse_intermixed_args(arguments)
    if options.budget is None:
        options.budget = _QUICK_BUDGET if options.quick else runner.Limits.budget
    if options.contenders is None and options.command == "counts":
        options.contenders = f"^({'|'.join(counts.COLUMNS)})$"
    elif options.contenders is None:
        options.contenders = _QUICK_CONTENDERS if options.quick else ""
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    """0 if all went well, 1 if a contender failed or was wrong, and 2 if nothing could be run."""
    options = _options(arguments)
    try:
        if options.command == "counts":
            print(counts.render(counts.count(_build(options), options.cache)))
            return 0
        steps = {"export": [_export], "run": [_run], None: [_export, _run]}[options.command]
        successes = [step(options) for step in steps]
        return 0 if all(successes) else 1
    except (BenchError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
