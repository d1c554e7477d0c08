"""Gradients of lone pads, and both directions on small planes, against a plain copy."""

from dataclasses import dataclass

import numpy as np

from bench.spec import Contender, Goal, Suite, Task, at_most, each_alone, tvm_contender
from bench.suites.pads import CASES, COPIERS, COPIES, NUMPY_MODES, Pad, nchw


@dataclass(frozen=True)
class Gradient(Pad):
    """`dy` has the pad's `out_shape`, and the result its `shape`. The copy is of `dy`."""

    group = "gradient"

    def tasks(self) -> dict[str, Task]:
        # Sums of small integers are exact in any order, so every contender must give the same bits.
        dy = np.random.default_rng(0).integers(1, 8, self.out_shape, np.uint8).astype(self.dtype)
        raw = dy.reshape(-1).view(np.uint8)
        return {"copy": Task([raw], raw), "main": Task([dy], self._scatter_add(dy))}

    def _scatter_add(self, dy: np.ndarray) -> np.ndarray:
        for axis in self.axes:
            size, before = self.shape[axis], self.widths[axis][0]
            terms = np.moveaxis(dy, axis, 0)
            total = terms[before : before + size].copy(order="K")
            if self.mode != "constant":
                sources = self.sources(axis)
                edges = np.r_[:before, before + size : len(sources)]
                np.add.at(total, sources[edges], terms[edges])
            dy = np.moveaxis(total, 0, axis)
        return np.ascontiguousarray(dy)


_FLOAT_CASES = [case for case in CASES if "float" in case[-1]]

SUITE = Suite(
    name="gradients",
    problems=[
        *(Gradient(*case, mode, False) for case in _FLOAT_CASES for mode in NUMPY_MODES),
        *(Gradient(*case, "reflect", True) for case in _FLOAT_CASES),
    ],
    contenders=[
        *COPIERS,
        tvm_contender("padsched", "tvm_pads:optimized"),
        Contender("torch", "torch", "bench.contenders.torch_ops:gradient"),
    ],
    yardstick_name="copy",
    yardsticks=COPIES,
    columns=each_alone("torch", "padsched"),
    goals=[
        Goal("padsched is near a copy of dy", "padsched", COPIES, geomean=1.3),
        Goal("padsched is 5 times as fast as torch", "padsched", ("torch",), geomean=1 / 5),
        at_most("padsched needs no temporary buffer", "temporaries", 0),
    ],
    quick=lambda problem: problem.case == CASES[0][0] and problem.mode == "reflect",
)

# Rows, columns and the pad's width.
_PLANES = [(6, 9, 2), (7, 7, 1), (13, 11, 1), (14, 14, 3), (20, 17, 2), (28, 28, 1), (60, 52, 2)]
_ELEMENTS = 100_000

SMALL_PLANES = Suite(
    name="planes",
    problems=[
        kind(
            f"{kind.group} {rows}x{columns} by {width}",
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
    contenders=[*COPIERS, tvm_contender("padsched", "tvm_pads:optimized")],
    yardstick_name="copy",
    yardsticks=COPIES,
    columns=each_alone("padsched"),
    goals=[Goal("padsched is near the copy", "padsched", COPIES, 1.25, 1.7)],
    quick=lambda problem: "7x7" in problem.case and problem.mode == "reflect",
)
