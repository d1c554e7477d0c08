"""Turns what users pass as a target into a `Target`, and describes this machine as one."""

from functools import cache
from typing import Any

from tvm.target import Target, codegen
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.tvm_version import host_cpu_features

# Asking LLVM for the features of a machine that it does not know ends the process.
_check_triple = cache(ffi_api.check_triple)


def as_target(target: Any) -> Target:
    target = target if isinstance(target, Target) else Target(target)
    for machine in (target, target.host):
        if machine is not None and machine.kind.name == "llvm":
            _check_triple(str(machine.attrs.get("mtriple", "")))
    return target


@cache
def host_target() -> Target:
    """The target for this machine: its CPU's name, and the features that it really has.

    The name alone implies features that a hypervisor may have turned off, such as AVX-512, and a
    kernel that uses one ends the process. `mattr` lists what differs from the name.
    """
    named = {"kind": "llvm", "mcpu": codegen.llvm_get_system_cpu()}
    implied = set(codegen.llvm_get_cpu_features(Target(named)))
    features = host_cpu_features()
    # Removals come last, as adding a feature also adds those that it builds on.
    changes = [f"+{name}" for name in sorted(features) if features[name] and name not in implied]
    changes += [f"-{name}" for name in sorted(features) if not features[name] and name in implied]
    return Target({**named, "mattr": changes} if changes else named)


def has_feature(target: Target, *names: str) -> bool:
    """Whether an LLVM target has any of them."""
    return any(codegen.target_has_features(name, target) for name in names)


def triple_of(target: Target) -> str:
    """That of the machine which an LLVM target's code is for."""
    return str(target.attrs.get("mtriple", "") or codegen.llvm_get_system_triple())


def target_of(function: PrimFunc) -> Target:
    """The function's own target, or the current one, or else a plain CPU."""
    return as_target(function.attrs.get("target") or Target.current(allow_none=True) or "llvm")
