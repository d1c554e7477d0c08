"""A pad in onnxruntime, and how any model is run there."""

from functools import partial

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

from bench.spec import Call, NotApplicableError, Program, python_call
from bench.suites.pads import NUMPY_MODES, Pad


def _model(pad: Pad) -> bytes:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(pad.dtype))
    shape = [f"n{i}" if i in pad.symbolic_axes else n for i, n in enumerate(pad.shape)]
    graph = helper.make_graph(
        [helper.make_node("Pad", ["x", "pads"], ["out"], mode=NUMPY_MODES[pad.mode])],
        "pad",
        [helper.make_tensor_value_info("x", element, shape)],
        [helper.make_tensor_value_info("out", element, [None] * len(shape))],
        [numpy_helper.from_array(np.array(pad.widths, np.int64).T.ravel(), "pads")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    return model.SerializeToString()


def pad(pad: Pad, threads: int) -> dict[str, Program]:
    """A one-node model."""
    if pad.mode == "symmetric":
        raise NotApplicableError("ONNX has no symmetric pad")
    return {"": session_program(_model(pad), "out", threads)}


def session_program(model: bytes, output: str, threads: int) -> Program:
    """With all graph optimizations, and its input "x" and its `output` bound to our memory."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def bind(x: np.ndarray, out: np.ndarray) -> Call:
        binding = session.io_binding()
        binding.bind_input("x", "cpu", 0, x.dtype, x.shape, x.ctypes.data)
        binding.bind_output(output, "cpu", 0, out.dtype, out.shape, out.ctypes.data)
        return python_call(partial(session.run_with_iobinding, binding))

    return Program(bind)
