"""The measurements behind AUTO's cost model: each pair of policies, over a range of extents."""

from itertools import product

from bench.spec import Goal, Suite, each_alone, tvm_contender
from bench.suites.pads import Pad, nchw, nhwc
from bench.suites.stencils import Stencil

PLANES = [(4096, 3), (2048, 5), (1024, 7), (512, 14), (128, 28), (64, 56), (4, 224)]
CASES = [
    *((f"3x3 {c}x{n}x{n}", (1, c, n, n), nchw(1), "reflect") for c, n in PLANES),
    ("3x3 64x56x56", (1, 64, 56, 56), nchw(1), "constant"),
    ("3x3 64x56x56", (1, 64, 56, 56), nchw(1), "circular"),
    ("5x5 1024x7x7", (1, 1024, 7, 7), nchw(2), "replicate"),
    ("5x5 64x56x56", (1, 64, 56, 56), nchw(2), "replicate"),
    ("3x3 NHWC 56x56x64", (1, 56, 56, 64), nhwc(1), "reflect"),
    ("3x3 NHWC 56x56x64", (1, 56, 56, 64), nhwc(1), "constant"),
    ("3x3 NHWC 224x224x3", (1, 224, 224, 3), nhwc(1), "reflect"),
]
# Named for the policy of the row loop, then that of the column loop.
PAIRS = [*product(("never", "always"), repeat=2), ("auto", "auto")]
FIXED = tuple(f"{y}/{x}" for y, x in PAIRS[:-1])

SUITE = Suite(
    name="policies",
    problems=[
        Stencil(Pad(case, shape, widths, "float32", mode, symbolic=False), "filter", 1)
        for case, shape, widths, mode in CASES
    ],
    contenders=[tvm_contender(f"{y}/{x}", "tvm_stencils:partitioned", y, x) for y, x in PAIRS],
    yardstick_name="best fixed",
    yardsticks=FIXED,
    columns=each_alone(*FIXED, "auto/auto"),
    goals=[Goal("AUTO is close to the best fixed policy", "auto/auto", FIXED, worst=1.05)],
    quick=lambda problem: problem.case == CASES[3][0],
)
