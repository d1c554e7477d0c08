"""Runs a program in a process of its own, and says whose fault a wrong result is."""

import os
import pickle
import signal
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import tvm
from tvm.s_tir import ScheduleError

from tests.fuzz import routes
from tests.fuzz.memory import Fenced
from tests.fuzz.stages import UnfitError
from tests.python.helpers.devices import LackingDeviceError

# Of processor time, for a build and for the runs that follow it.
_BUILD_SECONDS_PER_STAGE = 2
# A closer look at one program is about its values, and waits longer.
_PATIENT_SECONDS_PER_STAGE = 6
_RUN_SECONDS = 60
# The documented errors for a policy that cannot be obeyed, and for a type that a target lacks.
_REFUSALS = (
    "policy is ALWAYS",
    "which a later primitive replaced",
    "before you set their policies",
    "does not have",
)


@dataclass(frozen=True)
class Verdict:
    """`kind` is "right", "tvm" or "ours", or else "skipped" or "slow" if nothing was run."""

    kind: str
    symptom: str = ""
    detail: str = ""


def _attempt(task):
    try:
        return task()
    except Exception as error:
        is_refused = isinstance(error, ScheduleError) and any(r in str(error) for r in _REFUSALS)
        is_unchecked = isinstance(error, routes.UncheckedError)
        is_skipped = is_refused or is_unchecked or LackingDeviceError.MARK in str(error)
        return Verdict("skipped" if is_skipped else "ours", type(error).__name__, str(error))


def isolated(tasks):
    """What each task returns, or the `Verdict` on how it failed. They share a process."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            # TVM's handler allocates, and so never returns from a crash within `malloc`.
            signal.signal(signal.SIGSEGV, signal.SIG_DFL)
            with open(writer, "wb") as pipe:
                for task in tasks:
                    pickle.dump(_attempt(task), pipe)
                    pipe.flush()
        finally:
            os._exit(0)
    os.close(writer)
    results = []
    with open(reader, "rb") as pipe:
        while pipe.peek():
            results.append(pickle.load(pipe))
    status = os.waitpid(child, 0)[1]
    if len(results) == len(tasks):
        return results
    cause = signal.Signals(os.WTERMSIG(status)).name if os.WIFSIGNALED(status) else "an exit"
    is_slow = cause == "SIGPROF"
    results.append(
        Verdict("slow", "its build passed its budget") if is_slow else Verdict("ours", cause)
    )
    return results + (isolated(tasks[len(results) :]) if tasks[len(results) :] else [])


def cases(program):
    """For each size at which the program is defined: its inputs, and numpy's outputs."""
    found = []
    for shape in (program.shape, *program.other_shapes):
        try:
            arrays, extras = program.arrays(shape)
        except UnfitError:
            continue
        inputs = [arrays[0], *map(extras.get, program.extras)]
        found.append((inputs, [arrays[n] for n in program.outputs]))
    return found


def _shares_memory(program, x, output):
    # Like TVM's own, our primitive takes arguments of different shapes to be different tensors.
    is_one_tensor = (x.shape, x.dtype) == (output.shape, output.dtype)
    return program.aliasing == "real" and (is_one_tensor or program.route != "decompose")


def _call(kernel, program, inputs, expected, at_end):
    values = [*inputs, *expected]
    spaces = {n: Fenced(v.nbytes, at_end) for n, v in enumerate(values) if hasattr(v, "nbytes")}
    if _shares_memory(program, values[0], values[-1]):
        shared = Fenced(max(values[0].nbytes, values[-1].nbytes), at_end)
        spaces[0] = spaces[len(values) - 1] = shared
    arrays = {n: space.array_like(values[n]) for n, space in spaces.items()}
    for n in arrays.keys() & range(len(inputs)):
        arrays[n][...] = values[n]
    kernel(
        *(tvm.runtime.from_dlpack(arrays[n]) if n in arrays else v for n, v in enumerate(values))
    )
    assert all(space.is_intact() for space in spaces.values()), "a write went out of bounds"
    return [arrays[n].copy() for n in range(len(inputs), len(values))]


def _run(program, is_touched, all_cases, seconds_per_stage=_PATIENT_SECONDS_PER_STAGE):
    os.environ |= {"TVM_NUM_THREADS": str(program.threads), "TVM_BIND_THREADS": "0"}
    signal.setitimer(signal.ITIMER_PROF, seconds_per_stage * len(program.stages))
    kernel = routes.build(program, is_touched)
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.setitimer(signal.ITIMER_VIRTUAL, _RUN_SECONDS)
    outputs = [
        output
        for inputs, expected in all_cases
        for at_end in (False, True)
        for output in _call(kernel, program, inputs, expected, at_end)
    ]
    if program.route != "webgpu":
        return outputs
    # WGSL leaves the sign of a zero to the device.
    pairs = zip(outputs, _expected(all_cases), strict=True)
    return [np.where((got == 0) & (want == 0), want, got) for got, want in pairs]


def _difference(outputs, expected):
    """None if they agree. Zeros must have the same sign, and any NaN is as good as another."""
    if isinstance(outputs, Verdict):
        return outputs
    for got, want in zip(outputs, expected, strict=True):
        same = got == want
        if got.dtype.kind == "f":
            same = (same & (np.signbit(got) == np.signbit(want))) | (np.isnan(got) & np.isnan(want))
        if not same.all():
            at = tuple(np.argwhere(~same)[0].tolist())
            detail = f"{(~same).sum()} of {got.shape}: at {at}, {got[at]} and not {want[at]}"
            return Verdict("ours", "wrong values", detail)
    return None


def _expected(all_cases):
    return [output for _, outputs in all_cases for _ in range(2) for output in outputs]


def _first_look(program):
    all_cases = cases(program)
    is_aliased = program.aliasing == "real"
    expected = _run(program, False, all_cases) if is_aliased else _expected(all_cases)
    outputs = _run(program, True, all_cases, _BUILD_SECONDS_PER_STAGE)
    return _difference(outputs, expected) or Verdict("right")


def check_all(programs):
    """Those on as many threads share a process. Any that fails there is checked on its own."""
    verdicts = {}
    for threads in {program.threads for program in programs}:
        batch = [program for program in programs if program.threads == threads]
        looks = isolated([partial(_first_look, program) for program in batch])
        for program, verdict in zip(batch, looks, strict=True):
            verdicts[program.seed] = check(program) if verdict.kind == "ours" else verdict
    return [verdicts[program.seed] for program in programs]


def check(program):
    all_cases = cases(program)
    expected = _expected(all_cases)

    def run(program, is_touched):
        return isolated([partial(_run, program, is_touched, all_cases)])[0]

    ours = run(program, True)
    if program.aliasing != "real" and _difference(ours, expected) is None:
        return Verdict("right")
    if isinstance(ours, Verdict) and ours.kind != "ours":
        return ours
    stock = run(program, False)
    if isinstance(stock, Verdict) and stock.kind == "slow":
        return _difference(ours, expected) if program.aliasing != "real" else stock
    if program.aliasing == "real" and not isinstance(stock, Verdict):
        # numpy does not say what overlapping arguments give. The untouched program does.
        fault = _difference(ours, stock)
        if fault and _difference(run(replace(program, aliasing="unpromised"), False), expected):
            return replace(fault, kind="tvm")
        return fault or Verdict("right")
    # A later step may undo an earlier one's fault in a whole block, and be refused for its pieces.
    earlier = replace(program, after=())
    if fault := _difference(stock, expected) or _difference(run(earlier, False), expected):
        return replace(fault, kind="tvm")
    return _difference(ours, expected)
