"""A stencil program in a Relax model is one pass on a GPU."""

import numpy as np
import padsched
import pytest
import torch
import tvm
from devices import on_device
from gpu import launches
from stencils import random_values
from tvm import relax
from tvm.relax import op

SHAPE = (2, 4, 40, 64)


def padded(x, mode="reflect"):
    return op.nn.pad(x, [0, 0, 0, 0, 1, 1, 1, 1], mode)


def differences(x):
    p = padded(x, "replicate")
    below, right = (
        op.strided_slice(p, [2, 3], [h, w], [h + 40, w + 64]) for h, w in ((2, 1), (1, 2))
    )
    return [op.abs(below - x), op.abs(right - x)]


def variation(x):
    return op.add(*differences(x))


def read_between(x):
    first = dilated(padded(x))
    between = op.nn.softmax(first)
    return relax.Tuple([between, dilated(padded(x, "replicate"))])


def dilated(x):
    return op.nn.max_pool2d(x, 3)


def shared_pad(x):
    p = padded(x)
    return dilated(p) + dilated(op.negative(p))


def kept_stencil(x):
    change = variation(x)
    return relax.Tuple([change, op.sum(change, [2, 3])])


def dense(x):
    return op.mean(op.nn.conv2d(padded(x), relax.const(np.ones((8, 4, 3, 3), "float32"))))


# With the kernels that each has, a second one for the parts of a total aside.
MODELS = {
    "a sum": (lambda x: op.sum(variation(x)), 1),
    "a mean": (lambda x: op.mean(variation(x)), 1),
    "a pooled pool": (lambda x: op.max(dilated(padded(x)), [2, 3]), 1),
    "a pad with two readers": (shared_pad, 1),
    "a stencil that is also returned": (kept_stencil, 1),
    "two outputs of one pad": (lambda x: relax.Tuple(differences(x)), 1),
    "two sums of one pad": (lambda x: op.add(*map(op.sum, differences(x))), 1),
    "an output that is read before the other exists": (read_between, 3),
    "a mean behind a dense convolution": (dense, 3),
}


def model_of(body):
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType(SHAPE, "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            y = builder.normalize(body(x))
            is_tuple = isinstance(y, relax.Tuple)
            outputs = [builder.emit_output(each) for each in (y.fields if is_tuple else [y])]
        builder.emit_func_output(outputs)
    return relax.transform.CanonicalizeBindings()(
        relax.transform.EliminateCommonSubexpr()(builder.finalize())
    )


@pytest.mark.parametrize("name", MODELS)
def test_a_stencil_program(opencl, name):
    body, kernels = MODELS[name]
    lowered = padsched.relax.pipeline(opencl)(model_of(body))
    scheduled = [f for f in lowered.functions.values() if "tirx.is_scheduled" in f.attrs]
    assert len(scheduled) == kernels
    x = tvm.runtime.tensor(random_values(SHAPE, whole=True))
    ours = tvm.compile(on_device(lowered, opencl), "llvm", relax_pipeline=None)
    actual, expected = (
        relax.VirtualMachine(executable, tvm.cpu())["main"](x)
        for executable in (ours, tvm.compile(model_of(body), "llvm"))
    )
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-6)


class Gradients(torch.nn.Module):
    def forward(self, x):
        p = torch.nn.functional.pad(x, (1, 1, 1, 1), "replicate")
        return p[..., 1:-1, 2:] - p[..., 1:-1, :-2], p[..., 2:, 1:-1] - p[..., :-2, 1:-1]


def test_two_outputs_of_dynamic_size(opencl):
    sizes = dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
    program = torch.export.export(Gradients(), (torch.zeros(SHAPE),), dynamic_shapes=(sizes,))
    lowered = padsched.relax.pipeline(opencl)(padsched.relax.from_exported_program(program))
    assert sum("tirx.is_scheduled" in f.attrs for f in lowered.functions.values()) == 1
    built = tvm.compile(on_device(lowered, opencl), "llvm", relax_pipeline=None)
    for x in map(random_values, (SHAPE, (2, 4, 3, 131))):
        outputs = relax.VirtualMachine(built, tvm.cpu())["main"](tvm.runtime.tensor(x))
        for actual, expected in zip(outputs, Gradients()(torch.tensor(x)), strict=True):
            np.testing.assert_array_equal(actual.numpy(), expected.numpy())


class Residual(torch.nn.Module):
    def __init__(self, reduce):
        super().__init__()
        self.reduce = reduce

    def forward(self, x):
        p = torch.nn.functional.pad(x, (1, 1, 1, 1), "reflect")
        return self.reduce(p[..., 2:, 1:-1] + p[..., 1:-1, :-2] - x)


TORCH_REDUCTIONS = {
    "amax": (lambda r: r.abs().amax((2, 3)), 1),
    "amin": (lambda r: r.amin(2), 1),
    "argmax": (lambda r: r.flatten(2).argmax(2), 2),
    "var": (lambda r: r.var((2, 3)), 2),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", TORCH_REDUCTIONS)
def test_threads_share_a_reduction_that_keeps_nan(opencl, name, dtype):
    reduce, kernels = TORCH_REDUCTIONS[name]
    model, x = Residual(reduce), torch.tensor(random_values(SHAPE), dtype=dtype)
    x[0, 0, 17, 30], x[0, 1, -1, -1], x[0, 2, 5, 5] = np.nan, np.nan, np.inf
    mod = padsched.relax.from_exported_program(torch.export.export(model, (x,)))
    lowered = padsched.relax.pipeline(opencl)(mod)
    scheduled = [f for f in lowered.functions.values() if "tirx.is_scheduled" in f.attrs]
    assert len(scheduled) == kernels
    assert all(launches(function)[0]["blockIdx.x"] > 1 for function in scheduled)
    built = tvm.compile(on_device(lowered, opencl), "llvm", relax_pipeline=None)
    (y,) = relax.VirtualMachine(built, tvm.cpu())["main"](tvm.runtime.tensor(x.numpy()))
    np.testing.assert_allclose(y.numpy(), model(x).numpy(), rtol=1e-5)
