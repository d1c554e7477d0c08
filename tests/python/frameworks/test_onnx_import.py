"""`padsched.relax.from_onnx`, against ONNX's own tests, onnxruntime and torch's exporters."""

import io
import itertools

import numpy as np
import onnx
import onnxruntime
import padsched
import pytest
import torch
import torch.nn.functional as F
from onnx.backend.test.case import node as node_tests
from relax_support import fates, random, runner
from tvm.relax.frontend.onnx import from_onnx as stock_from_onnx

from_onnx = padsched.relax.from_onnx


def parsed(graph, opset=19):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]>\n{graph}')


def one_pad(mode, before, after):
    return parsed(
        f"g (float[5] x) => (float[{5 + before + after}] y) <int64[2] pads = {{{before}, {after}}}>"
        f'{{ y = Pad<mode = "{mode}">(x, pads) }}'
    )


def test_the_node_tests_of_onnx_pass_as_shipped(monkeypatch):
    # Collecting runs every operator's generator unless told otherwise.
    monkeypatch.setattr(
        node_tests, "import_recursive", lambda _: __import__(f"{node_tests.__name__}.pad")
    )
    cases = node_tests.collect_testcases("Pad")
    assert len(cases) >= 6
    for case in cases:
        run = runner(from_onnx(case.model))
        for inputs, (expected,) in case.data_sets:
            np.testing.assert_array_equal(run(*map(np.asarray, inputs)), expected, case.name)


@pytest.mark.parametrize("mode", ["wrap", "reflect", "edge", "constant"])
def test_pads_given_at_run_time_equal_onnxruntime(mode):
    model = parsed(
        f'g (float[5] x, int64[2] pads) => (float[n] y) {{ y = Pad<mode = "{mode}">(x, pads) }}'
    )
    run, session = runner(from_onnx(model)), onnxruntime.InferenceSession(model.SerializeToString())
    x, compared = random(5), 0
    for pads in map(np.int64, itertools.product(range(-4, 8), repeat=2)):
        kept = 5 + np.minimum(pads, 0).sum()
        if kept > max(pads.max() * (mode == "reflect"), 0):
            np.testing.assert_array_equal(
                run(x, pads), session.run(None, {"x": x, "pads": pads})[0]
            )
            compared += 1
    assert compared > 40
    with pytest.raises(ValueError, match="crops more than all of axis 0"):
        run(x, np.int64([-4, -4]))


@pytest.mark.parametrize("pads", [(2, -3), (-3, 2), (5, -1), (-1, 6), (-4, 4), (7, 7), (-1, -2)])
def test_a_wrap_of_fixed_widths_equals_onnxruntime(pads):
    model, x = one_pad("wrap", *pads), random(5)
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_array_equal(runner(from_onnx(model))(x), expected)


def test_a_wide_reflect_repeats():
    x = random(5)
    result = runner(from_onnx(one_pad("reflect", 11, 6)))(x)
    np.testing.assert_array_equal(result, np.pad(x, (11, 6), "reflect"))


def test_a_cropping_wrap_from_the_stock_importer_points_to_ours():
    with pytest.warns(UserWarning, match=r"padsched\.relax\.from_onnx"):
        runner(stock_from_onnx(one_pad("wrap", 3, -1)))


def test_a_large_integer_fill_is_exact():
    fill = 2**53 + 1
    model = parsed(
        f"g (int64[2] x) => (int64[3] y) <int64[2] pads = {{1, 0}}, int64 v = {{{fill}}}>"
        "{ y = Pad(x, pads, v) }"
    )
    assert runner(from_onnx(model))(np.int64([1, 2])).tolist() == [fill, 1, 2]


def test_widths_may_be_attributes():
    model = parsed("g (float[2] x) => (float[5] y) { y = Pad<pads = [1, 2], value = 7.0>(x) }", 10)
    assert runner(from_onnx(model))(np.float32([1, 2])).tolist() == [7, 1, 2, 7, 7]


def test_bad_input_names_its_cause():
    model = parsed("g (float[2] x) => (float[n] y) <int64[3] p = {1, 1, 1}> { y = Pad(x, p) }")
    with pytest.raises(ValueError, match="Pad `y`: it has 3 pads for 1 axes"):
        from_onnx(model)
    with pytest.raises(TypeError, match=r"onnx\.load"):
        from_onnx("model.onnx")


class ToMultiple(torch.nn.Module):
    def __init__(self, mode):
        super().__init__()
        self.mode, self.conv = mode, torch.nn.Conv2d(3, 3, 3, groups=3)

    def forward(self, x):
        height, width = x.shape[2:]
        return self.conv(F.pad(x, (1, (8 - width % 8) % 8, 0, (8 - height % 8) % 8), self.mode))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_files_of_both_exporters_need_no_folding(dynamo, is_dynamic):
    model, file = ToMultiple("reflect" if dynamo else "replicate").eval(), io.BytesIO()
    x, options = torch.rand(1, 3, 13, 21), {}
    if is_dynamic and dynamo:
        options = {"dynamic_shapes": (dict.fromkeys((2, 3), torch.export.Dim.AUTO),)}
    elif is_dynamic:
        options = {"input_names": ["x"], "dynamic_axes": {"x": {2: "h", 3: "w"}}}
    if dynamo:
        torch.onnx.export(model, (x,), dynamo=True, verbose=False, **options).save(file)
    else:
        torch.onnx.export(model, (x,), file, dynamo=False, **options)
    mod = from_onnx(onnx.load_from_string(file.getvalue()))
    assert fates(mod) == ["folded"]
    run = runner(mod)
    for data in [x, torch.rand(1, 3, 16, 10)][: 1 + is_dynamic]:
        np.testing.assert_allclose(run(data.numpy()), model(data).detach(), atol=1e-5)


def test_a_float16_convolution_adds_in_float32():
    model = parsed(
        "g (float16[1,4096,1] x, float16[1,4096,1] w) => (float16[1,1,1] y) { y = Conv(x, w) }"
    )
    ones = np.ones((1, 4096, 1), "float16")
    result = runner(from_onnx(model))(ones, ones)
    assert (result.dtype, result.item()) == ("float16", 4096)
