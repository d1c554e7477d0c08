"""A pad and the small filter that reads it, against the filter on an input padded beforehand."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from bench.spec import Array, Contender, Goal, Suite, Task, tvm_contender
from bench.suites.pads import NONE, Pad, nchw, nhwc

# An integer filter's weights sum to 2**SHIFT, so its result fits the input's type.
SHIFT = 4


@dataclass(frozen=True)
class Stencil:
    """A window over the padded axes, each as wide as its two pads plus one.

    `op` is "filter" (depthwise, with the weights as a second input), "max" or "avg".
    """

    pad: Pad
    op: str
    stride: int

    @property
    def case(self) -> str:
        return self.pad.case

    @property
    def mode(self) -> str:
        return self.pad.mode

    @property
    def symbolic(self) -> bool:
        return self.pad.symbolic

    @property
    def group(self) -> str:
        return f"{len(self.window)}-D"

    @property
    def window(self) -> tuple[int, ...]:
        return tuple(sum(self.pad.widths[axis]) + 1 for axis in self.pad.axes)

    @property
    def integer(self) -> bool:
        return self.pad.dtype == "uint8"

    @property
    def channels(self) -> int:
        return self.pad.shape[-1 if self.pad.channels_last else 1]

    @property
    def out_shape(self) -> tuple[int, ...]:
        return tuple(
            (size - 1) // self.stride + 1 if axis in self.pad.axes else size
            for axis, size in enumerate(self.pad.shape)
        )

    @property
    def weight_shape(self) -> tuple[int, ...]:
        """As TOPI's depthwise convolutions want it."""
        if self.pad.channels_last:
            return (*self.window, self.channels, 1)
        return (self.channels, 1, *self.window)

    def tasks(self) -> dict[str, Task]:
        x, padded = self.pad.arrays()
        weights = [self._weights()] if self.op == "filter" else []
        expected = self.reference(padded, *weights)
        tolerance = None if self.integer or self.op == "max" else 1e-5
        return {
            "floor": Task([padded, *weights], expected, tolerance),
            "main": Task([x, *weights], expected, tolerance),
        }

    def _weights(self) -> np.ndarray:
        rng = np.random.default_rng(1)
        if not self.integer:
            return rng.random(self.weight_shape, np.float32) - 0.5
        taps = int(np.prod(self.window))
        weights = 1 + rng.multinomial(2**SHIFT - taps, [1 / taps] * taps, self.channels)
        return weights.astype(np.uint8).reshape(self.weight_shape)

    def shifted(self, tap: tuple[int, ...]) -> tuple[slice, ...]:
        """The part of the padded input that one tap reads."""
        index = [slice(None)] * len(self.pad.shape)
        for axis, start in zip(self.pad.axes, tap, strict=True):
            index[axis] = slice(start, start + self.pad.shape[axis], self.stride)
        return tuple(index)

    def tap_weights(self, weights: Array, tap: tuple[int, ...]) -> Array:
        """One tap's weight for each channel, shaped to broadcast against the output."""
        if self.pad.channels_last:
            return weights[tap][:, 0]
        return weights[(..., 0, *tap)].reshape(-1, *[1] * len(tap))

    def reference(self, padded: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The result for a padded input, by numpy."""
        total = np.full(self.out_shape, -np.inf if self.op == "max" else 0, np.float32)
        for tap in np.ndindex(self.window):
            values = padded[self.shifted(tap)].astype(np.float32, copy=False)
            if self.op == "max":
                np.maximum(total, values, out=total)
            elif weights is None:
                total += values
            else:
                total += values * self.tap_weights(weights, tap)
        if self.op == "avg":
            total /= np.prod(self.window)
        return (total // 2**SHIFT).astype(np.uint8) if self.integer else total


HD = (1, 3, 1080, 1920)
FIR = (NONE, NONE, (7, 7))
CASES = [
    ("3x3 64x56x56", (1, 64, 56, 56), nchw(1), "float32", "reflect", "filter", 1),
    ("3x3 3x1080x1920", HD, nchw(1), "float32", "reflect", "filter", 1),
    ("5x5 3x1080x1920", HD, nchw(2), "float32", "replicate", "filter", 1),
    ("max pool 3x3/2 64x112x112", (1, 64, 112, 112), nchw(1), "float32", "replicate", "max", 2),
    ("avg pool 3x3 64x56x56", (1, 64, 56, 56), nchw(1), "float32", "reflect", "avg", 1),
    ("7x7 96x56x56", (1, 96, 56, 56), nchw(3), "float32", "reflect", "filter", 1),
    ("3x3/2 32x112x112", (1, 32, 112, 112), nchw(1), "float32", "reflect", "filter", 2),
    ("3x3 NHWC 56x56x64", (1, 56, 56, 64), nhwc(1), "float32", "reflect", "filter", 1),
    ("3x3 uint8 3x1080x1920", HD, nchw(1), "uint8", "replicate", "filter", 1),
    ("15-tap FIR 16x48000", (1, 16, 48000), FIR, "float32", "symmetric", "filter", 1),
    ("3x3 512x14x14", (1, 512, 14, 14), nchw(1), "float32", "reflect", "filter", 1),
    ("3x3 128x28x28", (1, 128, 28, 28), nchw(1), "float32", "constant", "filter", 1),
]


FLOORS = ("floor (padsched schedule)", "floor (stock schedule)")
# Named for the policy of the row loop, then that of the column loop.
POLICIES = {f"padsched {y}/{x}": (y, x) for y, x in product(("never", "always"), repeat=2)}

SUITE = Suite(
    name="stencils",
    problems=[
        Stencil(Pad(*pad, symbolic), op, stride)
        for *pad, op, stride in CASES
        for symbolic in (False, True)
    ],
    contenders=[
        tvm_contender("floor (padsched schedule)", "tvm_stencils:padsched_floor", task="floor"),
        tvm_contender("floor (stock schedule)", "tvm_stencils:stock", "absent", task="floor"),
        tvm_contender("padsched", "tvm_stencils:optimized"),
        *(
            tvm_contender(name, "tvm_stencils:optimized", *policies)
            for name, policies in POLICIES.items()
        ),
        tvm_contender("TVM pad stored", "tvm_stencils:stock", "stored"),
        tvm_contender("TVM pad inlined", "tvm_stencils:stock", "inlined"),
        Contender("Halide", "halide", "bench.contenders.halide_stencils:stencil"),
        Contender("torch", "torch", "bench.contenders.torch_ops:stencil"),
        Contender("OpenCV", "opencv", "bench.contenders.opencv_ops:stencil"),
    ],
    yardstick_name="floor",
    yardsticks=FLOORS,
    columns={
        "TVM, pad stored": ("TVM pad stored",),
        "TVM, pad inlined": ("TVM pad inlined",),
        "Halide": ("Halide",),
        "fastest other library": ("torch", "OpenCV"),
        "padsched": ("padsched",),
    },
    goals=[
        Goal("padsched runs near the floor", "padsched", FLOORS, 1.15, 1.5),
        Goal("padsched is ahead of Halide", "padsched", ("Halide",), geomean=1),
        Goal("padsched never trails the stored pad", "padsched", ("TVM pad stored",), worst=1),
        Goal("AUTO is close to the best fixed policy", "padsched", (*POLICIES,), worst=1.05),
    ],
    quick=lambda problem: problem.case == CASES[0][0],
)
