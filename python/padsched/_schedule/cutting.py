"""Runs the loop partitioner on a function, once."""

from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.decisions import Decisions
from padsched._base.records import received
from padsched._base.tvm_version import IS_SCHEDULED
from padsched._schedule.backends import backend_of
from padsched._schedule.choices import choices_of

# Once cut, an edge looks like any other loop, and its directives are spent.
_IS_CUT = "padsched.is_cut"


def is_cut(function: PrimFunc) -> bool:
    return _IS_CUT in function.attrs


def marked_as_scheduled(function: PrimFunc) -> PrimFunc:
    """Cut, and closed to TVM's default schedules too."""
    return function.with_attr(_IS_CUT, True).with_attr(IS_SCHEDULED, True)


def partition_loops(function: PrimFunc, target: Target, decisions: Decisions) -> PrimFunc:
    if is_cut(function) or choices_of(function).uncut:
        return function
    result, nests = ffi_api.partition_loops(
        function, backend_of(target).machine(target).vector_bits
    )
    decisions.add_nests(received(nests))
    return function if result.same_as(function) else result
