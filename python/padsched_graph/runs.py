"""An axis that is copied from another, as runs of consecutive or repeated elements.

A reflection of 5 elements by 2 reads `2 1 | 0 1 2 3 4 | 3 2`, which is three runs. A size may be
a number of any framework's, which is only added, multiplied and asked for its constant value.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

# The value of an expression of sizes, if it is the same for all of them.
Constant = Callable[[Any], int | None]

_NUMPY_MODES: dict[str, Any] = {
    "replicate": "edge",
    "reflect": "reflect",
    "symmetric": "symmetric",
    "circular": "wrap",
}
_MOST_PERIODS = 64
_MOST_RUNS = 16


class Run(NamedTuple):
    start: Any
    step: int
    """1, -1, or 0 for an element that repeats."""
    length: Any

    @property
    def last(self) -> Any:
        return self.start + self.step * (self.length - 1)


class Widths(NamedTuple):
    """A pad of one axis."""

    mode: str
    before: Any
    after: Any


def match_table(table: np.ndarray, size: int, preferred: str = "replicate") -> Widths | None:
    """The pad of a whole axis of `size` elements that reads them in the order of `table`.

    On a short axis several modes may give one table, and then it is the `preferred` one.
    """
    if size == 0 or len(table) < size:
        return None
    whole = np.arange(size)
    growth = len(table) - size
    starts = np.flatnonzero((table[: growth + 1] == 0) & (table[size - 1 :] == size - 1))
    # Replication repeats the first element, and its interior starts at the last of those.
    for before in map(int, [*starts[-1:], *starts[:_MOST_PERIODS]]):
        for mode in dict.fromkeys([preferred, *_NUMPY_MODES]):
            if np.array_equal(table, np.pad(whole, (before, growth - before), _NUMPY_MODES[mode])):
                return Widths(mode, before, growth - before)
    return None


def _greedy_runs(table: Sequence[int]) -> list[Run]:
    runs: list[Run] = []
    for index in table:
        step = index - runs[-1].last if runs else None
        if step in (-1, 0, 1) and (runs[-1].length == 1 or runs[-1].step == step):
            runs[-1] = Run(runs[-1].start, step, runs[-1].length + 1)
        else:
            runs.append(Run(index, 1, 1))
    return runs


def runs_of_table(table: np.ndarray, size: int | None) -> list[Run] | None:
    """None if they are too many for a boundary. A pad's interior is one run."""
    indices, pad = table.tolist(), None if size is None else match_table(table, size)
    ends = [pad.before, len(indices) - pad.after] if pad else [0, 0]
    parts = indices[: ends[0]], indices[ends[0] : ends[1]], indices[ends[1] :]
    runs = [run for part in parts for run in _greedy_runs(part)]
    return runs if 0 < len(runs) <= _MOST_RUNS else None


def repeated(size: Any, count: Any, constant: Constant) -> list[Run] | None:
    if constant(size) == 1:
        return [Run(0, 0, count)]
    known = constant(count)
    return [Run(0, 1, size)] * known if known and known <= _MOST_RUNS else None


def is_whole(run: Run, size: Any, constant: Constant) -> bool:
    is_in_order = run.step == 1 or constant(size) == 1
    return is_in_order and constant(run.start) == 0 and constant(run.length - size) == 0


def composed(outer: list[Run], inner: list[Run] | None) -> list[Run] | None:
    """`outer` reads what `inner` has read. None where that would take a comparison of sizes."""
    if inner is None:
        return outer
    if len(inner) > 1:
        return None
    start, step, _ = inner[0]
    return [Run(start + step * run.start, step * run.step, run.length) for run in outer]


def _edge(mode: str, position: Any, size: Any, is_before: bool) -> tuple[Any, int]:
    """What a mode reads at a position beyond an end, and its step, within one period."""
    if mode == "replicate":
        return 0 if is_before else size - 1, 0
    if mode == "circular":
        return position + size if is_before else position - size, 1
    gap = int(mode == "symmetric")
    return -gap - position if is_before else 2 * size - 2 + gap - position, -1


def match_runs(runs: Sequence[Run], size: Any, constant: Constant) -> Widths | None:
    """The pad that they are, given that they read within the axis."""
    for place in (place for place, run in enumerate(runs) if is_whole(run, size, constant)):
        before, after = (sum(r.length for r in side) for side in (runs[:place], runs[place + 1 :]))
        for mode in _NUMPY_MODES:
            position, fits = -before, True
            for number, run in enumerate(runs):
                start, step = _edge(mode, position, size, number < place)
                is_in_step = run.step == step or constant(run.length) == 1
                fits &= number == place or (is_in_step and constant(run.start - start) == 0)
                position = position + run.length
            if fits:
                return Widths(mode, before, after)
    return None
