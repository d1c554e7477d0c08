"""`padsched.relax.from_exported_program`, on what real models do around their pads."""

import math

import numpy as np
import padsched
import pytest
import torch
import torch.nn.functional as F
import tvm
from relax_support import fates, kernels, lower, pads, runner
from tvm import relax

aten = torch.ops.aten
MODES = ["reflect", "replicate", "circular", "constant"]


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def imported(function, *inputs, axes=()):
    sizes = tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for _ in inputs)
    program = torch.export.export(Calling(function), inputs, dynamic_shapes=(sizes,))
    return padsched.relax.from_exported_program(program)


def assert_same(mod, function, *cases, tolerance=0):
    run = runner(mod)
    for inputs in cases:
        result, expected = run(*(x.numpy() for x in inputs)), function(*inputs).numpy()
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance)


def images(*sizes):
    return [(torch.rand(1, 2, *size),) for size in sizes]


@pytest.mark.parametrize("mode", MODES)
def test_a_pad_to_a_multiple_is_folded(mode):
    def function(x):
        return F.pad(x, (0, -x.shape[-1] % 8, 0, -x.shape[-2] % 8), mode) * 2

    mod = imported(function, torch.rand(1, 2, 13, 21), axes=(2, 3))
    assert fates(mod) == ["folded"]
    assert_same(mod, function, *images((13, 21), (16, 9), (24, 8)))


