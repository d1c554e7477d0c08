"""Reflect, replicate, symmetric and circular padding at copy speed in Apache TVM."""

from padsched._base import library

with library.loaded():
    from padsched import dlight, meta_schedule, ops, relax, transform
    from padsched._base.target import host_target
    from padsched._explain import explain
    from padsched._primitives.decompose import Pieces, can_decompose_padding, decompose_padding
    from padsched._primitives.partition import Partition, disallow_partitioning, partition
    from padsched._primitives.replay import replay
    from padsched._report.report import Report
    from padsched._schedule.driver import optimize
    from padsched._schedule.placement import place

__all__ = [
    "Partition",
    "Pieces",
    "Report",
    "can_decompose_padding",
    "decompose_padding",
    "disallow_partitioning",
    "dlight",
    "explain",
    "host_target",
    "meta_schedule",
    "ops",
    "optimize",
    "partition",
    "place",
    "relax",
    "replay",
    "transform",
]
