"""Inputs and outputs in memory that every worker maps.

Where pages land physically moves a cache-resident timing by 10-20%, so all contenders get the
very same pages. The i-th inputs of all tasks overlap too: the copy reads what the pad reads.
"""

import math
import mmap
import os
import random
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from bench.spec import Task

ALIGNMENT = 64


@dataclass(frozen=True)
class View:
    """Where one array lies in the shared file."""

    offset: int
    shape: tuple[int, ...]
    dtype: str


@dataclass(frozen=True)
class Placement:
    """A shared file, and for each task its inputs followed by its output."""

    path: str
    views: Mapping[str, tuple[View, ...]]

    def map(self) -> dict[str, list[np.ndarray]]:
        """The arrays of each task. The mapping lasts as long as they do."""
        flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)
        with open(self.path, "r+b") as file:
            pages = mmap.mmap(file.fileno(), 0, flags)
        return {
            task: [np.ndarray(view.shape, view.dtype, pages, view.offset) for view in views]
            for task, views in self.views.items()
        }


@contextmanager
def allocate(tasks: Mapping[str, Task], seed: int) -> Iterator[Placement]:
    """Fresh pages for `tasks`."""
    inputs = zip_longest(*([x.nbytes for x in t.inputs] for t in tasks.values()), fillvalue=0)
    sizes = [*map(max, inputs), max(task.expected.nbytes for task in tasks.values())]
    # Vary the offset within a page, so that 4K aliasing of loads and stores favours nobody.
    rng = random.Random(seed)
    offsets, end = [], 0
    for size in sizes:
        offsets.append(end + rng.randrange(0, mmap.PAGESIZE, ALIGNMENT))
        end = math.ceil((offsets[-1] + size) / mmap.PAGESIZE) * mmap.PAGESIZE

    def view(slot: int, array: np.ndarray) -> View:
        return View(offsets[slot], array.shape, array.dtype.name)

    views = {
        name: (*(view(i, x) for i, x in enumerate(task.inputs)), view(-1, task.expected))
        for name, task in tasks.items()
    }
    folder = "/dev/shm" if os.path.isdir("/dev/shm") else None
    with tempfile.NamedTemporaryFile(prefix="padsched-bench-", dir=folder) as file:
        file.truncate(end)
        yield Placement(file.name, views)
