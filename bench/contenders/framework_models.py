"""Whole models in eager torch and in onnxruntime."""

from functools import partial

import numpy as np
import torch

from bench import models
from bench.spec import Call, Kernel, python_call
from bench.suites.models import Model


def eager_torch(problem: Model, threads: int) -> dict[str, Kernel]:
    """The module as it is. It allocates its own result."""
    torch.set_num_threads(threads)
    module = problem.module()

    def bind(x: np.ndarray, out: np.ndarray) -> Call:
        run = partial(module, torch.from_numpy(x))
        return Call(python_call(run).time, lambda: np.copyto(out, run().numpy()))

    return {"": Kernel(bind)}


def onnx_session(problem: Model, threads: int) -> dict[str, Kernel]:
    """With all graph optimizations, and its input and output bound to our memory."""
    import onnxruntime

    graph = models.to_onnx(problem.module(), torch.zeros(problem.shape), problem.symbolic)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def bind(x: np.ndarray, out: np.ndarray) -> Call:
        binding = session.io_binding()
        binding.bind_input("x", "cpu", 0, x.dtype, x.shape, x.ctypes.data)
        binding.bind_output("y", "cpu", 0, out.dtype, out.shape, out.ctypes.data)
        return python_call(partial(session.run_with_iobinding, binding))

    return {"": Kernel(bind)}
