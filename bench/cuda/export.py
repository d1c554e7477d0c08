"""Build every contender's kernels. This needs TVM and padsched, but no GPU, nvcc or torch."""

import multiprocessing
import re
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.metadata import version

import tvm

from bench.cuda.bundle import Bundle, Entry, Job, describe
from bench.cuda.cases import Case
from bench.cuda.contenders import CONTENDERS
from bench.cuda.launches import lower
from bench.cuda.tvm_ops import TARGET
from bench.spec import NotApplicableError


def _build_case(case: Case, contenders: str) -> tuple[list[Entry], dict[str, str]]:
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


def build(cases: Sequence[Case], contenders: str = "", processes: int = 1) -> Bundle:
    """A bundle of `cases`, with the contenders whose names match the pattern `contenders`."""
    build_case = partial(_build_case, contenders=contenders)
    if min(processes, len(cases)) > 1:
        with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
            built = list(pool.map(build_case, cases))
    else:
        built = list(map(build_case, cases))
    return Bundle(
        [entry for entries, _ in built for entry in entries],
        {name: text for _, sources in built for name, text in sources.items()},
        {"padsched": version("padsched"), "apache-tvm": tvm.__version__},
    )
