"""The positions on one axis of a padded tensor that hold copies of one input element."""

from dataclasses import dataclass
from typing import Any

from tvm import tirx

from padsched.ops._arguments import Size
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
    count: Size = 1


class Preimage:
    def __init__(self, axis: Axis, index: Any) -> None:
        # Every mode repeats a lone element.
        is_lone = isinstance(axis.kept, int) and axis.kept == 1 and axis.mode != "constant"
        self.mode = "replicate" if is_lone else axis.mode
        self.own = index + axis.before
        self.axis = axis
        self._kept = axis.kept
        self._offset = index - axis.start
        self._before, self._after = (
            0 if axis.mode == "constant" else at_least_zero(width)
            for width in (axis.before, axis.after)
        )
        # A reflect pad does not repeat the element that it turns at.
        self._skip = 1 if self.mode == "reflect" else 0
        self._reach = axis.kept - self._skip
        self.is_kept = all_of(
            index >= axis.start if may_be_positive(axis.start) else True,
            self._offset < axis.kept if may_be_positive(-axis.after) else True,
        )

    @property
    def has_copies(self) -> bool:
        return may_be_positive(self._before) or may_be_positive(self._after)

    @property
    def is_narrow(self) -> Condition:
        """Whether `runs` applies."""
        widths = [width for width in (self._before, self._after) if may_be_positive(width)]
        if self.mode == "replicate":
            return len(widths) < 2 or self._kept > 1
        if all(isinstance(size, int) for size in [self._kept, *widths]):
            return all(width <= self._reach for width in widths)
        # Asking for bands that do not overlap keeps the tests of each out of the other's code.
        return not widths or sum(width + self._skip for width in widths) <= self._kept

    @property
    def is_in_band(self) -> Condition:
        """Whether the element is outside the interior, in which it has no copy but its own."""
        if self.is_narrow is False:
            return True
        if self.mode != "reflect":
            return any_of(*[run.holds for run in self.runs()])
        return any_of(
            self._offset <= self._before if may_be_positive(self._before) else False,
            self._offset >= self._reach - self._after if may_be_positive(self._after) else False,
        )

    def runs(self) -> tuple[Run, Run]:
        """The copies in the left and in the right pad.

        In a replicate pad each run includes the element's own position, and at most one holds.
        """
        offset, kept, before, after = self._offset, self._kept, self._before, self._after
        if self.mode == "replicate":
            left = Run(offset <= 0, 0, before + 1)
            right = Run(offset >= kept - 1, before + kept - 1, after + 1)
        elif self.mode == "circular":
            left = Run(offset >= kept - before, self.own - kept)
            right = Run(offset < after, self.own + kept)
        else:
            skip, from_end = self._skip, kept - 1 - offset
            is_left = all_of(offset >= 1 if skip else True, offset < before + skip)
            is_right = all_of(from_end >= 1 if skip else True, from_end < after + skip)
            left = Run(is_left, before - 1 + skip - offset)
            right = Run(is_right, before + kept - skip + from_end)
        none = Run(False, 0, 0)
        return left if may_be_positive(before) else none, right if may_be_positive(after) else none

    def pivots(self, is_narrow: bool) -> list[tuple[Run, int]]:
        """The pads in which an odd reflection adds the element as the first (0) or the last (1)."""
        is_end = (self._offset <= 0, self._offset >= self._kept - 1)
        pads = ((0, self._before), (self._before + self._kept, self._after))
        return [
            (Run(is_end[end], first, count), end)
            for end in (0, 1)
            for side, (first, count) in enumerate(pads)
            if may_be_positive(count) and (side == end or not is_narrow)
        ]

    # At any width, the padded axis is a row of tiles, each with at most one copy of the element.
    # They are counted from an even tile, and the odd ones of a mirror mode run backward.
    # A replicate pad has a tile for each copy.

    def tile_count(self) -> Size:
        if self.mode == "replicate":
            return self._last_replica() - self._first_replica() + 1
        return self._tiles_before + 1 + self._tiles_over(self._after, 1)

    def copy_in(self, tile: Any) -> Run:
        if self.mode == "replicate":
            return Run(True, self._first_replica() + tile)
        offset, kept = self._offset, self._kept
        within = offset
        if self.mode != "circular":
            within = tirx.Select(tile % 2 == 0, offset, kept - 1 - offset)
        position = self._before + (tile - self._tiles_before) * self._tile_length + within
        holds = all_of(position >= 0, position < self._before + kept + self._after)
        if self.mode == "reflect":
            # Adjacent tiles share the element that they turn at, and the even one counts it.
            to_turn = tirx.min(offset, kept - 1 - offset)
            holds = all_of(holds, any_of(to_turn >= tile % 2, kept <= 1))
        return Run(holds, position)

    @property
    def _tile_length(self) -> Size:
        return max(self._reach, 1) if isinstance(self._reach, int) else tirx.max(self._reach, 1)

    @property
    def _tiles_before(self) -> Size:
        return self._tiles_over(self._before, 1 if self.mode == "circular" else 2)

    def _tiles_over(self, width: Size, multiple: int) -> Size:
        if not may_be_positive(width):
            return 0
        return ((width - 1 + self._skip) // (multiple * self._tile_length) + 1) * multiple

    def _first_replica(self) -> Any:
        return tirx.Select(self._offset <= 0, self.own - self._before, self.own)

    def _last_replica(self) -> Any:
        return tirx.Select(self._offset >= self._kept - 1, self.own + self._after, self.own)
