"""A bundle: CUDA sources, a manifest of how to launch them, and the code that runs them."""

import ctypes
import json
import math
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from bench.cuda.cases import Case, GpuProblem
from bench.spec import BenchError
from bench.suites.pads import Pad

# Neither needs TVM on a GPU.
_PACKAGES = ("bench", "padsched_graph")
_RUN_SCRIPT = '''"""Run the benchmarks in this folder: `python run.py --help`."""

import sys
from pathlib import Path

from bench.__main__ import main

if __name__ == "__main__":
    sys.exit(main(["cuda", "run", str(Path(__file__).parent), *sys.argv[1:]]))
'''


def kernel_names(source: str) -> list[str]:
    pattern = r"__global__ void (?:__launch_bounds__\([^)]*\) )?(\w+)\("
    return list(dict.fromkeys(re.findall(pattern, source)))


@dataclass(frozen=True)
class Launch:
    """An argument is ("buffer", its index among its job's), or an integer's dtype and value."""

    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int
    arguments: tuple[tuple[str, int], ...]

    def call(self, launcher: Callable[[int], None], buffers: Sequence[int]) -> None:
        """A launch copies its arguments, in a graph too, so they need not outlive it."""
        values = [
            ctypes.c_void_p(buffers[value])
            if kind == "buffer"
            else np.ctypeslib.as_ctypes_type(np.dtype(kind))(value)
            for kind, value in self.arguments
        ]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        launcher(ctypes.addressof(pointers))


@dataclass(frozen=True)
class Job:
    """Something to time: the `launches` of kernels in the file `source`, or a way to call torch.

    Contenders that come to the same code have equal jobs, which are run once.
    """

    problem: GpuProblem
    source: str = ""
    launches: tuple[Launch, ...] = ()
    torch: str = ""
    scratch: tuple[int, ...] = ()
    """The bytes of the buffers that the function allocates, which follow its arguments."""

    @property
    def buffer_bytes(self) -> list[int]:
        shapes, size = self.problem.argument_shapes, self.problem.element_bytes
        return [*(math.prod(shape) * size for shape in shapes), *self.scratch]


@dataclass(frozen=True)
class Entry:
    """A contender in a case. Without a job, `status` and `note` are those of its record."""

    case: Case
    contender: str
    job: Job | None
    status: str = ""
    note: str = ""
    build_seconds: float = 0


@dataclass(frozen=True)
class Bundle:
    """`sources` maps file names to text. A `.cu` file starts by including its header."""

    entries: Sequence[Entry]
    sources: Mapping[str, str]
    versions: Mapping[str, str]


def check_destination(folder: Path) -> None:
    """Refuse to write over anything but an earlier bundle."""
    is_bundle = all((folder / name).exists() for name in ("manifest.json", "run.py", "kernels"))
    if folder.exists() and not is_bundle and (folder.is_file() or any(folder.iterdir())):
        raise BenchError(f"{folder} exists and is not a bundle; name a new or empty folder")
    if Path(__file__).resolve().is_relative_to((folder / "bench").resolve()):
        raise BenchError(f"{folder} holds the code that is running; name another folder")


def write(bundle: Bundle, folder: Path) -> None:
    check_destination(folder)
    for part in ("kernels", "checks", *_PACKAGES):
        shutil.rmtree(folder / part, ignore_errors=True)
    (folder / "kernels").mkdir(parents=True)
    (folder / "run.py").write_text(_RUN_SCRIPT)
    manifest = {"versions": bundle.versions, "entries": [asdict(e) for e in bundle.entries]}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    for name, text in bundle.sources.items():
        (folder / "kernels" / name).write_text(text)
    ignored = shutil.ignore_patterns("__pycache__")
    for package in _PACKAGES:
        source = Path(str(import_module(package).__file__)).parent
        shutil.copytree(source, folder / package, ignore=ignored)


def read(folder: Path) -> Bundle:
    try:
        manifest = json.loads((folder / "manifest.json").read_text())
        entries = [_entry(**entry) for entry in manifest["entries"]]
        sources = {path.name: path.read_text() for path in (folder / "kernels").iterdir()}
        return Bundle(entries, sources, manifest["versions"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BenchError(f"{folder} is not a bundle that `export` wrote: {error}") from error


def _tuples(value: Any) -> Any:
    """JSON's lists as tuples again."""
    if isinstance(value, dict):
        return {key: _tuples(item) for key, item in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _problem(op: str, pad: dict[str, Any], fully_symbolic: bool) -> GpuProblem:
    return GpuProblem(op, Pad(**_tuples(pad)), fully_symbolic)


def _job(problem: dict[str, Any], launches: list[dict[str, Any]], **rest: Any) -> Job:
    decoded = tuple(Launch(**_tuples(launch)) for launch in launches)
    return Job(_problem(**problem), launches=decoded, **_tuples(rest))


def _entry(case: dict[str, Any], job: dict[str, Any] | None, **rest: str) -> Entry:
    return Entry(Case(case["group"], _problem(**case["problem"])), job=job and _job(**job), **rest)
