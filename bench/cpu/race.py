"""Build, check and time the contenders of each problem, with a worker for each library."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bench import check
from bench.cpu import memory
from bench.cpu.server import Job
from bench.machine import describe_cpu
from bench.results import Race, Record, Results
from bench.runner import Measured, Prepared, Step, waiting
from bench.spec import Problem, Suite, Task
from bench.worker import RequestError, Worker

PLACEMENTS = 3
FAR_BEHIND = 3


class Pool:
    """The workers of a run. Only the one being asked is awake. Use it with `contextlib.closing`."""

    def __init__(self) -> None:
        self._workers: dict[tuple[str, int], Worker] = {}

    def worker(self, library: str, threads: int) -> Worker:
        counts = ("TVM_NUM_THREADS", "HL_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
        environment = {
            **dict.fromkeys(counts, str(threads)),
            "OPENBLAS_NUM_THREADS": "1",
            # Keep freed memory mapped, so that temporaries do not cost page faults on every call.
            "MALLOC_MMAP_MAX_": "0",
            "MALLOC_TRIM_THRESHOLD_": str(2**30),
        }
        fresh = Worker("bench.cpu.server:Server", environment, stops_when_idle=True)
        return self._workers.setdefault((library, threads), fresh)

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()


@dataclass(frozen=True)
class _Entry:
    job: Job
    worker: Worker
    record: Record

    def ask(self, method: str, *arguments: object) -> Any:
        return self.worker.ask(method, self.job, *arguments, timeout=self.job.contender.timeout)


def of(problem: Problem, threads: int) -> Race:
    sizes = "symbolic" if problem.symbolic else "static"
    runs_on = f"{threads} thread{'s' * (threads != 1)}"
    if (device := getattr(problem, "device", "cpu")) != "cpu":
        runs_on = device
    return Race(problem.case, problem.mode, sizes, runs_on, getattr(problem, "group", ""))


def prepare(suite: Suite, pool: Pool, rounds: int) -> Prepared:
    results, steps = Results(suite.name, {**describe_cpu(), "rounds": str(rounds)}), []
    for problem in suite.problems:
        for race in (of(problem, count) for count in suite.threads):
            results.races[race] = {c.name: waiting(c.name) for c in suite.contenders}
        steps.append(Step(race.title, partial(_measure, suite, pool, problem, rounds)))
    return results, steps


def _measure(suite: Suite, pool: Pool, problem: Problem, rounds: int) -> Measured:
    """Race the contenders on each thread count. Every one of them gets a record.

    A round takes one sample of each contender, starting from a different one each time. The
    rounds are spread over several fresh allocations. Contenders that are `FAR_BEHIND` times
    slower than the leader would take most of the run, and get one round on each allocation.
    """

    def worker(library: str, threads: int) -> Worker:
        # TVM can resize its pool, which saves compiling everything once per thread count.
        return pool.worker(library, max(suite.threads) if library == "tvm" else threads)

    lineups = {
        count: [
            _Entry(Job(problem, c, count), worker(c.library, count), Record(c.name))
            for c in suite.contenders
        ]
        for count in suite.threads
    }
    _build([entry for lineup in lineups.values() for entry in lineup])
    tasks = problem.tasks()
    for index in range(min(PLACEMENTS, rounds)):
        with memory.allocate(tasks, seed=index) as placement:
            arrays = placement.map()
            for name, task in tasks.items():
                _load(task, arrays[name])
            for lineup in lineups.values():
                if index == 0:
                    _qualify(lineup, tasks, placement, arrays)
                for turn in range(index, rounds, PLACEMENTS):
                    field = _running(lineup) if turn == index else _in_reach(lineup)
                    first = turn * len(field) // rounds
                    _time(field[first:] + field[:first], placement)
    return [(of(problem, count), e.record) for count, lineup in lineups.items() for e in lineup]


@contextmanager
def _reporting(record: Record) -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        record.reject(error.status, str(error))


def _running(entries: Sequence[_Entry]) -> list[_Entry]:
    return [entry for entry in entries if entry.record.status == "ok"]


def _in_reach(entries: Sequence[_Entry]) -> list[_Entry]:
    running = _running(entries)
    # The yardsticks have tasks of their own. They always run, and do not count as leaders.
    rivals = [entry for entry in running if entry.job.contender.task == "main"]
    leader = min((entry.record.median for entry in rivals), default=0)
    return [e for e in running if e not in rivals or min(e.record.seconds) < FAR_BEHIND * leader]


def _load(task: Task, arrays: Sequence[np.ndarray]) -> None:
    for shared, values in zip(arrays[:-1], task.inputs, strict=True):
        shared[...] = values


def _build(entries: Sequence[_Entry]) -> None:
    """Compile in all workers at once: nothing is being timed yet."""

    def build_in(worker: Worker) -> None:
        for entry in entries:
            if entry.worker is worker:
                with _reporting(entry.record):
                    entry.ask("build")

    with ThreadPoolExecutor(os.cpu_count()) as executor:
        list(executor.map(build_in, dict.fromkeys(entry.worker for entry in entries)))


def _qualify(
    lineup: Sequence[_Entry],
    tasks: Mapping[str, Task],
    placement: memory.Placement,
    arrays: Mapping[str, Sequence[np.ndarray]],
) -> None:
    """Pick each contender's fastest variant and check its output."""
    for entry in _running(lineup):
        record, name = entry.record, entry.job.contender.task
        task, out = tasks[name], arrays[name][-1]
        with _reporting(record):
            _load(task, arrays[name])  # The inputs of different tasks overlap.
            record.variant, record.metrics = entry.ask("choose", placement)
            check.poison(out, task)
            entry.ask("run", placement, record.variant)
            if difference := check.mismatch(out, task):
                record.reject("wrong", difference)


def _time(lineup: Sequence[_Entry], placement: memory.Placement) -> None:
    for entry in lineup:
        with _reporting(entry.record):
            entry.record.seconds.append(entry.ask("time", placement, entry.record.variant))
