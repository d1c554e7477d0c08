"""The positions on one axis of a padded tensor that hold copies of one input element.

Each pad is seen as tiles, numbered -1, -2, ... and 1, 2, ... outward from the kept elements, which
are tile 0. A tile holds at most one copy of an element. Reflect padding of `a b c` by 3:

    tile   -2 | -1  |   0   |  1  | 2
            b | c b | a b c | b a | b

A replicate pad has tiles of one position, which only the first or last element has copies in.
"""

from dataclasses import dataclass
from typing import Any

from tvm import tirx

from padsched._pad_arguments import Size
from padsched.ops._axis import Axis, at_least_zero, may_be_positive

# A Python bool where the sizes decide it, and else an expression.
Condition = Any


def all_of(*tests: Condition) -> Condition:
    if any(test is False for test in tests):
        return False
    undecided = [test for test in tests if test is not True]
    return tirx.all(*undecided) if undecided else True


def any_of(*tests: Condition) -> Condition:
    if any(test is True for test in tests):
        return True
    undecided = [test for test in tests if test is not False]
    return tirx.any(*undecided) if undecided else False


@dataclass(frozen=True)
class Run:
    """`count` adjacent positions from `first` on, which hold the element if `holds`."""

    holds: Condition
    first: Any
    count: Size


class Preimage:
    def __init__(self, axis: Axis, index: Any) -> None:
        self._axis = axis
        self._offset = index - axis.start
        is_lone = isinstance(axis.kept, int) and axis.kept == 1
        self.mode = "replicate" if is_lone and axis.mode != "constant" else axis.mode
        self._before, self._after = (
            0 if self.mode == "constant" else at_least_zero(width)
            for width in (axis.before, axis.after)
        )
        self.own = index + axis.before
        self.is_kept = all_of(
            index >= axis.start if may_be_positive(axis.start) else True,
            self._offset < axis.kept if may_be_positive(-axis.after) else True,
        )

    @property
    def has_copies(self) -> bool:
        return may_be_positive(self._before) or may_be_positive(self._after)

    @property
    def is_narrow(self) -> Condition:
        """Whether the element's copies in each pad are one run."""
        if self.mode == "replicate":
            return True
        widths = (self._before, self._after)
        return all_of(*[width <= self._reach for width in widths if may_be_positive(width)])

    def runs(self) -> tuple[Run, Run]:
        """The copies before and after the element's own, for a narrow pad."""
        offset, kept, before, after = self._offset, self._axis.kept, self._before, self._after
        if self.mode == "replicate":
            left = Run(offset <= 0, 0, before)
            right = Run(offset >= kept - 1, before + kept, after)
        elif self.mode == "circular":
            left = Run(offset >= kept - before, self.own - kept, 1)
            right = Run(offset < after, self.own + kept, 1)
        else:
            skip = 1 if self.mode == "reflect" else 0
            from_end = kept - 1 - offset
            is_left = all_of(offset >= 1 if skip else True, offset < before + skip)
            is_right = all_of(from_end >= 1 if skip else True, from_end < after + skip)
            left = Run(is_left, before - 1 + skip - offset, 1)
            right = Run(is_right, before + kept - skip + from_end, 1)
        none = Run(False, 0, 0)
        return left if may_be_positive(before) else none, right if may_be_positive(after) else none

    def tile_counts(self) -> tuple[Size, Size]:
        """How many tiles before and after tile 0 may hold a copy, for a pad of any width."""
        if self.mode == "replicate":
            left, right = (
                0 if run.holds is False else tirx.Select(run.holds, run.count, run.count * 0)
                for run in self.runs()
            )
            return left, right
        length = self._tile_length
        return (self._before + length - 1) // length, (self._after + length - 1) // length

    def copy_in(self, tile: Any) -> Run:
        if self.mode == "replicate":
            return Run(True, self.own + tile, 1)
        offset, kept, length = self._offset, self._axis.kept, self._tile_length
        within = offset
        if self.mode != "circular":
            within = tirx.Select(tile % 2 == 0, offset, kept - 1 - offset)
        position = self._before + tile * length + within
        holds = all_of(position >= 0, position < self._before + kept + self._after)
        if self.mode == "reflect":
            # The element that it turns at belongs to the tile nearer the middle.
            holds = all_of(
                holds, any_of(tile >= 0, within < length), any_of(tile <= 0, within > 0, kept <= 1)
            )
        return Run(holds, position, 1)

    @property
    def _reach(self) -> Size:
        return self._axis.kept - 1 if self.mode == "reflect" else self._axis.kept

    @property
    def _tile_length(self) -> Size:
        return at_least_zero(self._reach - 1) + 1
