"""What is measured. Importing this loads neither TVM nor torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.cuda.programs import PROGRAMS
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
        """Those of the inputs, followed by the output's. Several outputs are stacked into one."""
        shape, padded = self.pad.shape, self.pad.out_shape
        if program := PROGRAMS.get(self.op):
            stacked = (program.outputs,) * (program.outputs > 1)
            return *[shape] * program.inputs, (*stacked, *shape[: program.kept_axes]) or (1,)
        if self.taps:
            source = padded if self.op == "padded filter" else shape
            return source, stencil(self.pad).weight_shape, shape
        if self.op == "transpose":
            return shape, tuple(padded[axis] for axis in TO_NHWC)
        by_op = {"copy": (shape, shape), "pad": (shape, padded), "gradient": (padded, shape)}
        return by_op[self.op]

    @property
    def outputs(self) -> int:
        return PROGRAMS[self.op].outputs if self.op in PROGRAMS else 1

    @property
    def argument_shapes(self) -> Sequence[Shape]:
        """As `shapes`, with each output on its own."""
        *inputs, output = self.shapes
        return *inputs, *[output[self.outputs > 1 :]] * self.outputs

    @property
    def element_bytes(self) -> int:
        return 2 if self.pad.dtype == "bfloat16" else np.dtype(self.pad.dtype).itemsize

    @property
    def taps(self) -> int:
        """The products in each output of a filter, and 0 for any other operation."""
        return math.prod(stencil(self.pad).window) if self.op in ("filter", "padded filter") else 0

    @property
    def bytes_moved(self) -> int:
        """With each input read once, and the output written once."""
        return sum(map(math.prod, self.shapes)) * self.element_bytes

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
        if self.op in PROGRAMS:
            return {"float32": 2e-5, "float16": 4e-3, "bfloat16": 3e-2}.get(self.pad.dtype)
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
    name = f"{op} {name}" if op in PROGRAMS else name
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
RAGGED_BYTES = ("64x3x1080x1918 uint8", (64, 3, 1080, 1918), nchw(1), "uint8")
PLANAR_BYTES = ("64x3x1080x1920 uint8", (64, 3, 1080, 1920), nchw(1), "uint8")
RGB_BYTES = ("64x1080x1920x3 uint8 NHWC", (64, 1080, 1920, 3), nhwc(1), "uint8")
HALF_5X5 = ("5x5 16x3x1080x1920 fp16", (16, 3, 1080, 1920), nchw(2), "float16")
PLANES_5X5 = ("5x5 256x64x56x56", (256, 64, 56, 56), nchw(2), "float32")
RGB_5X5 = ("5x5 8x1080x1920x3 NHWC", (8, 1080, 1920, 3), nhwc(2), "float32")
LARGE_11X11 = ("11x11 8x3x1080x1920", (8, 3, 1080, 1920), nchw(5), "float32")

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
    *cases("chain", "blur", LARGE_5X5, ["reflect", "constant", "circular"]),
    *(case for row in (HALF_5X5, PLANES_5X5, RGB_5X5) for case in cases("chain", "blur", row)),
    *cases("chain", "blur", LARGE_5X5, symbolic=True),
    *cases("chain", "unsharp mask", LARGE_5X5),
    *cases("chain", "Sobel", LARGE_3X3, ["replicate"]),
    *cases("chain", "SSIM", LARGE_11X11),
    *cases("reduction", "residual norm", LARGE_3X3),
    *cases("reduction", "residual norm", LARGE_3X3, symbolic=True),
    *cases("reduction", "row energy", LARGE_3X3),
    *cases("reduction", "mean SSIM", LARGE_11X11),
    *cases("stencil", "byte blur", PLANAR_BYTES),
    *cases("stencil", "byte blur", RAGGED_BYTES),
    *cases("stencil", "byte blur", RGB_BYTES),
    *cases("stencil", "byte blur", PLANAR_BYTES, symbolic=True),
    *cases("stencil", "demosaic", LARGE_3X3),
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
    *cases("symbolic", "pad", VOLUME, fully_symbolic=True),
    *cases("symbolic", "gradient", VOLUME, fully_symbolic=True),
    *cases("symbolic", "SSIM", LARGE_11X11, symbolic=True),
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
    *cases("chain", "blur", LARGE_5X5),
    *cases("reduction", "residual norm", LARGE_3X3),
    *cases("stencil", "byte blur", RAGGED_BYTES),
    *cases("gradient", "gradient", FP32),
    *cases("transpose", "transpose", FP32),
    *cases("window", "filter", LARGE_15X15),
]


def _check(
    op: str, shape: Shape, width: int, mode: str, dtype: str = "float32", **sizes: bool
) -> Case:
    widths = nhwc(width) if shape[-1] == 3 else nchw(width)
    row = (f"{'x'.join(map(str, shape))} {dtype} pad {width}", shape, widths, dtype)
    return cases("check", op, row, [mode], **sizes)[0]


# Each kind of kernel, small enough for compute-sanitizer. Symbolic sizes have two versions.
CHECKS = [
    _check("pad", (2, 3, 37, 45), 2, "reflect"),
    _check("pad", (2, 3, 37, 45), 2, "circular", "bfloat16", fully_symbolic=True),
    _check("pad", (2, 3, 2, 1), 2, "symmetric", symbolic=True),
    _check("pad", (1, 2, 9, 1021), 3, "replicate", "uint8"),
    _check("gradient", (2, 3, 37, 45), 2, "reflect"),
    _check("transpose", (1, 40, 45, 50), 1, "reflect"),
    _check("filter", (1, 1, 200, 1024), 1, "constant"),
    _check("filter", (1, 2, 70, 150), 4, "reflect"),
    _check("byte blur", (1, 2, 20, 512), 1, "reflect", "uint8"),
    _check("byte blur", (1, 9, 701, 3), 1, "replicate", "uint8", symbolic=True),
    _check("demosaic", (1, 1, 50, 64), 1, "reflect"),
    _check("blur", (1, 2, 150, 400), 2, "reflect"),
    _check("blur", (1, 70, 120, 3), 2, "constant", "float16"),
    _check("blur", (1, 2, 2, 5), 2, "symmetric", symbolic=True),
    _check("blur", (1, 2, 70, 101), 2, "replicate", "bfloat16"),
    _check("unsharp mask", (1, 2, 70, 101), 2, "circular", symbolic=True),
    _check("Sobel", (1, 2, 70, 102), 1, "replicate"),
    _check("SSIM", (1, 1, 90, 132), 2, "reflect"),
    _check("residual norm", (1, 2, 90, 132), 1, "reflect"),
    _check("row energy", (1, 1, 9, 9000), 1, "circular", symbolic=True),
]
