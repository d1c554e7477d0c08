"""Whole models of published architectures, at their real sizes."""

from bench.spec import Ceiling, Suite, Target, tvm_contender
from bench.suites.convolutions import FASTEST_RIVALS, RIVALS
from bench.suites.models import Model

SUITE = Suite(
    name="real_models",
    problems=[
        Model(*case, symbolic)
        for case in [
            ("image generator 1x3x256x256", "generator", 64, (1, 3, 256, 256), "reflect"),
            ("vocoder 1x80x86", "vocoder", 32, (1, 80, 86), "reflect"),
            ("video block 1x128x5x32x32", "video block", 128, (1, 128, 5, 32, 32), "replicate"),
            ("weather block 1x128x32x64", "weather block", 128, (1, 128, 32, 64), "circular"),
        ]
        for symbolic in (False, True)
    ],
    contenders=[tvm_contender("padsched", "tvm_models:padsched_pipeline"), *RIVALS],
    yardstick_name="faster rival",
    yardsticks=FASTEST_RIVALS,
    columns={name: (name,) for name in (*FASTEST_RIVALS, "torch.compile", "padsched")},
    targets=[
        Target("Level with static sizes", "padsched", FASTEST_RIVALS, 1.0, None, "static"),
        Target("Close with symbolic sizes", "padsched", FASTEST_RIVALS, 1.1, None, "symbolic"),
    ],
    ceilings=[Ceiling("Memory is at most stock TVM's", "padsched", "memory_over_stock", 1)],
    quick=lambda problem: problem.network == "weather block" and not problem.symbolic,
)
