"""Decide whether a contender computed what it should, in numpy's arrays or torch's tensors."""

import numpy as np

from bench.spec import Array, Task


def _bits(array: Array) -> Array:
    if isinstance(array, np.ndarray):
        return array.view(f"u{array.itemsize}")
    import torch

    integer = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    return array.view(integer[array.dtype.itemsize])


def poison(out: Array, task: Task) -> None:
    """Make every element of `out` wrong, so that one left unwritten is caught."""
    if task.tolerance is None:
        _bits(out)[...] = ~_bits(task.expected)
    else:
        out[...] = np.nan


def mismatch(out: Array, task: Task) -> str | None:
    """Describe how `out` differs from the expected output, if it does."""
    if task.tolerance is None:
        right = _bits(out) == _bits(task.expected)
    else:
        right = abs(out - task.expected) <= task.tolerance
    if right.all():
        return None
    right = right if isinstance(right, np.ndarray) else right.cpu().numpy()
    first = tuple(int(i) for i in np.unravel_index(np.argmin(right), right.shape))
    return (
        f"{right.size - np.count_nonzero(right)} of {right.size} elements differ; "
        f"at {first} got {out[first]}, expected {task.expected[first]}"
    )
