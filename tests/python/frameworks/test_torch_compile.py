"""`torch.compile(model, backend="padsched")`, against eager torch."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from padsched_graph.inductor import measure, rewrite
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch_support import backend  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.filterwarnings("error:padsched leaves")
MODES = ["reflect", "replicate", "circular", "constant"]
LOOSE = {"atol": 1e-4, "rtol": 1e-4}
WEIGHT = torch.rand(3, 1, 3, 3)


def blur(x, mode="reflect"):
    return F.conv2d(F.pad(x, (1, 1, 1, 1), mode), WEIGHT, groups=3)


@pytest.mark.parametrize("mode", MODES)
def test_training_takes_both_directions_through_tvm(backend, mode):
    layer = torch.nn.Conv2d(4, 8, 3, groups=4)

    def function(x):
        return layer(F.pad(x, (2, 1, 0, 3), mode))

    backend.check_training(function, (2, 4, 9, 11), parameters=layer.parameters(), **LOOSE)
    assert "folded" in backend.fates
    assert mode == "constant" or any("gradient" in pad.description for pad in backend.pads)


@pytest.mark.parametrize("stride", [1, 2])
def test_a_fixed_filter_keeps_no_padded_tensor_for_its_gradient(backend, stride):
    def function(x):
        return F.conv2d(F.pad(x, (1, 1, 1, 1), "reflect"), WEIGHT, stride=stride, groups=3)

    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        backend.compile(function)(torch.rand(2, 3, 10, 13, requires_grad=True))
    assert [x.shape for x in saved] == [WEIGHT.shape]
    backend.check_training(function, (2, 3, 10, 13))
    assert "convolution_backward" in backend.regions[-1].getMessage()


@pytest.mark.parametrize("mode", ["reflect", "circular"])
def test_dynamic_sizes_and_widths_need_one_build_in_each_direction(backend, mode):
    def function(x):
        return F.pad(x, (1, -x.shape[-1] % 8), mode) * 2

    # torch itself traces a circular pad anew for a width below 2.
    lengths = 13, 21, 30, 27 if mode == "circular" else 24
    backend.check_training(function, *[(2, 3, n) for n in lengths], dynamic=True)
    assert len(backend.regions) == 2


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
    # Inductor transposes better.
    assert backend.fates == (["folded"] if x.stride()[2:] != (1, 12) else [])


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
    assert backend.regions


def test_nan_and_infinity_pass_as_in_torch(backend):
    def function(x):
        padded = F.pad(x, (1, 1), "reflect")
        clipped = padded.relu(), padded.clamp(-1, 1), F.relu6(padded), F.leaky_relu(padded)
        return *clipped, (padded + 1) - padded, (padded != padded).float(), 1 - padded**2

    x = torch.tensor([[[torch.nan, torch.inf, -torch.inf, -2.0, 0.5, 9.0]]])
    assert_close(backend.compile(function)(x), function(x), equal_nan=True)
    assert len(backend.regions) >= 6


def test_what_tvm_lacks_stays_with_inductor_with_its_order_and_effects(backend):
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
    assert ["newly built" in r.getMessage() for r in backend.regions] == [True, False, False]


def test_threads_may_call_one_model(backend):
    compiled, inputs = backend.compile(blur), [torch.rand(1, 3, 128, 128) for _ in range(16)]
    compiled(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(compiled, inputs)), list(map(blur, inputs)))
    assert len(backend.regions) == 1


def test_a_region_is_timed_once_and_touches_nothing_of_the_program(backend, monkeypatch):
    def function(x):
        return blur(x.mul_(2)) + torch.rand(1)

    results = []
    for options in ({"measure": True}, {"measure": False}):
        torch.manual_seed(0)
        x = torch.rand(1, 3, 64, 64)
        results.append((backend.compile(function, options=options)(x), x, torch.rand(1)))
    assert_close(*results)
    assert backend.text.count("us in Inductor") == 1
    torch.compiler.reset()
    monkeypatch.delattr(measure, "_least_seconds")
    backend.compile(function, options={"measure": True})(x)
    assert backend.text.count("us in Inductor") == 2


@pytest.mark.parametrize(
    ("options", "message"), [({"meassure": False}, "option meassure"), ({"measure": 1}, "not 1")]
)
def test_a_bad_option_is_named(backend, options, message):
    with pytest.raises(Exception, match=message):
        backend.compile(blur, options=options)(torch.rand(1, 3, 8, 8))


def test_modes_and_options_reach_inductor(backend):
    seen, x = [], torch.rand(1, 3, 8, 8)
    options = {"joint_custom_post_pass": lambda graph: seen.append(graph)}
    assert_close(backend.compile(blur, options=options)(x), blur(x))
    assert_close(backend.compile(blur, mode="reduce-overhead")(x), blur(x))
    assert (len(seen), len(backend.regions)) == (1, 2)


def test_what_follows_a_region_is_fused_by_inductor(backend):
    def function(x):
        return blur(x).softmax(-1).erfinv()

    compiled, x = backend.compile(function), torch.rand(1, 3, 20, 24)
    assert_close(compiled(x), function(x))
    with torch.profiler.profile() as profile:
        compiled(x)
    assert not [event.name for event in profile.events() if event.name.startswith("aten::")]
    assert backend.fates == ["folded"]


def test_a_result_is_torchs_own_memory(backend):
    padded = backend.compile(lambda x: F.pad(x, (1, 1), "reflect") * 2)(torch.ones(2, 4, 32))
    assert padded.resize_(4, 4, 34).shape == (4, 4, 34)
    assert backend.regions


def test_effects_happen_once(backend, capsys):
    buffer = torch.zeros(4)

    def function(x):
        torch._higher_order_ops.print("step")
        buffer.data = buffer.data + 1
        return F.pad(x, (1, 1), "reflect")

    backend.check(function, torch.rand(1, 2, 32))
    assert (capsys.readouterr().out.count("step"), buffer[0]) == (2, 2)


def test_a_pad_and_its_gradient_work_in_a_branch(backend):
    def function(x):
        branches = (lambda t, mode=mode: F.pad(t, (1, 1), mode) for mode in MODES[:2])
        return torch.cond(x.sum() > 0, *branches, (x,))

    backend.check_training(function, (1, 2, 9))


def test_a_graph_on_another_device_has_no_region(backend):
    with torch._subclasses.FakeTensorMode():
        x = torch.empty(1, 3, 8, 8, device="cuda")
        module = make_fx(lambda x: torch.ops.aten.constant_pad_nd(x, [1, 1]))(x)
    rewrite.replace_regions(module, measures=False)
    assert not backend.regions
    assert "it is on the device cuda" in backend.text


def test_a_pad_that_is_left_says_why_and_affects_no_other(backend):
    def function(x, mask):
        return blur(x), F.pad(mask, (1, 1))

    backend.check(function, torch.rand(1, 3, 8, 8), torch.rand(5) > 0.5)
    assert backend.fates == ["folded"]
    assert "stays with Inductor: its type is bool" in backend.text


def test_a_slice_may_have_symbolic_bounds(backend):
    def function(x, start, stop):
        return F.pad(x, (1, 1, 1, 1), "reflect")[..., start:stop:2, -100:] * 2

    for bounds in [(2, 7), (3, 100), (-4, -1)]:
        backend.check(function, torch.rand(2, 2, 8, 9), *bounds, dynamic=True)
    assert backend.regions


@pytest.mark.parametrize(("widths", "columns"), [((-7, 4), "787878"), ((2, -3), "45012345")])
def test_a_circular_pad_crops_first(backend, widths, columns):
    x, picked = torch.rand(1, 2, 9, requires_grad=True), list(map(int, columns))
    results = backend.compile(lambda x: F.pad(x, widths, "circular"))(x), x[..., picked]
    assert_close(*results)
    dy = torch.rand(1, 2, len(picked))
    assert_close(*[torch.autograd.grad(y, x, dy) for y in results])


def test_a_pad_before_windows_of_dynamic_size_stays_with_inductor(backend):
    def function(x):
        padded = F.pad(x, (0, -x.shape[-1] % 4))
        return padded.reshape(*padded.shape[:-1], -1, 4) + 1

    x = torch.rand(1, 2, 11, 13)
    assert_close(backend.compile(function, dynamic=True)(x), function(x))
    assert "stays with Inductor" in backend.text


def test_indices_in_an_array_are_not_taken_for_constants(backend):
    array = np.array([1, 0, 1, 2, 3])

    @torch._dynamo.nonstrict_trace
    def gather(x):
        return x[torch.from_numpy(array)]

    compiled, x = backend.compile(lambda x: gather(x) * 2), torch.arange(4.0)
    assert compiled(x).tolist() == [2, 0, 2, 4, 6]
    assert not backend.regions


@pytest.mark.parametrize(
    ("dtype", "fill", "is_taken"),
    [(torch.uint8, 255, True), (torch.uint8, 300, False), (torch.int8, -128, True)],
)
def test_a_region_takes_only_a_fill_that_its_type_holds(backend, dtype, fill, is_taken):
    compiled, x = (
        backend.compile(lambda x: F.pad(x, (1, 1), value=fill)),
        torch.ones(4, dtype=dtype),
    )
    held = fill if is_taken else fill % 256  # As Inductor wraps it.
    assert compiled(x).tolist() == [held, 1, 1, 1, 1, held]
    assert bool(backend.regions) == is_taken


def test_a_pad_folds_into_operands_whose_sizes_only_torch_knows_to_be_equal(backend):
    def function(x, skip):
        return torch.lerp(skip, F.pad(x, (1, 1), "reflect")[:, -1], 0.7)

    compiled = backend.compile(function, dynamic=True)
    for length in (13, 30):
        inputs = torch.rand(2, 3, length), torch.rand(2, length + 2)
        assert_close(compiled(*inputs), function(*inputs))
    assert backend.fates == ["folded"]
