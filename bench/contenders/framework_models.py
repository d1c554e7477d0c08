"""Whole models in eager torch, through `torch.compile`, and in onnxruntime."""

import io
import logging
import os
import tempfile
import time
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

_CACHES = tempfile.TemporaryDirectory()


def _program(module: Callable[[torch.Tensor], torch.Tensor]) -> Program:
    def bind(x: np.ndarray, out: np.ndarray) -> Call:
        run = partial(module, torch.from_numpy(x))
        return Call(python_call(run).time, lambda: np.copyto(out, run().numpy()))

    return Program(bind)


def eager_torch(problem: Model, threads: int) -> dict[str, Program]:
    """The module as it is. It allocates its own result."""
    torch.set_num_threads(threads)
    return {"": _program(problem.module())}


def _compiled(problem: Model | ThirdParty, threads: int, **options: Any) -> Program:
    torch.set_num_threads(threads)
    torch.compiler.reset()
    compiled = torch.no_grad()(torch.compile(problem.module(), **options))
    x, start = torch.rand(problem.shape), time.perf_counter()
    if problem.symbolic and not options.get("dynamic"):  # That option frees every axis.
        for axis in models.free_axes(x):
            torch._dynamo.maybe_mark_dynamic(x, axis)
    compiled(x)
    return replace(_program(compiled), metrics={"build_s": time.perf_counter() - start})


def frozen_torch(problem: Model, threads: int) -> dict[str, Program]:
    """The default back end, with the weights frozen so that it may pack them."""
    return {"": _compiled(problem, threads, dynamic=problem.symbolic, options={"freezing": True})}


def _cold_build(problem: ThirdParty, threads: int, **options: Any) -> Program:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = tempfile.mkdtemp(dir=_CACHES.name)
    return _compiled(problem, threads, **options)


def default_backend(problem: ThirdParty, threads: int) -> dict[str, Program]:
    return {"": _cold_build(problem, threads)}


def padsched_backend(problem: ThirdParty, threads: int) -> dict[str, Program]:
    """Counts the pads of the regions that ran in TVM. The build's time includes that report."""
    log, handler = logging.getLogger("padsched.torch"), BufferingHandler(10**6)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    program = _cold_build(problem, threads, backend="padsched")
    log.removeHandler(handler)
    log.setLevel(logging.NOTSET)
    is_eager = any(hasattr(record, "is_whole_graph") for record in handler.buffer)
    fates = [pad.fate for record in handler.buffer for pad in getattr(record, "pads", ())]
    counts = {
        "folded": fates.count("folded"),
        "stored": fates.count("stored"),
        "regions_in_torch": sum(record.getMessage().count("] stays") for record in handler.buffer),
        "graph_in_torch": int(is_eager),
    }
    return {"": replace(program, metrics={**program.metrics, **counts})}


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

    export = _third_party_graph if isinstance(problem, ThirdParty) else models.to_onnx
    graph = export(problem.module(), torch.rand(problem.shape), problem.symbolic)
    return {"": session_program(graph, "y", threads)}
