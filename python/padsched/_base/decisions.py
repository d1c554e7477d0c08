"""The choices that `PartitionLoops` and `optimize` made, for `explain`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from padsched._base.records import mirrors


@mirrors("LoopDecision")
@dataclass(frozen=True)
class LoopDecision:
    loop: str
    policy: str
    is_cut: bool
    reason: str


@mirrors("NestReport")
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

    def add_nests(self, nests: Sequence[NestReport]) -> None:
        self.nests += [nest for nest in nests if nest.loops]
