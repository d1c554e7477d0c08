"""A model through `torch.export` or `torch.compile`. Eager torch is the oracle."""

import tempfile
import warnings
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import padsched
import torch
import torch._dynamo
import torch.nn.functional as F
from padsched_graph.inductor import inductor_version, libraries
from tvm.relax.frontend import torch as stock_importer

from tests.fuzz import layers
from tests.fuzz.cases import Case, EnterPhase, Kernel, Maker, UncheckedError
from tests.fuzz.model import Model
from tests.fuzz.relax_route import kernel_of

_POINTWISE = {
    "relu": torch.relu,
    "abs": torch.abs,
    "neg": torch.neg,
    "double": lambda x: x * 2,
    "exp": torch.exp,
}


def _part(x: torch.Tensor, axis: int, start: int | None, stop: int | None) -> torch.Tensor:
    return x[(*[slice(None)] * axis, slice(start, stop))]


def _pool(layer: layers.Pool, x: torch.Tensor) -> torch.Tensor:
    window = layer.taps, layer.stride, layer.padding
    if layer.kind == "max":
        return (F.max_pool1d if x.ndim == 3 else F.max_pool2d)(x, *window, 1, layer.rounds_up)
    pool = F.avg_pool1d if x.ndim == 3 else F.avg_pool2d
    return pool(x, *window, layer.rounds_up, layer.counts_padding)


def _apply(layer: layers.Layer, x: torch.Tensor, weights: torch.Tensor | None) -> torch.Tensor:
    if isinstance(layer, layers.Padding):
        widths = []
        for axis in range(x.ndim - 1, 1, -1):
            widths += [layers.width_at(width, x.shape[axis]) for width in layer.widths[axis - 2]]
        return F.pad(x, widths, layer.mode, layer.fill if layer.mode == "constant" else None)
    if isinstance(layer, layers.Convolution):
        padding = "same" if isinstance(layer.padding, str) else layer.padding
        groups = 1 if layer.filters else weights.shape[0]
        convolve = F.conv1d if x.ndim == 3 else F.conv2d
        return convolve(x, weights, None, layer.stride, padding, layer.dilation, groups)
    if isinstance(layer, layers.Pool):
        return _pool(layer, x)
    if isinstance(layer, layers.Pointwise):
        return _POINTWISE[layer.name](x)
    if isinstance(layer, layers.Crop):
        return _part(x, layer.axis, layer.before, -layer.after)
    if isinstance(layer, layers.Difference):
        later = _part(x, layer.axis, layer.distance, None)
        return later - _part(x, layer.axis, None, -layer.distance)
    parts = _part(x, layer.axis, -layer.width, None), x, _part(x, layer.axis, None, layer.width)
    return torch.cat(parts, layer.axis)


class _Module(torch.nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.layers = model.stages
        for n, (layer, shape) in enumerate(
            zip(self.layers, model.shapes(model.shape), strict=False)
        ):
            has_weights = isinstance(layer, layers.Convolution)
            weights = torch.tensor(layer.weights(shape[1], model.dtype)) if has_weights else None
            self.register_buffer(f"w{n}", weights)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for n, layer in enumerate(self.layers):
            x = _apply(layer, x, getattr(self, f"w{n}"))
        return x


def _outputs(function: Callable[..., Any], model: Model, array: np.ndarray) -> list[np.ndarray]:
    x = torch.from_numpy(array).requires_grad_(model.has_gradient)
    y = function(x)
    outputs = [y]
    if model.has_gradient:
        dy = (torch.arange(y.numel()) % 7 - 3).to(y.dtype).reshape(y.shape)
        outputs += torch.autograd.grad(y, x, dy)
    return [output.detach().numpy().copy() for output in outputs]


@lru_cache(maxsize=1)
def _exported(model: Model) -> torch.export.ExportedProgram:
    sizes = (dict.fromkeys(model.symbolic, torch.export.Dim.AUTO),)
    example = torch.from_numpy(model.inputs()[0])
    try:
        return torch.export.export(_Module(model), (example,), dynamic_shapes=sizes)
    except Exception as error:
        raise UncheckedError(f"torch cannot export it: {error}") from error


def _is_taken_by(function: Callable[..., Any], x: np.ndarray) -> bool:
    try:
        function(torch.from_numpy(x))
    except (AssertionError, RuntimeError):
        return False
    return True


def cases(model: Model) -> list[Case]:
    torch.set_num_threads(model.threads)
    inputs, module = model.inputs(), _Module(model)
    if model.route == "export":
        # An exported program holds only at the sizes that pass its guards.
        guarded = _exported(model).module()
        inputs = [x for x in inputs if _is_taken_by(guarded, x)]
    return [Case([x], list(map(model.expected, _outputs(module, model, x)))) for x in inputs]


def _compiled(model: Model, maker: Maker) -> Kernel:
    torch._dynamo.reset()
    is_ours = maker is Maker.PADSCHED
    options = {"backend": "padsched"}
    function = torch.compile(
        _Module(model),
        dynamic=bool(model.symbolic),
        fullgraph=True,
        **(options if is_ours else {"backend": "inductor"}),
    )
    # An empty cache, so that each region is built, and leaves a library to show it.
    cache = tempfile.TemporaryDirectory()

    def kernel(inputs: list[Any], _: list[np.ndarray]) -> list[np.ndarray]:
        place = mock.patch.object(libraries, "cache_dir", lambda: cache.name)
        with place, inductor_version.without_graph_cache(), warnings.catch_warnings():
            # Otherwise torch would run a region that fails to build, and get it right.
            warnings.filterwarnings("error", "padsched leaves")
            outputs = _outputs(function, model, inputs[0])
        if is_ours and not any(Path(cache.name).rglob("*.so")):
            raise UncheckedError("padsched took no region")
        return outputs

    return kernel


def build(model: Model, maker: Maker, enter: EnterPhase) -> Kernel:
    if model.route == "compile":
        return _compiled(model, maker)
    enter("import")
    importer = padsched.relax if maker is Maker.PADSCHED else stock_importer
    return kernel_of(importer.from_exported_program(_exported(model)), model, maker, enter)
