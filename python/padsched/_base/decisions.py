"""The choices that `PartitionLoops` and `optimize` made, for `explain`."""

import enum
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
    """Why it is stored, or what it is folded into."""
    is_in_pieces: bool = False
    """Whether that kernel stores a piece of it at a time, and not just reads through it."""


class Cause(enum.Enum):
    """Why a rule declines a stage."""

    OTHER_KIND = "another kind"
    NO_GAIN = "no gain"
    CHOICE = "by choice"
    """A tuner's, or a user's."""
    LIMIT = "a limit"
    REFUSAL = "refused"
    """By the library's proofs, or by one of TVM's primitives."""


@dataclass(frozen=True)
class Decline:
    cause: Cause
    reason: str


@mirrors("Refused")
@dataclass(frozen=True)
class Refused:
    """The library's answer where it will not do what it was asked."""

    reason: str
    is_overflow: bool

    def as_decline(self) -> Decline:
        return Decline(Cause.LIMIT if self.is_overflow else Cause.REFUSAL, self.reason)


@dataclass(frozen=True)
class GroupReport:
    """How some stages run, and the rules that were offered them first."""

    blocks: tuple[str, ...]
    rule: str | None
    manner: str
    declines: tuple[tuple[str, Decline], ...]


@dataclass
class Decisions:
    placements: dict[str, Placement] = field(default_factory=dict)
    groups: list[GroupReport] = field(default_factory=list)
    nests: list[NestReport] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_nests(self, nests: Sequence[NestReport]) -> None:
        self.nests += [nest for nest in nests if nest.loops]
