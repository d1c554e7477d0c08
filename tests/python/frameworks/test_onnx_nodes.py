"""ONNX's own tests of Pad, the convolutions and the pools, with static and with dynamic sizes."""

import importlib
from unittest import mock

import numpy as np
import onnx
import onnxruntime
import padsched
import pytest
from onnx.backend.test.case import node as node_tests
from relax_support import runner

OPERATORS = ["Pad", "Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool"]
OPERATORS += ["GlobalMaxPool", "GlobalAveragePool"]


def collected():
    # Collecting runs every operator's generator unless told otherwise.
    with mock.patch.object(node_tests, "import_recursive"):
        cases = node_tests.collect_testcases(None)
    for operator in OPERATORS:
        importlib.import_module(f"{node_tests.__name__}.{operator.lower()}")
    return [case for case in cases if case.model.graph.node[0].op_type in OPERATORS]


CASES = collected()
# Its average counts the taps that `ceil_mode` puts beyond the pads. Those of onnxruntime, torch and
# TVM do not, so it is held to onnxruntime's values.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def with_dynamic_sizes(model, inputs):
    """The first input's sizes become symbolic, and the other inputs constants."""
    model = onnx.load_from_string(model.SerializeToString())
    for value in [model.graph.input[0], *model.graph.output]:
        for axis, size in enumerate(value.type.tensor_type.shape.dim):
            size.dim_param = f"{value.name}{axis}"
    for value, given in list(zip(model.graph.input, inputs, strict=True))[1:]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(given, value.name))
    return model, inputs[:1]


def test_each_operator_has_cases():
    assert {case.model.graph.node[0].op_type for case in CASES} == set(OPERATORS)


@pytest.mark.parametrize("is_dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_of_onnx_passes(case, is_dynamic):
    ((inputs, outputs),) = case.data_sets
    model, inputs = case.model, [np.asarray(each) for each in inputs]
    if case.name == DISPUTED:
        outputs = onnxruntime.InferenceSession(model.SerializeToString()).run(
            None, {"x": inputs[0]}
        )
    if is_dynamic:
        model, inputs = with_dynamic_sizes(model, inputs)
    results = runner(padsched.relax.from_onnx(model))(*inputs)
    for result, expected in zip(results if outputs[1:] else [results], outputs, strict=True):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(result, expected, rtol=case.rtol, atol=max(case.atol, 1e-6))
