"""Keeps the library of each region on disk. TVM's compiler is loaded only to build a new one.

A record beside each library has its digest and what its plan decided. A library that does not
match its record is built again, since loading a damaged one would end the process.
"""

import ctypes
import hashlib
import json
import platform
import tempfile
import threading
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib import util
from pathlib import Path
from typing import Any

from padsched_graph.inductor.inductor_version import cache_dir, cpp_compiler

# TVM's builders keep global state.
_BUILDING = threading.RLock()


@dataclass(frozen=True)
class Record:
    digest: str = ""
    """Of the library. It is empty if the plan has refused the region."""
    refusal: str = ""
    pads: list[dict[str, Any]] = field(default_factory=list)
    """For each stage that pads: its `steps`, its `fate` and the `reason`."""


def _files_of(package: str) -> list[Path]:
    found = util.find_spec(package)
    folders = (found.submodule_search_locations or ()) if found else ()
    return sorted({path for folder in folders for path in Path(folder).rglob("*.*")})


def _processor() -> str:
    """Its name and features. A cache may be shared by machines that differ."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().partition("\n\n")[0].splitlines() if info.exists() else []
    keys = "model name", "flags", "Features", "CPU part", "isa"
    return str([platform.machine(), *(line for line in lines if line.startswith(keys))])


@cache
def code_digest() -> str:
    """Of padsched, TVM's libraries and the processor, so that no build outlives what made it."""
    digest = hashlib.sha256(_processor().encode())
    for path in _files_of("padsched") + _files_of("padsched_graph"):
        if path.suffix in (".py", ".so", ".cc"):
            digest.update(path.read_bytes())
    tvm = util.find_spec("tvm")
    root = Path(tvm.origin).parent if tvm and tvm.origin else Path()
    for path in sorted([*root.glob("lib/*tvm*"), *root.parent.parent.glob("build/**/libtvm*")]):
        digest.update(f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}".encode())
    return digest.hexdigest()


def path_for(key: str, suffix: str) -> Path:
    name = hashlib.sha256((code_digest() + key).encode()).hexdigest()
    return Path(cache_dir(), "padsched", name + suffix)


def write_whole(path: Path, content: bytes) -> None:
    """Another process sees all of it or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        partial.write_bytes(content)
        partial.replace(path)


def _stored(text: str) -> Record | None:
    try:
        record = Record(**json.loads(path_for(text, ".json").read_bytes()))
        if record.refusal:
            return record
        content = path_for(text, ".so").read_bytes()
    except (OSError, TypeError, ValueError):
        return None
    return record if hashlib.sha256(content).hexdigest() == record.digest else None


def record_for(text: str) -> tuple[Record, bool]:
    """Builds the program if need be. Also tells whether it was built before."""
    with _BUILDING:
        if (record := _stored(text)) is not None:
            return record, True
        from padsched._torch.build import build_region

        library, refusal, pads = build_region(text, cpp_compiler())
        if library:
            write_whole(path_for(text, ".so"), library)
        record = Record(hashlib.sha256(library).hexdigest() if library else "", refusal, pads)
        write_whole(path_for(text, ".json"), json.dumps(asdict(record)).encode())
        return record, False


@cache
def kernel_for(text: str) -> Any:
    """It takes contiguous tensors. Inductor's generated code calls this as it is loaded."""
    import tvm_ffi

    with _BUILDING:
        record_for(text)
        path = str(path_for(text, ".so"))
        library = tvm_ffi.load_module(path)
        ctypes.CDLL(path).PadschedUseOwnRuntime()
    return library["main"]
