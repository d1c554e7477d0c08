"""Whole models in eager torch, through `torch.compile`, and in onnxruntime."""

import io
import logging
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from logging.handlers import BufferingHandler
from typing import Any

import numpy as np
import torch

from bench import models
from bench.spec import Call, NotApplicableError, Program, python_call
from bench.suites.models import Model
from bench.suites.third_party import ThirdParty


def _program(problem: Model | ThirdParty, module: Callable[[torch.Tensor], Any]) -> Program:
    step = problem.step(module) if isinstance(problem, ThirdParty) else torch.no_grad()(module)

    def bind(x: np.ndarray, out: np.ndarray) -> Call:
        run = partial(step, _tensor(problem, torch.from_numpy(x)))
        return Call(python_call(run).time, lambda: np.copyto(out, run().float().numpy()))

    return Program(bind)


def _tensor(problem: Model | ThirdParty, x: torch.Tensor) -> torch.Tensor:
    return problem.converted(x) if isinstance(problem, ThirdParty) else x


def eager_torch(problem: Model | ThirdParty, threads: int) -> dict[str, Program]:
    """The module as it is. It allocates its own result."""
    torch.set_num_threads(threads)
    return {"": _program(problem, problem.module())}


def _compiled(problem: Model | ThirdParty, threads: int, **options: Any) -> Program:
    torch.set_num_threads(threads)
    torch.compiler.reset()
    compiled = torch.compile(problem.module(), **options)
    step = problem.step(compiled) if isinstance(problem, ThirdParty) else torch.no_grad()(compiled)
    x, start = _tensor(problem, torch.rand(problem.shape)), time.perf_counter()
    if problem.symbolic and not options.get("dynamic"):  # That option frees every axis.
        for axis in models.free_axes(x):
            torch._dynamo.maybe_mark_dynamic(x, axis)
    step(x)
    return replace(_program(problem, compiled), metrics={"build_s": time.perf_counter() - start})


def frozen_torch(problem: Model, threads: int) -> dict[str, Program]:
    """The default back end, with the weights frozen so that it may pack them."""
    return {"": _compiled(problem, threads, dynamic=problem.symbolic, options={"freezing": True})}


def default_backend(problem: ThirdParty, threads: int) -> dict[str, Program]:
    return {"": replace(_compiled(problem, threads), metrics={})}


def padsched_backend(problem: ThirdParty, threads: int) -> dict[str, Program]:
    """Counts the pads of the regions that ran in TVM, and those that were left."""
    log, handler = logging.getLogger("padsched.torch"), BufferingHandler(10**6)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    program = _compiled(problem, threads, backend="padsched")
    log.removeHandler(handler)
    log.setLevel(logging.NOTSET)
    fates = [pad.fate for record in handler.buffer for pad in getattr(record, "pads", ())]
    left = sum("] stays" in record.getMessage() for record in handler.buffer)
    return {"": replace(program, metrics={**Counter(fates), "left": left})}


def _third_party_graph(module: torch.nn.Module, x: torch.Tensor, is_symbolic: bool) -> bytes:
    """As a user would export it: by torch's older exporter, or else by its newer one."""
    names: dict[str, Any] = {"input_names": ["x"], "output_names": ["y"], "opset_version": 19}
    free, file = models.free_axes(x) if is_symbolic else (), io.BytesIO()
    try:
        axes = {"x": {axis: f"n{axis}" for axis in free}}
        torch.onnx.export(module, (x,), file, dynamo=False, dynamic_axes=axes, **names)
        return file.getvalue()
    except Exception:
        try:
            shapes = (dict.fromkeys(free, torch.export.Dim.AUTO),)
            program = torch.onnx.export(module, (x,), dynamic_shapes=shapes, verbose=False, **names)
        except torch.onnx.OnnxExporterError as error:
            raise NotApplicableError("torch cannot export it") from error
        return program.model_proto.SerializeToString()


def onnx_session(problem: Model | ThirdParty, threads: int) -> dict[str, Program]:
    """The exported module. onnxruntime is imported here, to keep it out of torch's worker."""
    from bench.contenders.onnxruntime_ops import session_program

    if isinstance(problem, ThirdParty) and problem.mode != "inference":
        raise NotApplicableError("it is only given float32 inference")
    export = _third_party_graph if isinstance(problem, ThirdParty) else models.to_onnx
    graph = export(problem.module(), torch.rand(problem.shape), problem.symbolic)
    return {"": session_program(graph, "y", threads)}
