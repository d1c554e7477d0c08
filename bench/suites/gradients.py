"""The gradient of a lone pad, against a plain copy of `dy`."""

from dataclasses import dataclass

import numpy as np

from bench.spec import Ceiling, Contender, Suite, Target, Task, tvm_contender
from bench.suites.pads import CASES, COPIERS, COPIES, NUMPY_MODES, Pad


@dataclass(frozen=True)
class Gradient(Pad):
    """`dy` has the pad's `out_shape`, and the result its `shape`."""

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
        tvm_contender("padsched", "tvm_pads:optimized", "gradient"),
        Contender("torch", "torch", "bench.contenders.torch_gradients:backward"),
    ],
    yardstick_name="copy",
    yardsticks=COPIES,
    columns={"torch": ("torch",), "padsched": ("padsched",)},
    targets=[
        Target("padsched is near a copy of dy", "padsched", COPIES, geomean=1.3),
        Target("padsched is 5 times as fast as torch", "padsched", ("torch",), geomean=1 / 5),
    ],
    ceilings=[Ceiling("padsched needs no temporary buffer", "padsched", "temporaries", 0)],
    quick=lambda problem: problem.case == CASES[0][0] and problem.mode == "reflect",
)
