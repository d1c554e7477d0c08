"""What a region may hold: types, layouts and consumers, and a sample of torch's operator tests."""

import itertools
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from padsched._base.ffi_api import is_dense_convolution
from padsched_graph.inductor import speed
from torch.testing import assert_close
from torch_support import backend  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.filterwarnings("error:padsched leaves")
LOOSE = {"atol": 1e-4, "rtol": 1e-4}


def padded(x, width=1, mode="reflect"):
    return F.pad(x, (width,) * 2 * (x.ndim - 2), mode)


def windows(x, size):
    return padded(x, size // 2, "replicate").unfold(2, size, 1).unfold(3, size, 1)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_types_and_layouts_pass_with_no_copy_and_sum_in_float32(backend, dtype, layout):
    weight = torch.randn(12, 1, 7, 7).to(dtype)
    x = torch.randn(2, 12, 9, 21).to(dtype).contiguous(memory_format=layout)

    def function(x, weight):
        return padded(x), F.conv2d(padded(x, 3), weight, groups=12)

    compiled = backend.compile(function)
    (pad, result), (expected_pad, expected) = compiled(x, weight), function(x, weight)
    assert_close(pad, expected_pad, atol=0, rtol=0, check_stride=True)
    assert result.stride() == expected.stride()
    exact = function(x.double(), weight.double())[1]
    assert_close(result.double(), exact, atol=1e-5, rtol=torch.finfo(dtype).eps * 0.51)
    assert len(backend.regions) == 2
    with torch.profiler.profile() as profile:
        compiled(x, weight)
    assert not [event.name for event in profile.events() if event.name.startswith("aten::")]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_convolutions_result_is_rounded_before_it_is_used(backend, dtype):
    def function(x, weight):
        return F.conv1d(padded(x), weight) - 1

    x, weight = torch.ones(1, 1, 40, dtype=dtype), torch.tensor([[[1, 2**-13, 0]]], dtype=dtype)
    assert not backend.compile(function)(x, weight).any()
    assert backend.regions


ELEMENT = torch.rand(7, 7, generator=torch.Generator().manual_seed(0))
EXTREMES = {
    "max pool": lambda x: F.max_pool2d(padded(x), 3, 1),
    "strided and dilated": lambda x: F.max_pool2d(x, 3, 2, 1, (1, 2)),
    "large min pool": lambda x: -F.max_pool2d(-padded(x, 3), 7, 1),
    "3-D": lambda x: F.max_pool3d(padded(x[None], mode="replicate"), 3, 1),
    "long": lambda x: F.max_pool1d(padded(x[0], 15), 31, 1),
    "unfold": lambda x: windows(x, 7).max(4)[0].max(4)[0],
    "erosion": lambda x: (windows(x, 3) - ELEMENT[:3, :3]).amin((-1, -2)),
    "large dilation": lambda x: (windows(x, 7) + ELEMENT).flatten(-2).amax(-1),
}


@pytest.mark.parametrize("name", EXTREMES)
def test_extremes_of_windows_keep_nan_and_infinity(backend, name):
    x = torch.randn(1, 2, 18, 37)
    x[0, 0, 1, 1], x[0, 0, 12, 30], x[0, 1, :9, :20] = torch.nan, torch.inf, -torch.inf
    backend.check(EXTREMES[name], x)
    assert backend.regions
    assert name in ("long", "large dilation") or set(backend.fates) == {"folded"}


SUMS = {
    "3-D mean": lambda x: F.avg_pool3d(padded(x[None], mode="circular"), 3, 1),
    "own zeros": lambda x: F.avg_pool2d(x, 3, 2, 1, divisor_override=4),
    "unfold": lambda x: windows(x, 3).flatten(-2).mean(-1),
    "F.unfold": lambda x: F.unfold(padded(x), 3).view(1, 2, 9, -1).sum(2).view(x.shape),
    "functions": lambda x: (p := padded(x))[..., 2:].exp().sin() * p[..., :-2].tanh().sigmoid(),
    "choices": lambda x: torch.where(
        (p := padded(x))[..., 2:] > 0, p[..., :-2].erf(), 1 / p[..., 1:-1]
    ),
}


@pytest.mark.parametrize("name", SUMS)
def test_sums_and_functions_fold_and_train(backend, name):
    backend.check(SUMS[name], torch.randn(1, 2, 9, 19), **LOOSE)
    assert set(backend.fates) == {"folded"}
    backend.check_training(SUMS[name], (1, 2, 9, 19), **LOOSE)


@pytest.mark.parametrize(
    ("taps", "options"),
    [
        (4, {"stride": 2, "padding": 1}),
        (5, {"stride": 3, "output_padding": 2}),
        (2, {"stride": 3, "padding": 2}),
        (3, {"dilation": 2, "padding": 5, "output_padding": 1}),
    ],
)
def test_a_transposed_filter_folds(backend, taps, options):
    weight, bias, x = torch.randn(2, 2, taps, taps), torch.randn(4), torch.randn(1, 2, 7, 19)
    x[0, 0, 3, 3] = torch.inf
    convolve = partial(F.conv_transpose2d, weight=weight, bias=bias, groups=2, **options)
    backend.check(lambda x: convolve(padded(x)), x)
    assert len(backend.regions) == 1


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int64])
def test_integers_wrap_around_as_in_torch(backend, dtype):
    def function(x):
        total = x.roll(1, 0) * 3 + x.roll(-1, 1) - x
        return torch.where(total > 100, total, torch.maximum(x, x.roll(1, 1)))

    backend.check(
        function, torch.randint(0, min(torch.iinfo(dtype).max, 2**40), (9, 70), dtype=dtype)
    )
    assert backend.regions


def test_a_filter_is_what_the_library_takes_for_one():
    for counts in itertools.product(range(1, 6), range(1, 14), (1, 3, 9, 18, 19, 49)):
        assert speed.is_dense(*counts) == is_dense_convolution(*counts)


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        *(("pad", mode) for mode in ("constant", "reflect", "replicate", "circular")),
        *((name, "") for name in ("conv1d", "conv2d", "conv_transpose1d")),
        *((name, "") for name in ("avg_pool2d", "avg_pool3d", "max_pool2d")),
    ],
)
def test_a_sample_of_torchs_operator_tests(backend, name, variant):
    from torch.testing._internal.common_methods_invocations import op_db

    key = f"nn.functional.{name}", variant
    info = next(each for each in op_db if (each.name, each.variant_test_name) == key)
    samples = list(info.sample_inputs("cpu", torch.float32))
    samples = samples[:: -(-len(samples) // 8)]

    def function(inputs):
        if name != "pad":  # Most of them pad nothing.
            wrapped = lambda x: torch.cat([x[..., -1:], x], -1)  # noqa: E731
            inputs = list(map(wrapped, inputs))
        return [info.op(x, *s.args, **s.kwargs) for x, s in zip(inputs, samples, strict=True)]

    inputs = [sample.input for sample in samples]
    assert_close(backend.compile(function)(inputs), function(inputs), atol=1e-3, rtol=1e-4)
    assert backend.regions


@pytest.mark.parametrize("mode", ["reflect", "replicate"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_inductor_takes_back_any_gradient(backend, mode, rank):
    function = partial(padded, mode=mode)
    compiled = backend.compile(function, options={"emulate_precision_casts": True})
    x = torch.randn(1, 2, *[4] * rank, requires_grad=True)
    assert_close(*(torch.autograd.grad(f(x).sum(), x) for f in (compiled, function)))
    assert not backend.regions
