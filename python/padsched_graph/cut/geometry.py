"""Where the rim of a padded convolution lies, and how its strips are copied from the input."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, product
from typing import Any, NamedTuple

# One slice for each axis of a tensor.
Box = tuple[slice, ...]
# A number that may depend on the size of an axis: an index into `landmarks`, and an offset.
Number = tuple[int, int]


def landmarks(size: Any) -> list[Any]:
    return [0, size, size // 2, size - size // 2]


def _value(number: Number, size: int) -> int:
    return int(landmarks(size)[number[0]] + number[1])


class Band(NamedTuple):
    """Part of a halo: a run of its axis, or zeros if it has no `start`."""

    length: int
    start: Number | None = None
    step: int = 0
    across: Sequence[tuple[int, Sequence[tuple[Number, int, Number]]]] = ()
    """Other axes that it does not read as they are, each with its runs."""


class Axis(NamedTuple):
    number: int
    """Among those of the input, so that the first is 2."""
    before: Sequence[Band]
    after: Sequence[Band]
    reach: int
    """Of the window, with its dilation."""
    stride: int
    dilation: int

    @property
    def widths(self) -> tuple[int, int]:
        return sum(band.length for band in self.before), sum(band.length for band in self.after)

    @property
    def library_width(self) -> int:
        """The least even pad of zeros whose outputs include all of this one's."""
        before, after = self.widths
        return before + -(-max(after - before, 0) // self.stride) * self.stride

    @property
    def is_uneven(self) -> bool:
        return self.widths[0] != self.widths[1]

    @property
    def even_width(self) -> int:
        return min(self.widths)

    @property
    def skipped(self) -> int:
        """Outputs of that pad before the first of this one."""
        return (self.library_width - self.widths[0]) // self.stride

    def outputs(self, size: Any) -> Any:
        return (size + (sum(self.widths) - self.reach)) // self.stride + 1

    def interior(self, size: int) -> range:
        """The outputs whose windows hold only the input and zeros."""
        has_head, has_tail = (any(b.start for b in side) for side in (self.before, self.after))
        count, before = self.outputs(size), self.widths[0]
        first = min(-(-before // self.stride), count) if has_head else 0
        end = (size + before - self.reach) // self.stride + 1 if has_tail else count
        return range(first, max(first, end))


class Layer(NamedTuple):
    axes: Sequence[Axis]
    """In the order in which they are padded. A band reads `across` later ones only."""
    groups: int

    def in_order(self) -> list[Axis]:
        return sorted(self.axes)

    def text(self) -> str:
        return json.dumps(self)

    @staticmethod
    @lru_cache(1024)
    def parse(text: str) -> "Layer":
        axes, groups = json.loads(text)
        for axis in axes:
            axis[1:3] = ([Band(*band) for band in side] for side in axis[1:3])
        return Layer([Axis(*axis) for axis in axes], groups)


class Copy(NamedTuple):
    target: Box
    source: Box
    """An axis of one element repeats."""
    flips: tuple[int, ...]
    is_halo: bool


class Strip(NamedTuple):
    """The padded input under one or both ends of an axis. Two ends are stacked as a batch."""

    axis: int
    shape: list[int]
    from_input: list[Copy]
    from_itself: list[Copy]
    """They follow, and fill the halos of the later axes."""
    outputs: list[tuple[slice, Box]]
    """For each end, its part of the batch and its place in the convolution's result."""


class _Span(NamedTuple):
    """What a copy does along one axis."""

    axis: int
    at: int
    start: int
    step: int
    length: int

    @property
    def source(self) -> slice:
        last = self.start + self.step * (self.length - 1)
        return slice(min(self.start, last), max(self.start, last) + 1)


def _copy(spans: Sequence[_Span], rank: int, is_halo: bool) -> Copy:
    target, source = [slice(None)] * rank, [slice(None)] * rank
    for span in spans:  # A later one for the same axis replaces an earlier one.
        target[span.axis], source[span.axis] = slice(span.at, span.at + span.length), span.source
    flips = tuple(span.axis for span in spans if span.step < 0 and span.length > 1)
    return Copy(tuple(target), tuple(source), flips, is_halo)


def _reads(
    axis: Axis, window: range, shape: Sequence[int], origins: dict[int, int]
) -> Iterator[tuple[list[_Span], bool]]:
    """What fills a `window` of the padded axis, and whether it is halo. Zeros are left out.

    `origins` has the place in the strip of each later axis's first element.
    """
    size = shape[axis.number]
    place, own = 0, Band(size, (0, 0), 1)
    for band in (*axis.before, own, *axis.after):
        first, end = max(place, window.start), min(place + band.length, window.stop)
        if band.start and first < end:
            start = _value(band.start, size) + band.step * (first - place)
            along = _Span(axis.number, first - window.start, start, band.step, end - first)
            others = (_spans(other, runs, shape[other], origins) for other, runs in band.across)
            for across in product(*others):
                yield [along, *across], band is not own
        place += band.length


def _spans(axis: int, runs: Any, size: int, origins: dict[int, int]) -> Iterator[_Span]:
    place = origins[axis]
    for start, step, length in runs:
        if count := _value(length, size):
            yield _Span(axis, place, _value(start, size), step, count)
            place += count


def _under(axis: Axis, outputs: range) -> range:
    return range(outputs.start * axis.stride, (outputs.stop - 1) * axis.stride + axis.reach)


def _halos(axes: Sequence[Axis], shape: Sequence[int]) -> Iterator[Copy]:
    """Within a tensor that has room for those of `axes`."""
    origins = {axis.number: axis.widths[0] for axis in axes}
    for axis in axes:
        whole = range(shape[axis.number] + sum(axis.widths))
        for spans, is_halo in _reads(axis, whole, shape, origins):
            moved = [span._replace(start=span.start + origins[span.axis]) for span in spans]
            yield from [_copy(moved, len(shape), True)] * is_halo


@lru_cache(1024)
def halos_of(text: str, shape: tuple[int, ...]) -> list[Copy]:
    """They complete the padded input, once its middle and its zeros are in place."""
    return list(_halos(Layer.parse(text).axes, shape))


def _strip(layer: Layer, place: int, ends: list[range], shape: Sequence[int]) -> Strip:
    """Of earlier axes it has only the interior, since their own strips have the corners."""
    earlier, axis, later = layer.axes[:place], layer.axes[place], layer.axes[place + 1 :]
    batch, rank, origins = shape[0], len(shape), {each.number: each.widths[0] for each in later}
    strip = Strip(axis.number, [batch * len(ends), *shape[1:]], [], [*_halos(later, shape)], [])
    core = [_Span(number, at, 0, 1, shape[number]) for number, at in origins.items()]
    for each in later:
        strip.shape[each.number] += sum(each.widths)
    for side, end in enumerate(ends):
        parts = [*((each, each.interior(shape[each.number])) for each in earlier), (axis, end)]
        box, reads = [slice(None)] * rank, []
        for each, outputs in parts:
            box[each.number] = slice(outputs.start, outputs.stop)
            strip.shape[each.number] = len(window := _under(each, outputs))
            reads.append(list(_reads(each, window, shape, origins)))
        for chosen in product(*reads):
            spans = [_Span(0, side * batch, 0, 1, batch), *core, *(s for c in chosen for s in c[0])]
            strip.from_input.append(_copy(spans, rank, chosen[-1][1]))
        strip.outputs.append((slice(side * batch, (side + 1) * batch), tuple(box)))
    return strip


@lru_cache(1024)
def strips_of(text: str, shape: tuple[int, ...]) -> list[Strip]:
    """For an input of any `shape`. Together they have each output of the rim once."""
    layer, strips = Layer.parse(text), []
    for place, axis in enumerate(layer.axes):
        interior, count = axis.interior(shape[axis.number]), axis.outputs(shape[axis.number])
        ends = filter(None, (range(interior.start), range(interior.stop, count)))
        strips += [_strip(layer, place, list(alike), shape) for _, alike in groupby(ends, len)]
        if not interior:
            break
    return strips
