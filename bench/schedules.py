"""Schedules that only the benchmarks ask for. No other module here uses padsched's internals."""

from padsched._schedule.build import build
from padsched._schedule.choices import Choices, Sharing
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.driver import optimize_function, plan_function
from padsched._schedule.plan.selection import Scope
from tvm.target import Target
from tvm.tirx import PrimFunc

# What the CUDA benchmark races against each other.
CANDIDATES = {
    "default": Choices(),
    "256 threads, 16 bytes": Choices(threads=256, vector_bytes=16),
    "512 threads": Choices(threads=512),
    "8 bytes": Choices(vector_bytes=8),
    "32 bytes": Choices(vector_bytes=32),
    "1 row": Choices(rows=1),
    "no shared memory": Choices(shared=Sharing.NEVER),
    "shared memory": Choices(shared=Sharing.ALWAYS),
    "8 rows": Choices(rows=8),
}


def optimize_as(candidate: str, function: PrimFunc, target: Target) -> PrimFunc:
    """As `optimize`, with the choices of one of `CANDIDATES`."""
    return optimize_function(function, target, CANDIDATES[candidate]).function


def schedule_kernels(function: PrimFunc, target: Target) -> PrimFunc:
    """The schedule of `optimize` for every block, padded or not. It makes the floors."""
    return build(plan_function(Dataflow(function), target, scope=Scope.ALL)).function
