"""Whole models in torch and in onnxruntime."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from bench import models
from bench.spec import Call, Program, python_call
from bench.suites.models import Model


def torch_program(module: Callable[[torch.Tensor], torch.Tensor]) -> Program:
    def bind(x: np.ndarray, out: np.ndarray) -> Call:
        run = partial(module, torch.from_numpy(x))
        return Call(python_call(run).time, lambda: np.copyto(out, run().numpy()))

    return Program(bind)


def eager_torch(problem: Model, threads: int) -> dict[str, Program]:
    """The module as it is. It allocates its own result."""
    torch.set_num_threads(threads)
    return {"": torch_program(problem.module())}


def compiled_torch(problem: Model, threads: int) -> dict[str, Program]:
    """The default back end, with the weights frozen so that it may pack them."""
    torch.set_num_threads(threads)
    torch.compiler.reset()
    compiled = torch.compile(problem.module(), dynamic=problem.symbolic, options={"freezing": True})
    compiled = torch.no_grad()(compiled)
    compiled(torch.zeros(problem.shape))
    return {"": torch_program(compiled)}


def onnx_session(problem: Model, threads: int) -> dict[str, Program]:
    """The exported module. onnxruntime is imported here, to keep it out of torch's worker."""
    from bench.contenders.onnxruntime_ops import session_program

    graph = models.to_onnx(problem.module(), torch.zeros(problem.shape), problem.symbolic)
    return {"": session_program(graph, "y", threads)}
