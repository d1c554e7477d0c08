"""Build every contender's kernels. This needs TVM and padsched, but no GPU, nvcc or torch."""

import multiprocessing
import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from importlib.metadata import version

import tvm

from bench.cuda.bundle import Bundle, Entry, Job, describe, log
from bench.cuda.cases import Case
from bench.cuda.contenders import CONTENDERS
from bench.cuda.launches import lower
from bench.cuda.tvm_ops import TARGET
from bench.spec import NotApplicableError

_Built = tuple[list[Entry], dict[str, str]]


def _build_case(case: Case, contenders: str) -> _Built:
    entries, sources = [], {}
    for contender in CONTENDERS:
        takes_part = contender.ops is None or case.task.op in contender.ops
        if not takes_part or not re.search(contenders, contender.name):
            continue
        task, entry = contender.task(case.task), partial(Entry, case, contender.name)
        if isinstance(contender.build, str):
            entries.append(entry(Job(task, torch=contender.build)))
            continue
        try:
            job, files = lower(contender.build(task), TARGET, task)
        except NotApplicableError as reason:
            entries.append(entry(None, "n/a", str(reason)))
        except Exception as error:
            entries.append(entry(None, "failed", describe(error)))
        else:
            entries.append(entry(job))
            sources.update(files)
    return entries, sources


def _as_built(
    cases: Sequence[Case], contenders: str, processes: int
) -> Iterator[tuple[Case, _Built]]:
    if min(processes, len(cases)) <= 1:
        yield from ((case, _build_case(case, contenders)) for case in cases)
        return
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))
    try:
        pending = {pool.submit(_build_case, case, contenders): case for case in cases}
        yield from ((pending[future], future.result()) for future in as_completed(pending))
    finally:
        pool.shutdown(cancel_futures=True)


def build(cases: Sequence[Case], contenders: str = "", processes: int = 1) -> Bundle:
    """A bundle of `cases`, with the contenders whose names match the pattern `contenders`."""
    log(f"generating the kernels of {len(cases)} cases")
    start, done = time.monotonic(), {}
    for case, result in _as_built(cases, contenders, processes):
        done[case] = result
        log(f"{time.monotonic() - start:4.0f} s  {len(done)}/{len(cases)}  {case.label}")
    built = [done[case] for case in cases]
    return Bundle(
        [entry for entries, _ in built for entry in entries],
        {name: text for _, sources in built for name, text in sources.items()},
        {"padsched": version("padsched"), "apache-tvm": tvm.__version__},
    )
