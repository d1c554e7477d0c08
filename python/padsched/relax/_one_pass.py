"""Merges the calls of a stencil program, where a GPU runs them all as one kernel.

A pad with several readers, a chain, or a stencil and its reduction pay only as a whole, which no
trial of two calls shows.
"""

from collections.abc import Callable, Iterable

import tvm
from tvm import relax
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.machine import Machine
from padsched._schedule.plan.planner import plan
from padsched._schedule.plan.selection import Scope
from padsched.relax._merge import Pair, TirCall


def may_end_a_pass(function: PrimFunc) -> bool:
    return all(
        (stage.is_light or stage.reduces_whole_axes) and not stage.convolution
        for stage in Dataflow(ffi_api.with_plain_nests(function)).stages
    )


def _is_one_kernel(call: TirCall, machine: Machine) -> bool:
    planned = plan(Dataflow(call.function), machine, Choices(), Scope.PADS)
    return len(planned.groups) == 1


def longest_pass(
    last: TirCall,
    feeders: Iterable[tuple[relax.Var, TirCall]],
    has_pad: Callable[[relax.Var], bool],
    machine: Machine,
) -> tuple[TirCall, list[relax.Var]]:
    """`last` with as many of `feeders`, the latest first, as are one kernel with it, and those.

    It ends with a pad, since calls without one are TVM's to fuse.
    """
    best: tuple[TirCall, list[relax.Var]] = last, []
    merged, taken = best
    for var, call in feeders:
        pair = Pair(call, var, merged)
        try:
            merged, taken = pair.merge().call_for(pair), [*taken, var]
        except tvm.error.InternalError:
            break  # Such as for functions that describe one tensor in different ways.
        if has_pad(var) and _is_one_kernel(merged, machine):
            best = merged, taken
    return best
