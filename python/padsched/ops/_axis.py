"""The geometry of one padded axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from tvm import tirx

from padsched.ops._arguments import Size

_INT32_MAX = 2**31 - 1
# Their bytes must fit in 64 bits.
_MOST_ELEMENTS = 2**60


def at_least_zero(value: Size) -> Size:
    return max(value, 0) if isinstance(value, int) else tirx.max(value, 0)


@dataclass(frozen=True)
class Axis:
    """One axis. A negative width crops it, and the `kept` elements from `start` on are padded."""

    size: Size
    before: Size
    after: Size
    mode: str
    is_odd: bool = False
    """Whether a mirror also turns the values over, about that of the element at its end."""

    @property
    def start(self) -> Size:
        return at_least_zero(-self.before)

    @property
    def kept(self) -> Size:
        return self.size - self.start - at_least_zero(-self.after)

    @property
    def padded_size(self) -> Size:
        return self.size + self.before + self.after

    @property
    def is_padded(self) -> bool:
        return may_be_positive(self.before) or may_be_positive(self.after)

    @property
    def turns_over(self) -> bool:
        is_lone = isinstance(self.kept, int) and self.kept == 1
        mirrors = self.mode in ("reflect", "symmetric")
        return self.is_odd and mirrors and self.is_padded and not is_lone

    @property
    def fits(self) -> list[Any]:
        """For each side that pads: whether it repeats no element."""
        reach = self.kept - 1 if self.mode == "reflect" else self.kept
        return [width <= reach for width in (self.before, self.after) if may_be_positive(width)]

    def odd_weights(self, position: Any) -> tuple[Any, Any, Any]:
        """In an odd reflection: those of the first element, the last and the mirrored one.

        Each period climbs by twice the rise from the first element to the last.
        """
        offset, period, kept = position - self.before - self.start, self._period, self.kept
        periods, turn = offset // period, kept
        if not isinstance(kept, int):
            # A lone element repeats. TVM would hoist a division by zero out of a test for that.
            periods, turn = periods * tirx.min(kept - 1, 1), tirx.max(kept, 2)
        backward = (offset % period >= turn).astype(offset.ty.dtype)
        return -2 * periods, 2 * (periods + backward), 1 - 2 * backward

    def check(self, axis: int) -> None:
        if not isinstance(self.size, int):
            widths = [abs(w) for w in (self.before, self.after) if isinstance(w, int)]
            if self.size.ty.dtype == "int32" and sum(widths) > _INT32_MAX:
                raise ValueError(
                    f"the pad of axis {axis} is too large for its size `{self.size}`, an int32"
                )
            return
        crop = sum(-w for w in (self.before, self.after) if isinstance(w, int) and w < 0)
        if crop > self.size:
            raise ValueError(f"axis {axis} has size {self.size}, too small for a crop of {crop}")
        must_pad = any(isinstance(w, int) and w > 0 for w in (self.before, self.after))
        if crop == self.size and must_pad and self.mode != "constant":
            cause = f" after a crop of {crop}" if crop else ""
            raise ValueError(
                f"axis {axis} is empty{cause}, so mode {self.mode!r} has nothing to pad it with"
            )

    def side_tests(self, position: Any) -> dict[int, Any]:
        """For each side that pads, 0 before and 1 after: whether a position is clear of it."""
        tests = {0: position >= self.before} if may_be_positive(self.before) else {}
        if may_be_positive(self.after):
            tests[1] = position < self.size + self.before
        return tests

    def is_inside(self, position: Any) -> Any:
        """Whether an output position holds an element of the input."""
        return tirx.all(*self.side_tests(position).values())

    def source(self, position: Any) -> Any:
        """The input index that an output position reads."""
        shifted = position - self.before
        if not self.is_padded or self.mode == "constant":
            return shifted
        if self.mode == "replicate":
            return self.nearest(shifted)
        offset, kept = shifted - self.start, self.kept
        if isinstance(kept, int) and kept == 1:
            return self.start
        fits = self.fits
        # Naming the interior tells it from other whole periods. Only a divisor that may be zero
        # needs a lazy choice, whose bounds overflow when TVM sizes a producer's tile.
        choose = tirx.Select if isinstance(kept, int) and kept > 0 else tirx.if_then_else
        wide = choose(self.is_inside(position), shifted, self.start + self._periodic(offset))
        if any(test is False for test in fits):
            return wide
        narrow = self.start + self._within_one_period(offset)
        undecided = [test for test in fits if test is not True]
        return tirx.if_then_else(tirx.all(*undecided), narrow, wide) if undecided else narrow

    def _within_one_period(self, offset: Any) -> Any:
        kept = self.kept
        if self.mode == "circular":
            wrapped = tirx.Select(offset < kept, offset, offset - kept)
            return tirx.Select(offset < 0, offset + kept, wrapped)
        shift = 0 if self.mode == "reflect" else 1
        return tirx.min(tirx.max(offset, -offset - shift), 2 * kept - 2 + shift - offset)

    def nearest(self, shifted: Any) -> Any:
        first, last = self.start, self.start + self.kept - 1
        if isinstance(self.kept, int) or (isinstance(first, int) and first == 0):
            return tirx.min(tirx.max(shifted, first), last)
        # If a crop leaves nothing, this index is out of bounds, which `optimize` then reports.
        return tirx.Select(
            shifted < 0, tirx.min(first, last), tirx.max(tirx.min(shifted, last), first)
        )

    @property
    def _period(self) -> Size:
        kept = self.kept
        if self.mode != "reflect":
            return kept if self.mode == "circular" else 2 * kept
        # One element reflects onto itself. An empty axis keeps a period that is not positive.
        period = 2 * kept - 2
        return period if isinstance(kept, int) else tirx.max(period, tirx.min(kept, 1))

    def _periodic(self, offset: Any) -> Any:
        period = self._period
        phase = offset % period
        if self.mode == "circular":
            return phase
        return tirx.min(phase, (period - 1 if self.mode == "symmetric" else period) - phase)


def weighted(value: Any, weight: Any) -> Any:
    """With a weight of zero, a value that changes no sum, even if `value` is infinite."""
    dtype = value.ty.dtype
    nothing = tirx.const(-0.0 if "float" in dtype else 0, dtype)
    return tirx.if_then_else(weight.equal(0), nothing, value * weight.astype(dtype))


def may_be_positive(width: Size) -> bool:
    return not isinstance(width, int) or width > 0


def choose_index_type(sizes: Sequence[Size], axes: Sequence[Axis]) -> str:
    """int64 if an operand has it, or if an offset or a period may not fit in 32 bits."""
    padded = [axis.padded_size for axis in axes]
    if (count := prod(size for size in padded if isinstance(size, int))) > _MOST_ELEMENTS:
        raise ValueError(f"the padded tensor is too large to address: it has {count} elements")
    if any(not isinstance(size, int) and size.ty.dtype == "int64" for size in [*sizes, *padded]):
        return "int64"
    for shape in ([axis.size for axis in axes], padded):
        known = [size for size in shape if isinstance(size, int)]
        if max(prod(known), 2 * max(known, default=0)) > _INT32_MAX:
            return "int64"
    return "int32"


def as_size(size: Any) -> Size:
    return int(size) if isinstance(size, int | tirx.IntImm) else size


def typed(value: Size, index_type: str) -> Any:
    return tirx.const(value, index_type) if isinstance(value, int) else value.astype(index_type)
