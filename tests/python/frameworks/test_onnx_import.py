"""`padsched.relax.from_onnx`, against ONNX's own tests, onnxruntime and torch's exporters."""

import io
import itertools
import math

import numpy as np
import onnx
import onnxruntime
import padsched
import pytest
import torch
import torch.nn.functional as F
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


@pytest.mark.parametrize("pads", [(3, -1), (-2, 3)])
def test_a_cropping_wrap_from_the_stock_importer_is_refused(pads):
    with pytest.raises(ValueError, match=r"crops one side of axis 0.*padsched\.relax\.from_onnx"):
        runner(stock_from_onnx(one_pad("wrap", *pads)))


@pytest.mark.parametrize("pads", [(4, 1), (7, 7), (-3, 0), (-1, -2)])
def test_any_other_wrap_from_the_stock_importer_is_right(pads):
    model, x = one_pad("wrap", *pads), random(5)
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_array_equal(runner(stock_from_onnx(model))(x), expected)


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


def assert_as_onnxruntime(model, *inputs):
    run, session = runner(from_onnx(model)), onnxruntime.InferenceSession(model.SerializeToString())
    for x in inputs:
        (expected,), result = session.run(None, {"x": x}), run(x)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(result, expected, atol=1e-5)


WIDTHS = {
    "comparison": "c = Equal(s, five) p = Where(c, five, one)",
    "exact floats": "f = Cast<to = 1>(s) q = Div(f, three) r = Ceil(q) p = Cast<to = 7>(r)",
    "inexact floats": "f = Cast<to = 1>(s) q = Mul(f, tenth) p = Cast<to = 7>(q)",
    "truncation": "d = Sub(five, s) q = Div(d, five) m = Mod<fmod = 1>(d, five) p = Max(q, m)",
}


@pytest.mark.parametrize("sizes", ["5, 6", "h, w"])
@pytest.mark.parametrize("kind", WIDTHS)
def test_widths_from_shapes_equal_onnxruntime(kind, sizes):
    model = parsed(
        f"""g (float[{sizes}] x) => (float[a, b] y)
        <int64[2] five = {{5, 5}}, int64[2] one = {{1, 1}},
         float three = {{3}}, float tenth = {{0.1}}>
        {{
            s = Shape(x) {WIDTHS[kind]}
            axes = Constant<value_ints = [1]>() fill = Constant<value_float = 2.5>()
            y = Pad(x, p, fill, axes)
        }}"""
    )
    others = [random(10, 5), random(3, 30)] if "h" in sizes else []
    assert_as_onnxruntime(model, random(5, 6), *others)


@pytest.mark.parametrize(
    ("node", "size"),
    [
        ('MaxPool<auto_pad = "SAME_LOWER", kernel_shape = [3], strides = [2]>(x)', 9),
        ('MaxPool<auto_pad = "SAME_LOWER", kernel_shape = [4], strides = [3]>(x)', "n"),
        ('AveragePool<auto_pad = "SAME_UPPER", kernel_shape = [4], strides = [3]>(x)', "n"),
        ("LpPool<ceil_mode = 1, kernel_shape = [3], strides = [2]>(x)", "n"),
        ('Conv<auto_pad = "SAME_UPPER", strides = [4]>(x, w)', "n"),
        ('ConvTranspose<auto_pad = "SAME_LOWER", strides = [2]>(x, w)', "n"),
    ],
)
def test_windows_equal_onnxruntime_at_each_remainder(node, size):
    model = parsed(
        f"g (float[1, 1, {size}] x) => (float[a, b, c] y) <float[1, 1, 3] w = {{1, 2, 4}}>"
        f"{{ y = {node} }}"
    )
    assert_as_onnxruntime(model, *(random(1, 1, n) for n in ([9] if size == 9 else range(6, 10))))


@pytest.mark.parametrize("bounds", [(-2, 2**63 - 1, 1), (4, -3, 2), (-1, -5, -2)])
def test_a_slice_of_a_dynamic_axis_is_clamped(bounds):
    start, end, step = (f"{{{number}}}" for number in bounds)
    model = parsed(
        f"g (float[n] x) => (float[m] y) <int64[1] a = {start}, int64[1] b = {end},"
        f" int64[1] axes = {{0}}, int64[1] c = {step}> {{ y = Slice(x, a, b, axes, c) }}"
    )
    assert_as_onnxruntime(model, random(1), random(3), random(12))


@pytest.mark.parametrize("size", [4, "n"])
def test_a_branch_may_pad_by_sizes(size):
    model = parsed(
        f"""g (float[{size}] x) => (float[m] y) <int64[1] four = {{4}}> {{
            s = Shape(x) c = Equal(s, four) p = Concat<axis = 0>(s, four)
            y = If(c) <
                then_branch = a () => (float[m] o) {{ o = Pad<mode = "edge">(x, p) }},
                else_branch = b () => (float[m] o) {{ o = Pad<mode = "wrap">(x, p) }}>
        }}"""
    )
    assert_as_onnxruntime(model, random(4), *[random(5)] * (size == "n"))


