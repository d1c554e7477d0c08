"""Turns what users pass as a target into a `Target`."""

from functools import cache
from typing import Any

from tvm.error import InternalError
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base.tvm_version import generate_empty_module


@cache
def _check_triple(triple: str) -> None:
    """Asking LLVM for the features of a machine that it does not know ends the process."""
    try:
        generate_empty_module(Target({"kind": "llvm", "mtriple": triple}))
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
