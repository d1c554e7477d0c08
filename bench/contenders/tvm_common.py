"""What all TVM-based contenders share: the target, TOPI's pads, compiling and timing."""

import math
import struct
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import padsched
import tvm
from tvm import te, topi
from tvm.s_tir import Schedule
from tvm.s_tir.schedule import LoopRV
from tvm.target import Target

from bench.spec import Call, Program
from bench.suites.pads import Pad

TARGET = padsched.host_target()
VECTOR_BYTES = 64 if tvm.target.codegen.target_has_features("avx512f", TARGET) else 32
# Enough iterations for TVM's even split of a parallel loop to balance.
MIN_TASKS = 16


def set_threads(threads: int) -> None:
    """Use this many threads of TVM's pool."""
    big_cores = 1
    tvm.get_global_func("runtime.config_threadpool")(big_cores, threads)
    if (actual := tvm.get_global_func("runtime.NumThreads")()) != threads:
        raise RuntimeError(f"asked TVM for {threads} threads and got {actual}")


def placeholder(pad: Pad, shape: Sequence[int], fully_symbolic: bool = False) -> te.Tensor:
    """An input of `shape`, with a symbol for each padded axis if the problem is symbolic."""
    symbols = range(len(shape)) if fully_symbolic else pad.symbolic_axes
    sizes = [te.var(f"n{axis}") if axis in symbols else n for axis, n in enumerate(shape)]
    return te.placeholder(sizes, pad.dtype, "x")


def padsched_pad(x: te.Tensor, pad: Pad) -> te.Tensor:
    return padsched.ops.pad(x, pad.widths, pad.mode)


def topi_pad(x: te.Tensor, pad: Pad) -> te.Tensor:
    """The pad as TOPI writes it, in a block named "pad"."""
    before, after = map(list, zip(*pad.widths, strict=True))
    if pad.mode == "constant":
        return topi.nn.pad(x, before, after, tvm.tirx.const(0, pad.dtype), name="pad")
    if pad.mode == "symmetric":
        return topi.nn.mirror_pad(x, before, after, "SYMMETRIC", name="pad")
    return getattr(topi.nn, f"{pad.mode}_pad")(x, before, after, name="pad")


def outer_count(extents: Sequence[int]) -> int | None:
    """How many outer loops it takes to have `MIN_TASKS` iterations, if there are that many."""
    counts = range(1, len(extents) + 1)
    return next((n for n in counts if math.prod(extents[:n]) >= MIN_TASKS), None)


def parallelize(sch: Schedule, loops: Sequence[LoopRV], shape: Sequence[int]) -> LoopRV:
    """Spread as few outer loops over threads as balance well. Returns the innermost loop."""
    *outer, inner = loops
    if count := outer_count(shape[:-1]):
        sch.parallel(sch.fuse(*outer[:count]))
        return inner
    chunks, inner = sch.split(inner, [MIN_TASKS, None])
    sch.parallel(sch.fuse(*outer, chunks))
    return inner


def text_bytes(elf: bytes) -> int:
    """The size of the executable sections of a little-endian 64-bit ELF object."""
    if not elf.startswith(b"\x7fELF\x02\x01"):
        raise ValueError("code size can only be read from a little-endian 64-bit ELF object")
    table, stride, count = struct.unpack_from("<40xQ10xHH", elf)
    sections = (struct.unpack_from("<8xQ16xQ", elf, table + i * stride) for i in range(count))
    executable = 0x4
    return sum(size for flags, size in sections if flags & executable)


def compile_program(func: tvm.tirx.PrimFunc | tvm.IRModule, target: Target = TARGET) -> Program:
    """Calls are timed by TVM's C++ loop, so no Python is in the figure."""
    return _program(_jit(func, target), {})


def compile_measured(make: Callable[[], tvm.IRModule]) -> Program:
    """As `compile_program(make())`, with the time that takes and the size of the code."""
    # CPU time, because other workers compile on the same cores meanwhile.
    start = time.thread_time()
    module = _jit(make(), TARGET)
    seconds = time.thread_time() - start
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.o")
        module.write_to_file(str(path))
        size = text_bytes(path.read_bytes())
    return _program(module, {"compile_s": seconds, "code_kb": size / 1e3})


def _jit(func: tvm.tirx.PrimFunc | tvm.IRModule, target: Target) -> tvm.runtime.Module:
    module = tvm.compile(func, target).jit()
    module.get_function("main")  # Machine code is generated on the first look-up.
    return module


def _program(module: tvm.runtime.Module, metrics: dict[str, float]) -> Program:
    def bind(*arrays: np.ndarray) -> Call:
        tensors = [tvm.runtime.from_dlpack(array) for array in arrays]
        return Call(lambda n: module.time_evaluator("main", tvm.cpu(), number=n)(*tensors).mean)

    return Program(bind, metrics)
