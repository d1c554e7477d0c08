"""Runs the loop partitioner on a function, once."""

from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.decisions import Decisions
from padsched._base.records import received
from padsched._schedule.backends import backend_of
from padsched._schedule.choices import choices_of
from padsched._schedule.marks import is_cut


def partition_loops(function: PrimFunc, target: Target, decisions: Decisions) -> PrimFunc:
    if is_cut(function) or choices_of(function).uncut:
        return function
    result, nests = ffi_api.partition_loops(
        function, backend_of(target).machine(target).vector_bits
    )
    decisions.add_nests(received(nests))
    return function if result.same_as(function) else result
