"""What is measured. Importing this loads neither TVM nor torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.results import Race
from bench.suites import pads
from bench.suites.pads import NONE, NUMPY_MODES, Pad, nchw, nhwc
from bench.suites.stencils import Stencil

Shape = tuple[int, ...]
Widths = tuple[tuple[int, int], ...]

# The input's axis for each of the output's, from NCHW to NHWC.
TO_NHWC = (0, 2, 3, 1)


def stencil(pad: Pad) -> Stencil:
    return Stencil(pad, "filter", stride=1)


@dataclass(frozen=True)
class GpuProblem:
    """The operation `op` on the sizes of `pad`, with inputs in [-0.5, 0.5].

    A symbolic pad has symbols on its padded axes, and with `fully_symbolic` on all of them.
    """

    op: str
    pad: Pad
    fully_symbolic: bool = False

    @property
    def shapes(self) -> Sequence[Shape]:
        """Those of the inputs, followed by the output's."""
        shape, padded = self.pad.shape, self.pad.out_shape
        if self.taps:
            source = padded if self.op == "padded filter" else shape
            return source, stencil(self.pad).weight_shape, shape
        if self.op == "transpose":
            return shape, tuple(padded[axis] for axis in TO_NHWC)
        by_op = {"copy": (shape, shape), "pad": (shape, padded), "gradient": (padded, shape)}
        return by_op[self.op]

    @property
    def taps(self) -> int:
        """The products in each output of a filter, and 0 for any other operation."""
        return math.prod(stencil(self.pad).window) if self.op in ("filter", "padded filter") else 0

    @property
    def bytes_moved(self) -> int:
        """With each input read once, and the output written once."""
        return sum(map(math.prod, self.shapes)) * np.dtype(self.pad.dtype).itemsize

    @property
    def work(self) -> int:
        """The bytes moved, or for a large window as many as take about as long as its sums."""
        products = math.prod(self.shapes[-1]) * self.taps
        return max(self.bytes_moved, products // 4)

    @property
    def tolerance(self) -> float | None:
        """Absolute, or None if the output must be right bit for bit."""
        if self.taps:  # Past a 5x5 window, rounding errors grow with the length of the sum.
            return 1e-5 * max(self.taps / 25, 1)
        # Loose enough for torch, which rounds to fp16 after each atomic add.
        return 4e-3 if self.op == "gradient" else None


@dataclass(frozen=True)
class Case:
    """A problem to race on. Goals apply by `group`."""

    group: str
    problem: GpuProblem

    @property
    def label(self) -> str:
        pad = self.problem.pad
        sizes = " fully" * self.problem.fully_symbolic + " symbolic" * pad.symbolic
        return f"{pad.case} {pad.mode}{sizes}"

    @property
    def race(self) -> Race:
        pad = self.problem.pad
        sizes = "fully " * self.problem.fully_symbolic + ("symbolic" if pad.symbolic else "static")
        return Race(pad.case, pad.mode, sizes, "GPU", self.group)


def cases(
    group: str,
    op: str,
    row: tuple[str, Shape, Widths, str],
    modes: Sequence[str] = ("reflect",),
    symbolic: bool = False,
    fully_symbolic: bool = False,
) -> list[Case]:
    """A case for each mode. `row` is a name, a shape, pad widths and a dtype."""
    name = {"gradient": f"gradient of {row[0]}", "transpose": f"{row[0]} to NHWC"}.get(op, row[0])
    problems = (Pad(name, *row[1:], mode, symbolic or fully_symbolic) for mode in modes)
    return [Case(group, GpuProblem(op, pad, fully_symbolic)) for pad in problems]


ALL = tuple(NUMPY_MODES)
TWO = ("reflect", "replicate")
SIX_PADS = (NONE, NONE, (1, 2), (3, 4), (5, 6))

SMALL = pads.CASES[0]
FP32 = ("32x64x224x224 pad 1", (32, 64, 224, 224), nchw(1), "float32")
FP16 = ("64x64x224x224 fp16 pad 1", (64, 64, 224, 224), nchw(1), "float16")
FP16_NHWC = ("64x224x224x64 fp16 NHWC pad 1", (64, 224, 224, 64), nhwc(1), "float16")
FRAMES = ("16x3x1080x1920 pad 4", (16, 3, 1080, 1920), nchw(4), "float32")
UINT8 = ("64x3x1080x1920 uint8 pad 3", (64, 3, 1080, 1920), nchw(3), "uint8")
UINT8_NHWC = ("64x1080x1920x3 uint8 NHWC pad 4", (64, 1080, 1920, 3), nhwc(4), "uint8")
VOLUME = ("4x16x64x128x128 pad 1,2,3,4,5,6", (4, 16, 64, 128, 128), SIX_PADS, "float32")
SMALL_VOLUME = ("1x8x16x32x32 pad 1,2,3,4,5,6", (1, 8, 16, 32, 32), SIX_PADS, "float32")
SMALL_3X3 = ("3x3 1x64x56x56", (1, 64, 56, 56), nchw(1), "float32")
LARGE_3X3 = ("3x3 8x3x1080x1920", (8, 3, 1080, 1920), nchw(1), "float32")
SMALL_5X5 = ("5x5 1x64x56x56", (1, 64, 56, 56), nchw(2), "float32")
LARGE_5X5 = ("5x5 8x3x1080x1920", (8, 3, 1080, 1920), nchw(2), "float32")
NHWC_3X3 = ("3x3 NHWC 32x56x56x64", (32, 56, 56, 64), nhwc(1), "float32")
SMALL_15X15 = ("15x15 1x64x56x56", (1, 64, 56, 56), nchw(7), "float32")
LARGE_15X15 = ("15x15 8x3x1080x1920", (8, 3, 1080, 1920), nchw(7), "float32")
SMALL_31X31 = ("31x31 8x64x56x56", (8, 64, 56, 56), nchw(15), "float32")
LARGE_31X31 = ("31x31 8x3x1080x1920", (8, 3, 1080, 1920), nchw(15), "float32")

# In the order of running: cases without a goal come last, in case time runs out.
CASES = [
    *cases("small", "pad", SMALL, ALL),
    *cases("large", "pad", FP32, ALL),
    *cases("large", "pad", FP16, TWO),
    *cases("large", "pad", FP16_NHWC),
    *cases("large", "pad", FRAMES),
    *cases("large", "pad", UINT8, TWO),
    *cases("large", "pad", UINT8_NHWC, ["replicate"]),
    *cases("large", "pad", VOLUME),
    *cases("large", "pad", FP32, symbolic=True),
    *cases("large", "pad", FP32, fully_symbolic=True),
    *cases("large", "pad", FP16_NHWC, symbolic=True),
    *cases("large", "pad", UINT8, symbolic=True),
    *cases("filter", "filter", SMALL_3X3),
    *cases("filter", "filter", LARGE_3X3),
    *cases("filter", "filter", NHWC_3X3),
    *cases("filter", "filter", SMALL_5X5, ["replicate"]),
    *cases("filter", "filter", LARGE_5X5, ["replicate"]),
    *cases("gradient", "gradient", FP32, TWO),
    *cases("gradient", "gradient", FP16),
    *cases("gradient", "gradient", FP16_NHWC),
    *cases("gradient", "gradient", VOLUME),
    *cases("transpose", "transpose", FP32),
    *cases("transpose", "transpose", FP16),
    *cases("transpose", "transpose", FRAMES),
    *cases("window", "filter", LARGE_15X15),
    *cases("window", "filter", LARGE_31X31),
    *cases("window", "filter", SMALL_15X15),
    *cases("window", "filter", SMALL_31X31),
    *cases("symbolic", "pad", SMALL, ["reflect", "circular"], symbolic=True),
    *cases("symbolic", "filter", SMALL_3X3, symbolic=True),
    *cases("symbolic", "gradient", SMALL, symbolic=True),
    *cases("medium", "gradient", SMALL, TWO),
    *(case for row in pads.CASES[1:] for case in cases("medium", "pad", row, TWO)),
    *cases("medium", "pad", SMALL_VOLUME),
    *cases("medium", "transpose", SMALL),
]

# The quick set, most important first.
QUICK = [
    *cases("large", "pad", FP32),
    *cases("large", "pad", UINT8),
    *cases("large", "pad", FP32, fully_symbolic=True),
    *cases("small", "pad", SMALL, ["reflect", "constant"]),
    *cases("filter", "filter", LARGE_3X3),
    *cases("gradient", "gradient", FP32),
    *cases("transpose", "transpose", FP32),
    *cases("window", "filter", LARGE_15X15),
    *cases("large", "pad", FP16),
    *cases("large", "pad", UINT8_NHWC, ["replicate"]),
    *cases("symbolic", "pad", SMALL, symbolic=True),
]
