"""Who takes part in each case."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import tvm

from bench.cuda import tvm_ops
from bench.cuda.cases import Task
from bench.schedules import CANDIDATES
from bench.suites.pads import NONE, Pad


@dataclass(frozen=True)
class Contender:
    """`build` schedules a task in TVM, or names one of the worker's ways to call torch.

    It takes part in cases of the operations `ops`, or of all. A yardstick computes something
    other than the case's task, and `task` says what.
    """

    name: str
    build: Callable[[Task], tvm.IRModule] | str
    ops: tuple[str, ...] | None = None
    task: Callable[[Task], Task] = lambda task: task


def _as_copy(task: Task) -> Task:
    """A copy that moves as many bytes, so that a ratio of times is one of bandwidths."""
    vectors = max(task.bytes_moved // 2 // 16, 1)
    size = vectors * 16 // np.dtype(task.pad.dtype).itemsize
    return Task("copy", Pad("copy", (size,), (NONE,), task.pad.dtype, "constant", symbolic=False))


def _as_constant(task: Task) -> Task:
    return replace(task, pad=replace(task.pad, mode="constant"))


def _padded_beforehand(task: Task) -> Task:
    return replace(task, op="padded filter")


_WITH_PAD = ("pad", "transpose", "filter")

CONTENDERS = [
    Contender("copy (memcpy)", "copy", task=_as_copy),
    Contender("copy (kernel)", tvm_ops.copy, task=_as_copy),
    Contender("floor (padsched)", tvm_ops.floor, ("filter",), _padded_beforehand),
    Contender("floor (TVM)", tvm_ops.stock, ("filter",), _padded_beforehand),
    Contender("TVM constant", tvm_ops.stock, _WITH_PAD, _as_constant),
    Contender("TVM nested", partial(tvm_ops.stock, form=tvm_ops.nested_form), _WITH_PAD),
    Contender("TVM branchless", partial(tvm_ops.stock, form=tvm_ops.branchless_form), _WITH_PAD),
    Contender("torch eager", "eager"),
    Contender("torch.compile", "compile"),
    Contender("padsched", tvm_ops.optimized),
    *(
        Contender(f"padsched {name}/{policy}", partial(tvm_ops.candidate, name=name, policy=policy))
        for name in CANDIDATES
        for policy in ("auto", "never", "always")
    ),
]
