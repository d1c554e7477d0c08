"""Kernels of image, audio and physics codes, against TVM with no schedule and against Halide."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from bench.kernels import KERNELS
from bench.spec import Contender, Goal, Suite, Task, each_alone, tvm_contender


@dataclass(frozen=True)
class _Image:
    values: np.ndarray
    margins: tuple[int, int] = (0, 0)

    def __call__(self, c: Any, y: Any, x: Any) -> Any:
        return self.values[c, y + self.margins[0], x + self.margins[1]]


class _Numpy:
    def extend(self, image: _Image, mode: str, rows: int, columns: int) -> _Image:
        name: Any = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
        widths = [(0, 0), (rows, rows), (columns, columns)]
        return _Image(np.pad(image.values, widths, name), (rows, columns))

    def define(self, like: _Image, value: Callable[..., Any], zoom: float = 1) -> _Image:
        channels, rows, columns = like.values.shape
        at = np.ogrid[:channels, : int(rows * zoom), : int(columns * zoom)]
        return _Image(value(*at).astype(np.float32))

    def call(self, name: str, *operands: Any) -> Any:
        others = {"select": "where", "min": "minimum", "max": "maximum", "pow": "power"}
        function = np.vectorize(math.erf) if name == "erf" else getattr(np, others.get(name, name))
        return function(*operands)

    def total(self, count: int, term: Callable[[Any], Any]) -> Any:
        return sum(map(term, range(count)))


@lru_cache(maxsize=1)
def _task(name: str) -> Task:
    shape, recipe = KERNELS[name]
    x = np.random.default_rng(0).random(shape, np.float32)
    return Task([x], recipe(_Numpy(), _Image(x)).values, 1e-4)


@dataclass(frozen=True)
class Kernel:
    """With `symbolic`, the rows and the columns are unknown at compile time."""

    name: str
    symbolic: bool
    mode: str = "as written"

    @property
    def shape(self) -> tuple[int, int, int]:
        return KERNELS[self.name][0]

    @property
    def output_shape(self) -> tuple[int, ...]:
        return tuple(self.tasks()["main"].expected.shape)

    @property
    def case(self) -> str:
        return f"{self.name} {'x'.join(map(str, self.shape))}"

    def apply(self, library: Any, image: Any) -> Any:
        return KERNELS[self.name][1](library, image)

    def tasks(self) -> dict[str, Task]:
        return {"main": _task(self.name)}


SUITE = Suite(
    name="kernels",
    problems=[Kernel(name, symbolic) for name in KERNELS for symbolic in (False, True)],
    contenders=[
        tvm_contender("padsched", "tvm_kernels:optimized"),
        tvm_contender("stock TVM", "tvm_kernels:unscheduled"),
        Contender("Halide", "halide", "bench.contenders.halide_kernels:kernel"),
    ],
    yardstick_name="Halide",
    yardsticks=("Halide",),
    columns=each_alone("stock TVM", "padsched"),
    goals=[
        Goal("padsched is ahead of Halide", "padsched", ("Halide",), 0.75, 1.2),
        Goal("padsched is never a loss", "padsched", ("stock TVM",), worst=1.05),
    ],
    quick=lambda problem: problem.case.startswith("red-black"),
)
