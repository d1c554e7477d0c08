"""What a job's kernels move, issue and hold, counted without a GPU.

nvcc tells which source line each machine instruction comes from, and the host's stand-in for a GPU
tells how often warps run each line. Loops stay rolled for that, so that a line has one copy.
"""

import ctypes
import re
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from bench.cuda import compiler, host
from bench.cuda.bundle import Bundle, Entry, Job
from bench.report import table
from bench.spec import BenchError
from bench.suites.cuda import STOCK, SUBJECT

ARCH = "sm_90"
COLUMNS = (*STOCK, SUBJECT)
CONTENDERS = f"^({'|'.join(COLUMNS)})$"
_COMPILE_SECONDS = 3600
_WARP = 32
_CUBIN = compiler.cubin_recipe(ARCH)
_WITH_LINES = compiler.Recipe((*_CUBIN.flags, "-lineinfo"), ".cubin")
_COUNTING = compiler.Recipe((*host.RECIPE.flags, "-DCOUNTS_LINES"), ".so", host.RECIPE.wrap)


@dataclass(frozen=True)
class Count:
    moved: float
    """The bytes of each launch's buffers, over those of the problem's inputs and outputs."""
    issued: float
    """SASS instructions of all threads, for each 32 bytes of the problem: 16 stored, in a copy."""
    registers: int
    local_bytes: int
    """Of a thread's stack, which holds its spills."""
    launches: int
    build_seconds: float
    """For its schedule, its CUDA source and its host code."""


def _with_lines(name: str, text: str, prefix: Callable[[int, str], str]) -> str:
    include, *lines = re.sub(r"#pragma unroll.*", "", text).split("\n")
    marked = (prefix(number, line) + line for number, line in enumerate(lines, 1))
    return "\n".join([include, f'#line 1 "{name}"', *marked])


def _rolled(_: int, line: str) -> str:
    return '_Pragma("unroll 1")' * line.lstrip().startswith("for (")


def _counted(number: int, line: str) -> str:
    """A brace runs as often as the line before it, and a kernel's first line as the one after."""
    return f"LINE({number});" * bool(re.match(r"\s+[^\s}]", line))


@cache
def _sections(cubin: Path, *flags: str) -> dict[str, str]:
    listing = subprocess.check_output([compiler.find_tool("nvdisasm"), *flags, cubin], text=True)
    parts = re.split(r"^\s*\.section\s+\.text\.(\w+).*$", listing, flags=re.MULTILINE)
    return {"": parts[0], **dict(zip(parts[1::2], parts[2::2], strict=True))}


def instructions_by_line(listing: str, source: str) -> Counter[int]:
    """Of one kernel in nvdisasm's output, up to the padding and the subroutines after its end."""
    counts: Counter[int] = Counter()
    line = 0
    for text in listing.splitlines():
        if text.startswith("$") or re.search(r"\bNOP\b", text):
            break
        if places := re.findall(rf'{re.escape(source)}", line (\d+)', text):
            line = int(places[-1])
        counts[line] += bool(re.search(r"/\*[0-9a-f]{4,}\*/", text))
    return counts


def _resource(cubin: Path, kernel: str, attribute: str) -> int:
    pattern = rf"EIATTR_{attribute}\b(?:(?!EIATTR).)*?index@\({kernel}\)\s+.*?\.word\s+(0x\w+)"
    found = re.search(pattern, _sections(cubin)[""], re.DOTALL)
    if not found:
        raise BenchError(f"nvdisasm gives no {attribute} of {kernel}")
    return int(found[1], 16)


def _issued(job: Job, lined: Path, counting: Path) -> float:
    """No branch of these kernels depends on data, so their buffers stay untouched zeros."""
    buffers = [np.zeros(size + 64, "u1") for size in job.buffer_bytes]
    addresses = [buffer.ctypes.data + -buffer.ctypes.data % 64 for buffer in buffers]
    runs = np.ctypeslib.as_array(
        (ctypes.c_double * 2**16).in_dll(ctypes.CDLL(str(counting)), "warp_runs")
    )
    total = 0.0
    for launch in job.launches:
        runs[:] = 0
        launch.call(host.Host().launcher(counting, launch), addresses)
        listing = _sections(lined, "--print-code", "--print-line-info-inline")[launch.kernel]
        first = int(np.argmax(runs > 0))
        for line, count in instructions_by_line(listing, job.source).items():
            total += count * runs[max(line, first)]
    return total * _WARP


def _count(entry: Entry, cubin: Path, lined: Path, counting: Path) -> Count:
    job = entry.job
    used = [{n for kind, n in launch.arguments if kind == "buffer"} for launch in job.launches]
    kernels = [launch.kernel for launch in job.launches]
    return Count(
        moved=sum(job.buffer_bytes[n] for each in used for n in each) / job.problem.bytes_moved,
        issued=_issued(job, lined, counting) * 32 / job.problem.bytes_moved,
        registers=max(_resource(cubin, kernel, "REGCOUNT") for kernel in kernels),
        local_bytes=max(_resource(cubin, kernel, "FRAME_SIZE") for kernel in kernels),
        launches=len(kernels),
        build_seconds=entry.build_seconds,
    )


def count(bundle: Bundle, cache: Path) -> dict[str, dict[str, Count]]:
    """The counts by case and contender."""
    for entry in bundle.entries:
        if entry.status == "failed":
            raise BenchError(f"{entry.contender} fails on {entry.case.label}: {entry.note}")
    entries = [entry for entry in bundle.entries if entry.job and entry.job.source]
    names = [entry.job.source for entry in entries]
    deadline = time.monotonic() + _COMPILE_SECONDS

    def built(recipe: compiler.Recipe, prefix: Callable[[int, str], str] | None) -> dict:
        marked = {name: _with_lines(name, bundle.sources[name], prefix) for name in names if prefix}
        return compiler.compile_all(names, {**bundle.sources, **marked}, recipe, cache, deadline)

    builds = built(_CUBIN, None), built(_WITH_LINES, _rolled), built(_COUNTING, _counted)
    counts: dict[str, dict[str, Count]] = {}
    for entry in entries:
        files = [build[entry.job.source] for build in builds]
        if error := next((file for file in files if isinstance(file, Exception)), None):
            raise BenchError(f"{entry.contender} fails on {entry.case.label}: {error}")
        counts.setdefault(entry.case.label, {})[entry.contender] = _count(entry, *files)
    return counts


def rows(counts: Mapping[str, Mapping[str, Count]]) -> list[dict[str, str]]:
    return [
        {
            "Case": label,
            "Contender": name,
            "Launches": str(each.launches),
            "Bytes over the least": f"{each.moved:.2f}",
            "Instructions": f"{each.issued:.0f}",
            "Registers": str(each.registers),
            "Local bytes": str(each.local_bytes),
            "Build, s": f"{each.build_seconds:.1f}",
        }
        for label, case in counts.items()
        for name, each in case.items()
    ]


def render(counts: Mapping[str, Mapping[str, Count]]) -> str:
    lines = rows(counts)
    title = f"Counts, not times ({ARCH}, nvcc {compiler.nvcc_version()})"
    return f"{title}\n\n{table(list(lines[0]), [list(line.values()) for line in lines])}"
