"""Published architectures at their real widths, with random weights."""

import torch
from torch import nn
from torch.nn import functional


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body = nn.Sequential(*layers)
        self.shortcut = shortcut or nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.shortcut(x) + self.body(x)


class GlobePad(nn.Module):
    """Circular in longitude, and zero in latitude."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.pad(functional.pad(x, (1, 1, 0, 0), "circular"), (0, 0, 1, 1))


def image_generator(width: int) -> nn.Module:
    """CycleGAN's, with nine residual blocks."""

    def normed(*layers: nn.Module) -> nn.Module:
        return nn.Sequential(*layers, nn.InstanceNorm2d(layers[-1].out_channels))

    def block(channels: int) -> nn.Module:
        first, second = (
            normed(nn.ReflectionPad2d(1), nn.Conv2d(channels, channels, 3)) for _ in range(2)
        )
        return Residual(first, nn.ReLU(), second)

    layers = [normed(nn.ReflectionPad2d(3), nn.Conv2d(3, width, 7)), nn.ReLU()]
    for channels in (width, 2 * width):
        layers += [normed(nn.Conv2d(channels, 2 * channels, 3, 2, 1)), nn.ReLU()]
    layers += [block(4 * width) for _ in range(9)]
    for channels in (2 * width, width):
        layers += [normed(nn.ConvTranspose2d(2 * channels, channels, 3, 2, 1, 1)), nn.ReLU()]
    return nn.Sequential(*layers, nn.ReflectionPad2d(3), nn.Conv2d(width, 3, 7), nn.Tanh())


def vocoder(width: int) -> nn.Module:
    """MelGAN's generator, which makes 256 samples of each frame."""

    def block(channels: int, step: int) -> nn.Module:
        return Residual(
            nn.LeakyReLU(0.2),
            nn.ReflectionPad1d(step),
            nn.Conv1d(channels, channels, 3, dilation=step),
            nn.LeakyReLU(0.2),
            nn.Conv1d(channels, channels, 1),
            shortcut=nn.Conv1d(channels, channels, 1),
        )

    channels = 16 * width
    layers: list[nn.Module] = [nn.ReflectionPad1d(3), nn.Conv1d(80, channels, 7)]
    for ratio in (8, 8, 2, 2):
        channels //= 2
        wider = nn.ConvTranspose1d(2 * channels, channels, 2 * ratio, ratio, ratio // 2)
        layers += [nn.LeakyReLU(0.2), wider, *(block(channels, step) for step in (1, 3, 9))]
    last = nn.Conv1d(width, 1, 7)
    return nn.Sequential(*layers, nn.LeakyReLU(0.2), nn.ReflectionPad1d(3), last, nn.Tanh())


def video_block(width: int) -> nn.Module:
    """A residual block of a causal video autoencoder, such as HunyuanVideo's."""
    layers: list[nn.Module] = []
    for _ in range(2):
        pad = nn.ReplicationPad3d((1, 1, 1, 1, 2, 0))
        layers += [nn.GroupNorm(32, width), nn.SiLU(), pad, nn.Conv3d(width, width, 3)]
    return Residual(*layers)


def weather_block(width: int) -> nn.Module:
    """A residual block of WeatherBench's ResNet."""
    layers: list[nn.Module] = []
    for _ in range(2):
        layers += [GlobePad(), nn.Conv2d(width, width, 3), nn.LeakyReLU(0.3), nn.BatchNorm2d(width)]
    return Residual(*layers)


REAL_MODELS = {
    "generator": image_generator,
    "vocoder": vocoder,
    "video block": video_block,
    "weather block": weather_block,
}
