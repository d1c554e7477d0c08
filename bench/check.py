"""Decide whether a contender computed what numpy did."""

import numpy as np

from bench.spec import Task


def _bits(array: np.ndarray) -> np.ndarray:
    return array.view(f"u{array.itemsize}")


def poison(out: np.ndarray, task: Task) -> None:
    """Make every element of `out` wrong, so that one left unwritten is caught."""
    if task.tolerance is None:
        np.invert(_bits(task.expected), out=_bits(out))
    else:
        out.fill(np.nan)


def mismatch(out: np.ndarray, task: Task) -> str | None:
    """Describe how `out` differs from the expected output, if it does."""
    if task.tolerance is None:
        right = _bits(out) == _bits(task.expected)
    else:
        right = np.abs(out - task.expected) <= task.tolerance
    if right.all():
        return None
    first = tuple(int(i) for i in np.unravel_index(np.argmin(right), right.shape))
    return (
        f"{right.size - np.count_nonzero(right)} of {right.size} elements differ; "
        f"at {first} got {out[first]}, expected {task.expected[first]}"
    )
