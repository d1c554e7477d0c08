"""Stock MetaSchedule and padsched's tuner with the same budget, beside untuned `optimize`."""

import os
from dataclasses import dataclass, replace

import numpy as np

from bench.spec import Goal, Suite, Task, each_alone, tvm_contender
from bench.suites.pads import Pad, nchw
from bench.suites.stencils import Stencil

TRIALS = 8
SEEDS = 3


@dataclass(frozen=True)
class Search:
    """For the best schedule of `pad`, and of what reads it.

    `group` is "pad" if nothing does, "depthwise" for such a filter, or "dense" for a convolution
    with as many outputs as inputs.
    """

    pad: Pad
    group: str
    seed: int
    trials: int
    mcpu: str | None
    symbolic = False

    @property
    def case(self) -> str:
        return f"{self.pad.case}, {self.trials} trials, seed {self.seed}"

    @property
    def mode(self) -> str:
        return self.pad.mode

    def tasks(self) -> dict[str, Task]:
        if self.group == "pad":
            return {"main": self.pad.tasks()["main"]}
        if self.group == "depthwise":
            return {"main": Stencil(self.pad, "filter", 1).tasks()["main"]}
        x, padded = self.pad.arrays()
        channels, window = x.shape[1], sum(self.pad.widths[-1]) + 1
        shape = (channels, channels, window, window)
        weights = np.random.default_rng(1).random(shape, np.float32) - 0.5
        windows = np.lib.stride_tricks.sliding_window_view(padded, shape[2:], axis=(2, 3))
        expected = np.einsum("nchwij,ocij->nohw", windows, weights, optimize=True)
        return {"main": Task([x, weights], expected, 1e-4 * channels / 32)}


_MODES = ("reflect", "replicate")
_CASES = [
    ("pad 64x56x56", (1, 64, 56, 56), 1, "pad", _MODES),
    ("depthwise 3x3 64x56x56", (1, 64, 56, 56), 1, "depthwise", _MODES),
    ("depthwise 5x5 64x56x56", (1, 64, 56, 56), 2, "depthwise", _MODES),
    ("dense 3x3 32x56x56", (1, 32, 56, 56), 1, "dense", _MODES),
    # The residual blocks of a style-transfer network, and the third stage of ResNet-18.
    ("dense 3x3 128x64x64", (1, 128, 64, 64), 1, "dense", ["reflect"]),
    ("dense 3x3 256x14x14", (1, 256, 14, 14), 1, "dense", ["reflect"]),
]
MEMORY_BOUND = ("pad", "depthwise")


def suite(trials: int = TRIALS, seeds: int = SEEDS, mcpu: str | None = None) -> Suite:
    """It takes many minutes, so it is not among the default suites."""
    names = ("stock", "optimize", "padsched")
    return Suite(
        name="tuning",
        problems=[
            Search(Pad(case, shape, nchw(width), "float32", mode, False), group, seed, trials, mcpu)
            for case, shape, width, group, modes in _CASES
            for mode in modes
            for seed in range(1, seeds + 1)
        ],
        contenders=[replace(tvm_contender(n, "tvm_tuning:tuned", n), timeout=None) for n in names],
        yardstick_name="stock",
        yardsticks=("stock",),
        columns=each_alone("optimize", "padsched"),
        threads=[os.cpu_count() or 1],
        goals=[
            Goal("1.3x as fast as stock", "padsched", ("stock",), 1 / 1.3, groups=MEMORY_BOUND),
            Goal("Never far behind", "padsched", ("stock", "optimize"), worst=1.05),
        ],
        quick=lambda problem: (problem.group, problem.mode, problem.seed) == ("pad", "reflect", 1),
    )
