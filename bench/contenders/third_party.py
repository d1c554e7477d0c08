"""Third-party models, compiled from an empty cache. Their sizes are symbolic past the channels."""

import io
import logging
import os
import tempfile
import time
from dataclasses import replace
from logging.handlers import BufferingHandler
from typing import Any

import torch

from bench.contenders.framework_models import torch_program
from bench.spec import NotApplicableError, Program
from bench.suites.third_party import ThirdParty

_CACHE = tempfile.TemporaryDirectory()


def _free_axes(problem: ThirdParty) -> range:
    rank = len(problem.shape)
    return range(max(rank - 2, 2), rank) if problem.symbolic else range(0)


def _compiled(problem: ThirdParty, threads: int, **options: Any) -> Program:
    torch.set_num_threads(threads)
    torch.compiler.reset()
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = tempfile.mkdtemp(dir=_CACHE.name)
    compiled = torch.no_grad()(torch.compile(problem.module(), **options))
    x, start = torch.rand(problem.shape), time.perf_counter()
    for axis in _free_axes(problem):
        torch._dynamo.maybe_mark_dynamic(x, axis)
    compiled(x)
    return replace(torch_program(compiled), metrics={"build_s": time.perf_counter() - start})


def default_backend(problem: ThirdParty, threads: int) -> dict[str, Program]:
    return {"": _compiled(problem, threads)}


def padsched_backend(problem: ThirdParty, threads: int) -> dict[str, Program]:
    """Counts the pads of the regions that ran in TVM. The build's time includes that report."""
    log, handler = logging.getLogger("padsched.torch"), BufferingHandler(10**6)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    program = _compiled(problem, threads, backend="padsched")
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


def onnx_session(problem: ThirdParty, threads: int) -> dict[str, Program]:
    """From torch's older exporter, or else its newer one."""
    from bench.contenders.onnxruntime_ops import session_program

    names: dict[str, Any] = {"input_names": ["x"], "output_names": ["y"], "opset_version": 19}
    arguments, file = (problem.module(), (torch.rand(problem.shape),)), io.BytesIO()
    try:
        axes = {"x": {axis: f"n{axis}" for axis in _free_axes(problem)}}
        torch.onnx.export(*arguments, file, dynamo=False, dynamic_axes=axes, **names)
    except Exception:
        try:
            shapes = (dict.fromkeys(_free_axes(problem), torch.export.Dim.AUTO),)
            program = torch.onnx.export(*arguments, dynamic_shapes=shapes, verbose=False, **names)
        except torch.onnx.OnnxExporterError as error:
            raise NotApplicableError("torch cannot export it") from error
        file = io.BytesIO(program.model_proto.SerializeToString())
    return {"": session_program(file.getvalue(), "y", threads)}
