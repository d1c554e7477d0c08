"""Models of kornia, transformers and diffusers, with small random weights."""

import kornia
import numpy as np
import padsched
import pytest
import torch
from relax_support import fates, runner
from torch.testing import assert_close
from torch_support import backend  # noqa: F401

from bench import third_party

# ruff: noqa: F811
pytestmark = pytest.mark.filterwarnings("error:padsched leaves")


@pytest.mark.parametrize(
    ("name", "pads"), [("Gaussian blur", 2), ("unsharp mask", 2), ("pyramid", 3), ("SSIM", 10)]
)
def test_kornia_folds_every_pad_through_the_importer(name, pads):
    model, x = third_party.create(name), torch.rand(2, 6, 32, 40)
    mod = padsched.relax.from_exported_program(torch.export.export(model, (x,)))
    assert fates(mod) == ["folded"] * pads
    np.testing.assert_allclose(runner(mod)(x.numpy()), model(x), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "shape", "pads"),
    [
        ("unsharp mask", (2, 3, 20, 24), 2),
        ("box blur", (1, 3, 20, 24), 2),
        ("Sobel", (1, 3, 20, 24), 1),
        ("Laplacian", (1, 3, 20, 24), 1),
        ("SSIM", (1, 6, 20, 24), 10),
        ("BigVGAN activation", (1, 64, 40), 3),
        ("Gray-Scott", (1, 2, 20, 24), 8),
        ("log-mel", (1, 1, 1600), 1),
    ],
)
def test_a_model_runs_through_torch_compile(backend, name, shape, pads):
    model, x = third_party.create(name), torch.rand(shape)
    assert_close(backend.compile(model)(x), model(x), atol=1e-4, rtol=1e-4)
    assert backend.regions
    assert backend.fates.count("folded") == pads


def test_a_filter_of_dynamic_size_trains(backend):
    def blur(x):
        return kornia.filters.gaussian_blur2d(x, (3, 3), (1.0, 1.0))

    backend.check_training(blur, (2, 3, 12, 14), (4, 3, 9, 20), dynamic=True)
    assert backend.fates[:2] == ["folded", "folded"]


@pytest.mark.parametrize("trains", [False, True])
def test_a_bilateral_filter_folds(backend, trains):
    """kornia sums shifted slices without a gradient, and unfolds windows with one."""
    x = torch.rand(1, 3, 12, 20, requires_grad=trains)
    backend.check(third_party.create("bilateral"), x, atol=1e-4, rtol=1e-4)
    assert "folded" in backend.fates


def test_widths_that_are_tensors_stay_in_torch(backend):
    from transformers.models.mimi.modeling_mimi import MimiConfig, MimiConv1d

    layer, x = MimiConv1d(MimiConfig(), 2, 4, 4, stride=2, pad_mode="reflect"), torch.rand(1, 2, 21)
    assert_close(backend.compile(layer)(x), layer(x))
    assert "has a tensor for a width" in backend.text
