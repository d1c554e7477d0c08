"""The cut around a library's convolution: its values, its memory, and when it is chosen."""

import random
from functools import partial

import padsched
import pytest
import torch
import torch.nn.functional as F
from functorch.compile import aot_function, default_partition, nop
from padsched_graph.cut import costs
from padsched_graph.inductor import convolutions, speed, whole_pads
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch_support import backend  # noqa: F401

from bench.torch_memory import kept_bytes, peak_bytes

# ruff: noqa: F811
pytestmark = pytest.mark.filterwarnings("error:padsched leaves")
MODES = ("reflect", "replicate", "symmetric", "circular")
LOOSE = {"atol": 1e-4, "rtol": 1e-4}


@pytest.fixture
def always_cut(monkeypatch):
    monkeypatch.setattr(costs, "estimated", lambda work: costs.Shares(0, 1))
    monkeypatch.setattr(convolutions, "_has_region", lambda *_: False)


def pad_axis(x, axis, before, after, mode):
    size = x.shape[axis]
    if mode == "symmetric":
        ends = x.narrow(axis, 0, before), x.narrow(axis, size - after, after)
        head, tail = ([end.flip(axis)] * bool(end.numel()) for end in ends)
        return torch.cat([*head, x, *tail], axis)
    widths = [
        n for a in range(x.ndim - 1, 1, -1) for n in ((before, after) if a == axis else (0, 0))
    ]
    return F.pad(x, widths, mode)


def results_of(function, *tensors):
    """The output and all gradients."""
    tensors = [x.detach().requires_grad_() for x in tensors]
    y = function(*tensors)
    dy = torch.linspace(-1, 2, y.numel()).bfloat16().to(y.device, y.dtype).view(y.shape)
    return y, *torch.autograd.grad(y, tensors, dy)


def rewritten(function, graphs, measures=False):
    """Run by torch's own kernels. `graphs` gets the operators of the joint graph."""

    def partition(joint, *args, **options):
        convolutions.cut_convolutions(joint.graph, measures)
        graphs.append({str(node.target) for node in joint.graph.nodes})
        return default_partition(joint, *args, **options)

    table = whole_pads.decompositions(measures)
    return aot_function(function, nop, partition_fn=partition, decompositions=table)


