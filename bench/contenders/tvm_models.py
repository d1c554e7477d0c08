"""Whole models through a Relax pipeline, with their kernel count, memory and compile time.

Planned memory is the storage that one run asks of the virtual machine. With symbolic sizes TVM
plans little, and that is a total and no peak. A buffer inside a kernel is hidden from the planner,
so the kernel that declares most is counted beside it.
"""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
import padsched
import torch
import tvm
import tvm_ffi
from tvm import relax, te, topi
from tvm.relax.frontend.onnx import from_onnx
from tvm.relax.frontend.torch import from_exported_program

from bench import models
from bench.contenders.tvm_common import TARGET
from bench.contenders.tvm_copy import memcpy_function
from bench.schedules import schedule_kernels
from bench.spec import Call, Program
from bench.suites.models import Model

torch.set_num_threads(1)
warnings.simplefilter("ignore", FutureWarning)  # torch's, about its own code.


@tvm.instrument.pass_instrument
class _PassClock:
    """Adds the CPU time of padsched's own passes to `seconds[0]`."""

    def __init__(self, seconds: list[float]) -> None:
        self.seconds = seconds

    def _tick(self, info: Any, sign: int) -> None:
        if info.name.startswith("padsched.relax.") and not info.name.endswith(".pipeline"):
            self.seconds[0] += sign * time.thread_time()

    def run_before_pass(self, _mod: tvm.IRModule, info: Any) -> None:
        self._tick(info, -1)

    def run_after_pass(self, _mod: tvm.IRModule, info: Any) -> None:
        self._tick(info, 1)


@lru_cache(maxsize=2)
def imported(problem: Model, zeros: bool = False) -> tvm.IRModule:
    arguments = problem.module(zeros), torch.zeros(problem.shape), problem.symbolic
    if problem.route == "onnx":
        return from_onnx(onnx.load_from_string(models.to_onnx(*arguments)))
    ours = problem.route == "padsched"
    importer = padsched.relax.from_exported_program if ours else from_exported_program
    return importer(models.to_program(*arguments), unwrap_unit_return_tuple=True)


def _inner_shapes(function: tvm.tirx.PrimFunc, sizes: dict[str, int]) -> list[list[int]]:
    def value(size: Any) -> int:
        known = (tvm.ir.Var, lambda var: tvm.tirx.const(sizes[var.name], "int64"))
        return int(tvm.sym.Analyzer().simplify(tvm_ffi.structural_map(size, known)))

    buffers: list[Any] = []
    collect = (tvm.s_tir.SBlock, lambda block: buffers.extend(block.alloc_buffers))
    tvm_ffi.structural_walk(function.body, collect)
    return [[value(size) for size in buffer.ty.shape] for buffer in buffers]


def _census(lowered: tvm.IRModule, built: Any, sizes: dict[str, int], shape: tuple) -> dict:
    """Watch one run. `wider_buffers` have longer rows than the input, as a padded one does."""
    functions = {var.name_hint: function for var, function in lowered.functions_items()}
    launched, storages, rows = [], [], []

    def watch(_function: Any, name: str, before: bool, _result: Any, *args: Any) -> int:
        tensors = [each for each in args if isinstance(each, tvm.runtime.Tensor)]
        if before and name == "vm.builtin.alloc_storage":
            storages.append(next(a for a in args if isinstance(a, tvm_ffi.Shape))[0])
        elif before and name in functions and tensors and not name.startswith("shape_func"):
            launched.append(str(name))
            rows.append(tensors[-1].shape[-1])
            return relax.VMInstrumentReturnKind.SKIP_RUN  # Stock TVM's may take minutes.
        return relax.VMInstrumentReturnKind.NO_OP

    vm = relax.VirtualMachine(built, tvm.cpu())
    vm.set_instrument(watch)
    vm["main"](tvm.runtime.tensor(np.zeros(shape, "float32")))
    inner = [_inner_shapes(functions[name], sizes) for name in set(launched)]
    rows += [buffer[-1] for buffers in inner for buffer in buffers if buffer]
    return {
        "kernels": len(launched),
        "planned_bytes": sum(storages),
        "inner_bytes": 4 * max(sum(map(math.prod, buffers)) for buffers in inner),
        "wider_buffers": sum(row > shape[-1] for row in rows),
    }


