"""Padded dense convolutions from real architectures, each with its bias, at their real sizes."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from bench.spec import Contender, Goal, Suite, Task, each_alone, tvm_contender

PEAK_ELEMENTS = 1024


@dataclass(frozen=True)
class Layer:
    """`window` is the kernel's size on each axis. A causal pad is all before the first of them."""

    name: str
    shape: tuple[int, ...]
    filters: int
    window: tuple[int, ...]
    mode: str
    stride: int = 1
    dilation: int = 1
    is_causal: bool = False
    symbolic: bool = False
    route: str = "padsched"

    @property
    def case(self) -> str:
        sizes, window = ("x".join(map(str, axes)) for axes in (self.shape[1:], self.window))
        step = f"/{self.stride}" * (self.stride > 1) + f" d{self.dilation}" * (self.dilation > 1)
        return f"{self.name}: {sizes} to {self.filters}, {window}{step}"

    @property
    def widths(self) -> list[tuple[int, int]]:
        reaches = [(size - 1) * self.dilation for size in self.window]
        even = [(reach // 2, reach - reach // 2) for reach in reaches]
        return [(reaches[0], 0), *even[1:]] if self.is_causal else even

    @property
    def multiply_adds(self) -> int:
        pixels = prod(-(-size // self.stride) for size in self.shape[2:])
        return prod(self.shape[:2]) * self.filters * prod(self.window) * pixels

    def module(self, zeros: bool = False) -> Any:
        from bench.layers import PaddedLayer

        return PaddedLayer(self)

    def tasks(self) -> dict[str, Task]:
        import torch

        torch.set_num_threads(1)  # Idle threads would spin while the workers are timed.
        x = torch.from_numpy(np.random.default_rng(0).random(self.shape, np.float32) - 0.5)
        module, ones = self.module(), np.ones(PEAK_ELEMENTS, np.float32)
        expected = module(x).numpy()
        return {
            "peak": Task([ones], ones),
            "floor": Task([module.pad(x).numpy()], expected, 1e-4),
            "main": Task([x.numpy()], expected, 1e-4),
        }


_LAYERS: list[tuple[Any, ...]] = [
    ("CycleGAN stem", (1, 3, 256, 256), 64, (7, 7), "reflect"),
    ("CycleGAN down", (1, 64, 256, 256), 128, (3, 3), "constant", 2),
    ("CycleGAN block", (1, 256, 64, 64), 256, (3, 3), "reflect"),
    ("CycleGAN head", (1, 64, 256, 256), 3, (7, 7), "reflect"),
    ("style transfer stem", (1, 3, 256, 256), 32, (9, 9), "reflect"),
    ("style transfer block", (1, 128, 64, 64), 128, (3, 3), "reflect"),
    ("AdaIN decoder", (1, 512, 32, 32), 256, (3, 3), "reflect"),
    ("ResNet-18 stage 3", (1, 256, 14, 14), 256, (3, 3), "constant"),
    ("MelGAN stem", (1, 80, 86), 512, (7,), "reflect"),
    ("MelGAN block", (1, 64, 11008), 64, (3,), "reflect", 1, 9),
    ("MelGAN head", (1, 32, 22016), 1, (7,), "reflect"),
    ("EnCodec down", (1, 64, 12000), 128, (8,), "reflect", 4, 1, True),
    ("Whisper STFT", (1, 1, 160000), 402, (400,), "reflect", 160),
    ("video autoencoder", (1, 128, 5, 32, 32), 128, (3, 3, 3), "replicate", 1, 1, True),
    ("WeatherBench", (1, 128, 32, 64), 128, (3, 3), "circular"),
    ("WeatherBench head", (1, 64, 32, 64), 2, (5, 5), "circular"),
]
_FRAMEWORKS = "bench.contenders.framework_models"
FASTEST_RIVALS = ("torch", "onnxruntime")
RIVALS = [
    Contender("torch", "torch", f"{_FRAMEWORKS}:eager_torch"),
    Contender("torch.compile", "torch", f"{_FRAMEWORKS}:frozen_torch"),
    Contender("onnxruntime", "onnxruntime", f"{_FRAMEWORKS}:onnx_session"),
]

SUITE = Suite(
    name="convolutions",
    problems=[
        Layer(*layer, **{"symbolic": symbolic}) for layer in _LAYERS for symbolic in (False, True)
    ],
    contenders=[
        tvm_contender("padsched", "tvm_layers:padded"),
        tvm_contender("padded beforehand", "tvm_layers:padded_beforehand", task="floor"),
        tvm_contender("peak", "tvm_layers:peak", task="peak"),
        *RIVALS,
    ],
    yardstick_name="faster rival",
    yardsticks=FASTEST_RIVALS,
    columns=each_alone(*FASTEST_RIVALS, "torch.compile", "peak", "padsched"),
    unit="ms",
    goals=[
        Goal("Ahead with static sizes", "padsched", FASTEST_RIVALS, 0.95, 1.25, "static"),
        Goal("Level with symbolic sizes", "padsched", FASTEST_RIVALS, 1.05, 1.35, "symbolic"),
        Goal("The pad costs nothing", "padsched", ("padded beforehand",), worst=1.03),
    ],
    quick=lambda problem: problem.case.startswith("WeatherBench head") and not problem.symbolic,
)
