"""`FindPads` rewrites what is a pad, however it was imported, and nothing else."""

import numpy as np
import padsched
import pytest
import torch
import tvm_ffi
from padsched.relax import FindPads, SimplifyPads
from relax_support import kernels, lower, model, op, operators, pads, random, runner, stock_runner
from support import assert_same_bits, reference_pad
from torch.nn import functional
from tvm import relax, te, tirx, topi
from tvm.relax.frontend.torch import from_exported_program
from tvm.s_tir import ScheduleError

from bench import models

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

TOPI_PADS = {
    "constant": lambda x, a, b: topi.nn.pad(x, a, b, 2.5),
    "replicate": topi.nn.replicate_pad,
    "reflect": topi.nn.reflect_pad,
    "reflect by branches": lambda x, a, b: topi.nn.mirror_pad(x, a, b, "REFLECT"),
    "symmetric": topi.nn.mirror_pad,
    "circular": topi.nn.circular_pad,
}


def topi_model(form, shape, before, after):
    def body(builder, x):
        return builder.emit_te(
            lambda x: TOPI_PADS[form](x, before, after), x, primfunc_name_hint="f"
        )

    return model(body, shape)


class Lambda(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def imported(function, x, dynamic=False):
    return from_exported_program(models.to_program(Lambda(function), x, dynamic))


@pytest.mark.parametrize("shape", [(2, 5, 6), (2, "h", "w")], ids=str)
@pytest.mark.parametrize("form", TOPI_PADS)
def test_a_called_pad_is_found(form, shape):
    found = FindPads()(topi_model(form, shape, [0, 2, 0], [0, 3, 2]))
    assert pads(found) == [(form.split()[0], [0, 0, 2, 3, 0, 2])]
    assert [var.name_hint for var in found.get_global_vars()] == ["main"]
    relax.analysis.well_formed(found)


@pytest.mark.parametrize(("form", "size"), [("reflect by branches", 5), ("circular", "n")])
def test_onnxs_pads_crop_first(form, size):
    x, widths = random(5), [(-2, 3)]
    expected = reference_pad(x, widths, form.split()[0])
    assert_same_bits(runner(topi_model(form, [size], [-2], [3]))(x), expected)


@pytest.mark.parametrize("form", ["constant", "replicate", "reflect", "circular"])
def test_a_called_pad_that_crops_keeps_its_values(form):
    mod, x = topi_model(form, (4, 5), [-1, -3], [0, 4]), random(4, 5)
    assert "call_tir" not in operators(FindPads()(mod))
    assert_same_bits(runner(mod)(x), stock_runner(mod)(x))


@pytest.mark.parametrize(
    "element",
    [
        lambda x, i: x[tirx.max(tirx.min(i - 2, 4), 0)],
        lambda x, i: x[tirx.max(tirx.min(i - 2, 5), 1)],
        lambda x, i: x[(i * 5) % 6],
        lambda x, i: x[tirx.if_then_else(i == 9, 0, tirx.max(tirx.min(i - 2, 5), 0))],
        lambda x, i: x[tirx.if_then_else(i < 2, 2 - i, tirx.min(i - 2, 5))],
        lambda x, i: tirx.if_then_else(tirx.all(i >= 3, i < 8), x[i - 2], 0.0),
        lambda x, i: tirx.if_then_else(tirx.all(i >= 2, i < 8), x[i - 2], i.astype("float32")),
        lambda x, i: x[tirx.max(tirx.min(i - 2, 5), 0)] * 2,
    ],
)
def test_a_function_that_is_almost_a_pad_is_left_alone(element):
    mod = model(lambda b, x: b.emit_te(lambda x: te.compute([10], lambda i: element(x, i)), x), [6])
    assert FindPads()(mod).same_as(mod)


def test_a_fill_that_a_double_cannot_hold_is_kept():
    fill = 2**53 + 1
    mod = model(lambda b, x: b.emit_te(topi.nn.pad, x, [1], [1], fill), [2], dtype="int64")
    assert runner(mod)(np.array([1, 2])).tolist() == [fill, 1, 2, fill]


@pytest.mark.parametrize("form", ["reflect", "reflect by branches", "symmetric"])
def test_a_function_that_reads_out_of_bounds_is_named(form):
    with pytest.raises(ScheduleError, match=r"function `f`.*out of bounds.*padsched.ops.pad"):
        lower(topi_model(form, (3,), [7], [7]))


@pytest.mark.parametrize(
    ("mode", "widths", "shape"),
    [
        ("reflect", (1, 2, 3, 1), (1, 2, 5, 6)),
        ("reflect", (-3, 5, 0, 0), (1, 2, 5, 6)),
        ("replicate", (0, 0, 7, 2), (1, 2, 5, 6)),
        ("circular", (1, 2, 3, 1), (1, 2, 5, 6)),
        ("circular", (-1, 2, 0, 0), (1, 2, 5, 6)),
        ("circular", (1, 1, 1, 2, 2, 0), (1, 1, 2, 3, 4)),
    ],
    ids=str,
)
def test_torchs_default_forms_become_one_kernel(mode, widths, shape):
    x = torch.from_numpy(random(*shape))
    mod = imported(lambda x: functional.pad(x, widths, mode), x)
    assert [found for found, _ in pads(FindPads()(mod))] == [mode]
    lowered = lower(mod)
    assert len(kernels(lowered)) == 1
    assert_same_bits(runner(lowered, None)(x.numpy()), functional.pad(x, widths, mode).numpy())


def test_a_take_of_symbolic_size_is_found():
    mod = imported(
        lambda x: functional.pad(x, (1, 2, 3, 0), "reflect"), torch.ones(1, 2, 5, 6), True
    )
    found = FindPads()(mod)
    assert operators(found) == ["nn.pad"]
    assert pads(found) == [("reflect", [0, 0, 0, 0, 3, 0, 1, 2])]


@pytest.mark.parametrize(("mode", "expected"), [("clip", "replicate"), ("wrap", "circular")])
def test_a_takes_own_mode_can_make_the_pad(mode, expected):
    mod = model(lambda _, x: op.take(x, op.arange(-2, 8, 1, "int64"), 0, mode), [5])
    assert pads(FindPads()(mod)) == [(expected, [2, 3])]


def test_a_constant_table_is_a_pad_only_if_every_entry_agrees():
    table = np.pad(np.arange(5), (2, 7), "symmetric")

    def found(indices):
        return FindPads()(model(lambda _, x: op.take(x, relax.const(indices), -1), [2, 5]))

    assert pads(found(table)) == [("symmetric", [0, 0, 2, 7])]
    for position in range(len(table)):
        other = table.copy()
        other[position] = (other[position] + 1) % 5
        assert operators(found(other)) == ["take"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[:, torch.arange(-1, 7).clamp(0, 4)],
        lambda x: x[:, torch.arange(6)],
        lambda x: x[:, (x[0] > 0).long()],
        lambda x: torch.cat([x, -x], 1),
        lambda x: torch.cat([x[:, 1:], x[:, :1]], 1),
        lambda x: torch.cat([x[:, 2:3], x, x[:, :1]], 1),
        lambda x: x.slice_scatter(x[:, 3:5], 1, 0, 2),
    ],
)
def test_gathers_and_scatters_that_are_no_pad_are_left_alone(function):
    mod = imported(function, torch.ones(2, 6))
    assert FindPads()(mod).same_as(mod)


def test_a_pad_written_with_concatenations_is_found():
    def wrap(x):
        x = torch.cat([x[:, -2:], x, x[:, :1]], 1)
        return torch.cat([x[-1:], x], 0)

    found = SimplifyPads()(FindPads()(imported(wrap, torch.ones(4, 6))))
    assert pads(found) == [("circular", [1, 0, 2, 1])]


@pytest.mark.parametrize("mode", ["replicate", "circular"])
def test_our_importer_takes_dynamic_pads_that_tvms_cannot(mode):
    program = models.to_program(models.LonePad(mode), torch.ones(1, 2, 5, 6), dynamic=True)
    mod = padsched.relax.from_exported_program(program, unwrap_unit_return_tuple=True)
    assert pads(mod) == [(mode, [0, 0, 0, 0, 1, 1, 1, 1])]
    assert isinstance(mod["main"].ret_ty, relax.TensorType)


def test_finding_twice_changes_nothing():
    once = FindPads()(topi_model("circular", (4, "n"), [-1, 1], [2, 1]))
    assert tvm_ffi.structural_equal(FindPads()(once), once)
