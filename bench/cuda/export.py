"""Build every contender's kernels. This needs TVM and padsched, but no GPU, nvcc or torch."""

import multiprocessing
import re
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import tvm

from bench.cuda.bundle import Bundle, Entry, Job
from bench.cuda.cases import Case
from bench.cuda.contenders import CONTENDERS
from bench.cuda.launches import lower
from bench.cuda.tvm_ops import TARGET
from bench.machine import commit
from bench.runner import log
from bench.spec import NotApplicableError, describe


def _build_case(case: Case, contenders: str) -> tuple[list[Entry], dict[str, str]]:
    entries, sources = [], {}
    for contender in CONTENDERS:
        takes_part = contender.ops is None or case.problem.op in contender.ops
        if not takes_part or not re.search(contenders, contender.name):
            continue
        problem, entry = contender.problem(case.problem), partial(Entry, case, contender.name)
        if isinstance(contender.build, str):
            entries.append(entry(Job(problem, torch=contender.build)))
            continue
        try:
            start = time.process_time()
            job, files = lower(contender.build(problem), TARGET, problem)
        except NotApplicableError as reason:
            entries.append(entry(None, "n/a", str(reason)))
        except Exception as error:
            entries.append(entry(None, "failed", describe(error)))
        else:
            entries.append(entry(job, build_seconds=time.process_time() - start))
            sources.update(files)
    return entries, sources


def build(cases: Sequence[Case], contenders: str = "", processes: int = 1) -> Bundle:
    """A bundle of `cases`, with the contenders whose names match the pattern `contenders`."""
    log(f"generating the kernels of {len(cases)} cases")
    start, entries, sources = time.monotonic(), [], {}
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        each = pool.map if min(processes, len(cases)) > 1 else map
        built = each(partial(_build_case, contenders=contenders), cases)
        for index, (new_entries, new_sources) in enumerate(built):
            entries += new_entries
            sources |= new_sources
            seconds = time.monotonic() - start
            log(f"{seconds:4.0f} s  {index + 1}/{len(cases)}  {cases[index].label}")
    return Bundle(entries, sources, {"commit": commit(), "apache-tvm": tvm.__version__})
