"""Builds a program in a sandbox, calls it on guarded memory, and records what happens."""

import importlib
import re
import signal
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import numpy as np
from tvm.s_tir import ScheduleError

from tests.fuzz.cases import Case, Kernel, Maker, UncheckedError
from tests.fuzz.memory import Guarded, Placement, guarded_vm_tensors, vm_allocator
from tests.fuzz.model import Model
from tests.fuzz.program import Program
from tests.fuzz.sandbox import CrashError, Sandbox, Send
from tests.fuzz.verdicts import REFUSED, SLOW, UNCHECKED, Expected, Failure, Trial
from tests.python.helpers.devices import LackingDeviceError

# Of processor time.
_BUILD_SECONDS_PER_STAGE = 2
_MODEL_SECONDS_PER_STAGE = 5
_CALLS_SECONDS = 60
# The documented errors for a policy that cannot be obeyed, and for a type that a target lacks.
_REFUSALS = (
    "policy is ALWAYS",
    "which a later primitive replaced",
    "before you set their policies",
    "replaces an axis that has a policy",
    "so loses its policy",
    "does not have",
)
_MODULES = {"export": "torch_routes", "compile": "torch_routes", "onnx": "onnx_route"}


@dataclass(frozen=True)
class Call:
    case: int
    placement: Placement
    overlaps: bool = False
    """Whether the last output lies over the first input."""
    is_planned: bool = False
    """Whether a Relax VM keeps its own plan of memory, which shares it and has no guard pages."""


@dataclass(frozen=True)
class Plan:
    calls: list[Call]
    outputs: list[list[Expected]]
    """Of each case."""

    def expected(self) -> list[list[Expected]]:
        return [self.outputs[call.case] for call in self.calls]


def route_module(route: str) -> ModuleType:
    """It has `cases` and `build`. A framework is imported only for its own routes."""
    return importlib.import_module(f"tests.fuzz.{_MODULES.get(route, 'routes')}")


def _calls(program: Program | Model, case_count: int) -> list[Call]:
    """The plainest come first, since a crash ends a trial."""
    kinds = [{"placement": Placement(at_end)} for at_end in (False, True)]
    if isinstance(program, Model) or program.route == "relax":
        kinds.append({"placement": Placement(), "is_planned": True})
    if isinstance(program, Program) and program.aliasing == "real":
        kinds += [{"placement": Placement(at_end), "overlaps": True} for at_end in (False, True)]
    if program.is_misaligned:
        kinds += [{"placement": Placement(at_end, is_aligned=False)} for at_end in (False, True)]
    return [Call(case, **kind) for kind in kinds for case in range(case_count)]


def _call(kernel: Kernel, case: Case, call: Call) -> list[np.ndarray]:
    values = [*case.inputs, *(output.values for output in case.outputs)]
    count, last = len(case.inputs), len(values) - 1
    spaces = {
        n: Guarded(value.nbytes, value.itemsize, call.placement)
        for n, value in enumerate(values)
        if isinstance(value, np.ndarray)
    }
    if call.overlaps:
        size = max(values[0].nbytes, values[last].nbytes)
        spaces[0] = spaces[last] = Guarded(size, values[0].itemsize, call.placement)
    placed = [spaces[n].array(v.shape, v.dtype) if n in spaces else v for n, v in enumerate(values)]
    inputs = [n for n in spaces if n < count]
    for n in inputs:
        placed[n][...] = values[n]
    with guarded_vm_tensors(None if call.is_planned else Placement(call.placement.at_end)) as made:
        outputs = kernel(placed[:count], placed[count:])
    assert all(each.is_intact() for each in (*spaces.values(), *made)), "a write went out of bounds"
    kept = inputs[1:] if call.overlaps else inputs
    assert all(placed[n].tobytes() == values[n].tobytes() for n in kept), "an input was changed"
    return outputs


def _symptom(error: Exception, maker: Maker, call: Call | None) -> str:
    text = str(error)
    if isinstance(error, UncheckedError) or LackingDeviceError.MARK in text:
        return UNCHECKED
    if call is None:
        is_refusal = isinstance(error, ScheduleError) and any(each in text for each in _REFUSALS)
    else:
        is_about_alignment = isinstance(error, ValueError) and re.search("align", text, re.I)
        is_refusal = bool(is_about_alignment) and not call.placement.is_aligned
    return REFUSED if is_refusal and maker is Maker.PADSCHED else type(error).__name__


def _build_and_call(program: Program | Model, maker: Maker, send: Send) -> None:
    """Sends the name of each phase as it starts, the plan, and the outputs of each call."""
    call = None
    try:
        send("oracle")
        route = route_module(program.route)
        cases = route.cases(program)
        if not cases:
            raise UncheckedError("it is defined at none of its sizes")
        plan = Plan(_calls(program, len(cases)), [case.outputs for case in cases])
        send(plan)
        vm_allocator()
        budget = (
            _MODEL_SECONDS_PER_STAGE if isinstance(program, Model) else _BUILD_SECONDS_PER_STAGE
        )
        signal.setitimer(signal.ITIMER_PROF, budget * len(program.stages))
        kernel = route.build(program, maker, send)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, _CALLS_SECONDS)
        for number, call in enumerate(plan.calls):
            send(f"call {number}" + ("" if call.placement.is_aligned else ", misaligned"))
            send(_call(kernel, cases[call.case], call))
    except Exception as error:
        send(Failure("", _symptom(error, maker, call), str(error)))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def run_trial(program: Program | Model, maker: Maker, sandbox: Sandbox) -> tuple[Trial, Plan]:
    trial, plan, phase = Trial(), Plan([], []), "start"
    try:
        for message in sandbox.run(partial(_build_and_call, program, maker)):
            if isinstance(message, str):
                phase = message
            elif isinstance(message, Plan):
                plan = message
            elif isinstance(message, Failure):
                trial.failure = Failure(phase, message.symptom, message.message)
            else:
                trial.calls.append(message)
    except CrashError as crash:
        names = {"SIGPROF": SLOW, "SIGVTALRM": "a call that does not end"}
        trial.failure = Failure(phase, names.get(str(crash), str(crash)))
    return trial, plan
