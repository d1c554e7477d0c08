"""Pads that are written by hand, through the back end and both importers."""

import io
import itertools

import numpy as np
import onnx
import onnxruntime
import padsched
import pytest
import torch
import torch.nn.functional as F
from padsched_graph.runs import Run, match_runs, runs_of_table
from relax_support import fates, runner
from torch.testing import assert_close
from torch_support import backend  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.filterwarnings("error:padsched leaves")


def across_poles(x):
    turned = x.roll(x.shape[-1] // 2, -1)
    return torch.cat([turned[..., :2, :].flip(-2), x, turned[..., -2:, :].flip(-2)], -2)


def around(x):
    return torch.arange(-2, x.shape[-1] + 2)


# Each with what the log calls it.
SPELLINGS = {
    "axis 2 replicate (2, 0)": lambda x: torch.cat([x[:, :, :1].repeat(1, 1, 2, 1), x], 2),
    "axis 2 replicate (0, 3)": lambda x: torch.cat([x, *[x[:, :, -1].unsqueeze(2)] * 3], 2),
    "axis 3 symmetric (2, 2)": lambda x: torch.cat(
        [x[..., :2].flip(-1), x, x[..., -2:].flip(-1)], -1
    ),
    "axis 3 reflect (2, 0)": lambda x: torch.cat([x.flip(-1)[..., -3:-1], x], -1),
    "axis 3 circular (2, 1)": lambda x: torch.cat([x[..., -2:], x, x[..., :1]], -1),
    "axis 3 circular (2, 2)": lambda x: x[..., around(x) % x.shape[-1]],
    "axis 3 replicate (2, 2)": lambda x: x.index_select(3, around(x).clamp(0, x.shape[-1] - 1)),
    "axis 2 constant (2, 0)": lambda x: torch.cat([x.new_ones(2, 3, 2, x.shape[3]), x], 2),
    "axis 2 in 3 pieces": across_poles,
}
# torch's older exporter spells these with tensors of sizes, or with a shift for one size alone.
LOST_IN_DYNAMIC_ONNX = {"axis 2 replicate (2, 0)", "axis 3 replicate (2, 2)", "axis 2 in 3 pieces"}


class Filtered(torch.nn.Conv2d):
    def __init__(self, pad):
        super().__init__(3, 3, 3, groups=3)
        self.pad = pad
        self.requires_grad_(False)

    def forward(self, x):
        return super().forward(self.pad(x))


def images(is_dynamic):
    return [torch.rand(2, 3, 12, 16), torch.rand(2, 3, 9, 22)][: 1 + is_dynamic]


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("name", SPELLINGS)
def test_the_back_end_folds_it(backend, name, is_dynamic):
    model = Filtered(SPELLINGS[name])
    compiled = backend.compile(model, dynamic=is_dynamic)
    for x in images(is_dynamic):
        assert_close(compiled(x), model(x))
    assert [(pad.description, pad.fate) for pad in backend.pads] == [(name, "folded")]


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("name", SPELLINGS)
def test_both_importers_fold_it(name, is_dynamic):
    model, (first, *_), file = Filtered(SPELLINGS[name]), images(is_dynamic), io.BytesIO()
    free = (2, 3) if is_dynamic else ()
    program = torch.export.export(
        model, (first,), dynamic_shapes=(dict.fromkeys(free, torch.export.Dim.AUTO),)
    )
    axes = {"x": {axis: f"n{axis}" for axis in free}}
    torch.onnx.export(model, (first,), file, dynamo=False, input_names=["x"], dynamic_axes=axes)
    exported = padsched.relax.from_exported_program(program)
    converted = padsched.relax.from_onnx(onnx.load_from_string(file.getvalue()))
    x, session = images(is_dynamic)[-1], onnxruntime.InferenceSession(file.getvalue())
    np.testing.assert_allclose(runner(exported)(x.numpy()), model(x), atol=1e-5)
    (expected,) = session.run(None, {"x": x.numpy()})
    np.testing.assert_allclose(runner(converted)(x.numpy()), expected, atol=1e-5)
    assert fates(exported) == ["folded"]
    if not (is_dynamic and name in LOST_IN_DYNAMIC_ONNX):
        assert fates(converted) == ["folded"]


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_rolls_and_an_even_window_fold(backend, is_dynamic):
    weight = torch.rand(3, 1, 2, 4)

    def function(x):
        same = F.conv2d(x, weight, padding="same", groups=3)
        return same, x.roll(1, -1) + x.roll((-1, 2), (2, 3)) - x

    for x in images(is_dynamic):
        backend.check(function, x, dynamic=is_dynamic)
    assert (len(backend.regions), set(backend.fates)) == (2, {"folded"})


def test_a_guard_catches_an_axis_that_is_shorter_than_its_edges(backend):
    def function(x):
        return torch.cat([x[..., :4].flip(-1), x, x[..., -4:].flip(-1)], -1) * 2

    for length in (9, 3, 4):
        backend.check(function, torch.rand(2, length), dynamic=True)
    assert backend.regions


def test_what_only_resembles_a_pad_keeps_its_values(backend):
    def function(x, y, indices):
        others = torch.cat([y[..., :2], x], -1), torch.cat([x, x], 0), x[..., indices]
        odd = torch.cat([x[..., 1:3], x, x[..., -1:]], -1), torch.cat([x[:, :1].flip(0), x], 1)
        return [each * 2 for each in (*others, *odd)]

    backend.check(function, torch.rand(3, 4, 8), torch.rand(3, 4, 8), torch.tensor([1, 0, 1, 2]))
    assert [pad.description for pad in backend.pads] == ["axis 2 in 3 pieces"]


def test_runs_are_a_pad_only_if_numpy_agrees():
    def table(runs):
        return [start + step * i for start, step, length in runs for i in range(length)]

    edges = [Run(*each) for each in itertools.product(range(5), (-1, 0, 1), (1, 2, 3))]
    edges = [run for run in edges if 0 <= run.last < 5]
    names, found = {"replicate": "edge", "circular": "wrap"}, 0
    for runs in itertools.product(edges, [Run(0, 1, 5)], edges):
        assert table(runs_of_table(np.array(table(runs)), 5)) == table(runs)
        if (pad := match_runs(runs, 5, int)) is not None:
            assert table(runs) == np.pad(range(5), pad[1:], names.get(pad.mode, pad.mode)).tolist()
            found += 1
    assert found >= 4 * 3 * 3
