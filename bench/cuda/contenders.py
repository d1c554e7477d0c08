"""Who takes part in each case."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import tvm

from bench.cuda import tvm_ops
from bench.cuda.cases import GpuProblem
from bench.cuda.programs import PROGRAMS
from bench.schedules import CANDIDATES
from bench.suites.pads import NONE, Pad


@dataclass(frozen=True)
class GpuContender:
    """`build` schedules a problem in TVM, or names one of the worker's ways to call torch.

    It takes part in cases of the operations `ops`, or of all. A yardstick computes something
    other than the case's problem, and `problem` says what.
    """

    name: str
    build: Callable[[GpuProblem], tvm.IRModule] | str
    ops: tuple[str, ...] | None = None
    problem: Callable[[GpuProblem], GpuProblem] = lambda problem: problem


def _as_copy(problem: GpuProblem) -> GpuProblem:
    """A copy that moves as many bytes, so that a ratio of times is one of bandwidths."""
    vectors = max(problem.bytes_moved // 2 // 16, 1)
    size = vectors * 16 // problem.element_bytes
    row = Pad("copy", (size,), (NONE,), problem.pad.dtype, "constant", symbolic=False)
    return GpuProblem("copy", row)


def _as_constant(problem: GpuProblem) -> GpuProblem:
    return replace(problem, pad=replace(problem.pad, mode="constant"))


def _padded_beforehand(problem: GpuProblem) -> GpuProblem:
    return replace(problem, op="padded filter")


_WITH_PAD = ("pad", "transpose", "filter", *PROGRAMS)

CONTENDERS = [
    GpuContender("copy (memcpy)", "copy", problem=_as_copy),
    GpuContender("copy (kernel)", tvm_ops.copy, problem=_as_copy),
    GpuContender("floor (padsched)", tvm_ops.floor, ("filter",), _padded_beforehand),
    GpuContender("floor (TVM)", tvm_ops.stock, ("filter",), _padded_beforehand),
    GpuContender("TVM constant", tvm_ops.stock, _WITH_PAD, _as_constant),
    GpuContender("TVM nested", partial(tvm_ops.stock, form=tvm_ops.nested_form), _WITH_PAD),
    GpuContender("TVM branchless", partial(tvm_ops.stock, form=tvm_ops.branchless_form), _WITH_PAD),
    GpuContender("torch eager", "eager"),
    GpuContender("torch.compile", "compile"),
    GpuContender("padsched", tvm_ops.optimized),
    *(
        GpuContender(
            f"padsched {name}/{policy}", partial(tvm_ops.candidate, name=name, policy=policy)
        )
        for name in CANDIDATES
        for policy in ("auto", "never", "always")
    ),
]
