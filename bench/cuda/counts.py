"""Static counts: SASS and PTX instructions, and registers. No GPU is needed."""

import graphlib
import math
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench.cuda import compiler, sass
from bench.cuda.bundle import Bundle, Job
from bench.cuda.sass import ARCH
from bench.report import table
from bench.spec import BenchError
from bench.suites.cuda import STOCK, SUBJECT

COLUMNS = (*STOCK, SUBJECT)
CONTENDERS = f"^({'|'.join(COLUMNS)})$"
_RECIPE = compiler.Recipe(("--ptx", f"-arch={ARCH}", *compiler.TVM_FLAGS), ".ptx")
_COMPILE_SECONDS = 3600


@dataclass(frozen=True)
class Count:
    """In `per_element`, each PTX instruction counts once: on both sides of a branch, and in a loop.

    `issued` has the SASS of each kernel that the job launches.
    """

    per_element: float
    registers: int
    has_loop: bool
    spills: bool
    issued: tuple[sass.Issued, ...]

    def __str__(self) -> str:
        notes = " (loop)" * self.has_loop + " (spills)" * self.spills
        return f"{self.per_element:.1f} / {self.registers}{notes}"


def _has_loop(body: str) -> bool:
    """Whether control can go round in a circle. A branch backwards alone does not prove it."""
    parts = re.split(r"(\$\w+):", f"$entry:{body}")
    labels, successors = parts[1::2], {}
    for label, code, following in zip(labels, parts[2::2], [*labels[1:], None], strict=True):
        successors[label] = re.findall(r"\bbra(?:\.uni)?\s+(\$\w+)", code)
        if not re.search(r"^\s*(ret|bra\b[^;]*);\s*\Z", code, re.MULTILINE):
            successors[label].append(following)
    try:
        graphlib.TopologicalSorter(successors).prepare()
    except graphlib.CycleError:
        return True
    return False


def instructions(ptx: str, kernel: str) -> tuple[int, bool]:
    """How many instructions the kernel has, and whether some are in a loop."""
    body = re.search(rf"\.entry {kernel}\(.*?^\{{$(.*?)^\}}$", ptx, re.DOTALL | re.MULTILINE)[1]
    body = re.sub(r"//.*", "", body)
    statements = (re.sub(r"^(\s|[{}]|\$\w+:)*", "", part) for part in body.split(";"))
    total = sum(bool(statement) and not statement.startswith(".") for statement in statements)
    return total, _has_loop(body)


@cache
def _assemble(ptx: Path) -> dict[str, tuple[int, int, sass.Issued]]:
    """Each kernel's registers, bytes spilled and SASS counts."""
    cubin = ptx.with_suffix(".cubin")
    command = [compiler.find_tool("ptxas"), "-v", f"-arch={ARCH}", compiler.TVM_PTXAS_FLAG]
    command += [ptx, "-o", cubin]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    pattern = r"entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    found = re.findall(pattern, log, re.DOTALL)
    issued = sass.count_listing(sass.disassemble(cubin))
    return {
        name: (int(registers), int(spilled), issued[name]) for name, spilled, registers in found
    }


def _count(job: Job, ptx: Path) -> Count:
    text, total, has_loop = ptx.read_text(), 0, False
    for launch in job.launches:
        size, loops = instructions(text, launch.kernel)
        total += size * math.prod(launch.grid + launch.block)
        has_loop |= loops
    kernels = [_assemble(ptx)[launch.kernel] for launch in job.launches]
    registers, spilled, issued = zip(*kernels, strict=True)
    per_element = total / math.prod(job.problem.shapes[-1])
    return Count(per_element, max(registers), has_loop, any(spilled), issued)


def count(bundle: Bundle, cache: Path) -> dict[str, dict[str, Count]]:
    """The counts by case and contender."""
    for entry in bundle.entries:
        if entry.status == "failed":
            raise BenchError(f"{entry.contender} fails on {entry.case.label}: {entry.note}")
    entries = [entry for entry in bundle.entries if entry.job and entry.job.source]
    names = [entry.job.source for entry in entries]
    deadline = time.monotonic() + _COMPILE_SECONDS
    files = compiler.compile_all(names, bundle.sources, _RECIPE, cache, deadline)
    counts: dict[str, dict[str, Count]] = {}
    for entry in entries:
        ptx = files[entry.job.source]
        if isinstance(ptx, Exception):
            raise BenchError(f"{entry.contender} fails on {entry.case.label}: {ptx}")
        counts.setdefault(entry.case.label, {})[entry.contender] = _count(entry.job, ptx)
    return counts


def render(counts: dict[str, dict[str, Count]]) -> str:
    names = list(dict.fromkeys(name for case in counts.values() for name in case))
    names.sort(key=lambda name: COLUMNS.index(name) if name in COLUMNS else len(COLUMNS))

    def section(title: str, cell: Callable[[Count], str]) -> str:
        rows = [
            [label, *(cell(case[name]) if name in case else "-" for name in names)]
            for label, case in counts.items()
        ]
        return f"{title}\n\n{table(['case', *names], rows)}"

    return "\n\n".join(
        [
            f"Static counts, not times ({ARCH}, nvcc {compiler.nvcc_version()})",
            section("PTX instructions per output element / registers", str),
            section(
                "SASS instructions up to the last store, per 16 bytes stored: shortest-longest",
                lambda count: " + ".join(map(str, count.issued)),
            ),
        ]
    )