def test_sizes_without_a_name_are_independent():
    model = parsed("g (float[?, ?] x) => (float[a, b] y) { y = Relu(x) }")
    assert_as_onnxruntime(model, random(2, 3))


def test_a_kept_parameter_is_an_input():
    model = parsed(
        "g (float[2] x) => (float[3] y) <int64[2] p = {1, 0}, float v = {3}>"
        "{ u = Neg(v) y = Pad(x, p, u) }"
    )
    run = runner(from_onnx(model, keep_params_in_input=True))
    assert run(np.float32([1, 2]), np.int64([1, 0]), np.array(7, "float32")).tolist() == [-7, 1, 2]


def test_one_sign_of_infinity_is_detected():
    model = parsed("g (float[4] x) => (bool[4] y) { y = IsInf<detect_negative = 0>(x) }")
    assert_as_onnxruntime(model, np.float32([np.inf, -np.inf, np.nan, 1]))


@pytest.mark.parametrize("size", [3, "n"])
def test_a_wrong_shape_names_its_node(size):
    """TVM has only a stand-in for the mean, which matters only if the model uses it."""
    graph = (
        "g (float[{}, 2] x) => (float[a, b] {}) <float[2] w = {{1, 2}}>"
        "{{ y, mean = LayerNormalization(x, w, w) }}"
    )
    assert_as_onnxruntime(parsed(graph.format(size, "y")), random(3, 2))
    with pytest.raises(ValueError, match=r"LayerNormalization `y`: TVM gives .* but ONNX gives"):
        from_onnx(parsed(graph.format(size, "mean")))


class Panorama(torch.nn.Conv2d):
    def forward(self, x):
        return super().forward(torch.cat([x[..., -1:], x, x[..., :1]], -1))


class SameBlock(torch.nn.Module):
    """Pads as timm does, whose sizes are tensors while a model is traced."""

    def __init__(self):
        super().__init__()
        self.conv, self.skip = torch.nn.Conv1d(2, 2, 3, 2), torch.nn.Conv1d(2, 2, 1, 2)

    def forward(self, x):
        size = x.shape[2]
        if isinstance(size, torch.Tensor):
            total = (((size / 2).ceil() - 1) * 2 + 3 - size).clamp(min=0).long()
        else:
            total = torch.sym_max((math.ceil(size / 2) - 1) * 2 + 3 - size, 0)
        return self.conv(F.pad(x, (total // 2, total - total // 2))) + self.skip(x)


def through(route, model, x):
    """With a dynamic last axis."""
    sizes, file = ({x.ndim - 1: torch.export.Dim.AUTO},), io.BytesIO()
    if route == "export":
        program = torch.export.export(model, (x,), dynamic_shapes=sizes)
        return padsched.relax.from_exported_program(program)
    if route == "dynamo":
        torch.onnx.export(model, (x,), dynamo=True, verbose=False, dynamic_shapes=sizes).save(file)
    else:
        axes = {"x": {x.ndim - 1: "n"}}
        torch.onnx.export(model, (x,), file, dynamo=False, input_names=["x"], dynamic_axes=axes)
    return from_onnx(onnx.load_from_string(file.getvalue()))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("route", ["export", "dynamo", "trace"])
def test_same_padding_that_a_model_computes_is_folded(route):
    model = SameBlock().eval()
    mod = through(route, model, torch.rand(1, 2, 9))
    assert fates(mod) == ["folded"]
    run = runner(mod)
    for x in (torch.rand(1, 2, 9), torch.rand(1, 2, 14)):
        torch.testing.assert_close(torch.tensor(run(x.numpy())), model(x))


@pytest.mark.filterwarnings("ignore")
def test_a_cat_of_edges_of_dynamic_size_feeds_a_convolution():
    model, x = Panorama(2, 2, 3, padding=(1, 0)), torch.rand(1, 2, 5, 7)
    result = runner(through("trace", model, torch.rand(1, 2, 5, 9)))(x.numpy())
    torch.testing.assert_close(torch.tensor(result), model(x))


def test_a_resize_needs_whole_sizes():
    def resized(scale):
        return parsed(
            f"g (float[1,1,4,6] x) => (float[1,1,h,w] y) <float[4] s = {{1, 1, 2, {scale}}}>"
            '{ y = Resize<mode = "linear">(x, , s) }'
        )

    model, x = resized(1.5), random(1, 1, 4, 6)
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(runner(from_onnx(model))(x), expected, atol=1e-5)
    with pytest.raises(NotImplementedError, match=r"Resize.*scale 0.7 is no whole number"):
        from_onnx(resized(0.7))


def test_a_cast_is_not_folded_under_a_division():
    """TVM spells the cast with choices, and would take minutes to simplify their quotients."""
    model = parsed(
        "g (float[h,w] x) => (int32[a,b] y) <int64[4] pads = {1, 2, 2, 1}, int32 k = {-3}>"
        '{ i = Cast<to = 6>(x) p = Pad<mode = "reflect">(i, pads) q = Div(p, k) y = Mod(q, k) }'
    )
    mod, x = from_onnx(model), random(7, 9) * 50
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_array_equal(runner(mod)(x), expected)