@pytest.mark.parametrize("mode", ["reflect", "constant"])
def test_a_pad_to_the_size_of_another_tensor_may_also_crop(mode):
    def function(x, skip):
        extra = skip.shape[-1] - x.shape[-1]
        return F.pad(x, (extra // 2, extra - extra // 2), mode) + skip

    cases = [(torch.rand(1, 2, a), torch.rand(1, 2, b)) for a, b in [(9, 12), (7, 7), (12, 9)]]
    mod = imported(function, *cases[0], axes=(2,))
    assert_same(mod, function, *cases)


def test_a_slice_cancels_a_pad_from_sizes_only_if_it_gives_the_input_back():
    def back(x):
        return F.pad(x, (2, -x.shape[-1] % 8), "replicate")[..., 2 : 2 + x.shape[-1]] + 1

    def shifted(x):
        return F.pad(x, (2, -x.shape[-1] % 8), "replicate")[..., 1 : 1 + x.shape[-1]] + 1

    for function in (back, shifted):
        mod = imported(function, torch.rand(1, 2, 13), axes=(2,))
        assert (fates(mod) == ["cancelled"]) == (function is back)
        assert_same(mod, function, *images((13,), (16,)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: aten.reflection_pad2d(x, [1, 2, 0, x.shape[2] % 3]),
        lambda x: aten.replication_pad3d(x, [1, 2, 0, 1, 1, 0]),
        lambda x: aten._pad_circular(x, [1, 2, 2, 1]),
        lambda x: aten._pad_enum(x, [1, 2, 2, 1], 2),
        lambda x: aten.constant_pad_nd(x, [20 - x.shape[3], 0], 1.5),
        lambda x: F.pad(x, ()) + 1,
    ],
)
def test_each_spelling_imports_at_dynamic_sizes(function):
    mod = imported(function, torch.rand(1, 2, 7, 9), axes=(2, 3))
    assert_same(mod, function, *images((7, 9), (11, 6)))


@pytest.mark.parametrize(
    ("join", "expected"),
    [
        (lambda x: [x[..., -2:], x, x[..., :1]], ("circular", [0, 0, 0, 0, 2, 1])),
        (lambda x: [x[..., :1].repeat(1, 1, 2), x], ("replicate", [0, 0, 0, 0, 2, 0])),
        (lambda x: [x[..., 1:3].flip(-1), x], ("reflect", [0, 0, 0, 0, 2, 0])),
        (lambda x: [x[..., 2:4], x], None),
    ],
)
def test_a_cat_of_edges_is_found_at_dynamic_sizes(join, expected):
    def function(x):
        return torch.cat(join(x), -1)

    mod = imported(function, torch.rand(1, 2, 9), axes=(2,))
    assert pads(padsched.relax.FindPads()(mod)) == ([expected] if expected else [])
    assert_same(mod, function, *images((9,), (6,)))


@pytest.mark.parametrize("window", [(3, 1, 1), (3, 2, 1), (7, 1, 3)])
def test_a_max_pool_of_dynamic_size_fuses_with_its_reader(window):
    def function(x):
        return F.max_pool2d(x, *window).relu()

    cases = images((9, 12), (20, 7))
    assert_same(imported(function, *cases[0], axes=(2, 3)), function, *cases)


def test_a_large_integer_fill_is_exact():
    mod = imported(lambda x: F.pad(x, (1, 0), value=2**53 + 2), torch.tensor([1, 2]))
    assert runner(mod)(np.int64([1, 2])).tolist() == [2**53 + 2, 1, 2]
    mod = imported(lambda x: aten.constant_pad_nd(x, [1, 0], 2**53 + 1), torch.tensor([1, 2]))
    assert runner(mod)(np.int64([1, 2])).tolist() == [2**53 + 1, 1, 2]


@pytest.mark.parametrize("axes", [(), (0, 2, 3)])
def test_a_view_of_other_axes_does_not_block_a_fold(axes):
    weight = torch.rand(1, 1, 3, 3)

    def function(x):
        padded = F.pad(x, (1, 1, 1, 1), "reflect")
        return F.conv2d(padded.view(-1, 1, *padded.shape[2:]), weight)

    x = torch.rand(2, 3, 8, 9)
    mod = imported(function, x, axes=axes)
    assert fates(mod) == ["folded"]
    others = [(torch.rand(3, 3, 5, 11),)] if axes else []
    assert_same(mod, function, (x,), *others, tolerance=1e-5)


def test_explain_says_that_a_view_of_a_padded_axis_blocks_the_fold():
    mod = imported(lambda x: F.pad(x, (1, 1), "reflect").view(1, 2, 2, 4), torch.rand(1, 2, 6))
    (pad,) = padsched.explain(mod).pads
    assert pad.fate == "stored"
    assert "cannot be folded through the reshape" in pad.reason


def test_a_resize_is_not_recomputed_at_each_tap():
    weight = torch.rand(2, 1, 3, 3)

    def function(x):
        large = F.interpolate(x, scale_factor=2.0, mode="nearest")
        return F.conv2d(F.pad(large, (1, 1, 1, 1), "reflect"), weight, groups=2)

    mod = imported(function, torch.rand(1, 2, 12, 20))
    assert fates(mod) == ["folded"]
    lines = [line for kernel in kernels(lower(mod)) for line in kernel.script().splitlines()]
    assert max(line.count("T.round(") for line in lines) == 2  # A row and a column.
    assert_same(mod, function, *images((12, 20)), tolerance=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.min(-1, keepdim=True)[0],
        lambda x: x.min(2)[1],
        lambda x: x.unfold(2, 3, 2),
        lambda x: x + torch.full_like(x, float("nan")),
        lambda x: torch.where(x > 0.5, x, float("nan")),
        lambda x: x.masked_fill(x > 0.5, float("nan")),
    ],
)
def test_operators_that_stock_tvm_lacks(function):
    x = torch.rand(1, 2, 7, 5)
    x[0, 1, 3, 2] = torch.nan
    assert_same(imported(function, x), function, (x,))


@pytest.mark.parametrize("bias", [False, True])
def test_a_float16_convolution_returns_float16(bias):
    layer = torch.nn.Conv2d(2, 3, 3, padding=1, padding_mode="reflect", bias=bias)
    layer, x = layer.half().requires_grad_(False), torch.rand(1, 2, 7, 5).half()
    assert_same(imported(layer, x), layer, (x,), tolerance=2e-3)


def test_a_missing_operator_is_named_with_the_way_out():
    with pytest.raises(NotImplementedError, match=r'_fft_r2c.*backend="padsched"'):
        imported(lambda x: torch.fft.rfft(x).abs(), torch.rand(8))


@pytest.mark.parametrize("mode", ["reflect", "constant"])
def test_slices_of_one_length_are_subtracted_at_dynamic_sizes(mode):
    def function(x):
        padded = F.pad(x, (1, 1), mode)
        return padded[..., 2:] - padded[..., :-2] + padded[..., 1:-1] * x[..., :40].sum()

    mod = imported(function, torch.rand(1, 2, 9), axes=(2,))
    assert_same(mod, function, *images((9,), (2,), (30,)), tolerance=1e-4)


def test_a_pad_is_stored_before_windows_of_dynamic_size():
    def function(x):
        padded = F.pad(x, (0, -x.shape[3] % 4, 0, -x.shape[2] % 4))
        return padded.reshape(1, 2, padded.shape[2] // 4, 4, padded.shape[3] // 4, 4) + 1

    mod = imported(function, torch.rand(1, 2, 11, 13), axes=(2, 3))
    assert fates(mod) == ["stored"]
    assert_same(mod, function, *images((11, 13), (7, 8)))


@pytest.mark.parametrize("axes", [(), (2, 3)])
def test_patches_of_a_padded_image(axes):
    def function(x):
        return F.unfold(F.pad(x, (1, 1, 1, 1), "reflect"), (2, 3), 2, (0, 1), (2, 1))

    assert_same(imported(function, torch.rand(1, 2, 9, 8), axes=axes), function, *images((9, 8)))


def test_the_memory_of_a_view_is_not_reused_while_it_is_needed():
    def function(x):
        flat = F.pad(x, (1, 1), "reflect").flatten(1)
        for mode in ("replicate", "circular"):
            x = F.pad(x + 1, (1, 1), mode).softmax(-1)[..., 1:-1]
        return flat * x.sum()

    mod = imported(function, torch.rand(1, 2, 9), axes=(2,))
    assert_same(mod, function, *images((9,), (20,)), tolerance=1e-5)


@pytest.mark.parametrize(
    "width",
    [
        lambda h, w: math.floor(w / 4 + h / 4),
        lambda h, w: math.ceil(w / 3 + h / 3),
        lambda h, w: math.ceil(w / h) + math.trunc((10 - h) / 4),
        lambda h, w: round(h / 2) + w**2 // 50,
    ],
)
def test_arithmetic_on_sizes_is_torchs(width):
    def function(x):
        return F.pad(x, (0, width(*x.shape[2:])))

    mod = imported(function, torch.rand(1, 2, 21, 30), axes=(2, 3))
    assert_same(mod, function, *images((21, 30), (5, 7), (7, 11), (14, 13)))


def test_a_size_may_be_an_operand():
    def function(x):
        return (x * (x.shape[2] / 2)).clamp(max=x.shape[2] / 3) - x.shape[2]

    mod = imported(function, torch.rand(1, 2, 9), axes=(2,))
    assert_same(mod, function, *images((9,), (4,)), tolerance=1e-6)


def test_sizes_at_which_the_model_takes_another_path_are_refused():
    def function(x):
        return F.pad(x, (0, 1), "reflect") if x.shape[2] % 2 else x

    mod = imported(function, torch.rand(1, 2, 9), axes=(2,))
    assert_same(mod, function, *images((9,), (5,)))
    with pytest.raises(AssertionError, match=r"exported only for sizes with `Ne\(Mod"):
        runner(mod)(np.ones((1, 2, 8), "float32"))
    # TVM registers its `relax.run` functions from Python, which a deployment may lack.
    assert "relax.run" not in tvm.compile(mod, "llvm").as_text()
    with pytest.raises(AssertionError, match="exported only for sizes with"):
        stock = tvm.relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
        stock["main"](tvm.runtime.tensor(np.ones((1, 2, 8), "float32")))


@pytest.mark.parametrize(
    ("function", "axis", "fits", "too_small"),
    [
        (lambda x: F.pad(x[..., :10], (1, 1), "reflect"), 2, (2, 2, 10), (2, 2, 4)),
        (lambda x: F.pad(x, (1, 1), "replicate")[..., 4:-4] + 1, 2, (2, 2, 7), (2, 2, 4)),
        (lambda x: F.pad(x, (1, 1), "replicate")[..., :4] + 1, 2, (2, 2, 2), (2, 2, 1)),
        (lambda x: F.pad(x, (1, 1), "replicate").squeeze(0), 0, (3, 2, 12), (1, 2, 12)),
    ],
)
def test_a_size_at_which_a_view_has_another_shape_is_refused(function, axis, fits, too_small):
    mod = imported(function, torch.rand(2, 2, 12), axes=(axis,))
    assert_same(mod, function, (torch.rand(fits),))
    with pytest.raises(AssertionError, match="exported only for sizes with"):
        runner(mod)(np.ones(too_small, "float32"))


@pytest.mark.parametrize(
    "work",
    [
        lambda p: p / 65535,
        lambda p: p * 1e-8,
        lambda p: p * 1e5,
        lambda p: p + 1e5,
        lambda p: 1e5 - p,
        lambda p: F.leaky_relu(p, 1e-8),
        lambda p: F.leaky_relu(p.float(), 0.0),
    ],
)
def test_a_number_is_rounded_as_torch_rounds_it(work):
    def function(x):
        return work(F.pad(x, (1, 0), "reflect"))

    x = torch.tensor([[[1000, 0, 60000, -60000, 0.25, math.nan]]]).half()
    assert_same(imported(function, x), function, (x,))


def test_a_size_that_the_export_fixed_is_fixed():
    mod = imported(
        lambda x: F.pad(x, (0, int(math.sqrt(x.shape[2])))), torch.rand(1, 2, 9), axes=(2,)
    )
    assert [int(size) for size in mod["main"].params[0].ty.shape.values] == [1, 2, 9]


@pytest.mark.parametrize("wrong", [lambda size: size - 1, lambda size: size // 2 * 2])
def test_a_wrong_shape_names_its_node(wrong):
    def convert(node, importer):
        x = importer.env[node.args[0]]
        end = wrong(x.ty.shape.values[0])
        return importer.block_builder.emit(relax.op.strided_slice(x, [0], [0], [end]))

    sizes = (({0: torch.export.Dim.AUTO},),)
    program = torch.export.export(Calling(torch.exp), (torch.rand(8),), dynamic_shapes=sizes)
    with pytest.raises(ValueError, match=r"exp.default `exp`: TVM gives .* but torch gives"):
        padsched.relax.from_exported_program(program, custom_convert_map={"exp.default": convert})


NONFINITE = {
    "pools": lambda x: [F.max_pool2d(x, 3, 1), -F.max_pool2d(-x, 7, 1, 3), F.max_pool3d(x, 2)],
    "indices": lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
    "activations": lambda x: [x.relu(), F.relu6(x), F.hardswish(x), F.elu(x), F.softshrink(x)],
    "bounds": lambda x: [x.maximum(x.flip(3)), x.minimum(x.flip(2)), x.clamp(0, 1), x.clamp(x[0])],
    "reductions": lambda x: [x.amax((2, 3)), x.amin(1), x.max(), *x.max(3), x.argmin(2)],
    "tests": lambda x: [x.isfinite(), x.isinf(), x.isnan(), x != x, x != 0, x.nan_to_num()],
    "literals": lambda x: [x.maximum(torch.full((1,), -math.inf)), torch.full_like(x, math.inf)],
}


@pytest.mark.parametrize("kind", NONFINITE)
def test_nan_and_infinity_go_through_as_in_torch(kind):
    def function(x):
        return NONFINITE[kind](F.pad(x, (1, 1, 1, 1), "reflect"))

    x = torch.randn(1, 2, 7, 20)
    x[0, 0, 2, 2:4], x[0, 1, :3, :3], x[0, 1, 5, 9] = math.nan, -math.inf, math.inf
    results = runner(imported(function, x))(x.numpy())
    for result, expected in zip(results, function(x), strict=True):
        torch.testing.assert_close(torch.tensor(result), expected, equal_nan=True)


def _pooled(x):
    return F.max_pool2d(F.pad(x, (1, 1, 1, 1), "reflect").relu(), 3, 2, 1).clamp(max=1.5)


def test_relu_bounds_and_pools_have_gradients():
    x = torch.randn(1, 2, 7, 9, requires_grad=True)
    program = torch.export.export(Calling(lambda x: _pooled(x).sum()), (x.detach(),))
    mod = padsched.relax.from_exported_program(program, unwrap_unit_return_tuple=True)
    mod = relax.transform.Gradient("main")(mod)
    built = tvm.compile(mod, "llvm", relax_pipeline=padsched.relax.pipeline())
    adjoint = relax.VirtualMachine(built, tvm.cpu())["main_adjoint"]
    _, (gradient,) = adjoint(tvm.runtime.tensor(x.detach().numpy()))
    _pooled(x).sum().backward()
    np.testing.assert_array_equal(gradient.numpy(), x.grad.numpy())


def test_nan_goes_through_in_another_layout():
    def function(x, weight):
        return _pooled(F.conv2d(x, weight))

    x, weight = torch.randn(1, 8, 7, 9), torch.eye(8)[..., None, None]
    x[0, 5, 2, 3] = math.nan
    convert = relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})
    mod = convert(imported(function, x, weight))
    assert mod.script().count('out_layout="NHWC"') == 2
    assert_same(mod, function, (x, weight))


def _shorts(x):
    return (x * 20).short()


ARGUMENTS_AND_TYPES = {
    "alpha": lambda x: torch.sub(torch.add(x, x * x, alpha=2), 3, alpha=-0.5),
    "integers and a float": lambda x: _shorts(x) * 0.5 + _shorts(x) / _shorts(x + 9),
    "a comparison with a float": lambda x: (_shorts(x) >= 2.5).float(),
    "a float64 from a number": lambda x: torch.rsub(x.double(), 0.1, alpha=3),
    "negative indices": lambda x: x[..., -1] + x[:, -2, :, 3],
    "a squeeze of a long axis": lambda x: x.squeeze(2).squeeze(0),
    "a squeeze of some axes": lambda x: x.squeeze((0, 2)) + x[None].squeeze(),
    "nearest": lambda x: F.interpolate(F.interpolate(x, scale_factor=2), size=(23, 31)),
    "bilinear": lambda x: F.interpolate(x, scale_factor=3, mode="bilinear"),
    "bicubic": lambda x: F.interpolate(x, (9, 17), mode="bicubic", align_corners=True),
}


@pytest.mark.parametrize("axes", [(), (2, 3)])
@pytest.mark.parametrize("kind", ARGUMENTS_AND_TYPES)
def test_no_argument_or_promotion_is_dropped(kind, axes):
    function, x = ARGUMENTS_AND_TYPES[kind], torch.rand(1, 2, 7, 10)
    assert_same(imported(function, x, axes=axes), function, (x,), tolerance=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"scale_factor": 1.7}, "no whole number"), ({"size": 4, "antialias": True}, "antialias")],
)
def test_a_resize_that_tvm_would_get_wrong_is_refused(options, cause):
    with pytest.raises(NotImplementedError, match=f"upsample_bilinear2d.*{cause}"):
        imported(lambda x: F.interpolate(x, mode="bilinear", **options), torch.rand(1, 2, 7, 10))
