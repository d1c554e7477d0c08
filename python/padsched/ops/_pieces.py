"""Reads a tensor through the pieces of a boundary, whichever way that was spelt."""

from collections.abc import Callable, Sequence
from typing import Any

from padsched_graph.runs import Run
from padsched_graph.spellings import Piece
from tvm import tirx


def _spans(runs: Sequence[Run], position: Any) -> tuple[list[Any], list[Any]]:
    """Where each ends, and the index that it gives `position`."""
    ends, indices, first = [], [], tirx.const(0, "int64")
    for start, step, length in runs:
        offset = position - first if step > 0 else first - position
        indices.append(offset + start if step else first * 0 + start)
        ends.append(first := first + length)
    return ends, indices


def _chosen(position: Any, ends: Sequence[Any], choices: Sequence[Any], choose: Any) -> Any:
    value = choices[-1]
    for end, choice in zip(ends[-2::-1], choices[-2::-1], strict=True):
        if not choice.same_as(value):
            value = choose(position < end, choice, value)
    return value


def read_pieces(
    read: Callable[[list[Any]], Any], axis: int, pieces: Sequence[Piece], at: Sequence[Any]
) -> Any:
    """The element at `at`. `read` gives that of the source. It is one load, as a pad's is."""

    def place(index: Any, piece: Piece) -> list[Any]:
        across = {
            other: _chosen(at[other], *_spans(runs, at[other]), tirx.Select)
            for other, runs in piece.across.items()
        }
        return [index if n == axis else across.get(n, at[n]) for n in range(len(at))]

    ends, indices = _spans([piece.run for piece in pieces], at[axis])
    places = list(map(place, indices, pieces))
    if all(piece.fill is None for piece in pieces):
        by_axis = zip(*places, strict=True)
        return read([_chosen(at[axis], ends, choices, tirx.Select) for choices in by_axis])
    loads = [
        read(p) if piece.fill is None else None for p, piece in zip(places, pieces, strict=True)
    ]
    dtype = next(load for load in loads if load is not None).ty.dtype
    values = [
        tirx.const(piece.fill, dtype) if load is None else load
        for load, piece in zip(loads, pieces, strict=True)
    ]
    return _chosen(at[axis], ends, values, tirx.if_then_else)