def build_model(mod: tvm.IRModule, pipeline: Callable, shape: tuple[int, ...]) -> Program:
    # CPU time, because other workers compile on the same cores meanwhile.
    passes, start = [0.0], time.thread_time()
    with tvm.transform.PassContext(instruments=[_PassClock(passes)]):
        lowered = pipeline(mod)
    built = tvm.compile(lowered, TARGET, relax_pipeline=None).jit()
    relax.VirtualMachine(built, tvm.cpu())  # Machine code is generated on the first look-up.
    metrics = {"compile_ms": 1e3 * (time.thread_time() - start), "passes_ms": 1e3 * passes[0]}
    declared = zip(mod["main"].params[0].ty.shape.values, shape, strict=True)
    sizes = {size.name: value for size, value in declared if isinstance(size, tvm.ir.Var)}

    def bind(x: np.ndarray, out: np.ndarray) -> Call:
        vm, tensor = relax.VirtualMachine(built, tvm.cpu()), tvm.runtime.from_dlpack(x)
        vm.save_function("main", "run", tensor)
        return Call(
            lambda n: vm.time_evaluator("run", tvm.cpu(), number=n)().mean,
            lambda: np.copyto(out, vm["main"](tensor).numpy()),
        )

    return Program(bind, _census(lowered, built, sizes, shape) | metrics)


@lru_cache(maxsize=1)
def _stock(problem: Model) -> Program:
    return build_model(imported(problem), relax.get_default_pipeline(TARGET), problem.shape)


def _ours(problem: Model, zeros: bool = False) -> Program:
    mod = imported(problem, zeros=True) if zeros else imported(problem)
    return build_model(mod, padsched.relax.pipeline(TARGET), problem.shape)


def stock_pipeline(problem: Model, threads: int) -> dict[str, Program]:
    """TVM's pipeline for the target. It schedules nothing for a CPU, and runs on one thread."""
    return {"": _stock(problem)}


def zero_padding(problem: Model, threads: int) -> dict[str, Program]:
    """The same model with zero padding, through padsched's pipeline."""
    return {"": _ours(problem, zeros=True)}


def padsched_pipeline(problem: Model, threads: int) -> dict[str, Program]:
    """padsched's pipeline, with its costs as ratios to stock TVM's."""
    stock, program = _stock(problem).metrics, _ours(problem)
    ours = program.metrics
    memory, stock_memory = (m["planned_bytes"] + m["inner_bytes"] for m in (ours, stock))
    ratios = {
        "planned_over_stock": ours["planned_bytes"] / stock["planned_bytes"],
        "memory_over_stock": memory / stock_memory,
        "passes_over_rest": ours["passes_ms"] / (ours["compile_ms"] - ours["passes_ms"]),
        "compile_over_stock": ours["compile_ms"] / stock["compile_ms"],
    }
    return {"": replace(program, metrics={**ours, **ratios})}


def padsched_with_growth(problem: Model, threads: int) -> dict[str, Program]:
    """Also the passes' time for each pad, over that in a model of a quarter the depth."""
    program = padsched_pipeline(problem, threads)[""]
    shallow = _ours(replace(problem, width=problem.width // 4)).metrics
    growth = program.metrics["passes_ms"] / (4 * shallow["passes_ms"])
    return {"": replace(program, metrics={**program.metrics, "growth": growth})}


def _copy_model(function: tvm.tirx.PrimFunc, size: int) -> Program:
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType([size], "float32"))
    with builder.function("main", [x]):
        callee = builder.add_func(function.without_attr("global_symbol"), "copy")
        builder.emit_func_output(builder.emit(relax.call_tir(callee, [x], x.ty)))
    program = build_model(builder.finalize(), relax.get_pipeline("default"), (size,))
    return replace(program, bind=lambda x, out: program.bind(x.reshape(-1), out.reshape(-1)))


def copy(problem: Model, threads: int) -> dict[str, Program]:
    """Models that copy as many elements as the pad writes."""
    size = problem.module()(torch.zeros(problem.shape)).numel()
    x = te.placeholder([size], "float32")
    loop = schedule_kernels(te.create_prim_func([x, topi.identity(x)]), TARGET)
    memcpy = memcpy_function(size, "float32", math.ceil(size / threads))
    functions = {"vector loop": loop, "memcpy": memcpy}
    return {name: _copy_model(function, size) for name, function in functions.items()}
