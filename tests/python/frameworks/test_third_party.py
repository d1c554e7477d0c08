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
        ("Swin2SR", (1, 3, 13, 11), 1),
        ("HunyuanVideo block", (1, 64, 3, 6, 6), 2),
        ("log-mel", (1, 1, 1600), 0),
    ],
)
def test_a_model_runs_through_torch_compile(backend, name, shape, pads):
    model, x = third_party.create(name), torch.rand(shape)
    assert_close(backend.compile(model)(x), model(x), atol=1e-4, rtol=1e-4)
    assert backend.subgraphs
    assert backend.fates.count("folded") == pads


def test_a_filter_of_dynamic_size_trains(backend):
    def blur(x):
        return kornia.filters.gaussian_blur2d(x, (3, 3), (1.0, 1.0))

    compiled = backend.compile(blur, dynamic=True)
    for shape in [(2, 3, 12, 14), (4, 3, 9, 20)]:
        x, dy = torch.rand(shape, requires_grad=True), torch.rand(shape)
        assert_close(*[(y := f(x), *torch.autograd.grad(y, x, dy)) for f in (compiled, blur)])
    # The backward pass reads each padded tensor.
    assert backend.fates == ["stored", "stored"]


def test_widths_that_are_tensors_stay_in_torch(backend):
    from transformers.models.mimi.modeling_mimi import MimiConfig, MimiConv1d

    layer, x = MimiConv1d(MimiConfig(), 2, 4, 4, stride=2, pad_mode="reflect"), torch.rand(1, 2, 21)
    assert_close(backend.compile(layer)(x), layer(x))
