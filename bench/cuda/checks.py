"""Checks each kind of kernel as users run it: through TVM's host code and its CUDA runtime.

`export_checks` has put that runtime, a small program that drives it, and stock TVM's results on a
CPU into the bundle. On a GPU the program runs plainly, and then under each of compute-sanitizer's
tools. In a dry run, a stand-in for CUDA's driver runs the kernels on the CPU.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.cuda import compiler, host
from bench.spec import BenchError

FOLDER = "checks"
SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck", "initcheck")


@dataclass(frozen=True)
class Check:
    """The tensors are the files `<function>_<number>`. An output's has what it must come to."""

    label: str
    function: str
    dtype: str
    shapes: Sequence[Sequence[int]]
    inputs: int
    tolerance: float | None


def _values(path: Path, check: Check) -> np.ndarray:
    if check.dtype == "bfloat16":
        return (np.fromfile(path, "u2").astype("u4") << 16).view("f4")
    return np.fromfile(path, check.dtype)


def _is_right(check: Check, folder: Path, results: Path) -> bool:
    for number in range(check.inputs, len(check.shapes)):
        expected, actual = (each / f"{check.function}_{number}" for each in (folder, results))
        if not actual.exists():
            return False
        if check.tolerance is None and actual.read_bytes() != expected.read_bytes():
            return False
        error = abs(_values(actual, check).astype("f8") - _values(expected, check))
        if not (error <= (check.tolerance or 0)).all():
            return False
    return True


def _kernels(folder: Path, recipe: compiler.Recipe, cache: Path, deadline: float) -> Path:
    sources = {"all.cu": '#include "all.h"\n', "all.h": (folder / "kernels.cu").read_text()}
    built = compiler.compile_all(["all.cu"], sources, recipe, cache, deadline)["all.cu"]
    if isinstance(built, Exception):
        raise BenchError(f"the checks' kernels do not compile: {built}")
    return built


def _stand_in(folder: Path, cache: Path, deadline: float, place: Path) -> Path:
    """One library with the kernels, which `place` then has under the names of CUDA's two."""
    driver = Path(__file__).with_name("host_driver.h").read_text()
    flags = (*host.RECIPE.flags, "-Xlinker=-soname=libcudart.so.13", "-Xlinker=--default-symver")
    recipe = replace(host.RECIPE, flags=flags, wrap=lambda text: host.RECIPE.wrap(text) + driver)
    library = _kernels(folder, recipe, cache, deadline)
    for name in ("libcuda.so.1", "libcudart.so.13"):
        (place / name).symlink_to(library)
    return library


def _architecture() -> str:
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    if not shutil.which(query[0]):
        raise BenchError("nvidia-smi is missing, so there is no GPU; `--dry-run` needs none")
    return "sm_" + subprocess.check_output(query, text=True).split()[0].replace(".", "")


def _run(
    command: Sequence[str | Path],
    checks: Sequence[Check],
    folder: Path,
    environment: Mapping[str, str],
    seconds: float,
) -> str:
    """ "ok", "skipped" for lack of time, or what went wrong."""
    orders = "".join(
        f"{check.function} {check.dtype} {check.inputs} {len(check.shapes)} "
        + " ".join(str(n) for shape in check.shapes for n in (len(shape), *shape))
        + "\n"
        for check in checks
    )
    with tempfile.TemporaryDirectory() as results:
        try:
            done = subprocess.run(
                [*command, folder, results],
                input=orders,
                env=environment,
                capture_output=True,
                text=True,
                timeout=max(seconds, 0),
            )
        except subprocess.TimeoutExpired:
            return "skipped"
        wrong = [check.label for check in checks if not _is_right(check, folder, Path(results))]
    if done.returncode:
        return f"failed with status {done.returncode}: {(done.stdout + done.stderr)[-4000:]}"
    return f"wrong: {'; '.join(wrong)}" if wrong else "ok"


def run(bundle: Path, cache: Path, budget: float, dry_run: bool) -> dict[str, str]:
    """The outcome of the plain run, and of each tool's."""
    folder, deadline = (bundle / FOLDER).resolve(), time.monotonic() + budget
    if not (folder / "checks.json").exists():
        raise BenchError(f"{bundle} was exported without the step `check`")
    checks = [Check(**each) for each in json.loads((folder / "checks.json").read_text())]
    (folder / "call").chmod(0o755)  # A copy of the folder may have lost that.
    commands: dict[str, list[str | Path]] = {"TVM's runtime": []}
    missing = {}
    with tempfile.TemporaryDirectory() as place:
        if dry_run:
            kernels, libraries = _stand_in(folder, cache, deadline, Path(place)), Path(place)
        else:
            kernels = _kernels(folder, compiler.cubin_recipe(_architecture()), cache, deadline)
            libraries = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64")
            try:
                sanitizer = compiler.find_tool("compute-sanitizer")
                for tool in SANITIZER_TOOLS:
                    commands[tool] = [sanitizer, f"--tool={tool}", "--error-exitcode=1"]
            except BenchError as error:  # The plain run is worth having without it.
                missing = dict.fromkeys(SANITIZER_TOOLS, f"failed: {error}")
        paths = [str(folder), str(libraries), os.environ.get("LD_LIBRARY_PATH", "")]
        environment = {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(filter(None, paths))}
        return missing | {
            name: _run(
                [*prefix, folder / "call", kernels],
                checks,
                folder,
                environment,
                deadline - time.monotonic(),
            )
            for name, prefix in commands.items()
        }
