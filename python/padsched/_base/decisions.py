"""The choices that `PartitionLoops` and `optimize` made, for `explain`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from padsched._base import ffi_api


@dataclass(frozen=True)
class LoopDecision:
    loop: str
    policy: str
    is_cut: bool
    reason: str


@dataclass(frozen=True)
class NestReport:
    block: str
    loops: tuple[LoopDecision, ...]
    bodies: int


@dataclass(frozen=True)
class Placement:
    """What becomes of one pad's buffer."""

    block: str
    is_folded: bool
    reason: str


@dataclass
class Decisions:
    placements: list[Placement] = field(default_factory=list)
    nests: list[NestReport] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_nests(self, records: Sequence[ffi_api.Record]) -> None:
        for record in records:
            loops = tuple(
                LoopDecision(str(r["loop"]), str(r["policy"]), r["is_cut"], str(r["reason"]))
                for r in record["loops"]
            )
            self.nests.append(NestReport(str(record["block"]), loops, record["bodies"]))
