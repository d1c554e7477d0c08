"""Reflect, replicate, symmetric and circular padding at copy speed in Apache TVM."""

# First, as it checks TVM's version before anything imports TVM.
from padsched import _library  # noqa: F401

# isort: split
from padsched import ops
from padsched._decompose import Pieces, can_decompose_padding, decompose_padding
from padsched._explain import explain
from padsched._replay import replay
from padsched._report import Report

__all__ = [
    "Pieces",
    "Report",
    "can_decompose_padding",
    "decompose_padding",
    "explain",
    "ops",
    "replay",
]
