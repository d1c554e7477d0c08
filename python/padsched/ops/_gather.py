"""The value of one element of a pad's gradient: the sum of the gradients of its copies.

Along each axis the terms are added in ascending order of position, and each term is such a sum
along the next axis. Every spelling below keeps that order.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import tvm
from tvm import tirx

from padsched._base import ffi_api
from padsched.ops._arguments import Size
from padsched.ops._axis import typed, weighted
from padsched.ops._preimage import Condition, Preimage, Run, all_of, any_of

# Terms multiply from axis to axis. Past this many, outer axes are spelt as loops.
_MOST_LOADS = 128
_LONGEST_UNROLLED_RUN = 5

_Term = Callable[[Any], Any]


def _choose(test: Condition, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    if isinstance(test, bool):
        return if_true() if test else if_false()
    return tirx.if_then_else(test, if_true(), if_false())


def _unrolled_length(run: Run) -> int:
    is_short = isinstance(run.count, int) and run.count <= _LONGEST_UNROLLED_RUN
    return int(run.count) if is_short else 1


class Gather:
    def __init__(self, dy: Any, dtype: str, axes: Sequence[Preimage], index_type: str) -> None:
        self._dy, self._dtype, self._axes, self._index_type = dy, dtype, axes, index_type
        is_float = "float" in dtype
        self._sum_type = "float32" if is_float and tvm.DataType(dtype).bits < 32 else dtype
        # Adding -0.0 changes no value. Adding 0.0 would change -0.0.
        self._nothing = tirx.const(-0.0 if is_float else 0, self._sum_type)
        self.has_loops = False
        self.value = _choose(
            all_of(*[axis.is_kept for axis in axes]),
            lambda: _choose(
                all_of(*[a.is_narrow for a in axes if a.is_narrow is not False]),
                self._ordinary,
                lambda: self._total([self._by_tiles] * len(axes)),
            ),
            lambda: tirx.const(0, dtype),
        )

    def _ordinary(self) -> Any:
        """For symbolic sizes at which the pads are narrow. The interior is copied, bit for bit."""
        return _choose(
            any_of(*[axis.is_in_band for axis in self._axes]),
            lambda: self._total(self._spellings()),
            lambda: self._load([axis.own for axis in self._axes]),
        )

    def _spellings(self) -> list[Callable[[Preimage, _Term], Any]]:
        spellings: list[Callable[[Preimage, _Term], Any]] = []
        loads = 1
        for axis in reversed(self._axes):
            runs = [run for run in axis.runs() if run.holds is not False]
            unrolled, rolled = 1 + sum(map(_unrolled_length, runs)), 1 + len(runs)
            if axis.is_narrow is False or loads * rolled > _MOST_LOADS:
                spellings.append(self._by_tiles)
                continue
            unroll = loads * unrolled <= _MOST_LOADS
            spellings.append(partial(self._by_runs, unroll=unroll))
            loads *= unrolled if unroll else rolled
        return spellings[::-1]

    def _total(self, spellings: Sequence[Callable[[Preimage, _Term], Any]]) -> Any:
        def along_next_axis(*positions: Any) -> Any:
            if len(positions) == len(self._axes):
                return self._load(positions).astype(self._sum_type)
            axis, term = self._axes[len(positions)], partial(along_next_axis, *positions)
            spelling = spellings[len(positions)]
            if axis.axis.turns_over:
                return self._turned_over(axis, term, spelling)
            return spelling(axis, term) if axis.has_copies else term(axis.own)

        return along_next_axis().astype(self._dtype)

    def _turned_over(self, axis: Preimage, term: _Term, spelling: Callable[..., Any]) -> Any:
        """An odd reflection subtracts its mirrored element, and adds those at the ends."""
        is_narrow = spelling != self._by_tiles

        def signed(position: Any) -> Any:
            if is_narrow:
                sign = tirx.Select(axis.axis.is_inside(position), 1, -1)
            else:
                sign = axis.axis.odd_weights(position)[2]
            return term(position) * sign.astype(self._sum_type)

        def as_end(end: int, position: Any) -> Any:
            if is_narrow:
                return term(position) * tirx.const(2, self._sum_type)
            return weighted(term(position), axis.axis.odd_weights(self._index(position))[end])

        total = spelling(axis, signed)
        for run, end in axis.pivots(is_narrow):
            total = total + self._run(run, partial(as_end, end), self._nothing)
        return total

    def _by_runs(self, axis: Preimage, term: _Term, unroll: bool) -> Any:
        left, right = axis.runs()
        total = term(axis.own)
        if axis.mode == "replicate":
            return self._run(left, term, self._run(right, term, total, unroll), unroll)
        if left.holds is not False:
            total = self._run(left, term, self._nothing) + total
        if right.holds is not False:
            total = total + self._run(right, term, self._nothing)
        return total

    def _run(self, run: Run, term: _Term, otherwise: Any, unroll: bool = False) -> Any:
        def total() -> Any:
            if isinstance(run.count, int) and run.count == (_unrolled_length(run) if unroll else 1):
                terms = [term(run.first + i) for i in range(run.count)]
                return sum(terms[1:], terms[0])
            return self._sum("copy", run.count, lambda i: term(run.first + i))

        return _choose(run.holds, total, lambda: otherwise)

    def _by_tiles(self, axis: Preimage, term: _Term) -> Any:
        return self._sum(
            "tile", axis.tile_count(), lambda i: self._run(axis.copy_in(i), term, self._nothing)
        )

    def _sum(self, name: str, count: Size, term: _Term) -> Any:
        self.has_loops = True
        counter = tirx.Var(name, self._index_type)
        return ffi_api.make_sum(counter, self._index(count), self._nothing, term(counter))

    def _load(self, positions: Sequence[Any]) -> Any:
        return self._dy[tuple(map(self._index, positions))]

    def _index(self, value: Size) -> Any:
        return typed(value, self._index_type)
