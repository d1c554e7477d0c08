"""What the schedules and the cost model need to know of a target."""

import os
from typing import Any

from tvm.target import Target
from tvm.target.codegen import target_has_features
from tvm.tirx import PrimFunc


def as_target(target: Any) -> Target:
    return target if isinstance(target, Target) else Target(target)


def target_of(function: PrimFunc) -> Target:
    """The function's own target, or the current one, or else a plain CPU."""
    return function.attrs.get("target") or Target.current(allow_none=True) or Target("llvm")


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
