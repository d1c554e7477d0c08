"""Reflect, replicate, symmetric and circular padding at copy speed in Apache TVM."""

# First, as it checks TVM's version before anything imports TVM.
from padsched import _library  # noqa: F401

# isort: split
from padsched import dlight, meta_schedule, ops, relax, transform
from padsched._decompose import Pieces, can_decompose_padding, decompose_padding
from padsched._explain import explain
from padsched._optimize import optimize
from padsched._partition import Partition, disallow_partitioning, partition
from padsched._replay import replay
from padsched._report import Report

__all__ = [
    "Partition",
    "Pieces",
    "Report",
    "can_decompose_padding",
    "decompose_padding",
    "disallow_partitioning",
    "dlight",
    "explain",
    "meta_schedule",
    "ops",
    "optimize",
    "partition",
    "relax",
    "replay",
    "transform",
]
