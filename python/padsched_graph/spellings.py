"""Finds a boundary by what it computes, in the graph of any framework.

A framework's reader says how one value copies from others: a slice, a flip, a repeat and an index
tensor each `Pick` runs of an axis, and a concatenation is a `Join`. Those are followed back to one
tensor. The result is a `Boundary` if it keeps an axis of that tensor whole, or only turns it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from padsched_graph.runs import Constant, Run, Widths, composed, is_whole, match_runs

# For each axis that is not read as it is.
Maps = dict[int, list[Run]]
# No edge takes more moves, and a long chain of concatenations must not take quadratic time.
_DEEPEST = 10


class Pick(NamedTuple):
    source: Any
    maps: Maps


class Join(NamedTuple):
    parts: Sequence[Any]
    axis: int


class Fill(NamedTuple):
    value: float


Move = Pick | Join | Fill


class Piece(NamedTuple):
    run: Run
    across: Maps
    """Of the other axes. The rows beyond a globe's pole are turned by half a circle."""
    fill: float | None = None
    """If it holds a constant, and reads nothing."""


@dataclass(frozen=True, eq=False)
class Boundary:
    source: Any
    axis: int
    pieces: list[Piece]
    pad: Widths | None
    """If it is one of the usual modes. The constant is then that of its pieces."""

    @property
    def fill(self) -> float | None:
        return next((piece.fill for piece in self.pieces if piece.fill is not None), None)


@dataclass(frozen=True)
class Reader:
    """What the search needs of a framework."""

    move: Callable[[Any], Move | None]
    shape: Callable[[Any], Sequence[Any]]
    constant: Constant
    is_same: Callable[[Any, Any], bool]

    def boundary(self, value: Any) -> Boundary | None:
        move = self.move(value)
        if isinstance(move, Join):
            axis, sources = move.axis, self._ancestors(value)
        elif isinstance(move, Pick) and len(move.maps) == 1:
            (axis,), sources = move.maps, iter([move.source])
        else:
            return None
        for source in sources:
            if pieces := self._pieces(value, source, axis, _DEEPEST):
                return self._as_boundary(source, axis, pieces)
        return None

    def _ancestors(self, value: Any) -> Iterator[Any]:
        for _ in range(_DEEPEST):
            if isinstance(move := self.move(value), Pick):
                value = move.source
            elif isinstance(move, Join):
                value = next((p for p in move.parts if not isinstance(self.move(p), Fill)), None)
            if value is None or not isinstance(move, Pick | Join):
                return
            yield value

    def _pieces(self, value: Any, source: Any, axis: int, depth: int) -> list[Piece] | None:
        """Along `axis`, if `value` holds only constants and elements of `source`."""
        if self.is_same(value, source):
            return [Piece(Run(0, 1, self.shape(source)[axis]), {})]
        move = self.move(value) if depth else None
        if isinstance(move, Fill):
            return [Piece(Run(0, 0, self.shape(value)[axis]), {}, move.value)]
        if isinstance(move, Pick):
            inner = self._pieces(move.source, source, axis, depth - 1)
            return _picked(inner, move.maps, axis) if inner else None
        if move is None:
            return None
        pieces = []
        for part in move.parts:
            if not (own := self._pieces(part, source, move.axis, depth - 1)):
                return None
            pieces += own
        if move.axis == axis:
            return pieces
        if any(piece.across or piece.fill is not None for piece in pieces):
            return None
        across = {move.axis: [piece.run for piece in pieces]}
        return [Piece(Run(0, 1, self.shape(source)[axis]), across)]

    def _as_boundary(self, source: Any, axis: int, pieces: list[Piece]) -> Boundary | None:
        size, runs = self.shape(source)[axis], [piece.run for piece in pieces]
        copies = [piece for piece in pieces if piece.fill is None]
        wholes = [p for p in copies if not p.across and is_whole(p.run, size, self.constant)]
        is_plain = len(copies) == len(pieces) and not any(piece.across for piece in pieces)
        # Many whole copies are a batch, unless they are the edges of an axis of one element.
        is_padded = len(wholes) == 1 or (bool(wholes) and self.constant(size) == 1)
        if len(pieces) < 2 or not (is_padded or (is_plain and self._is_roll(runs, size))):
            return None
        pad = match_runs(runs, size, self.constant) if is_plain else None
        if len(copies) == 1 and len({repr(piece.fill) for piece in pieces}) == 2:
            place = next(n for n, piece in enumerate(pieces) if piece.fill is None)
            sides = runs[:place], runs[place + 1 :]
            pad = Widths("constant", *(sum(run.length for run in side) for side in sides))
        return Boundary(source, axis, pieces, pad)

    def _is_roll(self, runs: list[Run], size: Any) -> bool:
        """Or any other reading that is one run but for its ends, such as a pad that also crops."""
        lengths = [self.constant(run.length) for run in runs]
        if len(runs) == 2 and self.constant(runs[0].length + runs[1].length - size) == 0:
            return self.constant(runs[1].start) == 0 or None in lengths or lengths[0] != lengths[1]
        return len(runs) <= 3 and any(
            run.step == 1 and (length is None or 2 * length > (self.constant(size) or 2 * length))
            for run, length in zip(runs, lengths, strict=True)
        )


def _picked(inner: list[Piece], maps: Maps, axis: int) -> list[Piece] | None:
    if axis in maps:
        if not (runs := composed(maps[axis], [piece.run for piece in inner])):
            return None
        inner = [inner[0]._replace(run=run) for run in runs]
    pieces = []
    for piece in inner:
        across = dict(piece.across)
        for other in maps.keys() - {axis} if piece.fill is None else ():
            if not (runs := composed(maps[other], across.get(other))):
                return None
            across[other] = runs
        pieces.append(piece._replace(across=across))
    return pieces
