"""Runs a program in a process of its own, and says whose fault a wrong result is."""

import os
import pickle
import signal
from dataclasses import dataclass, replace

import numpy as np
import tvm
from tvm.s_tir import ScheduleError

from tests.fuzz import routes
from tests.fuzz.memory import Fenced
from tests.fuzz.stages import UnfitError

_SECONDS = 120


@dataclass(frozen=True)
class Verdict:
    """`kind` is "right", "tvm" or "ours", or "skipped" if there was nothing to run."""

    kind: str
    symptom: str = ""
    detail: str = ""


def isolated(function, *arguments):
    """What `function` returns, or the `Verdict` on how it failed to."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(_SECONDS)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            try:
                result = function(*arguments)
            except Exception as error:
                is_idle = isinstance(error, ScheduleError) and "policy is ALWAYS" in str(error)
                is_skipped = is_idle or isinstance(error, routes.UncheckedError)
                result = Verdict("skipped" if is_skipped else "ours", type(error).__name__, str(error))
            with open(writer, "wb") as pipe:
                pickle.dump(result, pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        answer = pipe.read()
    status = os.waitpid(child, 0)[1]
    if os.WIFSIGNALED(status):
        return Verdict("ours", signal.Signals(os.WTERMSIG(status)).name)
    return pickle.loads(answer)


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


def _run(program, is_touched, all_cases):
    os.environ |= {"TVM_NUM_THREADS": str(program.threads), "TVM_BIND_THREADS": "0"}
    kernel = routes.build(program, is_touched)
    return [
        output
        for inputs, expected in all_cases
        for at_end in (False, True)
        for output in _call(kernel, program, inputs, expected, at_end)
    ]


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


def _is_right(program):
    all_cases = cases(program)
    try:
        is_aliased = program.aliasing == "real"
        expected = _run(program, False, all_cases) if is_aliased else _expected(all_cases)
        return _difference(_run(program, True, all_cases), expected) is None
    except Exception:
        return False


def check_all(programs):
    """Those on as many threads share a process, unless something goes wrong in it."""
    right = set()
    for threads in {program.threads for program in programs}:
        batch = [program for program in programs if program.threads == threads]
        seeds = isolated(lambda batch: [p.seed for p in batch if _is_right(p)], batch)
        right |= set() if isinstance(seeds, Verdict) else set(seeds)
    return [Verdict("right") if program.seed in right else check(program) for program in programs]


def check(program):
    all_cases = cases(program)
    expected = _expected(all_cases)
    ours = isolated(_run, program, True, all_cases)
    if program.aliasing != "real" and _difference(ours, expected) is None:
        return Verdict("right")
    if isinstance(ours, Verdict) and ours.kind == "skipped":
        return ours
    stock = isolated(_run, program, False, all_cases)
    if program.aliasing == "real" and not isinstance(stock, Verdict):
        # numpy does not say what overlapping arguments give. The untouched program does.
        fault = _difference(ours, stock)
        apart = fault and check(replace(program, aliasing="unpromised"))
        if fault and apart.kind == "right":
            plain = isolated(_run, replace(program, aliasing="unpromised"), False, all_cases)
            return replace(fault, kind="tvm") if _difference(plain, expected) else fault
        return apart or Verdict("right")
    if fault := _difference(stock, expected):
        return replace(fault, kind="tvm")
    return _difference(ours, expected)
