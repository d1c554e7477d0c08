"""Build, check and time the contenders of one problem."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from bench import check, memory
from bench.pool import Pool, RequestError, Worker
from bench.results import Race, Record
from bench.spec import Contender, Probe, Problem, Task
from bench.worker import Job

PLACEMENTS = 3
FAR_BEHIND = 3


@dataclass(frozen=True)
class _Entry:
    job: Job
    worker: Worker
    record: Record


def run_problem(
    pool: Pool,
    problem: Problem,
    contenders: Sequence[Contender],
    threads: Sequence[int],
    rounds: int,
) -> dict[Race, dict[str, Record]]:
    """Race the contenders on each thread count. Every one of them gets a record.

    A round takes one sample of each contender, starting from a different one each time. The
    rounds are spread over several fresh allocations. Contenders that are `FAR_BEHIND` times
    slower than the leader would take most of the run, and get one round on each allocation.
    """
    lineups = {
        count: [
            _Entry(Job(problem, c, count), pool.worker(c.library, count), Record(c.name))
            for c in contenders
        ]
        for count in threads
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
    sizes = "symbolic" if problem.symbolic else "static"
    return {
        Race(problem.case, problem.mode, sizes, count): {e.record.name: e.record for e in lineup}
        for count, lineup in lineups.items()
    }


def run_probe(pool: Pool, probe: Probe) -> Record:
    """Take a probe's samples."""
    record = Record(probe.name)
    with _reporting(record):
        record.seconds = pool.worker(probe.library, 1).ask("probe", probe)
    return record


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
                    worker.ask("build", entry.job)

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
            record.variant, record.metrics = entry.worker.ask("choose", entry.job, placement)
            check.poison(out, task)
            entry.worker.ask("run", entry.job, placement, record.variant)
            if difference := check.mismatch(out, task):
                record.reject("wrong", difference)


def _time(lineup: Sequence[_Entry], placement: memory.Placement) -> None:
    for entry in lineup:
        with _reporting(entry.record):
            seconds = entry.worker.ask("time", entry.job, placement, entry.record.variant)
            entry.record.seconds.append(seconds)
