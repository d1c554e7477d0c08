"""Turns what users pass as a target into a `Target`."""

from functools import cache
from typing import Any

from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api

# Asking LLVM for the features of a machine that it does not know ends the process.
_check_triple = cache(ffi_api.check_triple)


def as_target(target: Any) -> Target:
    target = target if isinstance(target, Target) else Target(target)
    for machine in (target, target.host):
        if machine is not None and machine.kind.name == "llvm":
            _check_triple(str(machine.attrs.get("mtriple", "")))
    return target


def target_of(function: PrimFunc) -> Target:
    """The function's own target, or the current one, or else a plain CPU."""
    return as_target(function.attrs.get("target") or Target.current(allow_none=True) or "llvm")
