"""Convolutional models whose boundaries are not zeros, and the same models with zero padding."""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

from bench import real_models


class _PolePad(nn.Module):
    """Beyond a pole lies the same row, half a circle away."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        north, south = (row.roll(x.shape[3] // 2, 3) for row in (x[:, :, :1], x[:, :, -1:]))
        return functional.pad(torch.cat([north, x, south], 2), (1, 1, 0, 0), "circular")


def _tiling_decoder() -> nn.Module:
    """The last blocks of Stable Diffusion's decoder, as it is patched to make seamless textures."""

    def layer(filters: int) -> list[nn.Module]:
        wrapped = nn.Conv2d(128, filters, 3, padding=1, padding_mode="circular")
        return [nn.GroupNorm(32, 128), nn.SiLU(), wrapped]

    blocks = (real_models.Residual(*layer(128), *layer(128)) for _ in range(2))
    return nn.Sequential(*blocks, *layer(3))


def _weather() -> nn.Module:
    """With one block that has zeros beyond the poles, and one that looks across them."""
    across = real_models.weather_block(32)
    across.body[0], across.body[4] = _PolePad(), _PolePad()
    return nn.Sequential(real_models.weather_block(32), across)


MODELS: dict[str, Callable[[], nn.Module]] = {
    "CycleGAN": lambda: real_models.image_generator(64),
    "tiling decoder": _tiling_decoder,
    "causal video block": lambda: real_models.video_block(128),
    "weather": _weather,
    "MelGAN": lambda: real_models.vocoder(32),
}


def _with_zeros(model: nn.Module) -> None:
    """The convolutions pad for themselves, as far as their widths are even."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            layer.padding_mode = "zeros"
        for place, pad in enumerate(layer if isinstance(layer, nn.Sequential) else ()):
            if "Pad" in type(pad).__name__:
                widths = getattr(pad, "padding", (1, 1, 1, 1))
                evens = list(map(min, widths[::2], widths[1::2]))
                rest = [width - evens[side // 2] for side, width in enumerate(widths)]
                layer[place] = nn.ZeroPad3d(rest) if any(rest) else nn.Identity()
                layer[place + 1].padding = tuple(evens[::-1])


def create(name: str, has_zeros: bool) -> nn.Module:
    """With the same weights in every process."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = MODELS[name]().eval()
    if has_zeros:
        _with_zeros(model)
    return model
