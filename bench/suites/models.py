"""Whole models with dense convolutions, and the terms that the other model suites share."""

from dataclasses import dataclass

import numpy as np

from bench.spec import Ceiling, Contender, Suite, Target, Task, tvm_contender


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


RIVALS = [
    tvm_contender("padsched", "tvm_models:padsched_pipeline"),
    tvm_contender("stock TVM", "tvm_models:stock_pipeline"),
    Contender("torch", "torch", "bench.contenders.framework_models:eager_torch"),
    Contender("onnxruntime", "onnxruntime", "bench.contenders.framework_models:onnx_session"),
]
COLUMNS = {name: (name,) for name in ("stock TVM", "torch", "onnxruntime", "padsched")}
ZEROS = "padsched, zero padding"

SUITE = Suite(
    name="models",
    problems=[
        Model(*case, symbolic)
        for case in [
            ("style generator 1x3x64x64", "style", 16, (1, 3, 64, 64), "reflect"),
            ("audio stack 1x1x8000", "audio", 16, (1, 1, 8000), "reflect"),
            ("causal block 1x16x4x24x24", "video", 16, (1, 16, 4, 24, 24), "replicate"),
            ("weather block 1x32x32x64", "weather", 32, (1, 32, 32, 64), "circular"),
        ]
        for symbolic in (False, True)
    ],
    contenders=[tvm_contender(ZEROS, "tvm_models:zero_padding", task="zeros"), *RIVALS],
    yardstick_name="zero padding",
    yardsticks=(ZEROS,),
    columns=COLUMNS,
    targets=[
        Target("Within 5% of the same model with zero padding", "padsched", (ZEROS,), worst=1.05),
        Target("Never slower than stock TVM", "padsched", ("stock TVM",), worst=1.0),
    ],
    ceilings=[
        Ceiling(title, "padsched", metric, limit)
        for title, metric, limit in [
            ("Planned memory is at most stock TVM's", "planned_over_stock", 1),
            ("So is that plus the buffers inside a kernel", "memory_over_stock", 1),
            ("padsched's passes add under 20% to the rest of the build", "passes_over_rest", 0.2),
            ("The whole build takes under 1.2x stock TVM's", "compile_over_stock", 1.2),
        ]
    ],
    quick=lambda problem: problem.network == "weather" and not problem.symbolic,
)
