"""Writes what `checks` runs. This needs TVM, padsched and a C++ compiler, but no GPU."""

import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import numpy as np
import tvm
from tvm_ffi import libinfo

from bench.cuda import tvm_ops
from bench.cuda.cases import Case
from bench.cuda.checks import Check

_QUICK_CPU = {"kind": "llvm", "opt-level": 0}


def _write_tensors(case: Case, name: str, folder: Path) -> Check:
    problem, rng = case.problem, np.random.default_rng(0)
    dtype, shapes, inputs = problem.pad.dtype, problem.argument_shapes, len(problem.shapes) - 1
    draw = (lambda s: rng.integers(0, 256, s)) if "int" in dtype else lambda s: rng.random(s) - 0.5
    tensors = [tvm.runtime.tensor(draw(shape).astype(dtype)) for shape in shapes]
    tvm.compile(tvm_ops.as_written(problem), _QUICK_CPU)(*tensors)
    for number, tensor in enumerate(tensors):
        tensor.numpy().tofile(folder / f"{name}_{number}")
    return Check(case.label, name, dtype, shapes, inputs, problem.tolerance)


def _write_runtime(folder: Path) -> None:
    libraries = Path(tvm.__file__).with_name("lib")
    for name in ("libtvm_runtime.so", "libtvm_runtime_cuda.so"):
        shutil.copy(libraries / name, folder)
    shutil.copy(libinfo.find_libtvm_ffi(), folder)
    includes = [f"-I{path}" for path in libinfo.include_paths()]
    source, links = Path(__file__).with_name("call.cc"), [f"-L{folder}", "-ltvm_ffi", "-ldl"]
    subprocess.run(
        ["c++", "-std=c++17", *includes, source, *links, "-o", folder / "call"], check=True
    )


def write(cases: Sequence[Case], folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    named = {f"check{number}": case for number, case in enumerate(cases)}
    functions = {
        name: tvm_ops.optimized(case.problem)["main"].with_attr("global_symbol", name)
        for name, case in named.items()
    }
    # On a machine with a GPU too, the library then holds source, for the GPU that runs it.
    with mock.patch.dict(os.environ, TVM_COMPILE_FORCE_FALLBACK="1"):
        built = tvm.compile(tvm.IRModule(functions), tvm_ops.TARGET)
    (folder / "kernels.cu").write_text(built.mod.imports[0].inspect_source("cuda"))
    built.export_library(str(folder / "functions.so"))
    checks = [asdict(_write_tensors(case, name, folder)) for name, case in named.items()]
    (folder / "checks.json").write_text(json.dumps(checks))
    _write_runtime(folder)
