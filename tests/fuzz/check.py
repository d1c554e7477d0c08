"""Gives a program its verdict: tries it with padsched, and without it only where that is needed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tests.fuzz import timing
from tests.fuzz.cases import Maker
from tests.fuzz.model import Model
from tests.fuzz.program import Program
from tests.fuzz.sandbox import CrashError, Sandbox
from tests.fuzz.trial import Plan, route_module, run_trial
from tests.fuzz.verdicts import UNCHECKED, Expected, Failure, Trial, Verdict, fault_of, judge

# A route that is slow to set up has its own process, which the crashes of others do not end.
_SET_UPS = {
    "cuda": "pocl",
    "opencl": "pocl",
    "webgpu": "wgpu",
    "export": "torch",
    "compile": "torch",
}
# This bounds what caches and leaks can take.
_TRIALS_PER_PROCESS = 1000


def _baselines(program: Program | Model) -> Iterator[Trial]:
    """Each has a new process, since it may well write out of bounds."""
    programs = [program]
    if isinstance(program, Program) and program.after:
        # A later step may undo an earlier one's fault in a block, and be refused for its pieces.
        programs.append(replace(program, after=()))
    for each in programs:
        with Sandbox(program.threads) as sandbox:
            yield run_trial(each, Maker.STOCK, sandbox)[0]


def _with_overlap(
    program: Program, ours: Trial, plan: Plan, sandbox: Sandbox
) -> tuple[Trial, list[list[Expected]]]:
    """numpy does not say what arguments that overlap give. The function as written does."""
    expected = plan.expected()
    numbers = [number for number, call in enumerate(plan.calls) if call.overlaps]
    first = numbers[0]
    written, _ = run_trial(program, Maker.AS_WRITTEN, sandbox)
    if len(written.calls) <= numbers[-1] or fault_of(Trial(written.calls[:first]), expected):
        sandbox.close()
        unchecked = Failure(f"call {first}", UNCHECKED, "the function as written fails")
        return (ours if len(ours.calls) < first else Trial(ours.calls[:first], unchecked)), expected
    for number in numbers:
        expected[number] = list(map(Expected, written.calls[number]))
    return ours, expected


def _check_in(sandbox: Sandbox, program: Program | Model) -> Verdict:
    ours, plan = run_trial(program, Maker.PADSCHED, sandbox)
    expected = plan.expected()
    if ours.calls and any(call.overlaps for call in plan.calls):
        ours, expected = _with_overlap(program, ours, plan, sandbox)
    # The oracle's own failure is the same in every trial, and is a fault of the generator.
    return judge(ours, expected, _baselines(program) if plan.calls else ())


def check(program: Program | Model) -> Verdict:
    """In a process of its own."""
    route_module(program.route)
    with Sandbox(program.threads) as sandbox:
        return _check_in(sandbox, program)


def _may_have_damaged_memory(program: Program | Model, verdict: Verdict) -> bool:
    """A stock step that goes wrong may overrun a buffer on the heap."""
    has_steps = isinstance(program, Program) and bool(program.before or program.after)
    return verdict.kind == "ours" or (verdict.kind == "excused" and has_steps)


class Checker:
    """Checks programs in shared processes, which set up LLVM, a device or a framework once."""

    def __init__(self, times: bool = False) -> None:
        self._times = times
        self._sandboxes: dict[tuple[int, str], Sandbox] = {}

    def check(self, program: Program | Model) -> Verdict:
        route_module(program.route)  # Here, so that each new process has it.
        key = program.threads, _SET_UPS.get(program.route, "")
        sandbox = self._sandboxes.setdefault(key, Sandbox(program.threads))
        is_shared = sandbox.task_count > 0
        verdict = _check_in(sandbox, program)
        if _may_have_damaged_memory(program, verdict) or sandbox.task_count >= _TRIALS_PER_PROCESS:
            sandbox.close()
        if verdict.kind == "ours" and is_shared and (again := check(program)).kind != "ours":
            # Still a fault: a race, stray memory, or damage that an earlier program did.
            return replace(verdict, detail=f"{verdict.detail} | on its own: {again.kind}")
        if self._times and verdict.kind == "right" and timing.is_timed(program):
            alone = self._sandboxes.setdefault((1, ""), Sandbox(1))
            with suppress(CrashError):  # Stock TVM may fail on what padsched gets right.
                verdict = [verdict, *alone.run(partial(timing.send_verdict, program))][-1]
        return verdict

    def close(self) -> None:
        for sandbox in self._sandboxes.values():
            sandbox.close()
