"""What `python -m bench tuning` tunes. It takes minutes, so it is not among the default suites."""

from dataclasses import dataclass

import numpy as np

from bench.spec import Task
from bench.suites.pads import Pad, nchw
from bench.suites.stencils import Stencil

MODES = ("reflect", "replicate")
LEAST_MEMORY_BOUND_SPEEDUP = 1.3
MOST_BEHIND = 1.05


@dataclass(frozen=True)
class Workload:
    """`pad`, and after it nothing, a "depthwise" filter or a "dense" one with as many outputs."""

    pad: Pad
    consumer: str | None

    @property
    def label(self) -> str:
        return f"{self.pad.case}, {self.pad.mode}"

    @property
    def is_memory_bound(self) -> bool:
        return self.consumer != "dense"

    def task(self) -> Task:
        if self.consumer is None:
            return self.pad.tasks()["main"]
        if self.consumer == "depthwise":
            return Stencil(self.pad, "filter", 1).tasks()["main"]
        x, padded = self.pad.arrays()
        channels, window = x.shape[1], sum(self.pad.widths[-1]) + 1
        shape = (channels, channels, window, window)
        weights = np.random.default_rng(1).random(shape, np.float32) - 0.5
        windows = np.lib.stride_tricks.sliding_window_view(padded, shape[2:], axis=(2, 3))
        expected = np.einsum("nchwij,ocij->nohw", windows, weights, optimize=True)
        return Task([x, weights], expected, 1e-4 * channels / 32)


_CASES = [
    ("pad 64x56x56", (1, 64, 56, 56), 1, None),
    ("depthwise 3x3 64x56x56", (1, 64, 56, 56), 1, "depthwise"),
    ("depthwise 5x5 64x56x56", (1, 64, 56, 56), 2, "depthwise"),
    ("dense 3x3 32x56x56", (1, 32, 56, 56), 1, "dense"),
]
# The residual blocks of a style-transfer network, and the third stage of ResNet-18.
_REAL_LAYERS = [
    ("dense 3x3 128x64x64", (1, 128, 64, 64)),
    ("dense 3x3 256x14x14", (1, 256, 14, 14)),
]
WORKLOADS = [
    Workload(Pad(case, shape, nchw(width), "float32", mode, symbolic=False), consumer)
    for case, shape, width, consumer in _CASES
    for mode in MODES
] + [
    Workload(Pad(case, shape, nchw(1), "float32", "reflect", symbolic=False), "dense")
    for case, shape in _REAL_LAYERS
]
