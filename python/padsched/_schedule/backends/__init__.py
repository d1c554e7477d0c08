"""The back ends, each of which has the rules and the last touches for one kind of target."""

from tvm.target import Target

from padsched._schedule.backends.backend import Backend
from padsched._schedule.backends.cpu import Cpu
from padsched._schedule.backends.gpu_kinds import Cuda, Metal, OpenCl, WebGpu

BACKENDS: list[Backend] = [Cpu(), Cuda(), OpenCl(), Metal(), WebGpu()]


def backend_of(target: Target) -> Backend:
    return next((b for b in BACKENDS if target.kind.name in b.target_kinds), Backend())


def require_schedules(target: Target, subject: str) -> None:
    if not backend_of(target).rules:
        *others, last = (backend.label for backend in BACKENDS)
        known = f"{', '.join(others)} and {last}"
        raise ValueError(f"{subject} has schedules for {known}, not for {target.kind.name}")
