"""`torch.compile(model, backend="padsched")`, against eager torch."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch_support import backend  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.filterwarnings("error:padsched leaves")
MODES = ["reflect", "replicate", "circular", "constant"]
WEIGHT = torch.rand(3, 1, 3, 3)


def blur(x, mode="reflect"):
    return F.conv2d(F.pad(x, (1, 1, 1, 1), mode), WEIGHT, groups=3)


@pytest.mark.parametrize("mode", MODES)
def test_training_takes_both_directions_through_tvm(backend, mode):
    layer = torch.nn.Conv2d(4, 5, 3)

    def loss(x):
        return layer(F.pad(x, (2, 1, 0, 3), mode)).relu().square().sum()

    x = torch.randn(2, 4, 9, 11, requires_grad=True)
    results = [
        (value := f(x), *torch.autograd.grad(value, [x, *layer.parameters()]))
        for f in (backend.compile(loss), loss)
    ]
    assert_close(*results, atol=1e-4, rtol=1e-4)
    assert len(backend.subgraphs) == 2
    assert mode == "constant" or "backward" in backend.subgraphs[1].getMessage()


@pytest.mark.parametrize("mode", ["reflect", "circular"])
def test_dynamic_sizes_and_widths_need_one_build_in_each_direction(backend, mode):
    def function(x):
        return F.pad(x, (1, -x.shape[-1] % 8), mode) * 2

    compiled = backend.compile(function, dynamic=True)
    for length in (13, 21, 30):
        x = torch.rand(2, 3, length, requires_grad=True)
        dy = torch.rand(function(x).shape)
        assert_close(*[(y := f(x), *torch.autograd.grad(y, x, dy)) for f in (compiled, function)])
    assert len(backend.subgraphs) == 2


def test_a_window_of_dynamic_size_gets_a_build_for_each_size(backend):
    def function(x, weight):
        half = weight.shape[-1] // 2
        return F.conv1d(F.pad(x, (half, half), "replicate"), weight, groups=x.shape[1])

    compiled = backend.compile(function, dynamic=True)
    for channels, length, taps in [(4, 20, 5), (4, 33, 5), (6, 20, 7)]:
        inputs = torch.rand(2, channels, length), torch.rand(channels, 1, taps)
        assert_close(compiled(*inputs), function(*inputs))
    assert backend.fates == ["folded", "folded"]


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.flatten()[1:361].view(1, 3, 10, 12),
        lambda x: x[:, :, ::2, 1:],
        lambda x: x.transpose(2, 3),
        lambda x: x.contiguous(memory_format=torch.channels_last),
        lambda x: x[:, :1].expand(-1, 3, -1, -1),
    ],
)
def test_views_come_in_right_and_results_have_the_strides_of_torch(backend, view):
    x = view(torch.rand(1, 3, 12, 12))
    assert_close(backend.compile(blur)(x), blur(x), check_stride=True)
    assert backend.fates == ["folded"]


def test_a_result_shares_memory_only_where_it_does_in_torch(backend):
    def function(x):
        padded = F.pad(x, (1, 1), "reflect")
        return F.pad(x, (0, 0), "reflect"), padded, padded[..., 1:], padded[..., 1:] * 2

    x = torch.rand(1, 2, 6)
    results = [f(x) for f in (backend.compile(function), function)]
    before = x.clone()
    for same, padded, *_ in results:
        same += 1
        padded += 1
    assert_close(*results)
    assert_close(x, before)
    assert len(backend.subgraphs) == 2


def test_nan_and_infinity_pass_as_in_torch(backend):
    def function(x):
        padded = F.pad(x, (1, 1), "reflect")
        clipped = padded.relu(), padded.clamp(-1, 1), F.relu6(padded), F.leaky_relu(padded)
        return *clipped, padded * 0, padded - padded, (padded + 1) - padded, 1 - padded**2

    x = torch.tensor([[[torch.nan, torch.inf, -torch.inf, -2.0, 0.5, 9.0]]])
    assert_close(backend.compile(function)(x), function(x), equal_nan=True)
    assert len(backend.subgraphs) == 1


def test_what_tvm_lacks_stays_in_torch_with_its_order_and_effects(backend):
    lstm = torch.nn.LSTM(12, 12)

    def function(x):
        first = torch.rand(x.shape)
        x.mul_(2)
        blurred = blur(x) + first + torch.rand(x.shape)
        return lstm(torch.fft.fft(blurred).abs()[0])[0], F.dropout(blurred)

    results = []
    for run in (backend.compile(function), function):
        torch.manual_seed(0)
        x = torch.rand(1, 3, 10, 12)
        results.append((run(x), x))
    assert_close(*results, atol=1e-4, rtol=1e-4)
    assert backend.fates == ["folded"]


def test_equal_layers_share_a_build(backend):
    layers = (torch.nn.Conv2d(4, 4, 3, padding=1, padding_mode="circular") for _ in range(3))
    model, x = torch.nn.Sequential(*layers).requires_grad_(False), torch.rand(1, 4, 8, 8)
    assert_close(backend.compile(model)(x), model(x))
    assert ["newly built" in r.getMessage() for r in backend.subgraphs] == [True, False, False]


def test_threads_may_call_one_model(backend):
    compiled, inputs = backend.compile(blur), [torch.rand(1, 3, 128, 128) for _ in range(16)]
    compiled(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(compiled, inputs)), list(map(blur, inputs)))
    assert len(backend.subgraphs) == 1


def test_a_timed_choice_gives_the_same_values(backend, caplog):
    x = torch.rand(1, 3, 200, 200)
    assert_close(torch.compile(blur, backend="padsched")(x), blur(x))
    assert "us in torch" in caplog.text


def test_a_failed_build_is_reported_and_torch_runs_the_subgraph(backend, monkeypatch):
    monkeypatch.setenv("CXX", "/bin/false")
    x = torch.rand(1, 3, 8, 8)
    with pytest.warns(UserWarning, match=r"padsched leaves \[reflection_pad2d, convolution\]"):
        assert_close(backend.compile(blur)(x), blur(x))


def test_an_unknown_option_is_named(backend):
    with pytest.raises(Exception, match="no option 'meassure'"):
        torch.compile(blur, backend="padsched", options={"meassure": False})(torch.rand(1, 3, 8, 8))


PROGRAM = """
import logging, os, torch
logging.basicConfig()
logging.getLogger("padsched.torch").setLevel("INFO")
torch.set_num_threads(2)
pad = lambda x: torch.nn.functional.pad(x, (1, 1, 1, 1), "reflect")
x = torch.rand(1, 64, 128, 128)
compiled = torch.compile(pad, backend="padsched", options={"measure": False}, dynamic=True)
assert compiled(x).equal(pad(x))