def random_layer(draw):
    rank, groups, pads, options = draw.choice([1, 2, 2, 3]), draw.choice([1, 2]), [], []
    for axis in range(2, 2 + rank):
        taps, stride, dilation = draw.randint(2, 4), draw.randint(1, 3), draw.randint(1, 2)
        reach = (taps - 1) * dilation + 1
        before = draw.randint(1, reach - 1)
        after = draw.randint(0, before + (reach - 1 - before) // stride * stride)
        size = max(before + 1, after + 1, reach - before - after) + draw.choice([0, 1, 6])
        pads.append((axis, before, after, draw.choice(MODES + ("constant",) * (axis > 2))))
        options.append((size, taps, stride, dilation))
    draw.shuffle(pads)
    sizes, taps, strides, dilations = zip(*options, strict=True)

    def function(x, weight, bias):
        for axis, before, after, mode in pads:
            x = (
                pad_axis(x, axis, before, after, mode)
                if mode != "circular"
                else wrap(x, axis, before, after)
            )
        return torch.convolution(
            x, weight, bias, strides, [0] * rank, dilations, False, [0], groups
        )

    shapes = (2, 2 * groups, *sizes), (3 * groups, 2, *taps), (3 * groups,)
    return function, [torch.randn(shape, dtype=torch.float64) for shape in shapes]


def wrap(x, axis, before, after):
    head, tail = x.narrow(axis, x.shape[axis] - before, before), x.narrow(axis, 0, after)
    return torch.cat([head, x, *[tail] * bool(after)], axis)


@pytest.mark.parametrize("seed", range(40))
def test_random_layers_keep_their_outputs_and_gradients(always_cut, seed):
    torch.manual_seed(seed)
    (function, tensors), graphs = random_layer(random.Random(seed)), []
    assert_close(results_of(rewritten(function, graphs), *tensors), results_of(function, *tensors))
    assert {"padsched.convolution_rim.default", "padsched.convolution_gradients.default"} <= graphs[
        0
    ]


def reflected(x, weight, bias):
    return F.conv2d(F.pad(x, (1, 1, 2, 1), "reflect"), weight, bias)


def tensors_for(shape=(2, 16, 12, 14), **options):
    return [torch.randn(each, **options) for each in (shape, (16, 16, 3, 3), (16,))]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_it_is_as_close_to_float64_as_torch_is(always_cut, dtype):
    torch.manual_seed(0)
    tensors = tensors_for(dtype=dtype)
    exact = results_of(reflected, *(x.double() for x in tensors))
    ours, theirs = (results_of(f, *tensors) for f in (rewritten(reflected, []), reflected))
    for own, other, right in zip(ours, theirs, exact, strict=True):
        assert (own - right).norm() <= 1.25 * (other - right).norm()


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
@pytest.mark.parametrize(
    ("which", "at"), [(0, (0, 3, 1, 1)), (0, (1, 0, 11, 0)), (1, (2, 1, 0, 0))]
)
def test_nan_and_infinity_reach_the_same_outputs(always_cut, which, at, value):
    torch.manual_seed(0)
    tensors = tensors_for()
    tensors[which][at] = value
    ours, theirs = (results_of(f, *tensors) for f in (rewritten(reflected, []), reflected))
    assert_close(ours, theirs, equal_nan=True, **LOOSE)


@pytest.mark.parametrize(
    ("device", "measures", "is_cut"),
    [("meta", False, True), ("cuda", False, False), ("cuda", True, True)],
)
def test_the_rewrite_needs_no_real_device(monkeypatch, device, measures, is_cut):
    monkeypatch.setattr(convolutions, "shares_of", lambda work, _: costs.estimated(work))
    table = whole_pads.decompositions(measures)

    def evenly(x, *rest):
        return F.conv2d(F.pad(x, (1, 1, 1, 1), "replicate"), *rest)

    with FakeTensorMode():
        tensors = tensors_for((1, 16, 512, 512), device=device, dtype=torch.bfloat16)
        traced = torch.fx.experimental.proxy_tensor.make_fx(evenly, table)(*tensors)
    convolutions.cut_convolutions(traced.graph, measures)
    (result,) = traced.graph.output_node().all_input_nodes
    assert (result.meta["val"].shape, result.meta["val"].device.type) == ((1, 16, 512, 512), device)
    assert ("convolution_rim" in str(traced.graph)) == is_cut


def block(mode, width=16):
    layer = partial(nn.Conv2d, width, width, 3, padding=1, padding_mode=mode)
    return nn.Sequential(layer(), nn.Tanh(), layer())


@pytest.mark.parametrize("mode", ["reflect", "circular"])
def test_one_graph_trains_at_smaller_sizes(backend, always_cut, mode):
    model = block(mode)
    shapes = (3, 16, 11, 20), (2, 16, 7, 10), (3, 16, 4, 5)
    backend.check_training(model, *shapes, dynamic=True, parameters=[*model.parameters()], **LOOSE)
    assert backend.fates == ["cut", "cut"]
    assert "[convolution_backward] is cut" in backend.text


def test_a_causal_video_layer_with_channels_last(backend, always_cut):
    model = nn.Sequential(nn.ReplicationPad3d((1, 1, 1, 1, 2, 0)), nn.Conv3d(6, 10, 3, (1, 2, 2)))
    model.to(memory_format=torch.channels_last_3d)
    x = torch.randn(1, 6, 4, 9, 10).contiguous(memory_format=torch.channels_last_3d)
    assert_close(results_of(backend.compile(model), x), results_of(model, x), **LOOSE)
    assert backend.fates == ["cut"]


@pytest.mark.parametrize("before", [lambda x: x, torch.relu], ids=["itself", "activated"])
def test_an_input_that_the_graph_overwrites(backend, always_cut, before):
    def function(x, weight, bias):
        y = reflected(before(x), weight, bias)
        x.mul_(2)
        return y

    x, *rest = tensors_for()
    runs = ((f, x.clone()) for f in (backend.compile(function), function))
    ours, theirs = ((*results_of(partial(f, own), *rest), own) for f, own in runs)
    assert_close(ours, theirs, atol=1e-3, rtol=1e-4)
    assert "its input is overwritten" in backend.text


def test_a_small_input_of_dynamic_size_gets_a_stored_pad(backend):
    layer = nn.Conv2d(48, 48, 3, padding=1, padding_mode="reflect")
    with torch.no_grad():
        for sizes in ((260, 280), (250, 300), (20, 24)):
            backend.check(layer, torch.randn(1, 48, *sizes), dynamic=True, **LOOSE)
    assert (backend.text.count("): cut, as"), backend.text.count("): stored, as the cut")) == (1, 1)


def test_a_declared_range_of_sizes_is_not_narrowed(backend):
    layer = nn.Conv2d(48, 48, 3, padding=1, padding_mode="reflect")
    torch._dynamo.mark_dynamic(x := torch.randn(1, 48, 260, 280), 2, min=4, max=300)
    with torch.no_grad():
        backend.check(layer, x, dynamic=None, **LOOSE)
    assert "its sizes may be too small" in backend.text


def test_autocast_and_checkpointing(backend, always_cut):
    def function(*tensors):
        with torch.autocast("cpu", torch.bfloat16):
            return checkpoint(reflected, *tensors, use_reentrant=False)

    tensors = tensors_for()
    pairs = zip(
        *(results_of(f, *tensors) for f in (backend.compile(function), function)), strict=True
    )
    assert all(a.dtype == b.dtype and (a - b).norm() < 0.01 * b.norm() for a, b in pairs)
    assert "cut" in backend.fates


def test_training_needs_the_memory_of_zero_padding(backend):
    x, figures = torch.randn(1, 32, 256, 256, requires_grad=True), []
    for mode in ("reflect", "zeros"):
        model = backend.compile(block(mode, 32))
        step = partial(lambda model: (y := model(x)).backward(y.detach()), model)
        step()
        figures.append((kept_bytes(partial(model, x)), peak_bytes(step, x)))
    assert backend.fates == ["cut", "cut"]
    assert figures[0][0] == figures[1][0]
    assert figures[0][1] < 1.1 * figures[1][1]


def test_a_measurement_decides_under_that_option(backend):
    model, x = block("reflect"), torch.randn(1, 16, 6, 6)
    with torch.no_grad():
        assert_close(backend.compile(model, options={"measure": True})(x), model(x), **LOOSE)
    assert "to the library's time, and a stored pad" in backend.text


@pytest.mark.parametrize(
    ("mode", "filters", "size", "fate", "reason"),
    [
        ("circular", 64, 256, "cut", "the cut adds"),
        ("reflect", 64, 256, "cut", "the cut adds"),
        ("replicate", 64, 8, "stored", "the cut adds"),
        ("reflect", speed.FEW_FILTERS, 256, "folded", "our own convolution"),
    ],
)
def test_explain_gives_the_choice_and_its_reason(mode, filters, size, fate, reason):
    layer = nn.Conv2d(64, filters, 3, padding=1, padding_mode=mode)
    (pad,) = padsched.explain(torch.export.export(layer, (torch.empty(1, 64, size, size),))).pads
    assert (pad.fate, pad.description) == (fate, f"axis 2 {mode} (1, 1), axis 3 {mode} (1, 1)")
    assert reason in pad.reason
    assert pad.bytes_saved == (fate != "stored") * 64 * (size + 2) ** 2 * 4


def test_explain_takes_dynamic_sizes():
    layer, free = nn.Conv2d(64, 64, 3, padding=1, padding_mode="reflect"), torch.export.Dim.AUTO
    x, shapes = torch.empty(1, 64, 256, 260), ({2: free, 3: free},)
    (pad,) = padsched.explain(torch.export.export(layer, (x,), dynamic_shapes=shapes)).pads
    assert pad.fate == "cut"
    assert isinstance(pad.bytes_saved, str)
