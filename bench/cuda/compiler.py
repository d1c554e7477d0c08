"""Compile a bundle's sources with nvcc: in batches, in parallel, and each batch only once."""

import contextlib
import hashlib
import os
import shutil
import signal
import subprocess
import sysconfig
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench.spec import BenchError

# What TVM passes to nvcc, where it bears on the code.
TVM_FLAGS = ("-O3", "--use_fast_math", "--expt-relaxed-constexpr")
TVM_PTXAS_FLAG = "--register-usage-level=10"
# nvcc takes several times longer over the headers than over a kernel.
_BATCH = 12


@dataclass(frozen=True)
class Recipe:
    """nvcc's flags, the suffix of what they make, and text to put around the sources."""

    flags: tuple[str, ...]
    suffix: str
    wrap: Callable[[str], str] = lambda text: text


def cubin_recipe(arch: str) -> Recipe:
    flags = ("--cubin", f"-arch={arch}", *TVM_FLAGS, f"--ptxas-options={TVM_PTXAS_FLAG}")
    return Recipe(flags, ".cubin")


def find_tool(name: str) -> str:
    home = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    from_pip = Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "bin")
    for folder in (None, home, from_pip):
        if path := shutil.which(name, path=folder):
            return path
    package = "sanitizer-api" if name == "compute-sanitizer" else name
    raise BenchError(
        f"{name} is neither on the PATH nor in {home}; pip has it as nvidia-cuda-{package}"
    )


@cache
def nvcc_version() -> str:
    text = subprocess.check_output([find_tool("nvcc"), "--version"], text=True)
    return next((line.split()[-1] for line in text.splitlines() if "release" in line), text)


def _nvcc(text: str, recipe: Recipe, folder: Path, deadline: float) -> Path:
    key = hashlib.sha256(repr((text, recipe.flags, nvcc_version())).encode()).hexdigest()
    product = folder / f"{key[:24]}{recipe.suffix}"
    if product.exists():
        return product
    if time.monotonic() >= deadline:
        raise TimeoutError("no time was left to compile it")
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
        Path(scratch, "kernels.cu").write_text(text)
        command = [find_tool("nvcc"), "-w", *recipe.flags, "kernels.cu", "-o", product.name]
        # In a process group of its own, so that the tools that nvcc starts can be ended with it.
        with subprocess.Popen(
            command, cwd=scratch, stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as process:
            try:
                _, errors = process.communicate(timeout=deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise TimeoutError("no time was left to compile it") from None
        if process.returncode:
            raise BenchError(f"nvcc failed: {errors}")
        Path(scratch, product.name).replace(product)
    return product


def compile_all(
    names: Iterable[str],
    sources: Mapping[str, str],
    recipe: Recipe,
    folder: Path,
    deadline: float,
) -> dict[str, Path | Exception]:
    """For each source file, the binary in `folder` that has its kernels, or why there is none."""
    folder = folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    results: dict[str, Path | Exception] = {}
    by_header = defaultdict(list)
    for name in dict.fromkeys(names):
        include, _, _ = sources.get(name, "").partition("\n")
        header = include.removeprefix("#include ").strip('"')
        if header in sources:
            by_header[header].append(name)
        else:
            results[name] = BenchError(f"the bundle lacks kernels/{name}, or its header")

    def build(header: str, batch: Sequence[str]) -> None:
        text = "\n".join([sources[header], *(sources[name].partition("\n")[2] for name in batch)])
        try:
            results.update(dict.fromkeys(batch, _nvcc(recipe.wrap(text), recipe, folder, deadline)))
        except (BenchError, TimeoutError) as error:
            if len(batch) == 1:
                results[batch[0]] = error
            else:  # The others must not fail for one kernel's fault.
                for name in batch:
                    build(header, [name])

    batches = [
        (header, group[start : start + _BATCH])
        for header, group in by_header.items()
        for start in range(0, len(group), _BATCH)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda batch: build(*batch), batches))
    return results
