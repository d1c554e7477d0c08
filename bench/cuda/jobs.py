"""A bundle's jobs as steps for the runner, which go on whatever any one job does."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bench.cuda import compiler, host
from bench.cuda.bundle import Bundle, Entry, Job
from bench.results import Record, Results
from bench.runner import Measured, Prepared, Step, waiting
from bench.spec import BenchError, describe
from bench.worker import RequestError, Worker


@dataclass(frozen=True)
class Limits:
    """Seconds for the whole run, for one job, and for one job of `torch.compile`."""

    budget: float = 285
    job: float = 20
    torch_compile: float = 90


class Jobs:
    """One run of a bundle. Use it with `contextlib.closing`."""

    def __init__(self, bundle: Bundle, cache: Path, limits: Limits, dry_run: bool = False) -> None:
        self._bundle, self._cache, self._limits, self._dry_run = bundle, cache, limits, dry_run
        self.deadline = time.monotonic() + limits.budget
        # Inductor's pool of compilers would outlive the worker when that is killed.
        environment = {"TORCHINDUCTOR_COMPILE_THREADS": "1"}
        if dry_run:  # torch's threads only get in each other's way on tensors this small.
            environment["OMP_NUM_THREADS"] = "1"
        server = "DryRunServer" if dry_run else "Server"
        self._worker = Worker(f"bench.cuda.server:{server}", environment)
        self._entries: dict[Job, list[Entry]] = defaultdict(list)
        for entry in bundle.entries:
            if entry.job:
                self._entries[entry.job].append(entry)
        self._binaries: dict[Job, Path | None] = {}

    def prepare(self) -> Prepared:
        device = self._open_device()
        setup = {**device, **self._bundle.versions, "nvcc": compiler.nvcc_version()}
        results = Results("dry run" if self._dry_run else "cuda", setup)
        for entry in self._bundle.entries:
            unbuilt = Record(entry.contender, entry.status, entry.note)
            results.add(entry.case.race, waiting(entry.contender) if entry.job else unbuilt)
        recipe = host.RECIPE if self._dry_run else compiler.cubin_recipe(device["arch"])
        return results, self._steps(recipe)

    def close(self) -> None:
        self._worker.close()

    def _open_device(self) -> dict[str, str]:
        try:
            return self._worker.ask("describe", timeout=max(self.deadline - time.monotonic(), 0))
        except RequestError as error:
            raise BenchError(f"cannot open the device: {error}") from None

    def _steps(self, recipe: compiler.Recipe) -> Iterator[Step]:
        yield Step(f"compiling {len(self._entries)} jobs", partial(self._compile, recipe))
        # A contender that has cost a worker waits.
        restarts: Counter[str] = Counter()

        def delay(job: Job) -> tuple[int, int]:
            return min(restarts[e.contender] for e in self._entries[job]), self._turn(job)

        queue = sorted(self._binaries, key=delay)
        while queue:
            job = queue.pop(0)
            yield Step(self._entries[job][0].case.label, partial(self._measure, job))
            if not self._worker.is_running:
                restarts.update(entry.contender for entry in self._entries[job])
                queue.sort(key=delay)

    def _turn(self, job: Job) -> int:
        """torch.compile takes long, and the goals need none of padsched's other schedules."""
        is_spare = all(entry.contender.startswith("padsched ") for entry in self._entries[job])
        return 2 if is_spare else int(job.torch == "compile")

    def _for_each_entry(self, job: Job, record: Record) -> Measured:
        return [(e.case.race, replace(record, name=e.contender)) for e in self._entries[job]]

    def _compile(self, recipe: compiler.Recipe) -> Measured:
        """Takes at most half of the time left. Gives the records of the jobs that cannot run."""
        sources, jobs = self._bundle.sources, []
        for job in self._entries:
            if self._dry_run and not host.can_run(sources.get(job.source, "")):
                reason = "a dry run has no warps"
                yield from self._for_each_entry(job, Record("", "n/a", reason))
            else:
                jobs.append(job)
        start, binaries = time.monotonic(), {}
        for turn, share in ((0, 1 / 2), (2, 1 / 6)):
            names = [job.source for job in jobs if job.source and self._turn(job) == turn]
            end = start + (self.deadline - start) * share
            binaries = compiler.compile_all(names, sources, recipe, self._cache, end) | binaries
        for job in jobs:
            binary = binaries.get(job.source)
            if isinstance(binary, Exception):
                status = "skipped" if isinstance(binary, TimeoutError) else "failed"
                yield from self._for_each_entry(job, Record("", status, describe(binary)))
            else:
                self._binaries[job] = binary

    def _measure(self, job: Job) -> Measured:
        if not self._worker.is_running:
            self._open_device()  # Off the job's own clock.
        limit = self._limits.torch_compile if job.torch == "compile" else self._limits.job
        timeout = max(min(limit, self.deadline - time.monotonic()), 0)
        try:
            record, is_usable = self._worker.ask(
                "measure", job, self._binaries[job], timeout=timeout
            )
        except RequestError as error:
            if time.monotonic() >= self.deadline:
                return []
            record, is_usable = Record("", error.status, str(error)), False
        if not is_usable:
            self._worker.close()
        return self._for_each_entry(job, record)
