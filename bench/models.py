"""Small torch models that pad, with random weights. The tests and the benchmarks share them.

Each takes `zeros=True` to give the same model with zero padding, written as a user would write it.
"""

import io
import warnings
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.onnx import symbolic_helper

from bench.real_models import REAL_MODELS


class StyleGenerator(nn.Module):
    """A residual style-transfer generator: reflect pads before dense convolutions."""

    def __init__(self, width: int, zeros: bool = False) -> None:
        super().__init__()

        def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
            mode = "zeros" if zeros else "reflect"
            return nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode=mode)

        def layer(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
            return nn.Sequential(
                convolution(inputs, outputs, size, stride), nn.GroupNorm(outputs, outputs)
            )

        wide = 2 * width
        self.down = nn.Sequential(
            layer(3, width, 7), nn.ReLU(), layer(width, wide, 3, 2), nn.ReLU()
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(layer(wide, wide, 3), nn.ReLU(), layer(wide, wide, 3)) for _ in range(2)
        )
        self.up = nn.Sequential(convolution(wide, 3, 7), nn.Tanh())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.down(x)
        for block in self.blocks:
            x = x + block(x)
        return self.up(x)


class ImagePipeline(nn.Module):
    """A blur, the size of both gradients and a max filter, on each of `width` planes."""

    def __init__(self, width: int, zeros: bool = False) -> None:
        super().__init__()
        self.modes = ("constant",) * 2 if zeros else ("reflect", "replicate")
        weights = torch.rand(width, 1, 5, 5)
        self.blur = nn.Parameter(weights / weights.sum((2, 3), keepdim=True))
        sobel = torch.outer(torch.tensor([1.0, 2.0, 1.0]), torch.tensor([-1.0, 0.0, 1.0]))
        self.gradients = nn.Parameter(torch.stack([sobel, sobel.T]).repeat(width, 1, 1)[:, None])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = functional.pad(x, (2, 2, 2, 2), self.modes[0])
        x = functional.conv2d(x, self.blur, groups=len(self.blur))
        x = functional.pad(x, (1, 1, 1, 1), self.modes[1])
        x = functional.conv2d(x, self.gradients, groups=len(self.blur)).abs()
        x = functional.pad(x, (1, 1, 1, 1), self.modes[1])
        return functional.max_pool2d(x, 3, stride=1)


class AudioStack(nn.Module):
    """Dilated 1-D convolutions with reflect pads, and a depthwise smoothing filter."""

    def __init__(self, width: int, zeros: bool = False) -> None:
        super().__init__()
        mode = "zeros" if zeros else "reflect"
        self.first = nn.Conv1d(1, width, 7, padding=3, padding_mode=mode)
        self.dilated = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=step, dilation=step, padding_mode=mode)
            for step in (1, 3)
        )
        self.smooth = nn.Conv1d(width, width, 5, padding=2, groups=width, padding_mode=mode)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.first(x)
        for convolution in self.dilated:
            x = x + convolution(functional.leaky_relu(x, 0.2))
        return self.smooth(x)


class CausalBlock(nn.Module):
    """A video autoencoder's residual block. It repeats the first frame and never looks ahead."""

    def __init__(self, width: int, zeros: bool = False) -> None:
        super().__init__()
        self.mode = "constant" if zeros else "replicate"
        self.convolutions = nn.ModuleList(nn.Conv3d(width, width, 3) for _ in range(2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = x
        for convolution in self.convolutions:
            y = convolution(functional.pad(functional.silu(y), (1, 1, 1, 1, 2, 0), self.mode))
        return x + y


class WeatherBlock(nn.Module):
    """Circular in longitude and replicate in latitude, before a depthwise and a dense filter."""

    def __init__(self, width: int, zeros: bool = False) -> None:
        super().__init__()
        self.zeros = zeros
        self.depthwise = nn.Conv2d(width, width, 3, groups=width)
        self.dense = nn.Conv2d(width, width, 3)

    def pad(self, x: torch.Tensor) -> torch.Tensor:
        if self.zeros:
            return functional.pad(x, (1, 1, 1, 1))
        return functional.pad(
            functional.pad(x, (1, 1, 0, 0), "circular"), (0, 0, 1, 1), "replicate"
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.dense(self.pad(torch.relu(self.depthwise(self.pad(x)))))


class DeepSmoother(nn.Module):
    """`width` layers of a reflect pad and a depthwise filter, on four planes."""

    def __init__(self, width: int, zeros: bool = False) -> None:
        super().__init__()
        self.mode = "constant" if zeros else "reflect"
        weights = torch.rand(width, 4, 1, 3, 3)
        self.filters = nn.ParameterList(list(weights / weights.sum((3, 4), keepdim=True)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for weights in self.filters:
            x = functional.conv2d(functional.pad(x, (1, 1, 1, 1), self.mode), weights, groups=4)
        return x


class LonePad(nn.Module):
    """Pads the last two axes by one."""

    def __init__(self, mode: str) -> None:
        super().__init__()
        self.mode = mode

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.pad(x, (1, 1, 1, 1), self.mode)


MODELS = {
    "style": StyleGenerator,
    "image": ImagePipeline,
    "audio": AudioStack,
    "video": CausalBlock,
    "weather": WeatherBlock,
    "deep": DeepSmoother,
}


def create(name: str, width: int, zeros: bool = False) -> nn.Module:
    """The model, with the same weights in every process."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = REAL_MODELS[name](width) if name in REAL_MODELS else MODELS[name](width, zeros)
        return model.eval().requires_grad_(False)


def free_axes(x: torch.Tensor) -> range:
    """Height and width, or the length of a signal."""
    return range(max(x.ndim - 2, 2), x.ndim)


def to_program(model: nn.Module, x: torch.Tensor, dynamic: bool) -> torch.export.ExportedProgram:
    """The model as `torch.export` captures it."""
    shapes = ({axis: torch.export.Dim.DYNAMIC for axis in free_axes(x)},) if dynamic else None
    return torch.export.export(model, (x,), dynamic_shapes=shapes)


def _onnx_pad(graph: Any, x: Any, widths: Any, mode: Any, _value: Any) -> Any:
    """One Pad node with constant widths, which are the only ones that TVM imports."""
    pairs = symbolic_helper._parse_arg(widths, "is")
    name = symbolic_helper._parse_arg(mode, "s")
    axes = torch.arange(-1, -1 - len(pairs) // 2, -1)
    return graph.op(
        "Pad",
        x,
        graph.op("Constant", value_t=torch.tensor(pairs[::2] + pairs[1::2])),
        graph.op("Constant", value_t=torch.tensor(0.0)),
        graph.op("Constant", value_t=axes),
        mode_s={"replicate": "edge", "circular": "wrap"}.get(name, name),
    )


def to_onnx(model: nn.Module, x: torch.Tensor, dynamic: bool) -> bytes:
    """The model as a serialized ONNX graph, from `x` to `y`."""
    axes = {"x": {axis: f"n{axis}" for axis in free_axes(x)}} if dynamic else None
    file = io.BytesIO()
    torch.onnx.register_custom_op_symbolic("aten::pad", _onnx_pad, 19)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model,
            (x,),
            file,
            input_names=["x"],
            output_names=["y"],
            dynamic_axes=axes,
            opset_version=19,
            dynamo=False,
        )
    return file.getvalue()
