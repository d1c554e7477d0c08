"""The torch module of one padded convolution."""

import torch
from torch import nn
from torch.nn import functional

from bench.suites.convolutions import Layer


class PaddedLayer(nn.Module):
    """With the same weights in every process. Zeros are the convolution's own padding."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.layer = layer
        kind = (nn.Conv1d, nn.Conv2d, nn.Conv3d)[len(layer.window) - 1]
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.convolution = kind(
                layer.shape[1], layer.filters, layer.window, layer.stride, dilation=layer.dilation
            ).requires_grad_(False)

    def pad(self, x: torch.Tensor) -> torch.Tensor:
        widths = [width for pair in reversed(self.layer.widths) for width in pair]
        return functional.pad(x, widths, self.layer.mode)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        own = self.convolution
        if self.layer.mode != "constant":
            return own(self.pad(x))
        widths = [before for before, _ in self.layer.widths]
        return functional.conv2d(x, own.weight, own.bias, own.stride, widths, own.dilation)
