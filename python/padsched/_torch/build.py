"""Plans a region's program, and builds it into a shared library."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tvm
from padsched_graph.inductor.program import Program
from tvm import IRModule

from padsched._base.decisions import Placement
from padsched._base.target import host_target
from padsched._schedule.build import build
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.driver import plan_function
from padsched._schedule.plan.planner import Plan
from padsched._schedule.plan.selection import Scope
from padsched._schedule.rules.rule import KernelRule
from padsched._torch.stages import Stages

_RUNTIME = Path(__file__).with_name("runtime.cc")
# More than any region's object code.
_OBJECT_BYTES = 64 * 1024 * 1024


def _refusal(planned: Plan) -> str:
    """Inductor does as well with what has no kernel, or no whole vectors."""
    for group in planned.groups:
        if not isinstance(group.rule, KernelRule):
            reasons = "; ".join(decline.reason for _, decline in group.declines[-2:])
            return f"no kernel takes its stage `{group.names[0]}` ({reasons})"
        for stage in group.stages:
            if stage.divides_by_sizes and not stage.name.startswith("pad_gradient"):
                return "it would divide by a symbolic size to find each element"
            if not stage.convolution and any(use.is_transposed for use in stage.inputs):
                return "it would read across the rows of an input"
    return "" if planned.groups else "the plan has no kernel for it"


def _fate(steps: tuple[int, ...], placement: Placement | None) -> dict[str, Any]:
    if placement is not None and placement.is_folded:
        return {
            "steps": steps,
            "fate": "folded",
            "reason": f"it is computed inside {placement.reason}",
        }
    reason = placement.reason if placement else "it is an output"
    return {"steps": steps, "fate": "stored", "reason": reason}


def _object_code(function: tvm.tirx.PrimFunc) -> bytes:
    """Through memory, since LLVM ends the process if it cannot write."""
    module = tvm.tirx.build(function, host_target())
    with open(os.memfd_create("region"), "r+b") as file:
        file.truncate(_OBJECT_BYTES)  # Meets a limit on the size of files before LLVM can.
        module.write_to_file(f"/proc/self/fd/{file.fileno()}", "o")
        return file.read()


def _linked(code: bytes, compiler: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        region, library = Path(folder, "region.o"), Path(folder, "region.so")
        region.write_bytes(code)
        options = ["-O2", "-fopenmp", "-fPIC", "-shared", "-std=c++17", "-o", str(library)]
        command = [compiler, *options, str(region), str(_RUNTIME)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise OSError(f"`{compiler}` could not link it: {done.stderr.strip()}")
        return library.read_bytes()


@contextmanager
def _keeping_interrupts() -> Iterator[None]:
    """One that arrives while TVM calls back into Python comes out as an empty `RuntimeError`."""
    usual, raised = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return

    def noting(*arguments: Any) -> None:
        try:
            usual(*arguments)
        except BaseException as interrupt:
            raised.append(interrupt)
            raise

    signal.signal(signal.SIGINT, noting)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if raised:
            raise raised[0] from None


@_keeping_interrupts()
def build_region(text: str, compiler: str) -> tuple[bytes, str, list[dict[str, Any]]]:
    """The library, or else the reason against it, and what became of each pad."""
    stages = Stages(Program.parse(text))
    fused = IRModule({"main": stages.function()})
    # Pass instruments are shown this step, as they are those that follow.
    shown = tvm.transform.module_pass(lambda *_: fused, opt_level=0, name="padsched.torch.FuseOps")
    flow = Dataflow(shown(fused)["main"])
    planned = plan_function(flow, host_target(), scope=Scope.ALL)
    if refusal := _refusal(planned):
        return b"", refusal, []
    pads = [_fate(steps, planned.placements.get(name)) for name, steps in stages.pads.items()]
    return _linked(_object_code(build(planned).function), compiler), "", pads
