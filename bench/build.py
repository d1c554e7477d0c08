"""Time builds beside stock TVM's, in processor seconds, down to machine code."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import padsched
import tvm
from tvm.target import Target

from bench.contenders.tvm_builds import BUILDS, CHAINS, blurs_in_a_row
from bench.report import table
from bench.suites import model_image, models

_MOST_KERNEL_SECONDS = 2
_MOST_MEAN_SECONDS = 0.6
_MOST_MODEL_RATIO = 1.5
_MODEL_ALLOWANCE_SECONDS = 3
_GROWTH = 10
# The time for each stage may grow by this much, and still count as linear.
_MOST_EXCESS = 1.5

# The case, then the seconds of stock TVM and of padsched.
Row = tuple[str, float, float]


def _to_machine_code(mod: Any, target: Target, **options: Any) -> None:
    library = tvm.compile(mod, target, **options).mod
    library = library if library.kind == "llvm" else library.imports[0]
    with tempfile.TemporaryDirectory() as folder:
        library.write_to_file(str(Path(folder, "code.o")))


def _seconds(action: Callable[[], object], rounds: int) -> float:
    """The least, as all noise adds time."""
    times = []
    for _ in range(rounds):
        start = time.process_time()
        action()
        times.append(time.process_time() - start)
    return min(times)


def _optimized(function: Any, target: Target) -> None:
    _to_machine_code(padsched.optimize(function, target), target)


def _kernels(target: Target, options: argparse.Namespace) -> Iterator[Row]:
    for build in BUILDS:
        if options.only in build.label:
            function = build.function()
            stock, ours = (partial(way, function, target) for way in (_to_machine_code, _optimized))
            yield build.label, _seconds(stock, options.rounds), _seconds(ours, options.rounds)


def _models(target: Target, options: argparse.Namespace) -> Iterator[Row]:
    for problem in (*model_image.SUITE.problems, *models.SUITE.problems):
        label = f"{problem.case}{', symbolic' * problem.symbolic}"
        if options.only not in label:
            continue
        from bench.contenders.tvm_models import imported

        build = partial(_to_machine_code, imported(problem), target)
        stock, ours = (
            _seconds(partial(build, relax_pipeline=pipeline(target)), options.rounds)
            for pipeline in (tvm.relax.get_default_pipeline, padsched.relax.pipeline)
        )
        yield label, stock, ours


def _verdict(title: str, figure: float, most: float) -> str:
    return f"{'met' if figure <= most else 'missed'}: {title} is {figure:.2f} (target {most:.2f})"


def verdicts(kernels: Sequence[Row], whole_models: Sequence[Row]) -> Iterator[str]:
    stencils = {build.label for build in BUILDS if build.is_symbolic_stencil}
    if kernels:
        label, _, worst = max(kernels, key=lambda row: row[2])
        yield _verdict(f"the slowest, {label},", worst, _MOST_KERNEL_SECONDS)
    if symbolic := [ours for label, _, ours in kernels if label in stencils]:
        mean = geometric_mean(symbolic)
        yield _verdict("the geometric mean of symbolic stencils", mean, _MOST_MEAN_SECONDS)
    for label, stock, ours in whole_models:
        most = max(_MOST_MODEL_RATIO * stock, stock + _MODEL_ALLOWANCE_SECONDS)
        yield _verdict(label, ours, most)


def _growth(target: Target, options: argparse.Namespace) -> Iterator[str]:
    """Of `optimize` alone. TVM's own passes take more than linear time on a long function."""
    for name, (make, count) in CHAINS.items():
        if options.only not in name:
            continue
        usual, long = (
            _seconds(partial(padsched.optimize, make(n), target), options.rounds)
            for n in (count, _GROWTH * count)
        )
        title = f"{_GROWTH * count} {name} ({long:.2f} s) over {count} ({usual:.2f} s)"
        yield _verdict(title, long / usual, _GROWTH * _MOST_EXCESS)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench build", description=__doc__)
    add = parser.add_argument
    add("--mcpu", nargs="+", default=["haswell", "znver4"], help="need not run on this machine")
    add("--only", default="", help="build the cases whose label contains this")
    add("--rounds", type=int, default=3, help="builds of each, of which the fastest counts")
    add("--out", type=Path, default=Path("bench-results/build.json"))
    options = parser.parse_args(arguments)
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    results = {}
    for mcpu in options.mcpu:
        target = Target({"kind": "llvm", "mcpu": mcpu})
        _optimized(blurs_in_a_row(1), target)  # The first build sets up LLVM.
        kernels, whole_models = list(_kernels(target, options)), list(_models(target, options))
        lines = [*verdicts(kernels, whole_models), *_growth(target, options)]
        if not lines:
            parser.error(f"no case matches {options.only!r}")
        rows = [[label, f"{a:.2f}", f"{b:.2f}"] for label, a, b in kernels + whole_models]
        print(table([f"{mcpu}, s", "stock TVM", "padsched"], rows), "", *lines, "", sep="\n")
        results[mcpu] = {"seconds": kernels + whole_models, "verdicts": lines}
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.write_text(json.dumps(results, indent=1))
    return 0
