"""The attributes that close a function to further cuts and schedules."""

from tvm.tirx import PrimFunc

from padsched._base.tvm_version import IS_SCHEDULED

# Once cut, an edge looks like any other loop, and its directives are spent.
_IS_CUT = "padsched.is_cut"


def is_cut(function: PrimFunc) -> bool:
    return _IS_CUT in function.attrs


def marked_as_cut(function: PrimFunc) -> PrimFunc:
    return function.with_attr(_IS_CUT, True)


def marked_as_scheduled(function: PrimFunc) -> PrimFunc:
    """Cut, and closed to TVM's default schedules too."""
    return marked_as_cut(function).with_attr(IS_SCHEDULED, True)
