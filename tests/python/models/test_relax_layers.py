"""The layers between a model's padded convolutions compute what they do under stock TVM."""

import numpy as np
import pytest
from relax_support import inner_buffers, kernels, lower, model, op, random, runner, stock_runner
from stencils import allocated_names, loops_of_kind
from tvm import relax, tirx


def padded(x, rank):
    return op.nn.pad(x, [0, 0] * (x.ty.ndim - rank) + [1, 0] * rank, "replicate")


def assert_as_stock(mod, *shapes):
    ours, stock = runner(mod), stock_runner(mod)
    for shape in shapes:
        np.testing.assert_array_equal(ours(random(*shape)), stock(random(*shape)))


def names(lowered):
    return " ".join(var.name_hint for var in lowered.get_global_vars())


def transposed(taps, strides, padding, extra, sizes, groups=1):
    convolve = (op.nn.conv1d_transpose, op.nn.conv2d_transpose, op.nn.conv3d_transpose)
    weight = relax.const(random(6, 4, *taps, seed=1))

    def body(builder, x):
        x = builder.emit(padded(x, len(taps)))
        return convolve[len(taps) - 1](x, weight, strides, padding, extra, groups=groups)

    return model(body, (2, 6, *sizes))


@pytest.mark.parametrize(
    ("taps", "strides", "padding", "extra", "groups"),
    [
        ([16], [8], [4, 4], [0], 1),
        ([7], [3], [5, 0], [2], 2),
        ([2], [2], [0, 1], [1], 1),
        ([3, 3], [2, 2], [1, 1, 1, 1], [1, 1], 1),
        ([4, 2], [3, 1], [0, 1, 2, 0], [0, 0], 3),
        ([2, 1, 3], [2, 1, 2], [0] * 6, [0, 0, 1], 1),
    ],
)
def test_a_transposed_convolution_is_split_into_phases(taps, strides, padding, extra, groups):
    mod = transposed(taps, strides, padding, extra, "dhw"[: len(taps)], groups)
    assert "transpose" not in names(lower(mod))
    assert_as_stock(mod, *[(2, 6, *sizes[-len(taps) :]) for sizes in ([1, 1, 1], [3, 5, 19])])


@pytest.mark.parametrize(("taps", "stride", "crop"), [(2, 3, 0), (3, 2, 6)])
def test_a_window_shorter_than_its_stride_or_its_crop_stays_transposed(taps, stride, crop):
    mod = transposed([taps], [stride], [crop, crop], [0], [9])
    assert "transpose" in names(lower(mod))
    assert_as_stock(mod, (2, 6, 9))


@pytest.mark.parametrize("groups", [1, 4, 16])
@pytest.mark.parametrize("sizes", [(40, 60), "hw"])
def test_a_group_norm(groups, sizes):
    gamma, beta = (relax.const(random(16, seed=seed)) for seed in (1, 2))
    mod = model(
        lambda _, x: op.nn.relu(op.nn.group_norm(padded(x, 2), gamma, beta, groups, 1, [2, 3])),
        (2, 16, *sizes),
    )
    assert_as_stock(mod, (2, 16, 40, 60))
    norm = kernels(lower(mod))[-1]
    assert loops_of_kind(norm.body, tirx.ForKind.PARALLEL)
    assert len(inner_buffers(norm)) <= 2, "more than the two sums"


def test_an_instance_norm_has_threads_only_in_a_model_that_pads():
    gamma, beta = (relax.const(random(8, seed=seed)) for seed in (1, 2))

    def normed(x):
        return op.nn.instance_norm(x, gamma, beta, 1, [2, 3])

    with_pad = model(lambda _, x: normed(padded(x, 2)), (1, 8, "h", "w"))
    without = model(lambda _, x: normed(x), (1, 8, "h", "w"))
    assert_as_stock(with_pad, (1, 8, 1, 1), (1, 8, 30, 17))
    assert len(loops_of_kind(kernels(lower(with_pad))[-1].body, tirx.ForKind.PARALLEL)) == 2
    assert not loops_of_kind(kernels(lower(without))[-1].body, tirx.ForKind.PARALLEL)


@pytest.mark.parametrize("is_constant", [False, True])
def test_only_weights_that_vary_are_packed_in_the_call(is_constant):
    weight = random(3, 3, 5, 6, seed=1)

    def body(_, x, w):
        wide = op.nn.pad(x, [0, 0, 1, 1, 1, 1, 0, 0], "reflect")
        w = relax.const(weight) if is_constant else w
        return op.nn.conv2d(wide, w, data_layout="NHWC", kernel_layout="HWIO")

    mod, x = model(body, (1, 9, 20, 5), weight.shape), random(1, 9, 20, 5)
    (kernel,) = kernels(lower(mod))
    assert ("packed" in allocated_names(kernel.body)) != is_constant
    np.testing.assert_array_equal(runner(mod)(x, weight), stock_runner(mod)(x, weight))


def test_a_bias_an_activation_and_a_residual_share_the_convolutions_pass():
    weight, bias = relax.const(random(8, 8, 3, seed=1)), relax.const(random(8, 1, seed=2))

    def body(_, x):
        wide = op.nn.pad(op.nn.leakyrelu(x, 0.2), [0, 0, 0, 0, 2, 0], "reflect")
        return op.add(op.nn.relu(op.add(op.nn.conv1d(wide, weight), bias)), x)

    mod = model(body, (1, 8, "n"))
    (kernel,) = kernels(lower(mod))
    assert not inner_buffers(kernel)
    assert_as_stock(mod, (1, 8, 3), (1, 8, 1000))
