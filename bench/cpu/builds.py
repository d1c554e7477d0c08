"""Time builds beside stock TVM's, in processor seconds, down to machine code."""

import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import padsched
import tvm
from tvm.target import Target

from bench import runner
from bench.contenders import tvm_builds
from bench.machine import describe_cpu
from bench.results import Race, Record, Results
from bench.spec import Problem
from bench.suites import build, models

# Takes a target and a number of rounds, and returns the record of each contender.
Timer = Callable[[Target, int], list[Record]]


def _to_machine_code(mod: Any, target: Target, **options: Any) -> None:
    library = tvm.compile(mod, target, **options).mod
    library = library if library.kind == "llvm" else library.imports[0]
    with tempfile.TemporaryDirectory() as folder:
        library.write_to_file(str(Path(folder, "code.o")))


def _optimized(function: Any, target: Target) -> None:
    _to_machine_code(padsched.optimize(function, target), target)


def _seconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    action(*arguments)
    return time.process_time() - start


def _least(name: str, rounds: int, action: Callable[..., object], *arguments: object) -> Record:
    """Only the least counts, as all noise adds time."""
    return Record(name, seconds=[min(_seconds(action, *arguments) for _ in range(rounds))])


def _kernel(make: Callable[[], Any], target: Target, rounds: int) -> list[Record]:
    ways, function = {"stock TVM": _to_machine_code, "padsched": _optimized}, make()
    return [_least(name, rounds, way, function, target) for name, way in ways.items()]


def _model(problem: Problem, target: Target, rounds: int) -> list[Record]:
    from bench.contenders.tvm_models import imported

    pipelines = {"stock TVM": tvm.relax.get_default_pipeline, "padsched": padsched.relax.pipeline}
    compile_with = partial(_to_machine_code, imported(problem), target)
    stock, ours = (
        _least(name, rounds, partial(compile_with, relax_pipeline=pipeline(target)))
        for name, pipeline in pipelines.items()
    )
    ours.metrics["over_allowance"] = ours.median / build.model_allowance(stock.median)
    return [stock, ours]


def _growth(make: Callable[[int], Any], count: int, target: Target, rounds: int) -> list[Record]:
    """Of `optimize` alone. TVM's own passes take more than linear time on a long function."""
    counts = {build.SHORTER: count // build.GROWTH, "padsched": count}
    return [_least(name, rounds, padsched.optimize, make(n), target) for name, n in counts.items()]


def _decompose(make: Callable[[], Any], _target: Target, rounds: int) -> list[Record]:
    """It is so quick that the median of many fresh schedules is affordable."""
    schedules = map(tvm.s_tir.Schedule, [make()] * 3 * rounds)
    samples = [_seconds(padsched.decompose_padding, sch, "pad") for sch in schedules]
    return [Record("padsched", seconds=samples)]


def _cases(mcpu: str) -> Iterator[tuple[Race, Timer]]:
    def race(case: str, is_symbolic: bool, group: str) -> Race:
        return Race(case, "", "symbolic" if is_symbolic else "static", mcpu, group)

    for kernel in tvm_builds.kernels():
        yield race(kernel.case, kernel.symbolic, kernel.group), partial(_kernel, kernel.function)
    for model in (*models.IMAGE.problems, *models.SMALL.problems):
        yield race(model.case, model.symbolic, "model"), partial(_model, model)
    for name, (make, count) in tvm_builds.LONG_FUNCTIONS.items():
        yield race(f"optimize, {count} {name}", False, "growth"), partial(_growth, make, count)
    for pad in tvm_builds.DECOMPOSED:
        yield race(pad.case, pad.symbolic, pad.group), partial(_decompose, pad.function)


def _measure(race: Race, timer: Timer, rounds: int) -> runner.Measured:
    target = Target({"kind": "llvm", "mcpu": race.runs_on})
    return [(race, record) for record in timer(target, rounds)]


def prepare(pattern: str, mcpus: Sequence[str], rounds: int) -> runner.Prepared:
    results, steps = Results("build", {**describe_cpu(), "rounds": str(rounds)}), []
    for race, timer in (case for mcpu in mcpus for case in _cases(mcpu)):
        if re.search(pattern, race.title):
            results.add(race, runner.waiting("padsched"))
            steps.append(runner.Step(race.title, partial(_measure, race, timer, rounds)))
    _optimized(tvm_builds.blurs_in_a_row(1), padsched.host_target())  # The first sets up LLVM.
    return results, steps
