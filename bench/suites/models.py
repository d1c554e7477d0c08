"""Whole models, through a Relax pipeline."""

from dataclasses import dataclass, replace

import numpy as np

from bench.spec import Contender, Goal, Suite, Task, at_most, each_alone, tvm_contender
from bench.suites.convolutions import FASTEST_RIVALS, RIVALS


@dataclass(frozen=True)
class Model:
    """`network` is a name in `bench.models.MODELS`, or "pad" for a lone pad in `mode`.

    `route` is the importer: "torch" for TVM's, "padsched" for ours, or "onnx".
    """

    case: str
    network: str
    width: int
    shape: tuple[int, ...]
    mode: str
    symbolic: bool
    route: str = "padsched"

    def module(self, zeros: bool = False):
        """The torch module."""
        from bench import models

        if self.network == "pad":
            return models.LonePad(self.mode)
        return models.create(self.network, self.width, zeros)

    def tasks(self) -> dict[str, Task]:
        import torch

        torch.set_num_threads(1)  # Idle threads would spin while the workers are timed.
        x = np.random.default_rng(0).random(self.shape, np.float32) - 0.5
        expected = self.module()(torch.from_numpy(x)).numpy()
        if self.network == "pad":
            return {"copy": Task([expected], expected), "main": Task([x], expected)}
        with_zeros = self.module(zeros=True)(torch.from_numpy(x)).numpy()
        return {"zeros": Task([x], with_zeros, 1e-3), "main": Task([x], expected, 1e-3)}


_PADSCHED = tvm_contender("padsched", "tvm_models:padsched_pipeline")
_STOCK = tvm_contender("stock TVM", "tvm_models:stock_pipeline")
_CONTENDERS = [_PADSCHED, _STOCK, *(rival for rival in RIVALS if rival.name in FASTEST_RIVALS)]
_COLUMNS = each_alone("stock TVM", *FASTEST_RIVALS, "padsched")
ZEROS = "padsched, zero padding"


def _static_and_symbolic(*cases: tuple[str, str, int, tuple[int, ...], str]) -> list[Model]:
    return [Model(*case, symbolic) for case in cases for symbolic in (False, True)]


# Small enough that stock TVM's dense convolutions can be timed too.
SMALL = Suite(
    name="models",
    problems=_static_and_symbolic(
        ("style generator 1x3x64x64", "style", 16, (1, 3, 64, 64), "reflect"),
        ("audio stack 1x1x8000", "audio", 16, (1, 1, 8000), "reflect"),
        ("causal block 1x16x4x24x24", "video", 16, (1, 16, 4, 24, 24), "replicate"),
        ("weather block 1x32x32x64", "weather", 32, (1, 32, 32, 64), "circular"),
    ),
    contenders=[tvm_contender(ZEROS, "tvm_models:zero_padding", task="zeros"), *_CONTENDERS],
    yardstick_name="zero padding",
    yardsticks=(ZEROS,),
    columns=_COLUMNS,
    unit="ms",
    goals=[
        Goal("Within 5% of the same model with zero padding", "padsched", (ZEROS,), worst=1.05),
        Goal("Never slower than stock TVM", "padsched", ("stock TVM",), worst=1.0),
        at_most("Planned memory is at most stock TVM's", "planned_over_stock", 1),
        at_most("So is that plus the buffers inside a kernel", "memory_over_stock", 1),
        at_most("padsched's passes add under 20% to the rest", "passes_over_rest", 0.2),
        at_most("The whole build takes under 1.2x stock TVM's", "compile_over_stock", 1.2),
    ],
    quick=lambda problem: problem.network == "weather" and not problem.symbolic,
)

# It has no dense convolution to hide what its pads cost.
IMAGE = replace(
    SMALL,
    name="model_image",
    problems=_static_and_symbolic(
        ("image pipeline 1x3x540x960", "image", 3, (1, 3, 540, 960), "reflect")
    ),
    goals=[
        *SMALL.goals,
        Goal("At least twice as fast as stock TVM", "padsched", ("stock TVM",), worst=0.5),
        Goal("Ahead of torch and onnxruntime", "padsched", FASTEST_RIVALS, worst=1.0),
        at_most("No padded buffer", "wider_buffers", 0),
    ],
    quick=lambda problem: not problem.symbolic,
)

# Published architectures, at their real sizes.
REAL = Suite(
    name="real_models",
    problems=_static_and_symbolic(
        ("image generator 1x3x256x256", "generator", 64, (1, 3, 256, 256), "reflect"),
        ("vocoder 1x80x86", "vocoder", 32, (1, 80, 86), "reflect"),
        ("video block 1x128x5x32x32", "video block", 128, (1, 128, 5, 32, 32), "replicate"),
        ("weather block 1x128x32x64", "weather block", 128, (1, 128, 32, 64), "circular"),
    ),
    contenders=[_PADSCHED, *RIVALS],
    yardstick_name="faster rival",
    yardsticks=FASTEST_RIVALS,
    columns=each_alone(*FASTEST_RIVALS, "torch.compile", "padsched"),
    unit="ms",
    goals=[
        Goal("Level with static sizes", "padsched", FASTEST_RIVALS, 1.0, None, "static"),
        Goal("Close with symbolic sizes", "padsched", FASTEST_RIVALS, 1.1, None, "symbolic"),
        at_most("Memory is at most stock TVM's", "memory_over_stock", 1),
    ],
    quick=lambda problem: problem.network == "weather block" and not problem.symbolic,
)

_IMPORTERS = {"torch": "TVM's torch importer", "padsched": "our torch importer", "onnx": "ONNX"}
_COPY = Contender("copy", "tvm", "bench.contenders.tvm_models:copy", task="copy")

# A lone pad from each importer, against a copy through the same virtual machine.
LONE_PADS = Suite(
    name="model_pads",
    problems=[
        Model(f"1x64x128x128, {importer}", "pad", 0, (1, 64, 128, 128), mode, symbolic, route)
        for route, importer in _IMPORTERS.items()
        for mode in ("reflect", "replicate", "circular")
        for symbolic in (False, True)
        # TVM's torch importer fails on these.
        if not (route == "torch" and symbolic and mode != "reflect")
    ],
    contenders=[_COPY, *_CONTENDERS],
    yardstick_name="copy",
    yardsticks=("copy",),
    columns=_COLUMNS,
    goals=[
        Goal("A lone pad runs at copy speed", "padsched", ("copy",), worst=1.15),
        at_most("A lone pad is one kernel", "kernels", 1),
    ],
    quick=lambda problem: problem.mode == "circular" and not problem.symbolic,
)

# 500 pads, to show that the time in padsched's passes grows linearly.
DEEP = Suite(
    name="model_depth",
    problems=[Model("500 smoothing layers", "deep", 500, (1, 4, 32, 32), "reflect", False, "onnx")],
    contenders=[_STOCK, tvm_contender("padsched", "tvm_models:padsched_with_growth")],
    yardstick_name="stock TVM",
    yardsticks=("stock TVM",),
    columns=each_alone("padsched"),
    goals=[
        at_most("A pad among 500 costs under 1.25x one among 125", "growth", 1.25),
        at_most("padsched's passes add under 20% to the rest", "passes_over_rest", 0.2),
    ],
)
