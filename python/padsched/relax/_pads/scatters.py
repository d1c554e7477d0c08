"""Tells whether a chain of slices, `slice_scatter`s and concatenations adds up to a pad.

The chain is run on boxes instead of elements. Each tensor is a set of disjoint boxes, and each box
a shifted copy from some other tensor. The result is a pad if its boxes fill it from one source.
"""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from padsched_graph.runs import match_table
from tvm import relax

from padsched.relax._graph import as_int, op_name, slice_starts, static_shape_of
from padsched.relax._pads.pad import AxisPad

# A pad of four axes has 81. A longer chain of updates is something else.
_MOST_BOXES = 243


@dataclass(frozen=True, eq=False)
class _Box:
    """Position `p` in `spans` holds `source[p + shifts]`."""

    source: Any
    spans: tuple[range, ...]
    shifts: tuple[int, ...]

    def within(self, axis: int, start: int, stop: int) -> "_Box":
        spans = list(self.spans)
        spans[axis] = range(max(spans[axis].start, start), min(spans[axis].stop, stop))
        return _Box(self.source, tuple(spans), self.shifts)

    def moved(self, axis: int, distance: int) -> "_Box":
        spans, shifts = list(self.spans), list(self.shifts)
        spans[axis] = range(spans[axis].start + distance, spans[axis].stop + distance)
        shifts[axis] -= distance
        return _Box(self.source, tuple(spans), tuple(shifts))


@dataclass(frozen=True)
class ScatteredPad:
    """`source` is cropped first, and then padded."""

    source: Any
    crops: tuple[AxisPad, ...]
    axes: tuple[AxisPad, ...]


class ScatterChains:
    """Follows the bindings of a dataflow block, in order."""

    def __init__(self) -> None:
        self._boxes: dict[Any, list[_Box]] = {}

    def follow(self, var: relax.Var, value: Any) -> ScatteredPad | None:
        """Take note of a binding. Returns the pad that it completes, if any."""
        rule = {
            "relax.broadcast_to": self._broadcast,
            "relax.concat": self._concatenated,
            "relax.slice_scatter": self._scattered,
            "relax.strided_slice": self._sliced,
        }.get(op_name(value) or "")
        shape = static_shape_of(value) if rule else None
        boxes = rule(value, shape) if rule and shape is not None else None
        if shape is None or boxes is None or len(boxes) > _MOST_BOXES:
            return None
        boxes = [box for box in boxes if all(box.spans)]
        pad = _as_pad(boxes, shape) if rule in (self._concatenated, self._scattered) else None
        # Joining whole copies of a tensor is tiling it, which is no pad to whoever wrote it.
        if pad and rule == self._concatenated:
            largest = max(prod(map(len, box.spans)) for box in boxes)
            pad = pad if 2 * largest > prod(shape) else None
        if pad is None and isinstance(var, relax.DataflowVar):
            self._boxes[var] = boxes
        return pad

    def _boxes_of(self, expr: Any) -> list[_Box]:
        if expr in self._boxes:
            return self._boxes[expr]
        shape = static_shape_of(expr)
        assert shape is not None
        return [_Box(expr, tuple(map(range, shape)), (0,) * len(shape))]

    def _broadcast(self, call: relax.Call, shape: list[int]) -> list[_Box] | None:
        return self._boxes_of(call.args[0]) if static_shape_of(call.args[0]) == shape else None

    def _concatenated(self, call: relax.Call, shape: list[int]) -> list[_Box] | None:
        if not isinstance(call.args[0], relax.Tuple) or call.attrs.axis is None:
            return None
        axis, start, boxes = int(call.attrs.axis) % len(shape), 0, []
        for part in call.args[0].fields:
            sizes = static_shape_of(part)
            if sizes is None:
                return None
            boxes += [box.moved(axis, start) for box in self._boxes_of(part)]
            start += sizes[axis]
        return boxes

    def _sliced(self, call: relax.Call, shape: list[int]) -> list[_Box] | None:
        starts = slice_starts(call)
        if starts is None or static_shape_of(call.args[0]) is None:
            return None
        boxes = self._boxes_of(call.args[0])
        for axis, (start, size) in enumerate(zip(starts, shape, strict=True)):
            boxes = [box.within(axis, start, start + size).moved(axis, -start) for box in boxes]
        return boxes

    def _scattered(self, call: relax.Call, shape: list[int]) -> list[_Box] | None:
        into, update = call.args[:2]
        start, stop, step = map(as_int, call.args[2:])
        axis = int(call.attrs.axis) % len(shape)
        if start is None or stop is None or step != 1 or not 0 <= start <= stop <= shape[axis]:
            return None
        if static_shape_of(update) != [*shape[:axis], stop - start, *shape[axis + 1 :]]:
            return None
        kept = [
            box.within(axis, *side)
            for box in self._boxes_of(into)
            for side in ((0, start), (stop, shape[axis]))
        ]
        boxes = kept + [box.moved(axis, start) for box in self._boxes_of(update)]
        return [box for box in boxes if all(box.spans)]


def _table(boxes: list[_Box], axis: int, size: int) -> np.ndarray | None:
    """The source index of each position on `axis`, if it does not depend on the other axes."""
    table = np.full(size, -1)
    for span, shift in {(box.spans[axis], box.shifts[axis]) for box in boxes}:
        part, indices = table[span.start : span.stop], np.arange(span.start, span.stop) + shift
        if ((part != -1) & (part != indices)).any():
            return None
        part[:] = indices
    return table


def _as_pad(boxes: list[_Box], shape: list[int]) -> ScatteredPad | None:
    if not boxes or not all(box.source.same_as(boxes[0].source) for box in boxes):
        return None
    source = boxes[0].source
    source_shape = static_shape_of(source)
    assert source_shape is not None
    crops, axes = [], []
    for axis, size in enumerate(source_shape):
        table = _table(boxes, axis, shape[axis])
        if table is None:
            return None
        first, end = int(table.min()), int(table.max()) + 1
        pad = match_table(table - first, end - first, preferred="circular")
        if pad is None:
            return None
        crops.append(AxisPad(before=-first, after=end - size))
        axes.append(AxisPad(*pad))
    return ScatteredPad(source, tuple(crops), tuple(axes)) if any(a.grows for a in axes) else None
