"""Whole models through each importer, against torch and onnxruntime."""

import functools

import numpy as np
import onnx
import onnxruntime
import padsched
import pytest
import torch
import tvm_ffi
from relax_support import inner_buffers, kernels, lower, random, runner
from tvm.relax.frontend.onnx import from_onnx
from tvm.relax.frontend.torch import from_exported_program

from bench import models

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

# The width, the input's shape, and how many pads the model has.
CASES = {
    "style": (4, (1, 3, 8, 10), 7),
    "image": (2, (1, 2, 6, 9), 3),
    "audio": (4, (1, 1, 12), 4),
    "video": (10, (1, 10, 2, 4, 5), 2),
    "weather": (2, (1, 2, 5, 6), 4),
}
# TVM's own torch importer fails on a replicate or circular pad of a dynamic size.
ROUTES = [
    (name, route, dynamic)
    for name in CASES
    for route in ("torch", "padsched", "onnx")
    for dynamic in (False, True)
    if not (route == "torch" and dynamic and name in ("image", "video", "weather"))
]


@functools.cache
def program(name, dynamic):
    width, shape, _ = CASES[name]
    return models.to_program(models.create(name, width), torch.ones(shape), dynamic)


_COMPILED = {}


def compiled(mod):
    """Routes that give the same module once its pads are found share one build."""
    found = padsched.relax.SimplifyPads()(padsched.relax.FindPads()(mod))
    key = tvm_ffi.StructuralKey(found)
    if key not in _COMPILED:
        lowered = lower(mod)
        assert not any("pad" in name for k in kernels(lowered) for name in inner_buffers(k))
        _COMPILED[key] = runner(lowered, None)
    return _COMPILED[key]


@pytest.mark.parametrize(("name", "route", "dynamic"), ROUTES)
def test_a_model_matches_its_framework(name, route, dynamic):
    width, shape, _ = CASES[name]
    model = models.create(name, width)
    if route == "onnx":
        graph = models.to_onnx(model, torch.ones(shape), dynamic)
        mod, session = from_onnx(onnx.load_from_string(graph)), onnxruntime.InferenceSession(graph)
    else:
        importer = (
            from_exported_program if route == "torch" else padsched.relax.from_exported_program
        )
        mod = importer(program(name, dynamic))
    run = compiled(mod)
    for length in [shape[-1], 37] if dynamic else [shape[-1]]:
        x = random(*shape[:-1], length)
        expected = session.run(None, {"x": x})[0] if route == "onnx" else model(torch.from_numpy(x))
        np.testing.assert_allclose(run(x), expected, atol=1e-4)


@pytest.mark.parametrize("name", CASES)
def test_every_pad_of_a_model_is_found(name):
    found = padsched.explain(from_exported_program(program(name, False))).pads
    assert len(found) == CASES[name][2]
    assert name != "image" or {pad.fate for pad in found} == {"folded"}


def test_onnxs_own_pad_cases():
    from onnx.backend.test.case import node
    from onnx.backend.test.case.node import pad  # noqa: F401 (importing it records its cases)

    cases = [case for case in node._NodeTestCases if case.model.graph.node[0].op_type == "Pad"]
    assert {"test_reflect_pad", "test_wrap_pad", "test_edge_pad"} <= {case.name for case in cases}
    for case in cases:
        (x, *arguments), (expected,) = case.data_sets[0]
        graph = onnx.ModelProto()
        graph.CopyFrom(case.model)
        for value, given in zip(arguments, graph.graph.input[1:], strict=True):
            graph.graph.initializer.append(
                onnx.numpy_helper.from_array(np.asarray(value), given.name)
            )
        del graph.graph.input[1:]
        if case.name == "test_negative_pad_wrap":
            with pytest.raises(ValueError, match="has lost which side"):
                lower(from_onnx(graph))
            continue
        lowered = lower(from_onnx(graph))
        assert len(kernels(lowered)) == 1, case.name
        np.testing.assert_array_equal(runner(lowered, None)(x), expected, case.name)
