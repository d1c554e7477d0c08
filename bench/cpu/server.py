"""What the worker of one library does: it builds programs, and runs them.

Every request names all that it needs and the state here is only a cache, so a worker that
replaces a crashed one carries on where that one stopped.
"""

import gc
import math
import os
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from bench.cpu.memory import Placement
from bench.spec import Call, Contender, Problem, Program

WARM_UP_SECONDS = 5e-4
BATCH_SECONDS = 2e-3
TUNING_ROUNDS = 2


@dataclass(frozen=True)
class Job:
    """A contender on one problem and thread count."""

    problem: Problem
    contender: Contender
    threads: int


@contextmanager
def threads_apart(threads: int) -> Iterator[None]:
    """Keep the calling thread and the pool's threads off each other's cores.

    Woken together they often share one, for longer than a whole batch lasts.
    """
    cores = sorted(os.sched_getaffinity(0))
    if threads == 1 or len(cores) == 1:
        yield
        return
    for thread in map(int, os.listdir("/proc/self/task")):
        with suppress(ProcessLookupError):
            if cores[0] in os.sched_getaffinity(thread):
                os.sched_setaffinity(thread, cores[1:])
    os.sched_setaffinity(0, cores[:1])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def sample(call: Call) -> float:
    """Seconds per run over one batch, after a warm-up that fills caches and wakes threads."""
    spent, number = 0.0, 1
    while spent < WARM_UP_SECONDS:
        seconds = max(call.time(number), 1e-9)
        spent += seconds * number
        number *= 2
    return call.time(math.ceil(BATCH_SECONDS / seconds))


class Server:
    """The requests that a worker answers."""

    def __init__(self) -> None:
        self._problem: Problem | None = None
        self._placement: Placement | None = None
        self._threads = 0
        self._arrays: dict[str, list[np.ndarray]] = {}
        self._programs: dict[tuple[str, int], Mapping[str, Program]] = {}
        self._calls: dict[tuple[str, int, str], Call] = {}

    def build(self, job: Job) -> None:
        """Compile the job's variants."""
        self._variants(job)

    def choose(self, job: Job, placement: Placement) -> tuple[str, dict[str, float]]:
        """The name and metrics of the fastest variant."""
        variants = self._variants(job)
        best = dict.fromkeys(variants, math.inf)
        if len(best) > 1:
            # A first call starts thread pools and fills the library's own caches.
            for name in best:
                self._call(job, placement, name).time(1)
        for _ in range(TUNING_ROUNDS if len(best) > 1 else 0):
            for name in best:
                # Timing a variant that is hopelessly behind again only lengthens the run.
                if best[name] == math.inf or best[name] < 2 * min(best.values()):
                    best[name] = min(best[name], self.time(job, placement, name))
        winner = min(best, key=best.__getitem__)
        return winner, dict(variants[winner].metrics)

    def run(self, job: Job, placement: Placement, variant: str) -> None:
        """Leave the variant's result in the shared output."""
        call = self._call(job, placement, variant)
        call.time(1)
        call.collect()

    def time(self, job: Job, placement: Placement, variant: str) -> float:
        """One sample, in seconds per run."""
        call = self._call(job, placement, variant)
        gc.disable()
        try:
            with threads_apart(job.threads):
                return sample(call)
        finally:
            gc.enable()

    def _variants(self, job: Job) -> Mapping[str, Program]:
        if job.problem != self._problem:
            self._problem = job.problem
            self._programs.clear()
            self._calls.clear()
        contender = job.contender
        key = (contender.name, 0 if contender.any_threads else job.threads)
        if key not in self._programs:
            builder = pkgutil.resolve_name(contender.builder)
            self._programs[key] = builder(job.problem, job.threads, *contender.options)
        return self._programs[key]

    def _call(self, job: Job, placement: Placement, variant: str) -> Call:
        program = self._variants(job)[variant]
        if job.contender.library == "tvm" and job.threads != self._threads:
            pkgutil.resolve_name("bench.contenders.tvm_common:set_threads")(job.threads)
            self._threads = job.threads
        if placement != self._placement:
            self._calls.clear()
            self._placement, self._arrays = placement, placement.map()
        key = (job.contender.name, job.threads, variant)
        if key not in self._calls:
            self._calls[key] = program.bind(*self._arrays[job.contender.task])
        return self._calls[key]
