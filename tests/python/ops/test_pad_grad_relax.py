"""`relax.transform.Gradient` on `relax.nn.pad`."""

import runpy
from pathlib import Path

import numpy as np
import padsched.relax
import pytest
import torch
import tvm
from gpu import CUDA, needs_nvcc
from gradients import ordered_sum, random_dy
from support import HOST, MODES, assert_same_bits
from tvm import relax

NONE = (0, 0)


def differentiated(shape, widths, mode):
    """The gradient of `sum(pad(x) * dy)` with respect to `x`, which is `pad_grad(dy)`."""
    padded = [n + before + after for n, (before, after) in zip(shape, widths, strict=True)]
    x = relax.Var("x", relax.TensorType(shape, "float32"))
    dy = relax.Var("dy", relax.TensorType(padded, "float32"))
    builder = relax.BlockBuilder()
    with builder.function("main", [x, dy]):
        with builder.dataflow():
            y = builder.emit(relax.op.nn.pad(x, [n for pair in widths for n in pair], mode), "y")
            loss = builder.emit_output(relax.op.sum(y * dy))
        builder.emit_func_output(loss)
    return relax.transform.Gradient("main", [x])(builder.get())


def gradient_of(mod):
    executable = tvm.compile(mod, HOST, relax_pipeline=padsched.relax.pipeline(HOST))
    adjoint = relax.VirtualMachine(executable, tvm.cpu())["main_adjoint"]

    def run(shape, dy):
        _, (dx,) = adjoint(tvm.runtime.tensor(np.zeros(shape, "float32")), tvm.runtime.tensor(dy))
        return dx.numpy()

    return run


@pytest.mark.parametrize(
    ("mode", "widths"),
    [
        *((mode, [NONE, (1, 2), (3, 1)]) for mode in MODES),
        ("edge", [NONE, (8, 0), (9, 12)]),
        ("reflect", [NONE, (8, 9), (-1, -2)]),
        ("symmetric", [NONE, (-4, 3), (2, -1)]),
    ],
)
def test_every_mode(mode, widths):
    shape = (2, 6, 20)
    dy = random_dy(shape, widths)
    dx = gradient_of(differentiated(shape, widths, mode))(shape, dy)
    assert_same_bits(dx, ordered_sum(dy, widths, mode))


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_a_pad_that_reaches_what_is_cropped_agrees_with_torch(mode):
    shape, widths = (2, 6, 9), [NONE, (2, -4), (-5, 4)]
    dy = random_dy(shape, widths)
    x = torch.zeros(shape, requires_grad=True)
    torch.nn.functional.pad(x, [-5, 4, 2, -4], mode).backward(torch.from_numpy(dy))
    dx = gradient_of(differentiated(shape, widths, mode))(shape, dy)
    np.testing.assert_allclose(dx, x.grad, atol=1e-4)


def test_symbolic_sizes():
    widths = [NONE, (2, 3)]
    run = gradient_of(differentiated([3, tvm.tirx.Var("n", "int64")], widths, "reflect"))
    for shape in [(3, 1), (3, 3), (3, 7), (3, 50)]:
        dy = random_dy(shape, widths)
        assert_same_bits(run(shape, dy), ordered_sum(dy, widths, "reflect"))


@pytest.mark.parametrize("target", [HOST, pytest.param(CUDA, marks=needs_nvcc)], ids=str)
@pytest.mark.parametrize(("mode", "width"), [("constant", 1), ("reflect", 1), ("replicate", 9)])
def test_the_pipeline_schedules_the_gradient(mode, width, target):
    mod = differentiated((2, 30, 40), [NONE, (width, width), (width, width)], mode)
    lowered = padsched.relax.pipeline(target)(mod)
    (kernel,) = [f for name, f in lowered.functions_items() if "pad_grad" in name.name_hint]
    assert "padsched.is_cut" in kernel.attrs
    assert "_flat[" in kernel.script()


def test_an_unknown_mode_is_an_error():
    with pytest.raises(ValueError, match="cannot differentiate pad `y`: unknown pad mode 'mirror'"):
        differentiated((4,), [(1, 1)], "mirror")


def test_the_example_recovers_its_image():
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "fit_image.py"))
    image = example["sample_image"](24)
    np.testing.assert_allclose(example["fit"](example["blur"](image), steps=200), image, atol=1e-3)
