"""A lone pad, against a plain copy of its output's bytes."""

from dataclasses import dataclass

import numpy as np

from bench.spec import Contender, Goal, Suite, Task, at_most, tvm_contender

NUMPY_MODES = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "symmetric": "symmetric",
    "circular": "wrap",
}


@dataclass(frozen=True)
class Pad:
    """A pad no wider than its axis. With `symbolic`, the padded axes' sizes are symbols."""

    case: str
    shape: tuple[int, ...]
    widths: tuple[tuple[int, int], ...]
    dtype: str
    mode: str
    symbolic: bool
    group = "pad"

    @property
    def out_shape(self) -> tuple[int, ...]:
        return tuple(n + sum(width) for n, width in zip(self.shape, self.widths, strict=True))

    @property
    def axes(self) -> list[int]:
        """The padded axes."""
        return [axis for axis, width in enumerate(self.widths) if any(width)]

    @property
    def symbolic_axes(self) -> list[int]:
        return self.axes if self.symbolic else []

    @property
    def channels_last(self) -> bool:
        return self.axes[-1] != len(self.shape) - 1

    @property
    def interior(self) -> tuple[slice, ...]:
        """Where the input lies in the output."""
        return tuple(slice(a, a + n) for n, (a, _) in zip(self.shape, self.widths, strict=True))

    def sources(self, axis: int) -> np.ndarray:
        """For each output index along `axis`, the input's that it reads. Not for a constant pad."""
        return np.pad(np.arange(self.shape[axis]), self.widths[axis], NUMPY_MODES[self.mode])

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """A random input, and that input padded by numpy."""
        rng = np.random.default_rng(0)
        if self.dtype == "uint8":
            x = rng.integers(0, 256, self.shape, np.uint8)
        else:
            x = (rng.random(self.shape, np.float32) - 0.5).astype(self.dtype, copy=False)
        return x, np.pad(x, self.widths, NUMPY_MODES[self.mode])

    def tasks(self) -> dict[str, Task]:
        x, padded = self.arrays()
        raw = padded.reshape(-1).view(np.uint8)
        return {"copy": Task([raw], raw), "main": Task([x], padded)}


NONE = (0, 0)


def nchw(width: int) -> tuple[tuple[int, int], ...]:
    return (NONE, NONE, (width, width), (width, width))


def nhwc(width: int) -> tuple[tuple[int, int], ...]:
    return (NONE, (width, width), (width, width), NONE)


CASES = [
    ("1x64x56x56 pad 1", (1, 64, 56, 56), nchw(1), "float32"),
    ("8x256x14x14 pad 1", (8, 256, 14, 14), nchw(1), "float32"),
    ("1x3x1080x1920 pad 3", (1, 3, 1080, 1920), nchw(3), "float32"),
    ("1x56x56x64 NHWC pad 1", (1, 56, 56, 64), nhwc(1), "float32"),
    ("1x1080x1920x3 uint8 NHWC pad 4", (1, 1080, 1920, 3), nhwc(4), "uint8"),
    ("1x32x16x64x64 pad 1", (1, 32, 16, 64, 64), (NONE, NONE, *[(1, 1)] * 3), "float32"),
    ("1x16x480000 pad 200", (1, 16, 480000), (NONE, NONE, (200, 200)), "float32"),
    ("4x512x7x7 pad 1", (4, 512, 7, 7), nchw(1), "float32"),
    ("1x32x112x112 fp16 pad 2", (1, 32, 112, 112), nchw(2), "float16"),
    ("1x1x1000000 pad 512", (1, 1, 1000000), (NONE, NONE, (512, 512)), "float32"),
    ("1x16x100x100 pad 5,40,33,10", (1, 16, 100, 100), (NONE, NONE, (5, 40), (33, 10)), "float32"),
]
QUICK = {(CASES[0][0], "reflect"), (CASES[1][0], "constant"), (CASES[4][0], "replicate")}

COPIERS = [
    Contender("copy (memcpy)", "tvm", "bench.contenders.tvm_copy:memcpy", task="copy"),
    Contender("copy (vector loop)", "tvm", "bench.contenders.tvm_copy:loop", task="copy"),
]
COPIES = tuple(contender.name for contender in COPIERS)
STOCK = ("TVM unscheduled", "TVM parallel+vectorized")
BY_HAND = ("TVM loop_partition",)
LIBRARIES = ("Halide", "torch", "onnxruntime", "numpy", "OpenCV")
SUBJECTS = ("padsched", "padsched (TOPI form)")

SUITE = Suite(
    name="pads",
    problems=[
        Pad(*case, mode, symbolic)
        for case in CASES
        for mode in NUMPY_MODES
        for symbolic in (False, True)
    ],
    contenders=[
        *COPIERS,
        tvm_contender("padsched", "tvm_pads:optimized"),
        tvm_contender("padsched (TOPI form)", "tvm_pads:optimized_topi"),
        tvm_contender("TVM unscheduled", "tvm_pads:unscheduled"),
        tvm_contender("TVM parallel+vectorized", "tvm_pads:vectorized"),
        tvm_contender("TVM loop_partition", "tvm_pads:cut_by_hand"),
        Contender("Halide", "halide", "bench.contenders.halide_pads:pad"),
        Contender("torch", "torch", "bench.contenders.torch_ops:pad"),
        Contender("onnxruntime", "onnxruntime", "bench.contenders.onnxruntime_ops:pad"),
        Contender("numpy", "numpy", "bench.contenders.numpy_ops:pad"),
        Contender("OpenCV", "opencv", "bench.contenders.opencv_ops:pad"),
    ],
    yardstick_name="copy",
    yardsticks=COPIES,
    columns={
        "stock TVM": STOCK,
        "TVM cut by hand": BY_HAND,
        "fastest other library": LIBRARIES,
        "padsched": ("padsched",),
    },
    goals=[
        goal
        for name in SUBJECTS
        for goal in (
            Goal(f"{name} runs at copy speed, static", name, COPIES, 1.05, 1.3, "static"),
            Goal(f"{name} runs at copy speed, symbolic", name, COPIES, 1.15, 1.6, "symbolic"),
            Goal(f"{name} trails no contender", name, STOCK + BY_HAND + LIBRARIES, worst=1.05),
            at_most(f"{name} needs no temporary buffer", "temporaries", 0, name),
        )
    ],
    quick=lambda problem: (problem.case, problem.mode) in QUICK,
)
