"""Times two ways to compute the same thing on a call's own arguments."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

Run = Callable[..., Any]
_TURNS = 3


def least_seconds(runs: Sequence[Run], arguments: Sequence[Any]) -> list[float]:
    def seconds(run: Run) -> float:
        start = time.perf_counter()
        run(*arguments)
        return time.perf_counter() - start

    turns = [[seconds(run) for run in runs] for _ in range(_TURNS)]
    return [min(times) for times in zip(*turns, strict=True)]


def timing_key(elements: int) -> tuple[int, int] | None:
    """What is faster at one size or thread count may be slower at another.

    None if nothing may be timed, since the two ways may round differently.
    """
    if torch.are_deterministic_algorithms_enabled():
        return None
    return elements.bit_length() // 2, torch.get_num_threads()
