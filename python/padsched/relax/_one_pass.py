"""Finds the calls of a stencil program that a GPU runs as one kernel.

A pad with several readers, a chain, or a stencil and its reduction pay only as a whole, which no
trial of two calls shows.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import tvm
from tvm import relax
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.machine import Machine
from padsched._schedule.plan.planner import plan
from padsched._schedule.plan.selection import Scope
from padsched._schedule.speed import MOST_CALLS_IN_PASS
from padsched.relax._graph import is_reshape
from padsched.relax._merge import TirCall, merge_calls


@dataclass(frozen=True)
class Candidate:
    """A call that could run at the place of a pass's last one, or that one."""

    call: TirCall
    padded_inputs: frozenset[Any]
    is_light: bool
    readers: frozenset[relax.Var]
    """Of its result, up to the last call."""
    is_needed_later: bool


@dataclass(frozen=True)
class Pass:
    call: TirCall
    absorbed: list[relax.Var]
    results: list[relax.Var]


def may_join_a_pass(function: PrimFunc) -> bool:
    return not is_reshape(function) and all(
        (stage.is_light or stage.reduces_whole_axes) and not stage.convolution
        for stage in Dataflow(ffi_api.with_plain_nests(function)).stages
    )


def _gathered(
    calls: Mapping[relax.Var, Candidate], is_wanted: Callable[[relax.Var], bool]
) -> list[relax.Var]:
    """The last call, and those before it that nothing else would miss there. In their order."""
    last, *earlier = reversed(list(calls))
    found = [last]
    for var in earlier:
        if len(found) <= MOST_CALLS_IN_PASS and calls[var].readers <= set(found) and is_wanted(var):
            found.append(var)
    return found[::-1]


def _after_pads(calls: Mapping[relax.Var, Candidate], sources: set[Any]) -> set[relax.Var]:
    """The calls that pad one of `sources`, and those that follow from them."""
    reached = {var for var, each in calls.items() if each.padded_inputs & sources}
    for var, each in calls.items():
        if var in reached:
            reached |= each.readers
    return reached


def _from_each_pad(
    found: list[relax.Var], calls: Mapping[relax.Var, Candidate]
) -> Iterator[list[relax.Var]]:
    """The calls before a pad are TVM's to fuse."""
    return (found[start:] for start, var in enumerate(found[:-1]) if calls[var].padded_inputs)


def _offers(calls: Mapping[relax.Var, Candidate]) -> Iterator[list[relax.Var]]:
    """All that follows from the last call's pads, and then ever fewer of what only it needs."""
    ancestors = {list(calls)[-1]}
    for var in reversed(list(calls)):
        if calls[var].readers & ancestors:
            ancestors.add(var)
    related = _after_pads(calls, {x for var in ancestors for x in calls[var].padded_inputs})

    def only_feeds(var: relax.Var) -> bool:
        return var in ancestors and calls[var].is_light and not calls[var].is_needed_later

    feeders = _gathered(calls, only_feeds)
    family = _gathered(calls, lambda var: var in related or only_feeds(var))
    if set(family) != set(feeders):
        yield from islice(_from_each_pad(family, calls), 1)
    yield from _from_each_pad(feeders, calls)


def find_pass(calls: Mapping[relax.Var, Candidate], machine: Machine) -> Pass | None:
    """The most of `calls` that are one kernel with the last."""
    for offer in _offers(calls):
        results = [*(var for var in offer[:-1] if calls[var].is_needed_later), offer[-1]]
        try:
            call = merge_calls({var: calls[var].call for var in offer}, results)
        except tvm.error.InternalError:
            continue  # Such as for functions that describe one tensor in different ways.
        if len(plan(Dataflow(call.function), machine, Choices(), Scope.PADS).groups) == 1:
            return Pass(call, offer[:-1], results)
    return None