import tvm
threads = len(os.listdir("/proc/self/task"))
tvm.runtime.num_threads()
assert len(os.listdir("/proc/self/task")) > threads, "the kernel had started TVM's own pool"
"""


def test_a_second_process_reuses_the_build_and_neither_starts_a_pool(tmp_path):
    environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path), "TVM_NUM_THREADS": "3"}
    for origin in ("newly built", "from the cache"):
        run = subprocess.run(
            [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stderr
        assert origin in run.stderr


@pytest.mark.parametrize(("dynamic", "trains"), [(True, False), (False, True), (True, True)])
def test_a_resize_stays_one_call_where_torch_allows_it(backend, dynamic, trains):
    def function(x):
        return F.interpolate(blur(x), scale_factor=1.5, mode="bilinear")

    compiled = backend.compile(function, dynamic=dynamic)
    for size in (8, 14)[: 1 + dynamic]:
        x = torch.rand(2, 3, size, size + 2, requires_grad=trains)
        results = [f(x) for f in (compiled, function)]
        assert_close(*results)
        if trains:
            assert_close(*[torch.autograd.grad(y.sum(), x) for y in results])
    with torch.profiler.profile() as profile:
        compiled(x)
    is_whole = "aten::upsample_bilinear2d" in {event.name for event in profile.events()}
    assert is_whole == (not (dynamic and trains))


def test_timing_never_repeats_an_effect(backend):
    def doubles(x):
        return blur(x.mul_(2))

    def draws(x):
        return blur(x) + torch.rand(1)

    for function in (doubles, draws):
        results = []
        for run in (torch.compile(function, backend="padsched"), function):
            torch.manual_seed(0)
            x = torch.rand(1, 3, 64, 64)
            results.append((run(x), x, torch.rand(1)))
        assert_close(*results)


@pytest.mark.parametrize(("widths", "columns"), [((-7, 4), "787878"), ((2, -3), "45012345")])
def test_a_circular_pad_crops_first(backend, widths, columns):
    x, picked = torch.rand(1, 2, 9, requires_grad=True), list(map(int, columns))
    results = backend.compile(lambda x: F.pad(x, widths, "circular"))(x), x[..., picked]
    assert_close(*results)
    dy = torch.rand(1, 2, len(picked))
    assert_close(*[torch.autograd.grad(y, x, dy) for y in results])
    assert backend.fates == ["stored"]


def test_a_pad_is_stored_before_windows_of_dynamic_size(backend):
    def function(x):
        padded = F.pad(x, (0, -x.shape[-1] % 4))
        return padded.reshape(*padded.shape[:-1], -1, 4) + 1

    x = torch.rand(1, 2, 11, 13)
    assert_close(backend.compile(function, dynamic=True)(x), function(x))
    assert backend.fates == ["stored"]


@pytest.mark.parametrize("is_array", [False, True])
def test_a_captured_tensor_is_read_at_each_call(backend, is_array):
    array = np.ones((1, 1, 3), "float32")
    weight = torch.from_numpy(array) if is_array else torch.ones(1, 1, 3)

    @torch._dynamo.nonstrict_trace
    def smooth(x):
        return F.conv1d(x, (torch.from_numpy(array) if is_array else weight) / 3)

    compiled = backend.compile(lambda x: smooth(F.pad(x, (1, 1), "reflect")))
    assert_close(compiled(torch.ones(1, 1, 8)), torch.ones(1, 1, 8))
    weight.mul_(5)
    assert_close(compiled(torch.ones(1, 1, 8)), torch.full((1, 1, 8), 5.0))


@pytest.mark.parametrize(
    ("dtype", "fill", "is_taken"),
    [(torch.uint8, 255, True), (torch.uint8, 300, False), (torch.int8, -128, True)],
)
def test_a_subgraph_takes_only_a_fill_that_its_type_holds(backend, dtype, fill, is_taken):
    compiled, x = (
        backend.compile(lambda x: F.pad(x, (1, 1), value=fill)),
        torch.ones(4, dtype=dtype),
    )
    if is_taken:
        assert compiled(x).tolist() == [fill, 1, 1, 1, 1, fill]
    else:
        with pytest.raises(RuntimeError, match="overflow"):
            compiled(x)
    assert bool(backend.subgraphs) == is_taken


def test_constants_are_computed_once_unless_the_caller_gets_them(backend):
    def function(x):
        weight = torch.tensor([0.0, 1.0, 2.0]).exp().expand(2, 1, 3)
        return F.conv1d(F.pad(x, (1, 1), "reflect"), weight, groups=2), torch.ones(4)[1:]

    compiled, x = backend.compile(function), torch.rand(1, 2, 9)
    compiled(x)[1].zero_()
    with torch.profiler.profile() as profile:
        results = compiled(x)
    assert_close(results, function(x))
    assert "aten::exp" not in {event.name for event in profile.events()}


def test_a_pad_folds_into_operands_whose_sizes_only_torch_knows_to_be_equal(backend):
    def function(x, skip):
        return torch.lerp(skip, F.pad(x, (1, 1), "reflect")[:, -1], 0.7)

    compiled = backend.compile(function, dynamic=True)
    for length in (13, 30):
        inputs = torch.rand(2, 3, length), torch.rand(2, length + 2)
        assert_close(compiled(*inputs), function(*inputs))
    assert backend.fates == ["folded"]
