"""Builds a subgraph's module into a shared library, which later processes find on disk."""

import ctypes
import hashlib
import tempfile
from functools import cache
from importlib import util
from pathlib import Path
from typing import Any

import tvm
from tvm import IRModule

from padsched._base.target import host_target
from padsched._base.torch_version import cache_dir
from padsched._base.tvm_version import tvm_digest
from padsched.relax import pipeline

_LAUNCHER = Path(__file__).with_name("openmp_launch.cc")


@cache
def _own_digest() -> str:
    """Of padsched's files, so that no build outlives the code that made it."""
    package, digest = util.find_spec("padsched"), hashlib.sha256()
    assert package is not None
    for folder in package.submodule_search_locations or ():
        for path in sorted(Path(folder).rglob("*")):
            if path.suffix in (".py", ".so", ".cc"):
                digest.update(path.read_bytes())
    return digest.hexdigest()


def _build(mod: IRModule, path: Path) -> None:
    built = tvm.compile(mod, host_target(), relax_pipeline=pipeline(host_target()))
    path.parent.mkdir(parents=True, exist_ok=True)
    # Another process sees the whole file or none.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        built.export_library(str(partial), addons=[str(_LAUNCHER)], options=["-O2", "-fopenmp"])
        partial.replace(path)


def load_library(mod: IRModule) -> tuple[Any, bool]:
    """Also tells whether it was built before."""
    key = "\n".join([_own_digest(), tvm_digest(), str(host_target()), tvm.ir.save_json(mod)])
    path = Path(cache_dir(), "padsched", hashlib.sha256(key.encode()).hexdigest() + ".so")
    is_reused = path.exists()
    if not is_reused:
        _build(mod, path)
    library = tvm.runtime.load_module(str(path))
    ctypes.CDLL(str(path)).PadschedUseOpenMp()
    return library, is_reused
