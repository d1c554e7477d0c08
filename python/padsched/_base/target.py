"""What the schedules and the cost model need to know of a target."""

import os
from functools import cache
from typing import Any

from tvm import IRModule, get_global_func
from tvm.error import InternalError
from tvm.target import Target
from tvm.target.codegen import target_has_features
from tvm.tirx import PrimFunc


@cache
def _check_triple(triple: str) -> None:
    """Asking LLVM for the features of a machine that it does not know ends the process."""
    try:
        get_global_func("target.build.llvm")(
            IRModule(), Target({"kind": "llvm", "mtriple": triple})
        )
    except InternalError as error:
        raise ValueError(f"LLVM has no code generator for the mtriple {triple!r}") from error


def as_target(target: Any) -> Target:
    target = target if isinstance(target, Target) else Target(target)
    for machine in (target, target.host):
        if machine is not None and machine.kind.name == "llvm":
            _check_triple(str(machine.attrs.get("mtriple", "")))
    return target


def target_of(function: PrimFunc) -> Target:
    """The function's own target, or the current one, or else a plain CPU."""
    return as_target(function.attrs.get("target") or Target.current(allow_none=True) or "llvm")


def is_cpu(target: Target) -> bool:
    return target.kind.name in ("llvm", "c")


def is_cuda(target: Target) -> bool:
    return bool(target.kind.name == "cuda")


def vector_bits(target: Target) -> int:
    """0 where padsched should emit no vector types."""
    if target.kind.name != "llvm":
        return 0
    # TVM's own `llvm_get_vector_width` answers for the host, whatever the target is.
    if target_has_features("avx512f", target):
        return 512
    return 256 if target_has_features("avx", target) else 128


def float_lanes(target: Target) -> int:
    return max(vector_bits(target) // 32, 1)


def core_count(target: Target) -> int:
    return max(int(target.attrs.get("num-cores", 0)), 0) or os.cpu_count() or 1
