"""Run a bundle's jobs within a time budget, whatever any one of them does."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any

from bench.cuda import compiler, host
from bench.cuda.bundle import BenchError, Bundle, Entry, Job, Outcome, log
from bench.cuda.worker import Worker

Results = dict[str, Any]


@dataclass(frozen=True)
class Limits:
    """Seconds for the whole run, for one job, and for one job of `torch.compile`."""

    budget: float = 285
    job: float = 20
    torch_compile: float = 90


def _record(entry: Entry, outcome: Outcome) -> dict[str, Any]:
    job, pad = entry.job, entry.case.task.pad
    time_us = median(outcome.samples_us) if outcome.samples_us else None
    return {
        "case": entry.case.label,
        "group": entry.case.group,
        "mode": pad.mode,
        "dtype": pad.dtype,
        "contender": entry.contender,
        "source": job.source if job else "",
        "median_us": time_us,
        "gb_per_s": job.task.bytes_moved / time_us / 1e3 if time_us else None,
        **asdict(outcome),
    }


class _Run:
    def __init__(self, bundle: Bundle, worker: Worker, limits: Limits) -> None:
        self.bundle, self.worker, self.limits = bundle, worker, limits
        self.start = time.monotonic()
        self.deadline = self.start + limits.budget
        self.outcomes: dict[Job, Outcome] = {}
        self._records: dict[int, tuple[Outcome, dict[str, Any]]] = {}
        self.entries: dict[Job, list[Entry]] = defaultdict(list)
        for entry in bundle.entries:
            if entry.job:
                self.entries[entry.job].append(entry)

    def leave_out_barriers(self) -> None:
        for job in self.entries:
            if not host.can_run(self.bundle.sources.get(job.source, "")):
                self.outcomes[job] = Outcome("n/a", "a dry run cannot make threads wait")

    def compile(self, recipe: compiler.Recipe, cache: Path) -> dict[Job, Path | None]:
        """The jobs that can run, with their binaries. Takes at most half of the time left."""
        jobs = [job for job in self.entries if job not in self.outcomes]
        names = [job.source for job in jobs if job.source]
        log(f"compiling {len(set(names))} sources for {len(jobs)} jobs")
        halfway = (time.monotonic() + self.deadline) / 2
        binaries = compiler.compile_all(names, self.bundle.sources, recipe, cache, halfway)
        ready = {}
        for job in jobs:
            binary = binaries.get(job.source)
            if isinstance(binary, Exception):
                status = "skipped" if isinstance(binary, TimeoutError) else "failed"
                self.outcomes[job] = Outcome(status, str(binary)[:2000])
            else:
                ready[job] = binary
        return ready

    def measure(self, ready: Mapping[Job, Path | None], after_job: Callable[[], None]) -> None:
        # What may take long waits: torch.compile, and a contender that has cost a worker before.
        restarts: dict[str, int] = defaultdict(int)

        def delay(job: Job) -> tuple[int, bool]:
            return min(restarts[e.contender] for e in self.entries[job]), job.torch == "compile"

        queue, label = sorted(ready, key=delay), ""
        while queue and time.monotonic() < self.deadline:
            job = queue.pop(0)
            first = self.entries[job][0]
            if label != first.case.label:
                label = first.case.label
                place = f"{len(ready) - len(queue)}/{len(ready)}"
                log(f"{time.monotonic() - self.start:4.0f} s  job {place}  {label}")
            if not self.worker.is_running:
                self.worker.start(self.deadline)
            outcome = self.outcomes[job] = self.measure_one(job, ready[job])
            after_job()
            if outcome.status != "ok":
                log(f"        {first.contender}: {outcome.status}: {outcome.detail}")
            if not self.worker.is_running:
                for entry in self.entries[job]:
                    restarts[entry.contender] += 1
                queue.sort(key=delay)

    def measure_one(self, job: Job, binary: Path | None) -> Outcome:
        seconds = self.limits.torch_compile if job.torch == "compile" else self.limits.job
        limit = time.monotonic() + seconds
        try:
            return self.worker.run(job, binary, min(limit, self.deadline))
        except TimeoutError as error:
            if limit < self.deadline:
                return Outcome("failed", str(error))
            return Outcome("skipped", "the time budget ran out")

    def records(self, why_skipped: str) -> list[dict[str, Any]]:
        """One for each entry. A record is the same object for as long as its outcome stands."""
        skipped = Outcome("skipped", why_skipped)
        for i, entry in enumerate(self.bundle.entries):
            outcome = Outcome(entry.status, entry.detail)
            if entry.job:
                outcome = self.outcomes.get(entry.job, skipped)
            if i not in self._records or self._records[i][0] != outcome:
                self._records[i] = outcome, _record(entry, outcome)
        return [record for _, record in self._records.values()]


def run(
    bundle: Bundle,
    cache: Path,
    limits: Limits,
    dry_run: bool = False,
    save: Callable[[Results], None] = lambda results: None,
) -> Results:
    """The results, ready for JSON: a record for every entry, also if the run is cut short.

    `save` gets the results so far after each job.
    """
    worker = Worker(dry_run)
    state = _Run(bundle, worker, limits)
    versions = {**bundle.versions, "nvcc": compiler.nvcc_version()}

    def results(why_skipped: str) -> Results:
        return {
            "device": device,
            "dry_run": dry_run,
            "versions": versions,
            "seconds": round(time.monotonic() - state.start, 1),
            "records": state.records(why_skipped),
        }

    why_skipped = "the time budget ran out"
    try:
        device = worker.start(state.deadline)
        try:
            if dry_run:
                state.leave_out_barriers()
            recipe = host.RECIPE if dry_run else compiler.cubin_recipe(device["arch"])
            ready = state.compile(recipe, cache)
            state.measure(ready, lambda: save(results("the run did not get this far")))
        except KeyboardInterrupt:
            why_skipped = "the run was interrupted"
        except BenchError as error:
            if time.monotonic() < state.deadline:
                why_skipped = str(error)
    finally:
        worker.stop()
    return results(why_skipped)
