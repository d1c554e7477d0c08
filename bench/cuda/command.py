"""The CUDA benchmarks. Without a command: `export`, then `run`.

A run has three steps: `check` each kind of kernel, `time` the cases, and time the `cut` around
cuDNN. `--cases` is matched against "group: name". `--budget` is that of `time`: 285 seconds, or 55
with `--quick`. The other steps each get half as much.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from bench import options, report, runner
from bench.cuda import bundle, checks, counts
from bench.cuda.bundle import Bundle
from bench.cuda.cases import CASES, CHECKS, QUICK, Case
from bench.cuda.jobs import Jobs, Limits
from bench.results import ResultsFile
from bench.runner import RESULTS_FOLDER
from bench.spec import BenchError

# A dry run leaves out cases that move more than this.
_DRY_RUN_BYTES = 8 << 20
# Everyone but torch.compile and padsched's other candidates, which take most of the time.
_QUICK_CONTENDERS = r"^(?!torch\.compile|padsched )"
# Leaves time to start Python and to print the report, within a minute.
_QUICK_BUDGET = 55
_STEPS = ("check", "time", "cut")
# A dry run takes the smallest model.
_CUT_CASES = {False: "bfloat16", True: "MelGAN.*bfloat16"}


def _parser() -> argparse.ArgumentParser:
    parser = options.parser("python -m bench cuda", __doc__)
    add = parser.add_argument
    add(
        "command",
        nargs="?",
        choices=("export", "run", "counts"),
        help="export: write a bundle (needs TVM); run: time a bundle (needs a GPU, nvcc, torch "
        "and CuPy); counts: count without a GPU (needs TVM and nvcc)",
    )
    add("bundle", nargs="?", type=Path, default=RESULTS_FOLDER / "cuda-bundle", help="its folder")
    add("--output", type=Path, default=RESULTS_FOLDER / "cuda.json", help="default: %(default)s")
    add("--cache", type=Path, default=RESULTS_FOLDER / "cuda-cache", help="for compiled kernels")
    add("--steps", nargs="+", choices=_STEPS, default=_STEPS, help="default: all")
    add("--dry-run", action="store_true", help="check the small cases on the CPU, without times")
    return parser


def _is_wanted(case: Case, args: argparse.Namespace) -> bool:
    if args.dry_run and case.problem.bytes_moved > _DRY_RUN_BYTES:
        return False
    if args.quick and case not in QUICK:
        return False
    return bool(re.search(args.cases, f"{case.group}: {case.label}"))


def _selected(whole: Bundle, args: argparse.Namespace) -> Bundle:
    entries = [
        entry
        for entry in whole.entries
        if _is_wanted(entry.case, args) and re.search(args.contenders, entry.contender)
    ]
    if not entries:
        raise BenchError("--quick, --cases, --contenders and --dry-run leave nothing to do")
    if args.quick:
        entries.sort(key=lambda entry: QUICK.index(entry.case))
    return replace(whole, entries=entries)


def _build(args: argparse.Namespace) -> Bundle:
    try:
        from bench.cuda import export
    except ImportError as error:
        raise BenchError(f"only `run` works without TVM and padsched: {error}") from error
    cases = [case for case in (QUICK if args.quick else CASES) if _is_wanted(case, args)]
    processes = min(len(os.sched_getaffinity(0)), 8)
    return _selected(export.build(cases, args.contenders, processes), args)


def _export(args: argparse.Namespace) -> bool:
    bundle.check_destination(args.bundle)
    built = _build(args)
    bundle.write(built, args.bundle)
    if "check" in args.steps:
        from bench.cuda import export_checks

        export_checks.write(CHECKS, args.bundle / checks.FOLDER)
    failures = [entry for entry in built.entries if entry.status == "failed"]
    for entry in failures:
        print(f"failed: {entry.case.label}, {entry.contender}: {entry.note}")
    size = sum(path.stat().st_size for path in args.bundle.rglob("*"))
    print(f"wrote {args.bundle} ({size / 1e6:.1f} MB); its run.py runs it")
    return not failures


def _check(args: argparse.Namespace) -> bool:
    outcomes = checks.run(args.bundle, args.cache, args.budget / 2, args.dry_run)
    args.output.parent.mkdir(parents=True, exist_ok=True)
    args.output.with_name(f"{args.output.stem}-checks.json").write_text(json.dumps(outcomes))
    print("".join(f"check, {name}: {outcome}\n" for name, outcome in outcomes.items()), flush=True)
    return set(outcomes.values()) <= {"ok", "skipped"}


def _cut(args: argparse.Namespace) -> bool:
    device = "cpu" if args.dry_run else "cuda"
    command = [sys.executable, "-m", "bench", "boundaries", "--device", device, "--rounds", "3"]
    command += ["--cases", _CUT_CASES[args.dry_run], "--budget", str(args.budget / 2)]
    command += ["--out", str(args.output.parent.resolve())]
    return subprocess.run(command, cwd=args.bundle).returncode == 0


def _time(args: argparse.Namespace) -> bool:
    selected = _selected(bundle.read(args.bundle), args)
    output = ResultsFile(args.output)
    with closing(Jobs(selected, args.cache, Limits(args.budget), args.dry_run)) as jobs:
        results, steps = jobs.prepare()
        runner.run(results, steps, output, jobs.deadline)
    runner.conclude(results, output.path)
    return not results.broken


def _run(args: argparse.Namespace) -> bool:
    """A step that cannot start leaves the GPU's time to the next."""
    _selected(bundle.read(args.bundle), args)
    ResultsFile(args.output)
    successes = []
    for name, step in zip(_STEPS, (_check, _time, _cut), strict=True):
        try:
            successes.append(name not in args.steps or step(args))
        except BenchError as error:
            if len(args.steps) == 1:
                raise
            print(f"error in the step `{name}`: {error}", file=sys.stderr)
            successes.append(False)
    return all(successes)


def main(arguments: Sequence[str]) -> int:
    """0 if all went well, and 1 if a contender failed or was wrong."""
    args = _parser().parse_intermixed_args(arguments)
    args.budget = args.budget or (_QUICK_BUDGET if args.quick else Limits.budget)
    usual = _QUICK_CONTENDERS if args.quick else ""
    args.contenders = args.contenders or (counts.CONTENDERS if args.command == "counts" else usual)
    if args.command == "counts":
        counted = counts.count(_build(args), args.cache)
        args.output.parent.mkdir(parents=True, exist_ok=True)
        report.write_csv(
            args.output.with_name(f"{args.output.stem}-counts.csv"), counts.rows(counted)
        )
        print(counts.render(counted))
        return 0
    steps = {"export": [_export], "run": [_run], None: [_export, _run]}[args.command]
    successes = [step(args) for step in steps]
    return 0 if all(successes) else 1
