"""Checks CUDA schedules without a GPU: as loops on the CPU, as launches, and through nvcc."""

import math
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tvm
import tvm_ffi
from numpy.lib.stride_tricks import as_strided
from tvm import tirx

from bench.host_code import Compiled

CUDA = tvm.target.Target({"kind": "cuda", "arch": "sm_90"})
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on the PATH")
needs_gpu = pytest.mark.skipif(not tvm.cuda().exist, reason="there is no CUDA device")


def shares_memory(mod):
    return bool(re.search(r'scope="shared|alloc_shared', mod.script()))


def on_cpu(mod):
    """The module with a plain loop for each thread binding. That is wrong for shared memory."""

    def unbind(loop):
        if loop.thread_binding is None:
            return loop
        return tirx.For(loop.loop_var, loop.min, loop.extent, tirx.ForKind.SERIAL, loop.body)

    mod = mod.clone()
    for name, function in list(mod.functions_items()):
        if isinstance(function, tirx.PrimFunc):
            body = tvm_ffi.structural_map(function.body, (tirx.For, unbind))
            mod.update_func(name, function.with_body(body))
    return mod


def _launches_by_the_host(function, sizes):
    """The host picks among a kernel's versions. No memory is touched, so tensors need none."""

    def value(var):
        return tirx.const(sizes[var.name], var.ty.dtype)

    def tensor(buffer):
        shape = [tvm_ffi.structural_map(n, (tvm.ir.Var, value)) for n in buffer.shape]
        shape = [int(tvm.sym.Analyzer().simplify(n)) for n in shape]
        size = math.prod(shape) * tvm.DataType(str(buffer.dtype)).itemsize
        unbacked = as_strided(np.from_dlpack(tvm.runtime.empty((1,), "uint8")), [size], [1])
        return tvm.runtime.from_dlpack(unbacked)._create_view(shape, str(buffer.dtype))

    calls = []
    host = Compiled(function, CUDA).host(calls.append)
    tvm.compile(host, {"kind": "llvm", "opt-level": 0})(*[tensor(p.ty) for p in function.params])
    return [call.extents for call in calls]


def launches(function, **sizes):
    """For each kernel that a call launches, the extent of each thread axis.

    `sizes` gives symbols their values.
    """
    if sizes and not all(isinstance(n, tirx.IntImm) for p in function.params for n in p.ty.shape):
        return _launches_by_the_host(function, sizes)
    found = []

    def visit(loop):
        if loop.thread_binding is None:
            return
        tag = str(loop.thread_binding.thread_tag)
        if not found or tag in found[-1]:
            found.append({})
        found[-1][tag] = int(tvm.sym.Analyzer().simplify(loop.extent))

    tvm_ffi.structural_walk(function.body, (tirx.For, visit), order="pre")
    return found


def cuda_source(mod, target=CUDA, **options):
    return "\n".join(m.inspect_source() for m in tvm.compile(mod, target, **options).mod.imports)


def _nvcc(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "kernel.cu"), Path(folder, "out")
        path.write_text(source)
        done = subprocess.run(["nvcc", *flags, path, "-o", out], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return out.read_bytes(), done.stderr


def use_pip_toolkit(monkeypatch):
    """Points TVM's NVRTC at the headers of the `cuda` extra, as docs/cuda.md tells users to."""
    root = Path(sysconfig.get_path("purelib"), "nvidia", "cu13")
    monkeypatch.setenv("CUDA_PATH", str(root))
    monkeypatch.setenv("TVM_CUDA_NVRTC_EXTRA_OPTS", f"-I{root}/include/cccl")


def ptx(source, arch="sm_90"):
    return _nvcc(source, "-ptx", f"-arch={arch}")[0].decode()


def local_memory_bytes(source, *archs):
    """The stack and the spills of each kernel on each architecture."""
    codes = [f"-gencode=arch=compute_{arch[3:]},code={arch}" for arch in archs]
    log = _nvcc(source, "-fatbin", "-Xptxas=-v", *codes)[1]
    return [
        int(n) for n in re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", log)
    ]
