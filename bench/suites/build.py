"""The goals for the time that a build takes. `bench.cpu.builds` measures it."""

from bench.spec import Goal, Suite, each_alone

KERNELS = ("stencil", "other kernel")
# A long function is compared with one that has this many times fewer stages.
GROWTH = 10
SHORTER = "a tenth as long"


def model_allowance(stock_seconds: float) -> float:
    return max(1.5 * stock_seconds, stock_seconds + 3)


SUITE = Suite(
    name="build",
    yardstick_name="stock TVM",
    yardsticks=("stock TVM",),
    columns=each_alone(SHORTER, "padsched"),
    unit="s",
    goals=[
        Goal("Seconds for a kernel", "padsched", worst=2, groups=KERNELS),
        Goal("Seconds for a stencil", "padsched", (), 0.6, None, "symbolic", ("stencil",)),
        Goal(
            "A model takes at most 1.5x stock TVM's time, or 3 s more",
            "padsched",
            worst=1,
            groups=("model",),
            metric="over_allowance",
        ),
        Goal("Time grows linearly", "padsched", (SHORTER,), worst=1.5 * GROWTH, groups=("growth",)),
        Goal("Seconds for decompose_padding", "padsched", worst=0.02, groups=("decompose",)),
    ],
)
