"""Finds the pads before a convolution, in any spelling, and describes them as a `Layer`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from padsched_graph.aten.moves import COPIES, GATHERS
from padsched_graph.aten.nodes import by_axis, constant_of, example_of, is_plain, name_of, per_axis
from padsched_graph.aten.torch_version import all_arguments, example_size, holds
from padsched_graph.cut.geometry import Axis, Band, Layer, Number, landmarks
from padsched_graph.runs import Run, is_whole
from padsched_graph.spellings import Join, Pick, Piece, Reader

CAST = "convert_element_type.default"


class CannotCutError(Exception):
    """Says why."""


class Pad(NamedTuple):
    """Of one axis."""

    axis: int
    before: Sequence[Piece]
    after: Sequence[Piece]
    mode: str

    @property
    def widths(self) -> tuple[Any, Any]:
        return sum(p.run.length for p in self.before), sum(p.run.length for p in self.after)

    def __str__(self) -> str:
        return f"axis {self.axis} {self.mode} {self.widths}"


@dataclass(frozen=True)
class Padded:
    """A convolution's input, as pads of `source`."""

    source: Any
    pads: list[Pad]
    """In the order in which they apply."""
    nodes: list[Any]
    """All that make the input of the source."""


def _zeros(width: Any) -> list[Piece]:
    return [Piece(Run(0, 0, width), {}, 0)] * (constant_of(width) != 0)


def _gathers_in_place(node: Any, move: Any) -> bool:
    """As torch does for an axis whose widths are zero."""
    if not isinstance(move, Pick) or name_of(node) not in GATHERS:
        return False
    sizes = example_of(move.source).shape
    pairs = ((runs, sizes[axis]) for axis, runs in move.maps.items())
    return all(len(runs) == 1 and is_whole(runs[0], n, constant_of) for runs, n in pairs)


def _last_step(node: Any, reader: Reader) -> tuple[Any, list[Pad]] | None:
    """Autocast puts a cast between a pad and its convolution."""
    if not is_plain(node):
        return None
    if name_of(node) in (*COPIES, CAST):
        return (node.args[0], []) if example_of(node.args[0]).is_floating_point() else None
    if name_of(node) == "constant_pad_nd.default":
        x, flat, fill = all_arguments(node)
        widths = list(map(example_of, flat))
        if not isinstance(fill, int | float) or fill or not all(holds(n >= 0) for n in widths):
            return None
        sides = enumerate(by_axis(widths, example_of(x).ndim))
        pads = (
            Pad(axis, _zeros(before), _zeros(after), "zeros") for axis, (before, after) in sides
        )
        return x, [pad for pad in pads if pad.before or pad.after]
    if _gathers_in_place(node, reader.move(node)):
        return node.args[0], []
    if found := reader.boundary(node):
        pieces, size = found.pieces, example_of(found.source).shape[found.axis]
        for place, piece in enumerate(pieces):
            if piece.fill is None and not piece.across and is_whole(piece.run, size, constant_of):
                mode = found.pad.mode if found.pad else "in pieces"
                return found.source, [Pad(found.axis, pieces[:place], pieces[place + 1 :], mode)]
    return None


def _between(node: Any, source: Any, reader: Reader) -> list[Any]:
    nodes = [node]
    for each in nodes:
        move = reader.move(each)
        parts = list(move.parts) if isinstance(move, Join) else []
        if each is node and move is None:
            parts = [node.args[0]]
        elif isinstance(move, Pick):
            parts = [each.args[0]] if name_of(each.args[0]) == "select.int" else []
            parts.append(move.source)
        nodes += [part for part in parts if part is not source and part not in nodes]
    return nodes


def padded_forms(node: Any, reader: Reader) -> list[Padded]:
    """From the last pad alone to all of them. A cut may leave the first ones stored."""
    forms, form = [], Padded(node, [], [])
    while step := _last_step(form.source, reader):
        source, pads = step
        if any(pad.axis < 2 or any(pad.axis == each.axis for each in form.pads) for pad in pads):
            break
        if name_of(form.source) == CAST and form.pads:
            break
        form = Padded(source, pads + form.pads, form.nodes + _between(form.source, source, reader))
        forms += [form] * bool(pads)
    return [form for form in forms if any(pad.mode != "zeros" for pad in form.pads)]


def _number(value: Any, size: Any) -> Number:
    for index, landmark in enumerate(landmarks(size)):
        if (offset := constant_of(value - landmark)) is not None:
            return index, offset
    raise CannotCutError("its halo depends on the sizes of other axes")


def _band(piece: Piece, axis: int, shape: Sequence[Any], later: set[int]) -> Band:
    if (length := constant_of(piece.run.length)) is None:
        raise CannotCutError("a width is known only in the call")
    if piece.fill is not None:
        if piece.fill:
            raise CannotCutError("it holds a constant")
        return Band(length)
    if not piece.across.keys() <= later:
        raise CannotCutError("its halo moves along an axis that cannot be padded after it")
    across = [
        (a, [(_number(r.start, shape[a]), r.step, _number(r.length, shape[a])) for r in runs])
        for a, runs in piece.across.items()
    ]
    return Band(length, _number(piece.run.start, shape[axis]), piece.run.step, across)


def layer_of(convolution: Any, padded: Padded) -> Layer:
    """`dynamic=True` makes the window's sizes symbolic. Inductor fixes them too."""
    _, weight, _, *steps, _, _, groups = convolution.args
    shape, taps = example_of(padded.source).shape, [int(n) for n in example_of(weight).shape[2:]]
    strides, own, dilations = per_axis(len(taps), *([int(example_of(n)) for n in s] for s in steps))
    pads = {pad.axis: pad for pad in padded.pads}
    order, axes = list(dict.fromkeys([*pads, *range(2, len(shape))])), []
    for place, number in enumerate(order):
        pad, later, at = pads.get(number), set(order[place + 1 :]), number - 2
        sides = (pad.before, pad.after) if pad else ((), ())
        before, after = ([_band(piece, number, shape, later) for piece in side] for side in sides)
        zeros, reach = [Band(own[at])] * bool(own[at]), (taps[at] - 1) * dilations[at] + 1
        axes.append(Axis(number, zeros + before, after + zeros, reach, strides[at], dilations[at]))
        if axes[-1].library_width >= reach:
            raise CannotCutError("it is wider than the window, which the library pads slowly")
    return Layer(axes, example_size(example_of(groups)))
