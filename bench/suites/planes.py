"""Pads and gradients of small planes whose size is symbolic, against a plain copy."""

from bench.spec import Suite, Target, tvm_contender
from bench.suites.gradients import Gradient
from bench.suites.pads import COPIERS, COPIES, Pad, nchw

_PLANES = [(6, 9, 2), (7, 7, 1), (13, 11, 1), (14, 14, 3), (20, 17, 2), (28, 28, 1), (60, 52, 2)]
_ELEMENTS = 100_000


SUITE = Suite(
    name="planes",
    problems=[
        kind(
            f"{kind.__name__.lower()} {rows}x{columns} by {width}",
            (1, _ELEMENTS // (rows * columns), rows, columns),
            nchw(width),
            "float32",
            mode,
            symbolic=True,
        )
        for kind in (Pad, Gradient)
        for rows, columns, width in _PLANES
        for mode in ("reflect", "replicate", "circular")
    ],
    contenders=[*COPIERS, tvm_contender("padsched", "tvm_pads:either_way")],
    yardstick_name="copy",
    yardsticks=COPIES,
    columns={"padsched": ("padsched",)},
    targets=[Target("padsched is near the copy", "padsched", COPIES, 1.25, 1.7)],
    quick=lambda problem: "7x7" in problem.case and problem.mode == "reflect",
)
